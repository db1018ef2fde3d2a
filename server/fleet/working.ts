/** Validator state, and which validators are working (the scheduler waits only for those). */
import { isLoopback } from "../../shared/address.ts";
import type { BlockReason, ValidatorState } from "../../shared/contracts/states.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Attempt, Prober, Slot, Validator } from "../state/rows.ts";

const CLAIM_IDLE_TIMEOUT_MS = 5 * 60_000;

export const getSlotAttempt = (state: LiveState, slot: Slot): Attempt | undefined =>
  state.attempts.findBy("slot", slot.id)[0];

export const isOnline = (agent: Validator | Prober): boolean =>
  agent.last_seen_at !== null && !agent.unreachable;

/** Sites that are not drained, whether online or not. */
export const getUndrainedSites = (state: LiveState): Prober[] =>
  state.probers.getAll().filter(({ drained }) => !drained);

export function getValidatorState(state: LiveState, validator: Validator): ValidatorState {
  if (validator.last_seen_at === null) return "unregistered";
  if (validator.unreachable) return "unreachable";
  const attempts = state.attempts.findBy("validator", validator.id);
  if (attempts.some(({ state }) => state === "checking")) return "checking";
  return attempts.length > 0 ? "assigned" : "idle";
}

/** Why no address can be attached to `slot`, or null. */
export function getSlotBlock(state: LiveState, slot: Slot): { reason: BlockReason; detail: string } | null {
  if (slot.port_fault) return { reason: "port_unusable", detail: slot.port_fault };
  if (slot.occupied_by) {
    const detail = `Floating IP ${slot.occupied_by} is attached, and ipvet did not attach it.`;
    return { reason: "occupied", detail };
  }
  const error = getSlotAttempt(state, slot)?.release_error;
  return error ? { reason: "release_failing", detail: error } : null;
}

/** True if the agent reported that its VM lacks this fixed IP; it then never claims for the slot. */
export const isMissingOnHost = ({ host }: Validator, { fixed_ip }: Slot): boolean =>
  !!host && !host.addresses.some((ip) => ip === fixed_ip || (isLoopback(ip) && isLoopback(fixed_ip)));

function hasStoppedClaiming(state: LiveState, validator: Validator): boolean {
  const claimedAt = validator.claimed_at ?? validator.created_at;
  const activeAt = Math.max(claimedAt, validator.released_at ?? 0, state.system.current.up_since);
  const cutoff = state.now - CLAIM_IDLE_TIMEOUT_MS;
  return (
    activeAt < cutoff &&
    state.attempts.findBy("validator", validator.id).length === 0 &&
    state.runs.getAll().some((run) => run.state === "running" && run.resumed_at < cutoff)
  );
}

/** The slots that the scheduler waits for. A validator with at least one is working. */
function getWorkingSlots(state: LiveState, validator: Validator): Slot[] {
  if (!isOnline(validator) || validator.drained || validator.recovering) return [];
  if (hasStoppedClaiming(state, validator)) return [];
  return state.slots
    .findBy("validator", validator.id)
    .filter((slot) => !slot.attach_failed && !getSlotBlock(state, slot) && !isMissingOnHost(validator, slot));
}

export const isWorking = (state: LiveState, validator: Validator): boolean =>
  getWorkingSlots(state, validator).length > 0;

export const getAllWorkingSlots = (state: LiveState): Slot[] =>
  state.validators.getAll().flatMap((validator) => getWorkingSlots(state, validator));
