import { formatIsoTime } from "../../shared/clock.ts";
import type { CheckResult } from "../../shared/contracts/check-result.ts";
import type { Attempt, FailedCheckAttempt, QueueRow } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { trackAdvisoryFailures } from "./advisory.ts";
import { getLastPassTime, omitValidatorPasses, updateCheckRecord } from "./check-records.ts";
import { finalizeChecks, markRowWaiting, requeueRow } from "./cycle.ts";
import { raiseNotice } from "./notices.ts";
import { getEventSubject, moveToEndOfRun } from "./queue-row.ts";
import { getCheckKey, isRequiredFailure, markCheckUnknown, SITE_DRAINED } from "./verdict.ts";

/** Finishes, retries or awaits confirmation for a row after its checks have ended and it is released. */
export function evaluateCheckAttempt(tx: Tx, queuedRow: QueueRow, attempt: Attempt): void {
  const previousResults = new Map(queuedRow.checks.map((check) => [getCheckKey(check), check]));
  // A pass from any attempt takes precedence. A failure from a since drained site becomes `unconfirmed`.
  const mergedResults = attempt.checks.map((check) => {
    const previousResult = previousResults.get(getCheckKey(check));
    if (previousResult?.status === "fail" && check.reason === SITE_DRAINED)
      return markCheckUnknown(previousResult, "unconfirmed");
    return previousResult?.status === "pass" && check.status !== "pass" ? previousResult : check;
  });
  const serverChecks = queuedRow.checks.filter(({ id }) => !mergedResults.some((check) => check.id === id));
  const row = { ...queuedRow, checks: [...serverChecks, ...mergedResults] };
  const previous = row.failed_check_attempt;
  if (previous) raiseValidatorNotices(tx, row, previous, attempt, previousResults);
  else trackAdvisoryFailures(tx, row.run_id, attempt);

  const keys = mergedResults.filter(isRequiredFailure).map(getCheckKey);
  if (keys.length === 0) {
    finalizeChecks(tx, row);
    return;
  }
  const hasFailedBefore = (key: string) =>
    previous?.keys.includes(key) && !previous.suspected_outage_keys.includes(key);
  const failedAttempt: FailedCheckAttempt = {
    number: (previous?.number ?? 0) + 1,
    validator_id: attempt.validator_id,
    slot_id: attempt.slot_id,
    keys,
    suspected_outage_keys: keys.filter((key) => !hasFailedBefore(key)),
    confirmed_keys: [],
    failed_at: attempt.ended_at ?? tx.now,
    failed_control_count: 0,
  };

  if (!previous) {
    for (const key of keys)
      updateCheckRecord(tx, row.run_id, key, (record) => ({
        ...record,
        consecutive_failures: record.consecutive_failures + 1,
      }));
    retryChecks(tx, row, failedAttempt);
  } else {
    markRowWaiting(tx, { ...row, failed_check_attempt: failedAttempt }, "witness");
  }
}

export function retryChecks(tx: Tx, row: QueueRow, failedAttempt: FailedCheckAttempt): void {
  const { validator_id, keys, number } = failedAttempt;
  tx.emitEvent("try_again", getEventSubject(row), { validator_id, checks: keys, tries: number });
  requeueRow(tx, { ...moveToEndOfRun(tx, row), failed_check_attempt: failedAttempt });
}

/** Raises a notice if the address passed a check that it failed on a validator with no pass of it since. */
function raiseValidatorNotices(
  tx: Tx,
  row: QueueRow,
  previous: FailedCheckAttempt,
  attempt: Attempt,
  previousResults: Map<string, CheckResult>,
): void {
  const { validator_id, failed_at } = previous;
  for (const check of attempt.checks) {
    const key = getCheckKey(check);
    if (check.status !== "pass" || !previous.keys.includes(key) || validator_id === attempt.validator_id)
      continue;
    if ((getLastPassTime(tx.runs.require(row.run_id), key, validator_id) ?? 0) >= failed_at) continue;
    updateCheckRecord(tx, row.run_id, key, (record) => ({
      ...record,
      passes: omitValidatorPasses(record, validator_id),
    }));
    raiseNotice(tx, "validator_check", validator_id, {
      address: attempt.address,
      port_id: tx.validators.get(validator_id)?.binding ?? null,
      server_id: tx.validators.get(validator_id)?.server_id ?? null,
      floating_ip_id: attempt.floating_ip_id,
      check: check.id,
      site: check.site,
      reason: previousResults.get(key)?.reason,
      failed_at: formatIsoTime(failed_at),
      passed_on: attempt.validator_id,
    });
  }
}
