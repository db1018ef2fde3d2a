/** Server-side checks need no validator, so they process a run independently of the attempts. */
import { formatIsoTime } from "../../shared/clock.ts";
import { type CheckReport, type CheckResult, toCheckResult } from "../../shared/contracts/check-result.ts";
import { type Check, getCheckLocation, needsValidator } from "../../shared/profile.ts";
import { registryIdToAddress } from "../db/registry-id.ts";
import { query, sql } from "../db/sql.ts";
import { finalizeChecks } from "../scheduler/cycle.ts";
import type { LiveState } from "../state/live-state.ts";
import { loadQueueRows } from "../state/load-rows.ts";
import type { Tx } from "../state/transaction.ts";
import { type Leader, type LeaderTask, superviseJobs } from "./leader.ts";

export type ServerCheckFunction = (
  check: Check,
  address: string,
  signal: AbortSignal,
) => Promise<CheckReport>;

const PAGE_SIZE = 128;
/** Greater than 1, so that a slow response delays only its own page. */
const PAGE_CONCURRENCY = 4;

interface CheckedRow {
  registry_id: number;
  cycle_id: number;
  checks: CheckResult[];
}

const getRunWithPendingChecks = (state: LiveState, runId: number) => {
  const run = state.runs.get(runId);
  return run?.state === "running" && run.server_checks_pending > 0 ? run : undefined;
};

const getPendingRunIds = (state: LiveState): number[] =>
  state.runs.getAll().flatMap(({ id }) => (getRunWithPendingChecks(state, id) ? [id] : []));

export function createServerCheckTask(runCheck: ServerCheckFunction): LeaderTask {
  return (leader) => superviseJobs(leader, getPendingRunIds, (runId) => checkRun(leader, runCheck, runId));
}

async function checkRun(leader: Leader, runCheck: ServerCheckFunction, runId: number): Promise<void> {
  const { signal } = leader;
  let lastCycleId = 0;
  let previousFetch: Promise<unknown> = Promise.resolve();

  const fetchNextPage = async () => {
    const run = await leader.writer.read((state) => getRunWithPendingChecks(state, runId));
    if (!run || signal.aborted) return null;
    // Raw SQL, because the partial index is used only if its condition is a literal in the statement.
    const rows = await query<Omit<CheckedRow, "checks">>(
      leader.db,
      sql`SELECT registry_id, cycle_id FROM ip_queue
          WHERE server_checks_pending = true AND run_id = ${runId} AND cycle_id > ${lastCycleId} ORDER BY cycle_id LIMIT ${PAGE_SIZE}`,
    );
    lastCycleId = rows.at(-1)?.cycle_id ?? lastCycleId;
    if (rows.length === 0) return null;
    return { rows, checks: run.profile.checks.filter((check) => getCheckLocation(check) === "server") };
  };

  const processPages = async () => {
    for (;;) {
      const currentFetch = previousFetch.then(fetchNextPage);
      previousFetch = currentFetch;
      const page = await currentFetch;
      if (!page) return;
      const checkedRows = await Promise.all(
        page.rows.map(async (row) => {
          const address = registryIdToAddress(row.registry_id);
          const results = page.checks.map(async (check) => {
            const report = await runCheck(check, address, signal);
            // The cycle may finish hours later, so record the time of the check.
            const evidence = { ...report.evidence, checked_at: formatIsoTime(leader.clock.now()) };
            return toCheckResult(check, null, { ...report, evidence });
          });
          return { ...row, checks: await Promise.all(results) };
        }),
      );
      // The results of checks that were aborted by a shutdown are discarded.
      if (!signal.aborted) await leader.run((tx) => saveResults(tx, checkedRows));
    }
  };
  await Promise.all(Array.from({ length: PAGE_CONCURRENCY }, processPages));
}

async function saveResults(tx: Tx, checkedRows: CheckedRow[]): Promise<void> {
  const ids = checkedRows.map(({ registry_id }) => registry_id);
  const rows = await loadQueueRows(tx, ids);
  for (const { registry_id, cycle_id, checks } of checkedRows) {
    const pendingRow = rows.get(registry_id);
    if (pendingRow?.cycle_id !== cycle_id || !pendingRow.server_checks_pending) continue;
    const run = tx.runs.require(pendingRow.run_id);
    tx.runs.update(run, { server_checks_pending: run.server_checks_pending - 1 });
    const row = { ...pendingRow, server_checks_pending: false, checks: [...pendingRow.checks, ...checks] };
    if (row.waits_for === "desk_checks" || !needsValidator(run.profile)) finalizeChecks(tx, row);
    else tx.queue.put(row);
  }
}
