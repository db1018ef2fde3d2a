/** The diagnostics of a validator's agent, notices and slots. */

import { formatIsoTime } from "../../shared/clock.ts";
import type { DoctorLine } from "../../shared/contracts/doctor.ts";
import { createDoctorLineFactory, type DoctorLineFactory } from "../../shared/diagnostics.ts";
import { getSlotAttempt, getSlotBlock, isMissingOnHost } from "../fleet/working.ts";
import type { DiagnosedValidator, Diagnosis, PresentAddress } from "../providers/provider.ts";
import { isOnSlot } from "../providers/provider.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Prober, Slot, Validator } from "../state/rows.ts";

export type ValidatorSnapshot = ReturnType<typeof toValidatorSnapshot>;

export const toValidatorSnapshot = (state: LiveState, validator: Validator) => ({
  ...validator,
  slots: state.slots
    .findBy("validator", validator.id)
    .map((slot) => ({ ...slot, blocked: getSlotBlock(state, slot), attempt: getSlotAttempt(state, slot) })),
  notices: state.notices.getAll().filter(({ subject }) => subject === validator.id),
});

export function diagnoseAvailability(
  createLine: DoctorLineFactory,
  { drained, last_seen_at, unreachable }: Validator | Prober,
): DoctorLine | null {
  if (drained) return createLine("agent_drained");
  if (last_seen_at === null) return createLine("agent_never_seen");
  return unreachable ? createLine("agent_silent", { since: formatIsoTime(last_seen_at) }) : null;
}

/** One diagnostic for all of `slots`, or none if it is empty. */
function reportSlots(slots: Slot[], createSlotLine: (fixed_ips: string) => DoctorLine): DoctorLine[] {
  return slots.length > 0 ? [createSlotLine(slots.map(({ fixed_ip }) => fixed_ip).join(", "))] : [];
}

function* diagnoseAgent(createLine: DoctorLineFactory, validator: ValidatorSnapshot): Generator<DoctorLine> {
  const { host, slots, notices } = validator;
  const availabilityLine = diagnoseAvailability(createLine, validator);
  if (availabilityLine) yield availabilityLine;
  for (const { id, kind, count } of notices) {
    if (kind === "validator_self_check" || kind === "validator_check")
      yield createLine(kind, { notice: id, cases: count });
  }

  if (host) {
    const missingSlots = slots.filter((slot) => isMissingOnHost(validator, slot));
    yield* reportSlots(missingSlots, (fixed_ips) => createLine("slot_not_on_host", { fixed_ips }));
    const sourceSlot = slots.find(({ fixed_ip }) => fixed_ip === host.source_address);
    if (sourceSlot && slots.length > 1)
      yield createLine("server_way_is_slot", { fixed_ip: sourceSlot.fixed_ip });
  }
  for (const { fixed_ip, blocked } of slots) {
    if (blocked?.reason === "release_failing")
      yield createLine("release_failing", { fixed_ip, error: blocked.detail });
  }
  const failingSlots = slots.filter(({ attach_failed }) => attach_failed);
  yield* reportSlots(failingSlots, (fixed_ips) => createLine("attach_failing", { fixed_ips }));
}

/** Whether an attempt had the address attached at some time during the provider's listing. */
export type IsUnderTest = (observed: PresentAddress) => Promise<boolean>;

export function toDiagnosedValidator(validator: ValidatorSnapshot): DiagnosedValidator {
  const { id, binding, server_id, slots, host, notices } = validator;
  return {
    id,
    binding,
    serverId: server_id,
    slots: slots.map(({ fixed_ip }) => fixed_ip),
    isHostKnown: host !== null,
    hasAttached: validator.released_at !== null || slots.some(({ attempt }) => attempt?.attached_at),
    hasFailedAttach: slots.some(({ attach_failed }) => attach_failed),
    seenAddresses: notices.flatMap(({ evidence }) => evidence.map(({ seen_address }) => seen_address)),
  };
}

export async function diagnoseValidator(
  validator: ValidatorSnapshot,
  diagnosis: Diagnosis,
  isUnderTest: IsUnderTest,
): Promise<DoctorLine[]> {
  const createLine = createDoctorLineFactory("validator", validator.id);
  const providerLines = diagnosis.lines.filter(
    ({ area, subject }) => area === "validator" && subject === validator.id,
  );
  const lines = [...diagnoseAgent(createLine, validator), ...providerLines];
  for (const slot of validator.slots) {
    const attached = diagnosis.addresses?.find((observed) => isOnSlot(observed, slot));
    if (attached && !(await isUnderTest(attached)))
      lines.push(createLine("stray_floating_ip", { fixed_ip: slot.fixed_ip, address: attached.address }));
  }
  if (lines.length > 0) return lines;
  if (!diagnosis.isComplete) return [createLine("agent_ok")];
  return [createLine("validator_ok", { slots: validator.slots.length })];
}
