/** Advisory checks are not retried or confirmed, so only a notice reveals a target that is down. */
import type { Attempt, CheckRecord } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { getCheckSubject, raiseNotice } from "./notices.ts";
import { FAILURE_THRESHOLD } from "./suspected-outages.ts";
import { getCheckKey } from "./verdict.ts";

/** Called for the first check attempt of an address. */
export function trackAdvisoryFailures(tx: Tx, runId: number, attempt: Attempt): void {
  const { checks, address, validator_id } = attempt;
  for (const check of checks.filter(({ level, status }) => level === "advisory" && status !== "unknown")) {
    const { id, kind, site, status, reason } = check;
    const run = tx.runs.require(runId);
    const { passes = [], consecutive_failures: failureCount = 0 } =
      run.check_records[getCheckKey(check)] ?? {};
    // Skip reopened runs: a recheck selects failed addresses, and the earlier passes have been cleared.
    if (passes.length > 0 || failureCount >= FAILURE_THRESHOLD || run.was_done) continue;
    const record: CheckRecord =
      status === "pass"
        ? { passes: [[validator_id, tx.now]], consecutive_failures: 0 }
        : { passes, consecutive_failures: failureCount + 1 };
    tx.runs.update(run, { check_records: { ...run.check_records, [getCheckKey(check)]: record } });
    if (record.consecutive_failures !== FAILURE_THRESHOLD) continue;
    const evidence = { address, run_id: runId, check: id, kind, site, reason };
    raiseNotice(tx, "check_never_passed", getCheckSubject(check), evidence);
  }
}
