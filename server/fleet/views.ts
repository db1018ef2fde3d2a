import { formatIsoTime, formatIsoTimeOrNull } from "../../shared/clock.ts";
import type { ValidatorView } from "../../shared/contracts/fleet.ts";
import { toAttemptView } from "../registry/views.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Prober, Validator } from "../state/rows.ts";
import { getSlotAttempt, getSlotBlock, getValidatorState, isWorking } from "./working.ts";

export function toValidatorView(state: LiveState, validator: Validator): ValidatorView {
  const slots = state.slots.findBy("validator", validator.id).map((slot) => {
    const attempt = getSlotAttempt(state, slot);
    return {
      fixed_ip: slot.fixed_ip,
      errors: slot.errors,
      retry_at: slot.retry_at > state.now ? formatIsoTime(slot.retry_at) : null,
      blocked: getSlotBlock(state, slot),
      attempt: attempt ? toAttemptView(attempt) : null,
    };
  });
  return {
    ...validator,
    port_id: validator.binding,
    state: getValidatorState(state, validator),
    working: isWorking(state, validator),
    last_seen_at: formatIsoTimeOrNull(validator.last_seen_at),
    slots,
  };
}

export const toProberView = ({ id, drained, version, last_seen_at, unreachable }: Prober) =>
  ({
    id,
    drained,
    state: last_seen_at === null ? "unregistered" : unreachable ? "unreachable" : "online",
    version,
    last_seen_at: formatIsoTimeOrNull(last_seen_at),
  }) as const;
