/** Bulk writes, about ten times as fast as `createMany`. */

export interface Batch {
  table: string;
  /** The primary key's columns; empty for an insert with auto-generated ids. */
  key: readonly string[];
  /** `add` increments `count`; `ensure` ignores an existing row; `delete` takes rows of one key column. */
  mode: "insert" | "upsert" | "ensure" | "add" | "delete";
  /** All rows must have the same columns. */
  rows: readonly object[];
  /** For an upsert: the stored version of each row, if known. */
  before?: readonly (object | undefined)[];
}

export const quoteIdentifiers = (names: readonly string[]) => names.map((name) => `"${name}"`).join(", ");

/** `buildSelect` returns the SELECT or VALUES clause that produces rows with `columns` from the parameters. */
export function buildBulkStatement(
  { table, key, mode, rows }: Batch,
  buildSelect: (columns: string[]) => string,
): string {
  const columns = Object.keys(rows[0] ?? {});
  if (mode === "delete")
    return `DELETE FROM ${table} WHERE ${quoteIdentifiers(key)} IN (${buildSelect(columns)})`;

  const insert = `INSERT INTO ${table} (${quoteIdentifiers(columns)}) ${buildSelect(columns)}`;
  if (mode === "insert") return insert;

  const onConflict = `${insert} ON CONFLICT (${quoteIdentifiers(key)}) DO`;
  if (mode === "ensure") return `${onConflict} NOTHING`;
  if (mode === "add") return `${onConflict} UPDATE SET count = ${table}.count + excluded.count`;
  const changedColumns = columns.filter((name) => !key.includes(name));
  const changes = changedColumns.map((name) => `"${name}" = excluded."${name}"`);
  return `${onConflict} UPDATE SET ${changes.join(", ")}`;
}

/** Replaces NUL and lone surrogates with U+FFFD. PostgreSQL rejects them, and a remote host's banner may hold them. */
export const toStorableJson = (value: object): string =>
  JSON.stringify(value).replace(/\\(?:(u0000|ud[89a-f][0-9a-f]{2})|\\)/g, (text, unstorable) =>
    unstorable ? "\uFFFD" : text,
  );
