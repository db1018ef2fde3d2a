/** The attempt lifecycle: opened, attached, ended with an outcome, and closed after the release. */
import { randomBytes } from "node:crypto";
import { getBackoffMs } from "../../shared/clock.ts";
import type { AttemptOutcome } from "../../shared/contracts/states.ts";
import { type Check, getCheckLocation } from "../../shared/profile.ts";
import { registryIdToAddress, toRegistryId } from "../db/registry-id.ts";
import { updatePhaseCounters } from "../registry/aggregate-counters.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Attempt, QueueRow, Slot } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { evaluateCheckAttempt } from "./check-retries.ts";
import { recordFailedConfirmation } from "./confirmation.ts";
import { markControlUnusable } from "./controls.ts";
import { requeueRow } from "./cycle.ts";
import { CANCELLED_VERDICT, finishCycle } from "./finish-cycle.ts";
import { getEventSubject, moveToEndOfRun } from "./queue-row.ts";
import { finishRunIfDone } from "./run-counters.ts";
import { failOutageTest, recordConsecutiveFailure } from "./suspected-outages.ts";

const INITIAL_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 5 * 60_000;

type InitialFields = Pick<Attempt, "purpose" | "address"> & Partial<Attempt>;

export function openAttempt(tx: Tx, slot: Slot, initialFields: InitialFields): Attempt {
  const id = tx.system.update({ next_attempt: tx.system.current.next_attempt + 1 }).next_attempt - 1;
  return tx.attempts.add({
    id,
    token: `${id}.${randomBytes(16).toString("base64url")}`,
    registry_id: toRegistryId(initialFields.address),
    run_id: null,
    cycle_id: null,
    number: null,
    validator_id: slot.validator_id,
    slot_id: slot.id,
    binding: slot.binding,
    fixed_ip: slot.fixed_ip,
    state: "attaching",
    outcome: null,
    detail: null,
    floating_ip_id: null,
    request_ids: [],
    unconfirmed_attaches: 0,
    running_write: null,
    release_error: null,
    seen_address: null,
    self_check_passed: null,
    reported: false,
    pending_sites: [],
    checks: [],
    started_at: tx.now,
    attach_requested_at: null,
    attached_at: null,
    self_checked_at: null,
    ended_at: null,
    closed_at: null,
    ...initialFields,
  });
}

export function openTestAttempt(tx: Tx, slot: Slot, row: QueueRow): Attempt {
  const number = row.last_attempt + 1;
  tx.queue.put({ ...row, state: "attaching", queue_partition: null, last_attempt: number });
  const { run_id, cycle_id } = row;
  const address = registryIdToAddress(row.registry_id);
  return openAttempt(tx, slot, { purpose: "test", address, run_id, cycle_id, number });
}

/** The checks that agents run in this attempt. A control attempt has checks only if it is a confirmation. */
export function getAttemptChecks(state: LiveState, { purpose, run_id }: Attempt): Check[] {
  const checks = (run_id !== null && state.runs.get(run_id)?.profile.checks) || [];
  return checks.filter(
    (check) => getCheckLocation(check) !== "server" && (purpose === "test" || check.level === "required"),
  );
}

/** Updates an open attempt, and copies its `state` to the queue row. */
export function patchAttempt(tx: Tx, attempt: Attempt, patch: Partial<Attempt>): Attempt {
  const { state } = patch;
  if (state && state !== "closed" && attempt.purpose === "test") {
    tx.queue.update(tx.queue.require(attempt.registry_id), { state });
  }
  return tx.attempts.update(attempt, patch);
}

export function markAttached(tx: Tx, attempt: Attempt): Attempt {
  const slot = tx.slots.get(attempt.slot_id);
  if (slot?.attach_failed) tx.slots.update(slot, { attach_failed: false });
  const statePatch = attempt.state === "attaching" ? ({ state: "self_check" } as const) : {};
  return patchAttempt(tx, attempt, { attached_at: tx.now, ...statePatch });
}

/** Sets the outcome and starts the release. Does nothing if the attempt already has an outcome. */
export function endAttempt(
  tx: Tx,
  attempt: Attempt,
  outcome: AttemptOutcome,
  detail: string | null = null,
): Attempt {
  if (attempt.outcome) return attempt;
  const patch = { outcome, detail, pending_sites: [], ended_at: tx.now };
  const endedAttempt = patchAttempt(tx, attempt, { state: "releasing", ...patch });
  updateSlotErrors(tx, endedAttempt);
  if (endedAttempt.purpose !== "test") evaluateControlAttempt(tx, endedAttempt);
  else if (outcome === "attach_error") recordConsecutiveFailure(tx, endedAttempt.registry_id);
  return endedAttempt;
}

