/** Portable SQL, for queries that Prisma's model API cannot express or runs slowly. */
import { raw, type Sql } from "@prisma/client/runtime/client";
import type { Db } from "./dialect.ts";

export { empty, join, raw, type Sql, sqltag as sql } from "@prisma/client/runtime/client";

/** Converts `bigint` columns, as which counts and SQLite's integers arrive, to numbers. All are safe integers. */
export async function query<Row>(db: Db, statement: Sql): Promise<Row[]> {
  const rows = await db.$queryRaw<Record<string, unknown>[]>(statement);
  for (const row of rows) {
    for (const column in row) if (typeof row[column] === "bigint") row[column] = Number(row[column]);
  }
  return rows as Row[];
}

/** A Prisma filter for `ids`. A range is much cheaper to plan than a list, and most lists are ranges. */
export function createIdFilter(ids: readonly number[]): { gte: number; lte: number } | { in: number[] } {
  const first = ids[0] ?? 0;
  const isRange = ids.every((id, index) => id === first + index);
  return isRange ? { gte: first, lte: first + ids.length - 1 } : { in: [...ids] };
}

/** The same filter as SQL. The values are inlined, since a thousand parameters cost more than the query. */
export function buildIdCondition(column: string, ids: readonly number[]): Sql {
  if (!ids.every(Number.isInteger))
    throw new Error(`Cannot filter ${column}: ids must be integers, got ${ids}`);
  const filter = createIdFilter(ids);
  return raw("in" in filter ? `${column} IN (${ids})` : `${column} BETWEEN ${filter.gte} AND ${filter.lte}`);
}
