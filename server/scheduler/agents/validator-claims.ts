import type * as protocol from "../../../shared/contracts/agent.ts";
import { AppError } from "../../../shared/errors.ts";
import type { Context } from "../../context.ts";
import { isHeartbeatDue, recordValidatorLiveness } from "../../fleet/liveness.ts";
import { getSlotAttempt } from "../../fleet/working.ts";
import type { LiveState } from "../../state/live-state.ts";
import type { Attempt, Slot } from "../../state/rows.ts";
import { getAttemptChecks } from "../attempts.ts";
import { claimForSlot } from "../claim.ts";
import { getOffer } from "../offer.ts";
import { type AgentInput, getAttemptNonce } from "./protocol.ts";

function requireSlot(state: LiveState, validatorId: string, fixedIp: string | undefined): Slot {
  const slots = state.slots.findBy("validator", validatorId);
  const slot =
    fixedIp === undefined && slots.length === 1 ? slots[0] : slots.find((row) => row.fixed_ip === fixedIp);
  if (slot) return slot;
  const fixedIps = slots.map(({ fixed_ip }) => fixed_ip).join(", ");
  throw new AppError("invalid_input", `slot: must be one of this validator's fixed IPs (${fixedIps})`);
}

function toClaimedAttempt(state: LiveState, attempt?: Attempt | null): protocol.ClaimedAttempt | null {
  if (!attempt || attempt.reported || (attempt.state !== "self_check" && attempt.state !== "checking"))
    return null;
  const { echo_urls, fip_settle_seconds, self_check_timeout_seconds } = state.settings.current;
  return {
    token: attempt.token,
    address: attempt.address,
    fixed_ip: attempt.fixed_ip,
    control: attempt.purpose !== "test",
    state: attempt.state,
    checks: getAttemptChecks(state, attempt),
    nonce: getAttemptNonce(attempt),
    echo_urls,
    fip_settle_seconds,
    self_check_timeout_seconds,
  };
}

/** An unreachable validator may still have a long poll open, which must not claim an address. */
function findClaimableSlot(state: LiveState, slotId: string) {
  const slot = state.slots.get(slotId);
  const validator = slot && !getSlotAttempt(state, slot) && state.validators.get(slot.validator_id);
  return validator && !validator.unreachable && getOffer(state, validator, slot) && { validator, slot };
}

/** Runs the claim in the commit that frees the slot or queues the address. */
const claimWhenOffered = (writer: Context["writer"], slotId: string) =>
  writer.runWhenDue(
    (state) => findClaimableSlot(state, slotId),
    (tx) => {
      const claimable = findClaimableSlot(tx, slotId);
      if (claimable) claimForSlot(tx, claimable.validator, claimable.slot);
    },
  );

/** A long poll that returns once an address is attached to the slot. */
export async function claimAttempt(
  context: Context,
  validatorId: string,
  input: AgentInput<"claimInput">,
  signal?: AbortSignal,
) {
  const { writer, clock } = context;
  const deadline = clock.monotonicNow() + input.wait_seconds * 1000;

  const selectNextStep = (state: LiveState) => {
    const validator = state.validators.get(validatorId);
    if (!validator) return "claim";
    const slot = requireSlot(state, validatorId, input.slot);
    const attempt = getSlotAttempt(state, slot);
    const step = attempt ? toClaimedAttempt(state, attempt) : findClaimableSlot(state, slot.id) && "claim";
    return step || (isHeartbeatDue(state, validator) ? "respond" : null);
  };

  let slotId = "";
  let result = await writer.run((tx): ReturnType<typeof selectNextStep> => {
    const slot = tx.validators.get(validatorId) && requireSlot(tx, validatorId, input.slot);
    slotId = slot?.id ?? "";
    const validator = recordValidatorLiveness(tx, validatorId, { claimed_at: tx.now });
    return slot ? toClaimedAttempt(tx, claimForSlot(tx, validator, slot)) : null;
  });
  while (!result && clock.monotonicNow() < deadline) {
    const cancelClaim = claimWhenOffered(writer, slotId);
    const remainingMs = deadline - clock.monotonicNow();
    result = await writer.waitUntil(selectNextStep, remainingMs, signal).finally(cancelClaim);
    if (result !== "claim") break;
    result = await writer.run((tx) => {
      const validator = tx.validators.get(validatorId);
      if (!validator) throw new AppError("unauthorized", `Validator ${validatorId} has been removed.`);
      return toClaimedAttempt(tx, claimForSlot(tx, validator, requireSlot(tx, validatorId, input.slot)));
    });
  }
  return { attempt: typeof result === "object" ? result : null };
}
