/** A suspected outage pauses claims while it is tested. A failed test puts the queue on hold. */
import { getBackoffMs } from "../../shared/clock.ts";
import type { OutageKind } from "../../shared/contracts/states.ts";
import { isOnline } from "../fleet/working.ts";
import type { LiveState } from "../state/live-state.ts";
import type { SuspectedOutage, Validator } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { getReleaseError, listControlAddresses } from "./controls.ts";
import { resetProgressSamples } from "./run-counters.ts";

/** This many consecutive failures of distinct addresses indicate a shared fault. */
export const FAILURE_THRESHOLD = 5;
const MIN_CONTROL_TEST_INTERVAL_MS = 60_000;
const INITIAL_RETEST_DELAY_MS = 1000;
const MAX_RETEST_DELAY_MS = 30_000;

export const getCurrentHold = (state: LiveState): SuspectedOutage | undefined =>
  state.suspectedOutages
    .getAll()
    .sort((a, b) => a.since - b.since)
    .find((outage) => outage.held);

export function raiseSuspectedOutage(tx: Tx, kind: OutageKind, detail: string): SuspectedOutage {
  const tried = { validators: [], addresses: [] };
  return (
    tx.suspectedOutages.get(kind) ??
    tx.suspectedOutages.put({ kind, held: false, detail, tests: 0, tried, since: tx.now, due_at: tx.now })
  );
}

export function failOutageTest(tx: Tx, kind: OutageKind, detail: string): void {
  const outage = tx.suspectedOutages.get(kind);
  if (!outage) return;
  const tests = outage.tests + 1;
  const dueAt = tx.now + getBackoffMs(tests, INITIAL_RETEST_DELAY_MS, MAX_RETEST_DELAY_MS, tx.random);
  startHold(tx, tx.suspectedOutages.update(outage, { detail, tests, due_at: dueAt }));
  if (kind === "cloud_down") tx.system.update({ cloud_down_at: tx.now });
}

export function startHold(tx: Tx, outage: SuspectedOutage): void {
  if (outage.held) return;
  tx.suspectedOutages.update(outage, { held: true });
  tx.emitEvent("hold_started", {}, { reason: outage.kind, detail: outage.detail });
}

/** Called after a passed test, when no test is possible, or when an operator lifts the hold. */
export function clearSuspectedOutage(tx: Tx, kind: OutageKind, actor?: string): void {
  const outage = tx.suspectedOutages.get(kind);
  if (!outage) return;
  tx.suspectedOutages.delete(outage);
  if (kind === "control_failed") tx.system.update({ consecutive_failed_ids: [], control_tested_at: tx.now });
  if (!outage.held) return;

  tx.system.update({ hold_lifted_at: tx.now });
  const seconds = Math.round((tx.now - outage.since) / 1000);
  tx.emitEvent("hold_lifted", { actor }, { reason: kind, seconds });
  resetProgressSamples(tx);
  // The outage caused the slots' errors, so their back-off is cancelled.
  for (const slot of tx.slots.getAll())
    if (slot.retry_at > tx.now) tx.slots.update(slot, { retry_at: tx.now });
}

/** The echoes that have responded to the server before. Only their failure is evidence of an outage. */
export const getResponsiveEchoes = (state: LiveState): string[] =>
  state.settings.current.echo_urls.filter((url) => state.system.current.responsive_echoes.includes(url));

export function suspectEchoOutage(tx: Tx): void {
  if (getResponsiveEchoes(tx).length > 0)
    raiseSuspectedOutage(tx, "echo_down", "No echo responded to a self-check.");
}

export const hasUsableControl = (state: LiveState): boolean =>
  listControlAddresses(state, state.runs.getAll()).length > 0;

/** Clears `control_failed` if no control address exists, and starts a hold if none can be released. */
export function checkControlAvailability(tx: Tx): void {
  const outage = tx.suspectedOutages.get("control_failed");
  if (!outage) return;
  const runs = tx.runs.getAll();
  const releaseErrors = listControlAddresses(tx, runs).map((address) => getReleaseError(tx, address));
  const excludedIds = outage.tried.excluded_validators ?? [];
  const canTest = (validator: Validator): boolean =>
    !excludedIds.includes(validator.id) &&
    isOnline(validator) &&
    !validator.drained &&
    listControlAddresses(tx, runs, validator.id).length > 0;
  if (releaseErrors.length === 0 || (excludedIds.length > 0 && !tx.validators.getAll().some(canTest)))
    clearSuspectedOutage(tx, outage.kind);
  else if (!outage.held && releaseErrors.every(Boolean))
    failOutageTest(tx, outage.kind, `No control address can be released: ${releaseErrors[0]}`);
}

/** Called after a failed self-check or an attach error. */
export function recordConsecutiveFailure(tx: Tx, failedId: number): void {
  const { consecutive_failed_ids: previousIds, control_tested_at } = tx.system.current;
  const failedIds = [...previousIds.filter((id) => id !== failedId), failedId].slice(-FAILURE_THRESHOLD);
  tx.system.update({ consecutive_failed_ids: failedIds });
  const isTestDue = tx.now - control_tested_at >= MIN_CONTROL_TEST_INTERVAL_MS;
  if (failedIds.length === FAILURE_THRESHOLD && isTestDue && hasUsableControl(tx))
    raiseSuspectedOutage(tx, "control_failed", `${FAILURE_THRESHOLD} addresses failed in a row.`);
}
