import type { z } from "zod";
import type { newValidator, ValidatorView } from "../../shared/contracts/fleet.ts";
import { AppError } from "../../shared/errors.ts";
import type { Context } from "../context.ts";
import { callProvider } from "../providers/call-provider.ts";
import { INTERACTIVE, type ValidatorSpec } from "../providers/provider.ts";
import type { Tx } from "../state/transaction.ts";
import { issueAgentToken, requireValidator } from "./agents.ts";
import { toValidatorView } from "./views.ts";

export async function addValidator(context: Context, actor: string, input: z.output<typeof newValidator>) {
  const spec = await callProvider(context.provider, (provider) => provider.resolveSlots(input, INTERACTIVE));
  const agentToken = await context.writer.run((tx) => storeValidator(tx, actor, input.id, spec));
  return { slots: spec.slots, ...agentToken };
}

export function storeValidator(tx: Tx, actor: string, id: string, spec: ValidatorSpec) {
  const { projectId, binding, serverId, slots: fixedIps } = spec;
  if (tx.validators.get(id)) throw new AppError("conflict", `Validator ${id} already exists.`);
  const slots = fixedIps.map((fixed_ip) => ({
    id: `${binding}/${fixed_ip}`,
    validator_id: id,
    binding,
    fixed_ip,
  }));
  const existingSlot = slots.map((slot) => tx.slots.get(slot.id)).find(Boolean);
  if (existingSlot)
    throw new AppError(
      "conflict",
      `Fixed IP ${existingSlot.fixed_ip} of port ${binding} is already a slot of ${existingSlot.validator_id}.`,
    );

  const initialFields = { errors: 0, attach_failed: false, retry_at: 0, occupied_by: null, port_fault: null };
  for (const slot of slots) tx.slots.put({ ...slot, ...initialFields });
  tx.validators.put({
    id,
    project_id: projectId,
    binding,
    server_id: serverId,
    drained: false,
    unreachable: false,
    recovering: false,
    verification: null,
    self_check_failed: false,
    version: null,
    host: null,
    unreachable_networks: null,
    created_at: tx.now,
    last_seen_at: null,
    claimed_at: null,
    released_at: null,
  });
  tx.emitEvent("validator_added", { actor }, { validator_id: id, port_id: binding, fixed_ips: fixedIps });
  return issueAgentToken(tx, "validator", id);
}

/** Open attempts run to completion. */
export function drainValidator(tx: Tx, actor: string, id: string, drained: boolean): ValidatorView {
  const validator = tx.validators.update(requireValidator(tx, id), { drained });
  tx.emitEvent(drained ? "validator_drained" : "validator_undrained", { actor }, { validator_id: id });
  return toValidatorView(tx, validator);
}
