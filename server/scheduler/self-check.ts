/** Applies a self-check result: failure records, exclusions, rounds and the ceiling. */
import { formatIsoTime, formatIsoTimeOrNull } from "../../shared/clock.ts";
import { getAllWorkingSlots } from "../fleet/working.ts";
import { updateValidatorCounter } from "../registry/aggregate-counters.ts";
import type { Attempt, FailureRecord, QueueRow } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { endAttempt, patchAttempt } from "./attempts.ts";
import { getSuspectedOutageKeys } from "./check-records.ts";
import { getExcludedValidators } from "./exclusions.ts";
import { expireSingleFailureNotice, raiseNotice } from "./notices.ts";
import { getEventSubject } from "./queue-row.ts";
import * as outages from "./suspected-outages.ts";

export function startRound(tx: Tx, row: QueueRow): QueueRow {
  const attempt = row.last_attempt + 1;
  tx.emitEvent("round_started", getEventSubject(row), { attempt, validators: getExcludedValidators(row) });
  return { ...row, sc_round_start_attempt: attempt };
}

function setSelfCheckFailed(tx: Tx, { validator_id }: Attempt, hasFailed: boolean): void {
  const validator = tx.validators.get(validator_id);
  if (validator) tx.validators.update(validator, { self_check_failed: hasFailed });
}

export function passSelfCheck(tx: Tx, attempt: Attempt): Attempt {
  const { address, validator_id, purpose } = attempt;
  expireSingleFailureNotice(tx, validator_id);
  const verified_at = Math.max(tx.system.current.verified_at, attempt.attach_requested_at ?? 0);
  tx.system.update({ consecutive_failed_ids: [], verified_at });
  if (purpose === "doubt") outages.clearSuspectedOutage(tx, "control_failed");

  if (purpose === "test") {
    const row = tx.queue.require(attempt.registry_id);
    const payload = { validator_id, passed: true, seen_address: address };
    tx.emitEvent("self_check_result", getEventSubject(row), payload);
    updateValidatorCounter(tx, row.run_id, validator_id, "self_checks");
    raiseValidatorNotices(tx, row, attempt);
  }
  setSelfCheckFailed(tx, attempt, false);
  const passPatch = { state: "checking", seen_address: address, self_check_passed: true } as const;
  return patchAttempt(tx, attempt, { self_checked_at: tx.now, ...passPatch });
}

/** True if a fleet-wide fault is a more likely cause of `failure` than its validator. */
function isSharedFaultPossible(tx: Tx, failure: FailureRecord, passingValidatorId: string): boolean {
  const { hold_lifted_at, cloud_stalled_at } = tx.system.current;
  if (outages.getCurrentHold(tx) || failure.failed_at <= hold_lifted_at) return true;
  // A cloud that stalled after an attach may not have configured its router yet.
  if (cloud_stalled_at >= (failure.attached_at ?? failure.failed_at)) return true;
  // An echo outage can be too short for a hold, so no response counts only if just that validator fails.
  const isFailing = (id: string) => tx.validators.get(id)?.self_check_failed;
  return failure.seen_address === null && (isFailing(passingValidatorId) || !isFailing(failure.validator_id));
}

/** The address passed, so its earlier failures are attributed to their validators, except shared faults. */
function raiseValidatorNotices(tx: Tx, row: QueueRow, attempt: Attempt): void {
  const unclearedFailures = row.failures.filter(
    ({ cleared, validator_id }) => !cleared && validator_id !== attempt.validator_id,
  );
  for (const failure of new Map(unclearedFailures.map((entry) => [entry.validator_id, entry])).values()) {
    if (isSharedFaultPossible(tx, failure, attempt.validator_id)) continue;
    updateValidatorCounter(tx, row.run_id, failure.validator_id, "passed_elsewhere");
    raiseNotice(tx, "validator_self_check", failure.validator_id, {
      server_id: tx.validators.get(failure.validator_id)?.server_id ?? null,
      port_id: failure.port_id,
      floating_ip_id: failure.floating_ip_id,
      expected_address: attempt.address,
      seen_address: failure.seen_address,
      attached_at: formatIsoTimeOrNull(failure.attached_at),
      failed_at: formatIsoTime(failure.failed_at),
      request_ids: failure.request_ids,
      self_check_passed_on: attempt.validator_id,
    });
  }

  if (unclearedFailures.length === 0 && !row.failed_check_attempt) return;
  const run = tx.runs.require(row.run_id);
  tx.queue.update(row, {
    failures: row.failures.map((failure) => ({ ...failure, cleared: true })),
    failed_check_attempt: row.failed_check_attempt && {
      ...row.failed_check_attempt,
      suspected_outage_keys: getSuspectedOutageKeys(run, row.failed_check_attempt),
    },
  });
}

/** Handles a failure of the self-check before or after the checks. */
export function failSelfCheck(
  tx: Tx,
  current: Attempt,
  seen_address: string | null,
  agentDetail?: string | null,
): void {
  const isInitialSelfCheck = current.self_check_passed === null;
  const resultPatch = isInitialSelfCheck ? { self_check_passed: false, self_checked_at: tx.now } : {};
  const attempt = patchAttempt(tx, current, { ...resultPatch, seen_address });
  const summary = seen_address
    ? `The source address was ${seen_address}, expected ${attempt.address}.`
    : "No echo responded.";
  const detail = agentDetail ? `${summary} ${agentDetail}` : summary;
  setSelfCheckFailed(tx, attempt, true);
  if (seen_address === null) outages.suspectEchoOutage(tx);
  if (attempt.purpose !== "test") {
    endAttempt(tx, attempt, "self_check_failed", detail);
    return;
  }

  const { validator_id, binding: port_id, floating_ip_id, request_ids, attached_at } = attempt;
  const oldRow = tx.queue.require(attempt.registry_id);
  const fields = { validator_id, attempt_number: oldRow.last_attempt, seen_address, failed_at: tx.now };
  const cloudIds = { port_id, floating_ip_id, request_ids };
  const failure: FailureRecord = { ...fields, ...cloudIds, attached_at, cleared: false };
  const failures = [...oldRow.failures, failure];
  let row: QueueRow = { ...oldRow, sc_failures: oldRow.sc_failures + 1, failures };
  const subject = getEventSubject(row);

  tx.insertHistory("ip_self_check_failures", { ...subject, ...fields, detail });
  tx.emitEvent("self_check_result", subject, { validator_id, passed: false, seen_address, detail });
  if (isInitialSelfCheck) updateValidatorCounter(tx, row.run_id, validator_id, "self_checks");
  updateValidatorCounter(tx, row.run_id, validator_id, "failures");
  outages.recordConsecutiveFailure(tx, row.registry_id);

  const isAtCeiling = row.sc_failures >= tx.settings.current.self_check_max_attempts;
  if (!isAtCeiling) {
    tx.emitEvent("validator_excluded", subject, { validator_id, failures: row.sc_failures });
    const excludedIds = getExcludedValidators(row);
    if (getAllWorkingSlots(tx).every((slot) => excludedIds.includes(slot.validator_id)))
      row = startRound(tx, row);
  }
  tx.queue.put(row);
  endAttempt(tx, attempt, isAtCeiling ? "self_check_ceiling" : "self_check_failed", detail);
}
