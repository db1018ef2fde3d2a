/** Chart and map data, for one run or the whole registry. All but `seen` come from aggregate counters. */
import { toNumber } from "../../shared/address.ts";
import type { Summary } from "../../shared/contracts/analytics.ts";
import { RESULTS } from "../../shared/contracts/common.ts";
import type { Db } from "../db/dialect.ts";
import { empty, join, query, raw, sql } from "../db/sql.ts";
import type { AggregateCounter } from "../state/rows.ts";
import { PHASES, WHOLE_REGISTRY } from "./aggregate-counters.ts";

const MAX_HOURS = 720;
const MAX_SEEN_ADDRESSES = 3;

/** One row for each key, with a column for each outcome. */
function pivotCounters<Outcome extends string>(
  db: Db,
  kind: AggregateCounter["kind"],
  outcomes: readonly Outcome[],
  runId?: number,
) {
  const followsCurrentResult = kind === "block" || kind === "reason";
  const runCondition =
    runId || followsCurrentResult ? sql`= ${runId ?? WHOLE_REGISTRY}` : sql`IN (SELECT id FROM runs)`;
  const sums = outcomes.map((outcome) =>
    raw(`SUM(CASE outcome WHEN '${outcome}' THEN count ELSE 0 END) AS "${outcome}"`),
  );
  return query<{ key: string } & Record<Outcome, number>>(
    db,
    sql`SELECT key, ${join(sums)} FROM tallies WHERE run_id ${runCondition} AND kind = ${kind} GROUP BY key ORDER BY key`,
  );
}

export async function listBlocks(db: Db, runId?: number) {
  const rows = await pivotCounters(db, "block", [...RESULTS, "pending"], runId);
  return rows
    .map(({ key, ...counts }) => ({ block: key, first: toNumber(key.slice(0, -3)), ...counts }))
    .sort((a, b) => a.first - b.first);
}

export async function summarizeResults(db: Db, runId?: number): Promise<Summary> {
  const reasons = (await pivotCounters(db, "reason", RESULTS, runId)).flatMap((row) =>
    RESULTS.flatMap((result) => (row[result] > 0 ? { reason: row.key, result, count: row[result] } : [])),
  );
  const phases = await pivotCounters(db, "phase", ["ms", "count"], runId);
  const validatorOutcomes = ["self_checks", "failures", "passed_elsewhere"] as const;
  const validators = await pivotCounters(db, "validator", validatorOutcomes, runId);
  const seenAddresses = await query<{ validator_id: string; address: string | null; count: number }>(
    db,
    sql`SELECT validator_id, seen_address AS address, COUNT(*) AS count FROM ip_self_check_failures
        ${runId ? sql`WHERE run_id = ${runId}` : empty} GROUP BY validator_id, seen_address ORDER BY count DESC`,
  );
  const hours = await pivotCounters(db, "hour", RESULTS, runId);
  const sites = await pivotCounters(db, "site", ["pass", "fail", "unknown"], runId);

  return {
    reasons: reasons.sort((a, b) => b.count - a.count),
    hours: hours.slice(-MAX_HOURS).map((row) => ({ ...row, hour: row.key })),
    sites: sites.map((row) => ({ ...row, site: row.key })),
    phases: PHASES.flatMap((phase) =>
      phases
        .filter(({ key }) => key === phase)
        .map(({ ms, count }) => ({ phase, count, mean_ms: ms / count })),
    ),
    validators: validators
      .map((row) => ({
        ...row,
        validator_id: row.key,
        seen: seenAddresses.filter((seen) => seen.validator_id === row.key).slice(0, MAX_SEEN_ADDRESSES),
      }))
      .sort((a, b) => b.passed_elsewhere - a.passed_elsewhere || b.failures - a.failures),
  };
}
