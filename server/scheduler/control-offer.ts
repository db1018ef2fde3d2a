import { getSlotAttempt } from "../fleet/working.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Run, Slot, SuspectedOutage, Validator } from "../state/rows.ts";
import { findRunNeedingConfirmation } from "./confirmation.ts";
import { getConfirmationAddresses, isAddressFree, listControlAddresses } from "./controls.ts";
import { findNotice } from "./notices.ts";
import type { Offer } from "./offer.ts";

/** How long an outage test waits for the best-ranked validator before any validator may run it. */
const CLAIM_TIMEOUT_MS = 10_000;
/** The timeout while that validator is busy. A test on a faulty validator would start a false hold. */
const BUSY_TIMEOUT_MS = 120_000;

export function offerControlAddress(
  state: LiveState,
  validator: Validator,
  purpose: "doubt" | "witness" | "proof",
  runs: Run[],
  avoidedAddresses: string[] = [],
): Offer | null {
  const listAddresses = purpose === "witness" ? getConfirmationAddresses : listControlAddresses;
  const candidates = listAddresses(state, runs, validator.id);
  const freeAddresses = candidates.filter((address) => isAddressFree(state, address));
  const address =
    freeAddresses.find((candidate) => !avoidedAddresses.includes(candidate)) ?? freeAddresses[0];
  const runId = purpose === "witness" ? (runs[0]?.id ?? null) : null;
  return address ? { kind: "control", purpose, address, runId } : null;
}

/** Control attempts are offered even during a hold. */
export function offerControlAttempt(state: LiveState, validator: Validator, slot: Slot): Offer | null {
  if (validator.verification === "wanted") {
    const attempts = state.attempts.findBy("validator", validator.id);
    const isVerifying = attempts.some(({ purpose }) => purpose === "proof");
    return isVerifying ? null : offerControlAddress(state, validator, "proof", []);
  }
  if (validator.recovering) return null;

  const outage = state.suspectedOutages.get("control_failed");
  if (outage && shouldTestOutage(state, outage, slot))
    return offerControlAddress(state, validator, "doubt", state.runs.getAll(), outage.tried.addresses);

  const run = slot.retry_at <= state.now && findRunNeedingConfirmation(state, slot);
  // A control address whose attach has just failed must not keep the slot from other work.
  const failedAddresses = state.suspectedOutages.get("cloud_errors")?.tried.addresses ?? [];
  const offer = run ? offerControlAddress(state, validator, "witness", [run], failedAddresses) : null;
  return offer?.kind === "control" && offer.address === failedAddresses.at(-1) ? null : offer;
}

function shouldTestOutage(state: LiveState, outage: SuspectedOutage, slot: Slot): boolean {
  // During another suspected outage, the test would fail for that outage's cause.
  if (outage.due_at > state.now || state.suspectedOutages.size > 1) return false;
  const excludedIds = outage.tried.excluded_validators ?? [];
  if (excludedIds.includes(slot.validator_id)) return false;
  // A test whose attach timed out may stay open for five minutes, and must not block the next test.
  const testAttempts = state.attempts.findBy("purpose", "doubt");
  if (testAttempts.some(({ state, running_write }) => state !== "releasing" && !running_write)) return false;

  const rankSlot = ({ validator_id, errors }: Slot) => {
    if (outage.tried.validators.includes(validator_id)) return 3;
    if (findNotice(state, "validator_self_check", validator_id)) return 2;
    return errors > 0 || state.validators.get(validator_id)?.self_check_failed ? 1 : 0;
  };
  const waitedMs = state.now - outage.due_at;
  return !state.slots.getAll().some((otherSlot) => {
    const validator = state.validators.get(otherSlot.validator_id);
    if (!validator?.last_seen_at || validator.unreachable || validator.drained) return false;
    if (excludedIds.includes(validator.id) || otherSlot.occupied_by || otherSlot.port_fault) return false;
    const isBusy = !outage.held && getSlotAttempt(state, otherSlot);
    return rankSlot(otherSlot) < rankSlot(slot) && waitedMs < (isBusy ? BUSY_TIMEOUT_MS : CLAIM_TIMEOUT_MS);
  });
}
