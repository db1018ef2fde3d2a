import { type Batch, buildBulkStatement, quoteIdentifiers, toStorableJson } from "./bulk.ts";

const MIN_ROWS_TO_FACTOR = 8;

/** Builds the statement for `batch`, whose two parameters are at positions `2 * index + 1` and `2 * index + 2`. */
export function buildBatchStatement(batch: Batch, index = 0): string {
  const shared = `json_populate_record(null::${batch.table}, $${2 * index + 1}::json)`;
  const rows = `json_populate_recordset(${shared}, $${2 * index + 2}::json)`;
  return buildBulkStatement(batch, (columns) => `SELECT ${quoteIdentifiers(columns)} FROM ${rows}`);
}

const isSameValue = (a: unknown, b: unknown) =>
  a === b || (Array.isArray(a) && Array.isArray(b) && a.length + b.length === 0);

/** Sends the columns that are equal in all rows only once, which saves a third of an import's time. */
export function buildBatchParameters(batch: Batch): [shared: string, rows: string] {
  const rows = batch.rows as Record<string, unknown>[];
  if (rows.length < MIN_ROWS_TO_FACTOR) return ["{}", toStorableJson(rows)];
  const shared = { ...rows[0] };
  const differing = new Set<string>();
  // V8 reads properties several times as fast with `for…in` as by computed name.
  const [names, firstValues] = [Object.keys(shared), Object.values(shared)];
  for (const row of rows) {
    let index = 0;
    for (const name in row) {
      const firstValue = name === names[index] ? firstValues[index] : shared[name];
      if (!isSameValue(row[name], firstValue)) differing.add(name);
      index++;
    }
  }
  const varying = [...differing];
  for (const name of varying) delete shared[name];
  const reducedRows = rows.map((row) => {
    const reducedRow: typeof row = {};
    for (const name of varying) reducedRow[name] = row[name];
    return reducedRow;
  });
  return [toStorableJson(shared), toStorableJson(reducedRows)];
}
