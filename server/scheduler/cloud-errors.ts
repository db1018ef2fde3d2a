/**
 * Handles a cloud whose reads succeed but whose writes fail. After an error, claims pause and one attach at a
 * time tests the cloud until a write succeeds. An error counts against an address or slot only if due to it.
 */
import { getBackoffMs } from "../../shared/clock.ts";
import { getAllWorkingSlots, getSlotAttempt } from "../fleet/working.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Attempt, Slot, SuspectedOutage } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { addSlotError, endAttempt } from "./attempts.ts";
import * as outages from "./suspected-outages.ts";

/** The queue is on hold when no write has been accepted for this long after an error. */
const HOLD_DELAY_MS = 10_000;
const MIN_TEST_DELAY_MS = 125;
const MAX_TEST_DELAY_MS = 15_000;
/** How long a due test waits for a slot that has not failed yet. */
const UNTRIED_SLOT_TIMEOUT_MS = 2000;
const INITIAL_SLOT_BACKOFF_MS = 250;
const MAX_SLOT_BACKOFF_MS = 30_000;
const MAX_TRIED_ADDRESSES = 50;
const MAX_IMMEDIATE_RETRIES = 3;

export function recordCloudError(tx: Tx, { address, slot_id }: Attempt, detail: string): void {
  const outage = outages.raiseSuspectedOutage(tx, "cloud_errors", detail);
  // The delay equals the outage's age, so it doubles per test regardless of the number of calls in flight.
  const delayMs =
    outage.tests === 0 ? 0 : Math.min(Math.max(tx.now - outage.since, MIN_TEST_DELAY_MS), MAX_TEST_DELAY_MS);
  const addresses = outage.tried.addresses.filter((tried) => tried !== address);
  // Random immediate retries keep a periodic error, such as on every second write, from always hitting one address.
  if (outage.tests >= MAX_IMMEDIATE_RETRIES || tx.random() < 0.5) addresses.push(address);
  const slots = [...new Set([...(outage.tried.slots ?? []), slot_id])];
  tx.suspectedOutages.update(outage, {
    detail,
    tests: outage.tests + 1,
    due_at: tx.now + delayMs,
    tried: { validators: [], addresses: addresses.slice(-MAX_TRIED_ADDRESSES), slots },
  });
}

export const recordAcceptedWrite = (tx: Tx): void => outages.clearSuspectedOutage(tx, "cloud_errors");

/** Ends an attempt whose attach did not take effect. */
export function failAttach(
  tx: Tx,
  attempt: Attempt,
  detail: string,
  { cause, slotFailureCount }: { cause: "address" | "slot" | null; slotFailureCount: number },
): Attempt {
  const slot = tx.slots.get(attempt.slot_id);
  if (cause === "slot") addSlotError(tx, attempt.slot_id);
  else if (slot && slotFailureCount > 1) {
    const retryCount = slotFailureCount - 1;
    const delayMs = getBackoffMs(retryCount, INITIAL_SLOT_BACKOFF_MS, MAX_SLOT_BACKOFF_MS, tx.random);
    tx.slots.update(slot, { retry_at: tx.now + delayMs });
  }
  return endAttempt(tx, attempt, cause === "address" ? "attach_error" : "cloud_error", detail);
}

/** An attach that has timed out may run for five minutes, so the next test does not wait for it. */
export const isWriteTestDue = (state: LiveState, outage: SuspectedOutage): boolean =>
  outage.due_at <= state.now &&
  !state.attempts.getAll().some(({ state, running_write }) => state === "attaching" && !running_write);

/** The error may be due to the slot, so a slot that has failed defers to a free slot that has not. */
export function shouldDeferWriteTest(state: LiveState, outage: SuspectedOutage, slot: Slot): boolean {
  const isCandidate = (peer: Slot): boolean =>
    !outage.tried.slots?.includes(peer.id) && peer.retry_at <= state.now && !getSlotAttempt(state, peer);
  const isWithinTimeout = state.now - outage.due_at < UNTRIED_SLOT_TIMEOUT_MS;
  return !isCandidate(slot) && isWithinTimeout && getAllWorkingSlots(state).some(isCandidate);
}

export function updateCloudErrorHold(tx: Tx): void {
  const outage = tx.suspectedOutages.get("cloud_errors");
  if (!outage) return;
  const hasWork =
    tx.attempts.size > 0 ||
    [...tx.partitions.getHeads(), ...(outages.hasUsableControl(tx) ? tx.queue.getAll() : [])].some(
      ({ run_id }) => tx.runs.get(run_id)?.state === "running",
    );
  // A cloud whose reads also fail is covered by the `cloud_down` hold and its test.
  if (!hasWork || tx.suspectedOutages.get("cloud_down")?.held) outages.clearSuspectedOutage(tx, outage.kind);
  else if (tx.now - outage.since >= HOLD_DELAY_MS) outages.startHold(tx, outage);
}
