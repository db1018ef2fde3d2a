/** SQLite runs in this process, so a prepared statement for each row costs less than parsing JSON would. */
import type Sqlite from "better-sqlite3";
import { type Batch, buildBulkStatement, quoteIdentifiers, toStorableJson } from "./bulk.ts";

type Prepare = (sql: string) => Sqlite.Statement;
type Row = Record<string, unknown>;

const buildPlaceholders = (names: readonly string[]) => names.map(() => "?").join(", ");
const buildEquality = (names: readonly string[]) =>
  `(${quoteIdentifiers(names)}) = (${buildPlaceholders(names)})`;

function toParameter(value: unknown): unknown {
  if (typeof value === "boolean") return Number(value);
  if (typeof value === "string") return value.replaceAll("\0", "\uFFFD").toWellFormed();
  if (typeof value !== "object" || value === null) return value;
  return Array.isArray(value) && value.length === 0 ? "[]" : toStorableJson(value);
}

export function writeBatch(prepare: Prepare, batch: Batch): void {
  const { table, key, before } = batch;
  const rows = batch.rows as Row[];
  const columns = Object.keys(rows[0] ?? {});
  let fullRowStatement: Sqlite.Statement | undefined;
  const updateStatements = new Map<number, Sqlite.Statement>();

  for (const [index, row] of rows.entries()) {
    const stored = before?.[index] as Row | undefined;
    if (!stored) {
      fullRowStatement ??= prepare(buildBulkStatement(batch, () => `VALUES (${buildPlaceholders(columns)})`));
      fullRowStatement.run(columns.map((name) => toParameter(row[name])));
      continue;
    }
    // Updates only the changed columns, so that indexes on the others are not rewritten.
    let changedColumnMask = 0;
    const changedColumns = columns.filter((name) => {
      const differs = row[name] !== stored[name];
      changedColumnMask = 2 * changedColumnMask + Number(differs);
      return differs;
    });
    if (changedColumns.length === 0) continue;
    const update =
      updateStatements.get(changedColumnMask) ??
      prepare(`UPDATE ${table} SET ${buildEquality(changedColumns)} WHERE ${buildEquality(key)}`);
    updateStatements.set(changedColumnMask, update);
    update.run([...changedColumns, ...key].map((name) => toParameter(row[name])));
  }
}
