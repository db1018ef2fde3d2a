import type { CheckResult } from "../../shared/contracts/check-result.ts";
import { getAllWorkingSlots } from "../fleet/working.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Attempt, FailedCheckAttempt, QueueRow, Run, Slot } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { getLastPassTime, isKnownToFail, omitValidatorPasses, updateCheckRecord } from "./check-records.ts";
import { retryChecks } from "./check-retries.ts";
import { getConfirmationAddresses, getReleaseError, isAddressFree } from "./controls.ts";
import { finalizeChecks } from "./cycle.ts";
import { hasIdleTimedOut } from "./idle.ts";
import { FAILURE_THRESHOLD } from "./suspected-outages.ts";
import { getCheckKey, isRequiredFailure, markCheckUnknown } from "./verdict.ts";

const CONFIRMATION_TIMEOUT_MS = 60_000;
const MAX_FAILED_CONTROLS = 3;
const MAX_CHECK_ATTEMPTS = 3;

/** Records the attempt's passed checks. Each one confirms the failures of that check waiting on its slot. */
export function recordPasses(tx: Tx, attempt: Attempt): void {
  const { run_id, validator_id } = attempt;
  if (run_id === null || !tx.runs.get(run_id)) return;
  const startedAt = attempt.self_checked_at ?? tx.now;
  const passes = attempt.checks.filter(({ status, level }) => status === "pass" && level === "required");
  const passedKeys = passes.map(getCheckKey);
  for (const key of passedKeys) {
    const passedAt = Math.max(startedAt, getLastPassTime(tx.runs.require(run_id), key, validator_id) ?? 0);
    updateCheckRecord(tx, run_id, key, (record) => ({
      passes: [...omitValidatorPasses(record, validator_id), [validator_id, passedAt]],
      consecutive_failures: 0,
    }));
  }

  // A failed control counts as FAILURE_THRESHOLD failures, because no first attempts remain during retries.
  const failedKeys =
    attempt.purpose === "witness" ? attempt.checks.filter(isRequiredFailure).map(getCheckKey) : [];
  for (const key of failedKeys.filter((key) => !isKnownToFail(tx, run_id, key, validator_id))) {
    updateCheckRecord(tx, run_id, key, (record) => ({ ...record, consecutive_failures: FAILURE_THRESHOLD }));
    // The same outage may have caused the failures that wait on other slots.
    for (const row of tx.queue.getAll()) {
      const failure = row.run_id === run_id && row.waits_for === "witness" && row.failed_check_attempt;
      if (!failure || failure.confirmed_keys.includes(key)) continue;
      const suspected_outage_keys = [...new Set([...failure.suspected_outage_keys, key])];
      tx.queue.update(row, { failed_check_attempt: { ...failure, suspected_outage_keys } });
    }
  }

  const resolvesAllRows = attempt.purpose === "witness" && attempt.seen_address !== null;
  for (const [row, pendingAttempt] of getWaitingRows(tx, attempt.slot_id, run_id)) {
    const confirmedKeys = pendingAttempt.keys.filter(
      (key) => passedKeys.includes(key) || pendingAttempt.confirmed_keys.includes(key),
    );
    const failure = { ...pendingAttempt, confirmed_keys: confirmedKeys };
    if (resolvesAllRows || confirmedKeys.length === failure.keys.length)
      resolveConfirmation(tx, row, failure);
    else if (confirmedKeys.length > pendingAttempt.confirmed_keys.length)
      tx.queue.update(row, { failed_check_attempt: failure });
  }
}

function getWaitingRows(state: LiveState, slotId: string, runId?: number): [QueueRow, FailedCheckAttempt][] {
  return state.queue.findBy("witness", slotId).flatMap((row) => {
    const failure = row.failed_check_attempt;
    return failure && row.run_id === (runId ?? row.run_id) ? [[row, failure]] : [];
  });
}

