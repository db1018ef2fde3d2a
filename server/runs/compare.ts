import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { SERVER_CHECK_REASONS } from "../../shared/checks/index.ts";
import { formatIsoTime } from "../../shared/clock.ts";
import { RESULTS, type Result } from "../../shared/contracts/common.ts";
import { isPassingResult } from "../../shared/contracts/limits.ts";
import type { ResultChange } from "../../shared/contracts/runs.ts";
import type { Context } from "../context.ts";
import type { Db } from "../db/dialect.ts";
import { type Paging, toPage } from "../db/paging.ts";
import { MIN_REGISTRY_ID, registryIdToAddress } from "../db/registry-id.ts";
import { join, query, raw, type Sql, sql } from "../db/sql.ts";
import { getDoneCount } from "../scheduler/run-counters.ts";
import { SITE_DRAINED } from "../scheduler/verdict.ts";
import type { Run } from "../state/rows.ts";
import { findRun } from "./views.ts";

const CHUNK_SIZE = 10_000;

interface RunPair {
  before: number;
  after: number;
}

/** True if the `passing` cycle omitted a check that the `other` cycle may have failed. */
const omitsCheck = (passing: Sql, other: Sql) =>
  sql`${passing}.reason = 'failure_not_retested' OR (${passing}.reason IN (${SITE_DRAINED}, 'desk_checks_passed')
      AND ${other}.reason NOT IN (${join([...SERVER_CHECK_REASONS])}))`;

/** 1 if the results are not comparable: a check was omitted, or a recheck made the earlier run's newer. */
const buildIncomparableSql = ({ before, after }: RunPair) =>
  sql`CASE WHEN b.finished_at ${raw(before < after ? ">" : "<")} a.finished_at
             OR ${omitsCheck(raw("a"), raw("b"))} OR ${omitsCheck(raw("b"), raw("a"))} THEN 1 ELSE 0 END`;

function classifyChange(before: Result, after: Result, incomparable: number): ResultChange {
  if (before === after || (isPassingResult(before) && isPassingResult(after))) return "unchanged";
  if (incomparable) return "unclear";
  if (before === "fail" && isPassingResult(after)) return "fixed";
  return isPassingResult(before) && after === "fail" ? "broken" : "unclear";
}

/** Yields FROM clauses over `b` and `a` for the addresses in both runs, in chunks, to not block agents. */
async function* joinInChunks(db: Db, before: Run, after: Run, cursor = MIN_REGISTRY_ID): AsyncGenerator<Sql> {
  // SQLite preserves CROSS JOIN order, so the smaller run is the outer table.
  const [outerRun, tables] =
    before.total <= after.total ? [before, "b CROSS JOIN cycles a"] : [after, "a CROSS JOIN cycles b"];
  for (let from: number | undefined = cursor; from !== undefined; await setImmediate()) {
    const [lastRow]: { registry_id: number }[] = await query(
      db,
      sql`SELECT registry_id FROM cycles WHERE run_id = ${outerRun.id} AND registry_id > ${from}
          ORDER BY registry_id LIMIT 1 OFFSET ${CHUNK_SIZE}`,
    );
    const outerId = raw(`${tables[0]}.registry_id`);
    yield sql`FROM cycles ${raw(tables)}
              WHERE b.run_id = ${before.id} AND a.run_id = ${after.id} AND a.registry_id = b.registry_id
                AND NOT b.superseded AND NOT a.superseded
                AND ${outerId} > ${from} AND ${outerId} <= ${lastRow?.registry_id ?? 2 ** 31 - 1}`;
    from = lastRow?.registry_id;
  }
}

export async function compareRuns(context: Context, pair: RunPair) {
  const [before, after] = [await findRun(context, pair.before), await findRun(context, pair.after)];
  const counts = { fixed: 0, broken: 0, unchanged: 0, unclear: 0 };
  for await (const fromClause of joinInChunks(context.db, before, after)) {
    type ChangeGroup = { before_result: Result; after_result: Result; incomparable: number; count: number };
    const groups = await query<ChangeGroup>(
      context.db,
      sql`SELECT b.result AS before_result, a.result AS after_result, ${buildIncomparableSql(pair)} AS incomparable, COUNT(*) AS count
          ${fromClause} GROUP BY 1, 2, 3`,
    );
    for (const { before_result, after_result, incomparable, count } of groups)
      counts[classifyChange(before_result, after_result, incomparable)] += count;
  }
  const sharedCount = Object.values(counts).reduce((sum, count) => sum + count);
  return {
    ...counts,
    only_before: getDoneCount(before) - sharedCount,
    only_after: getDoneCount(after) - sharedCount,
    same_checks: isDeepStrictEqual(before.profile.checks, after.profile.checks),
  };
}

interface ChangeRow {
  registry_id: number;
  before_result: Result;
  before_reason: string;
  before_at: number;
  after_result: Result;
  after_reason: string;
  after_at: number;
}

export async function listChanges(context: Context, input: RunPair & Paging & { change: ResultChange }) {
  const [before, after] = [await findRun(context, input.before), await findRun(context, input.after)];
  const pairs = RESULTS.flatMap((before_result) =>
    RESULTS.flatMap((after_result) =>
      [0, 1].flatMap((incomparable) =>
        classifyChange(before_result, after_result, incomparable) === input.change
          ? `${before_result} ${after_result} ${incomparable}`
          : [],
      ),
    ),
  );
  const rows: ChangeRow[] = [];
  const cursor = input.cursor ? Number(input.cursor) : undefined;
  for await (const fromClause of joinInChunks(context.db, before, after, cursor)) {
    const chunkRows = await query<ChangeRow>(
      context.db,
      sql`SELECT b.registry_id, b.result AS before_result, b.reason AS before_reason, b.finished_at AS before_at,
                 a.result AS after_result, a.reason AS after_reason, a.finished_at AS after_at
          ${fromClause} AND b.result || ' ' || a.result || ' ' || ${buildIncomparableSql(input)} IN (${join(pairs)})
          ORDER BY b.registry_id LIMIT ${input.limit + 1}`,
    );
    if (rows.push(...chunkRows) > input.limit) break;
  }
  const page = toPage(rows, input.limit, ({ registry_id }) => registry_id);
  const items = page.items.map((row) => ({
    address: registryIdToAddress(row.registry_id),
    before: {
      result: row.before_result,
      reason: row.before_reason,
      finished_at: formatIsoTime(row.before_at),
    },
    after: { result: row.after_result, reason: row.after_reason, finished_at: formatIsoTime(row.after_at) },
  }));
  return { ...page, items };
}
