import { parsePrefixRange } from "../../shared/address.ts";
import { RESULTS } from "../../shared/contracts/common.ts";
import type { Db } from "../db/dialect.ts";
import { empty, join, query, type Sql, sql } from "../db/sql.ts";
import { WHOLE_REGISTRY } from "./aggregate-counters.ts";
import { listBlocks } from "./analytics.ts";
import { buildFromWhere, type ExtendedSelection, getSelectedResults, querySelection } from "./select.ts";

type CountFilter = Omit<ExtendedSelection, "ids" | "without">;

/** For a prefix up to this size, counting rows is faster than summing aggregate counters. */
const SMALL_PREFIX_SIZE = 65_536;

/** Counts from the aggregate counters, or returns null if they cannot evaluate the filter. */
async function countFromCounters(db: Db, selection: CountFilter): Promise<number | null> {
  const { source, state, reason, prefix, run_id, validator, site, result, within } = selection;
  if (source === "queue" || state || validator || site || within || selection.unverified) return null;
  // A run lists only its finished addresses; the registry also lists those that have no result yet.
  const outcomes = result
    ? [...new Set([result].flat())]
    : [...RESULTS, ...(run_id ? [] : (["pending"] as const))];

  const range = prefix && parsePrefixRange(prefix);
  if (range) {
    if (reason || range[1] - range[0] < SMALL_PREFIX_SIZE) return null;
    const blocks = (await listBlocks(db, run_id)).filter(
      ({ first }) => first >= range[0] && first <= range[1],
    );
    return blocks.flatMap((block) => outcomes.map((outcome) => block[outcome])).reduce((a, b) => a + b, 0);
  }
  const [row] = await query<{ count: number | null }>(
    db,
    sql`SELECT SUM(count) AS count FROM tallies
        WHERE run_id = ${run_id ?? WHOLE_REGISTRY} AND kind = ${reason ? "reason" : "block"}
          AND outcome IN (${join(outcomes)}) ${reason ? sql`AND key = ${reason}` : empty}`,
  );
  return row?.count ?? 0;
}

async function countRows(db: Db, selection: CountFilter, from: Sql): Promise<number> {
  const [row] = await querySelection<{ count: number }>(db, selection, sql`SELECT COUNT(*) AS count ${from}`);
  return row?.count ?? 0;
}

/** `stopAt` caps the count only when rows must be counted individually. */
export async function countSelection(db: Db, selection: CountFilter, stopAt?: number): Promise<number> {
  if (getSelectedResults(selection).length === 0) return 0;
  const aggregateCount = await countFromCounters(db, selection);
  if (aggregateCount !== null) return aggregateCount;
  const { source, validator, state, result, reason, prefix, run_id, site, within } = selection;
  const hasOtherFilter = state || result || reason || prefix || run_id || site || within;
  // Every failure has its registry entry, so this needs no join, which PostgreSQL would plan badly.
  if (validator && source === "registry" && !hasOtherFilter) {
    const failedIds = sql`SELECT DISTINCT registry_id FROM ip_self_check_failures WHERE validator_id = ${validator}`;
    return countRows(db, selection, sql`FROM (${failedIds}) AS failed`);
  }
  let total = 0;
  for (const result of getSelectedResults(selection)) {
    const rows = buildFromWhere(selection, result, null);
    const fromClause = stopAt
      ? sql`FROM (SELECT 1 ${rows} ORDER BY t.registry_id LIMIT ${stopAt - total}) AS first`
      : rows;
    total += await countRows(db, selection, fromClause);
  }
  return total;
}