/** Stops waiting: confirmed failures are final and the others become `unknown`, unless a retry can help. */
function resolveConfirmation(tx: Tx, row: QueueRow, failure: FailedCheckAttempt): void {
  const confirmedKeys = failure.confirmed_keys;
  const finalKeys = confirmedKeys.filter((key) => !failure.suspected_outage_keys.includes(key));
  const isKnownToFailOn = (validatorId: string) =>
    failure.keys.some((key) => isKnownToFail(tx, row.run_id, key, validatorId));
  const canRetryOnOtherValidator =
    confirmedKeys.length > 0 ||
    (isKnownToFailOn(failure.validator_id) &&
      getAllWorkingSlots(tx).some(({ validator_id }) => !isKnownToFailOn(validator_id)));
  if (canRetryOnOtherValidator && finalKeys.length === 0 && failure.number < MAX_CHECK_ATTEMPTS) {
    retryChecks(tx, row, failure);
    return;
  }
  const isUnconfirmed = (check: CheckResult) =>
    failure.keys.includes(getCheckKey(check)) && !finalKeys.includes(getCheckKey(check));
  const checks = row.checks.map((check) =>
    isUnconfirmed(check) ? markCheckUnknown(check, "unconfirmed") : check,
  );
  finalizeChecks(tx, { ...row, checks });
}

/** True when CONFIRMATION_TIMEOUT_MS has elapsed or the run has no other attempt pending. */
function isWaitExpired(
  state: LiveState,
  run: Run,
  failure: FailedCheckAttempt,
  attempts: Attempt[],
): boolean {
  if (state.now - failure.failed_at >= CONFIRMATION_TIMEOUT_MS) return true;
  const canConfirm = ({ run_id, purpose }: Attempt) => run_id === run.id && purpose === "test";
  return !attempts.some(canConfirm) && !state.partitions.getHeads().some(({ run_id }) => run_id === run.id);
}

/** The run for which this free slot should start a confirmation attempt, if any. */
export function findRunNeedingConfirmation(state: LiveState, slot: Slot): Run | undefined {
  for (const [row, failure] of getWaitingRows(state, slot.id)) {
    const run = state.runs.get(row.run_id);
    if (run?.state === "running" && isWaitExpired(state, run, failure, [])) return run;
  }
  return undefined;
}

/** Called when a confirmation attempt ends before completing its checks. */
export function recordFailedConfirmation(tx: Tx, attempt: Attempt): void {
  // Not counted during a suspected outage, unless this attempt's own self-check has just raised it.
  if (tx.suspectedOutages.getAll().some(({ since }) => since < tx.now)) return;
  for (const [row, failure] of getWaitingRows(tx, attempt.slot_id, attempt.run_id ?? undefined)) {
    const failed_control_count = failure.failed_control_count + 1;
    tx.queue.update(row, { failed_check_attempt: { ...failure, failed_control_count } });
  }
}

/** Retries or resolves each waiting row for which no confirmation can be obtained. */
export function expireConfirmationWaits(tx: Tx): void {
  let workingSlots: Slot[] | undefined;
  for (const row of tx.queue.getAll()) {
    const failure = row.failed_check_attempt;
    if (row.waits_for !== "witness" || !failure) continue;
    const run = tx.runs.require(row.run_id);
    if (run.state !== "running" || tx.suspectedOutages.size > 0) continue;
    workingSlots ??= getAllWorkingSlots(tx);
    const controls = getConfirmationAddresses(tx, [run], failure.validator_id);
    const hasControl = controls.length > 0;
    // A control address in use on another slot will be released, so waiting for it does not count as idle.
    const isInUse = (address: string) => !isAddressFree(tx, address) && !getReleaseError(tx, address);
    const slotFailed =
      failure.failed_control_count >= MAX_FAILED_CONTROLS ||
      (hasIdleTimedOut(tx, failure.validator_id, run, failure.failed_at) && !controls.some(isInUse)) ||
      (!workingSlots.some(({ id }) => id === failure.slot_id) &&
        tx.now - failure.failed_at >= CONFIRMATION_TIMEOUT_MS);
    if (!slotFailed && (hasControl || !isWaitExpired(tx, run, failure, tx.attempts.getAll()))) continue;

    // Another slot may still be able to confirm the failure.
    const hasPeer = workingSlots.some(({ id }) => id !== failure.slot_id);
    const canRetry =
      hasControl && hasPeer && failure.number < MAX_CHECK_ATTEMPTS && failure.confirmed_keys.length === 0;
    if (canRetry) retryChecks(tx, row, failure);
    else resolveConfirmation(tx, row, failure);
  }
}
