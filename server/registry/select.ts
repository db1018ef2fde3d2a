/** Selects the addresses that match a filter, in numeric order, for lists, exports and bulk actions. */
import { parsePrefixRange } from "../../shared/address.ts";
import type { Selection } from "../../shared/contracts/addresses.ts";
import { addressState } from "../../shared/contracts/states.ts";
import { AppError } from "../../shared/errors.ts";
import type { Db } from "../db/dialect.ts";
import { type Paging, toPage } from "../db/paging.ts";
import { numberToRegistryId } from "../db/registry-id.ts";
import { buildIdCondition, empty, join, query, raw, type Sql, sql } from "../db/sql.ts";
import { BULK_CHUNK_SIZE } from "../state/load-rows.ts";

export interface ExtendedSelection extends Selection {
  ids?: number[];
  /** Queue only: the state is not `done`. */
  open?: boolean;
  /** Registry only: never tested in the cloud, or did not pass its last test there. */
  unverified?: boolean;
  /** Filters on other tables or runs that must, and must not, match. One statement reads one snapshot. */
  within?: Selection;
  without?: ExtendedSelection[];
}

const OPEN_STATES = addressState.exclude(["done"]).options;

const buildExistsCondition = (filter: ExtendedSelection) =>
  sql`EXISTS (SELECT 1 FROM (SELECT t.registry_id ${buildFromWhere(filter, filter.result, null)}) w
              WHERE w.registry_id = t.registry_id)`;

export function buildFromWhere(
  selection: ExtendedSelection,
  result: Selection["result"],
  after: number | null,
): Sql {
  const { source, state, reason, prefix, run_id, validator, site } = selection;
  const { ids, open, within, without = [] } = selection;
  if (state && source !== "queue") throw new AppError("invalid_input", "state: only the queue has states");
  const table = source === "queue" ? "ip_queue" : run_id ? "cycles" : "ip_registry";
  const range = prefix ? parsePrefixRange(prefix) : null;
  const inRun = run_id ? sql`AND f.run_id = ${run_id}` : empty;
  const afterCursor = after === null ? empty : sql`AND f.registry_id > ${after}`;

  const conditions = [
    table === "cycles" && sql`NOT t.superseded`,
    run_id && sql`t.run_id = ${run_id}`,
    state && sql`t.state = ${state}`,
    result && sql`t.result IN (${join([result].flat())})`,
    reason && sql`t.reason = ${reason}`,
    range && sql`t.registry_id BETWEEN ${numberToRegistryId(range[0])} AND ${numberToRegistryId(range[1])}`,
    after !== null && sql`t.registry_id > ${after}`,
    // IN makes the planner start from the small table; EXISTS restricts its row to this run or cycle.
    validator &&
      sql`t.registry_id IN (SELECT registry_id FROM ip_self_check_failures f WHERE validator_id = ${validator} ${afterCursor} ${inRun})`,
    validator &&
      source === "queue" &&
      !run_id &&
      sql`EXISTS (SELECT 1 FROM ip_self_check_failures f
                  WHERE f.validator_id = ${validator} AND f.registry_id = t.registry_id AND f.run_id = t.run_id)`,
    site &&
      sql`t.registry_id IN (SELECT registry_id FROM site_failures f WHERE site = ${site} ${afterCursor})
          AND EXISTS (SELECT 1 FROM site_failures f
                      WHERE f.site = ${site} AND f.registry_id = t.registry_id AND f.cycle_id = t.cycle_id)`,
    ids && buildIdCondition("t.registry_id", ids),
    open && sql`t.state IN (${join(OPEN_STATES)})`,
    selection.unverified && sql`NOT t.verified`,
    within && buildExistsCondition(within),
    ...without.map((filter) => sql`NOT ${buildExistsCondition(filter)}`),
  ].filter((condition): condition is Sql => typeof condition === "object" && condition !== null);
  return sql`FROM ${raw(table)} t ${conditions.length ? sql`WHERE ${join(conditions, " AND ")}` : empty}`;
}

/**
 * Runs a `statement` built from `selection`. PostgreSQL estimates one row for the two-column join of the site filter,
 * and would then scan the whole table into a hash join: 20 times slower than nested loops at a million addresses.
 */
export function querySelection<Row>(db: Db, selection: ExtendedSelection, statement: Sql): Promise<Row[]> {
  const runQuery = (db: Db) => query<Row>(db, statement);
  const hasSiteFilter = selection.site || selection.within?.site;
  return hasSiteFilter && db.$withNestedLoopJoins ? db.$withNestedLoopJoins(runQuery) : runQuery(db);
}

/** Each result is queried separately, because the index orders addresses only within one result. */
export const getSelectedResults = ({ result }: Selection) => [...new Set([result].flat())];

export async function selectIds(db: Db, selection: ExtendedSelection, { limit, cursor }: Paging) {
  const ids: number[] = [];
  for (const result of getSelectedResults(selection)) {
    const rows = await querySelection<{ registry_id: number }>(
      db,
      selection,
      sql`SELECT t.registry_id ${buildFromWhere(selection, result, cursor ? Number(cursor) : null)}
          ORDER BY t.registry_id LIMIT ${limit + 1}`,
    );
    ids.push(...rows.map(({ registry_id }) => registry_id));
  }
  ids.sort((a, b) => a - b);
  return toPage(ids, limit, (id) => id);
}

/** Yields all matching ids in chunks. An address modified during iteration is not visited twice. */
export async function* selectChunks(db: Db, selection: Selection): AsyncGenerator<number[]> {
  let cursor: string | null = null;
  do {
    const page = await selectIds(db, selection, { limit: BULK_CHUNK_SIZE, cursor });
    if (page.items.length > 0) yield page.items;
    cursor = page.next_cursor;
    // SQLite queries are synchronous, so yield to the event loop to serve agent requests.
    await new Promise((resolve) => setImmediate(resolve));
  } while (cursor !== null);
}
