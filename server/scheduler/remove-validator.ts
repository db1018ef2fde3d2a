import { requireValidator, revokeAgentTokens } from "../fleet/agents.ts";
import type { Tx } from "../state/transaction.ts";
import { endAttempt } from "./attempts.ts";

/** Releases and requeues the validator's addresses without incrementing their counters. */
export function removeValidator(tx: Tx, actor: string, id: string): void {
  const validator = requireValidator(tx, id);
  for (const attempt of tx.attempts.findBy("validator", id))
    endAttempt(tx, attempt, "interrupted", "The validator was removed.");
  for (const slot of tx.slots.findBy("validator", id)) tx.slots.delete(slot);
  tx.validators.delete(validator);
  revokeAgentTokens(tx, "validator", id);
  tx.emitEvent("validator_removed", { actor }, { validator_id: id });
}