const usesRetry = (outcome: AttemptOutcome | null) =>
  outcome === "attach_error" || outcome === "lease_expired" || outcome === "validator_lost";

/** Records an attach error on the slot: it backs off, and counts as not working until an attach succeeds. */
export function addSlotError(tx: Tx, slotId: string): void {
  const slot = tx.slots.get(slotId);
  if (!slot) return;
  const errors = slot.errors + 1;
  const retry_at = tx.now + getBackoffMs(errors, INITIAL_BACKOFF_MS, MAX_BACKOFF_MS, tx.random);
  tx.slots.update(slot, { errors, attach_failed: true, retry_at });
}

/** A lost lease increments the slot's `errors`; an attempt that reached its self-check resets them. */
function updateSlotErrors(tx: Tx, { slot_id, outcome, self_checked_at }: Attempt): void {
  const slot = tx.slots.get(slot_id);
  if (!slot) return;
  if (outcome === "lease_expired" || outcome === "validator_lost") {
    tx.slots.update(slot, { errors: slot.errors + 1 });
  } else if (slot.errors > 0 && self_checked_at !== null) {
    tx.slots.update(slot, { errors: 0, retry_at: 0 });
  }
}

function evaluateControlAttempt(tx: Tx, attempt: Attempt): void {
  const { purpose, outcome, address, validator_id, detail, run_id } = attempt;
  tx.emitEvent("control_attempt", { run_id }, { purpose, address, validator_id, outcome, detail });
  const passed = outcome === "checked" && attempt.seen_address === address;
  const failed = !passed && (outcome === "checked" || outcome === "self_check_failed" || usesRetry(outcome));
  const validator = tx.validators.get(validator_id);

  if (purpose === "proof" && validator?.verification === "wanted" && (passed || failed)) {
    tx.validators.update(validator, { verification: passed ? "passed" : "failed" });
  } else if (purpose === "witness" && failed) {
    recordFailedConfirmation(tx, attempt);
  } else if (purpose === "doubt" && failed && !attempt.self_check_passed) {
    const message = `Control address ${address} on ${validator_id}: ${detail ?? outcome}`;
    failOutageTest(tx, "control_failed", message);
  }
}

/**
 * Frees the address and the slot once the release is confirmed.
 * `observedOutcome` overrides the outcome, because results for an address that another user took are invalid.
 */
export function closeAttempt(tx: Tx, current: Attempt, observedOutcome?: "in_use" | "not_in_cloud"): void {
  const outcome = observedOutcome ?? current.outcome ?? "interrupted";
  const endedAttempt = endAttempt(tx, current, outcome);
  const patch = { state: "closed", running_write: null, release_error: null, closed_at: tx.now } as const;
  const attempt = patchAttempt(tx, endedAttempt, { outcome, ...patch });

  const validator = tx.validators.get(attempt.validator_id);
  if (validator && attempt.attached_at !== null) tx.validators.update(validator, { released_at: tx.now });
  if (attempt.purpose === "test") applyOutcomeToRow(tx, attempt, outcome);
  else if (observedOutcome && attempt.purpose !== "stray") markControlUnusable(tx, attempt.address);
  if (attempt.purpose !== "test") for (const run of tx.runs.getAll()) finishRunIfDone(tx, run);
}

function applyOutcomeToRow(tx: Tx, attempt: Attempt, outcome: AttemptOutcome): void {
  const { registry_id, validator_id, detail } = attempt;
  const row = tx.queue.require(registry_id);
  updatePhaseCounters(tx, row.run_id, attempt);
  switch (outcome) {
    case "checked":
      evaluateCheckAttempt(tx, row, attempt);
      break;
    case "self_check_failed":
    case "interrupted":
    case "network_unreachable":
      requeueRow(tx, row);
      break;
    case "cloud_error":
      tx.emitEvent(outcome, getEventSubject(row), { validator_id, detail });
      requeueRow(tx, moveToEndOfRun(tx, row));
      break;
    case "self_check_ceiling":
      finishCycle(tx, row, { result: "fail", reason: outcome });
      break;
    case "in_use":
    case "not_in_cloud":
      finishCycle(tx, row, { result: "skipped", reason: outcome });
      break;
    case "cancelled":
      finishCycle(tx, row, CANCELLED_VERDICT);
      break;
    default: {
      // Attach errors and lost leases increment `retry_count` and exclude no validator.
      const retry_count = row.retry_count + 1;
      const retriedRow = { ...row, retry_count };
      tx.emitEvent(outcome, getEventSubject(row), { validator_id, detail, retry_count });
      if (retry_count <= tx.settings.current.max_retries) requeueRow(tx, retriedRow);
      else finishCycle(tx, retriedRow, { result: "fail", reason: "retries_exhausted" });
    }
  }
}
