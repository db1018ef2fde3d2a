/** Selects what a free slot gets if it claims now. Pure, so a long poll can evaluate it at every commit. */
import type { AttemptPurpose } from "../../shared/contracts/states.ts";
import { toRegistryId } from "../db/registry-id.ts";
import { getAllWorkingSlots } from "../fleet/working.ts";
import type { LiveState } from "../state/live-state.ts";
import type { QueueRow, Run, Slot, SuspectedOutage, Validator } from "../state/rows.ts";
import { getLastPassTime } from "./check-records.ts";
import { isWriteTestDue, shouldDeferWriteTest } from "./cloud-errors.ts";
import { offerControlAddress, offerControlAttempt } from "./control-offer.ts";
import { listControlAddresses } from "./controls.ts";
import { getExcludedValidators } from "./exclusions.ts";
import { hasIdleTimedOut } from "./idle.ts";
import { isUnreachableFrom } from "./reachability.ts";
import { hasUsableControl } from "./suspected-outages.ts";

type ControlPurpose = Exclude<AttemptPurpose, "test" | "stray">;
export type Offer =
  | { kind: "address"; row: QueueRow; startsNewRound: boolean }
  | { kind: "control"; purpose: ControlPurpose; address: string; runId: number | null }
  /** The next address has one attempt left, and a control attempt should test the cloud first. */
  | { kind: "suspected_outage"; row: QueueRow };

export function getOffer(state: LiveState, validator: Validator, slot: Slot): Offer | null {
  if (validator.drained || slot.occupied_by || slot.port_fault) return null;
  const cloudErrors = state.suspectedOutages.get("cloud_errors");
  if (cloudErrors && !isWriteTestDue(state, cloudErrors)) return null;
  const controlOffer = offerControlAttempt(state, validator, slot);
  if (controlOffer) return controlOffer;
  if (validator.recovering || slot.retry_at > state.now) return null;
  if (cloudErrors) return offerWriteTest(state, validator, slot, cloudErrors);
  return state.suspectedOutages.size > 0 ? null : offerAddress(state, validator, slot, []);
}

/** A write test prefers an address that has not just failed: a queued one, or else a control address. */
function offerWriteTest(
  state: LiveState,
  validator: Validator,
  slot: Slot,
  outage: SuspectedOutage,
): Offer | null {
  if (state.suspectedOutages.get("cloud_down") || shouldDeferWriteTest(state, outage, slot)) return null;
  const triedAddresses = outage.tried.addresses;
  // During another suspected outage, a queued address could fail its self-check because of that outage.
  const offerQueued = (avoidList: string[]): Offer | null => {
    const addressOffer =
      state.suspectedOutages.size === 1 ? offerAddress(state, validator, slot, avoidList) : null;
    return addressOffer?.kind === "address" ? addressOffer : null;
  };
  const controlOffer = offerControlAddress(state, validator, "doubt", state.runs.getAll(), triedAddresses);
  const isControlDue = controlOffer?.kind === "control" && controlOffer.address !== triedAddresses.at(-1);
  return offerQueued(triedAddresses) ?? (isControlDue ? controlOffer : (offerQueued([]) ?? controlOffer));
}

function offerAddress(state: LiveState, validator: Validator, slot: Slot, avoidList: string[]): Offer | null {
  const activeRows = state.attempts
    .findBy("validator", validator.id)
    .filter(({ purpose, outcome }) => purpose === "test" && !outcome)
    .flatMap(({ registry_id }) => state.queue.get(registry_id) ?? []);
  if (activeRows.some((row) => needsExclusiveValidator(state, row))) return null;

  // Select the lowest `sequence` that this slot may claim.
  let workingSlots: Slot[] | undefined;
  const avoidedIds = avoidList.map(toRegistryId);
  const isClaimable = ({ registry_id }: QueueRow) =>
    state.attempts.findBy("address", registry_id).length === 0 && !avoidedIds.includes(registry_id);
  for (const row of state.partitions.getHeads(isClaimable)) {
    const run = state.runs.get(row.run_id);
    if (run?.state !== "running" || isUnreachableFrom(row, validator.id)) continue;
    const excludedIds = getExcludedValidators(row);
    const isExcluded = excludedIds.includes(validator.id);
    const rank = rankSlot(state, run, row, slot);

    if (isExcluded || rank > 0) {
      workingSlots ??= getAllWorkingSlots(state);
      const availableSlots = workingSlots.filter(
        ({ validator_id }) =>
          !isUnreachableFrom(row, validator_id) && !hasIdleTimedOut(state, validator_id, run, row.queued_at),
      );
      const eligibleSlots = availableSlots.filter(({ validator_id }) => !excludedIds.includes(validator_id));
      // If every available validator is excluded, a new round clears the exclusions.
      if (isExcluded && eligibleSlots.length > 0) continue;
      const peers = isExcluded ? availableSlots : eligibleSlots;
      if (peers.some((peer) => rankSlot(state, run, row, peer) < rank)) continue;
    }
    // Claiming later addresses instead would keep every validator busy and starve this row.
    if (activeRows.length > 0 && needsExclusiveValidator(state, row)) return null;
    return needsControlTest(state, row, slot)
      ? { kind: "suspected_outage", row }
      : { kind: "address", row, startsNewRound: isExcluded };
  }
  return null;
}

export const isLastRetry = (state: LiveState, row: QueueRow): boolean =>
  row.retry_count >= state.settings.current.max_retries;

/** A filtered address can disconnect an agent, which costs the addresses on its other slots a retry too. */
const needsExclusiveValidator = (state: LiveState, row: QueueRow) =>
  row.retry_count > 0 && isLastRetry(state, row);

/** Lower is better. Last retries and check retries share one ranking, so that slots cannot deadlock. */
function rankSlot(state: LiveState, run: Run, row: QueueRow, slot: Slot): number {
  const errorPenalty = isLastRetry(state, row) && slot.errors > 0 ? 3 : 0;
  if (!row.failed_check_attempt) return errorPenalty;
  const { validator_id, keys } = row.failed_check_attempt;
  if (slot.validator_id === validator_id) return errorPenalty + 2;
  return errorPenalty + (getLastPassTime(run, keys[0] ?? "", slot.validator_id) === undefined ? 1 : 0);
}

/**
 * An address can use up its attempts before FAILURE_THRESHOLD addresses have failed. So a control attempt
 * precedes its last attempt if no address has passed since it failed and a control address exists.
 */
function needsControlTest(state: LiveState, row: QueueRow, slot: Slot): boolean {
  const { verified_at, control_tested_at } = state.system.current;
  const hasNoPassSince = (timestamp: number) => Math.max(verified_at, control_tested_at) < timestamp;
  if (slot.attach_failed && isLastRetry(state, row))
    return hasNoPassSince(row.queued_at) && hasUsableControl(state);

  const [failure] = row.failures;
  const isLastAttempt = row.sc_failures + 1 >= state.settings.current.self_check_max_attempts;
  if (!failure || !isLastAttempt || listControlAddresses(state, [], slot.validator_id).length === 0)
    return false;
  // A pass on a validator that does not reach the address's network shows nothing about that network.
  return row.unreachable_validators
    ? getAllWorkingSlots(state).every(
        ({ validator_id: id }) => isUnreachableFrom(row, id) || state.validators.get(id)?.self_check_failed,
      )
    : hasNoPassSince(failure.failed_at);
}
