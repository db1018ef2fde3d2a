import { AppError } from "../../shared/errors.ts";
import { issueToken, revokeTokens } from "../access/tokens.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Prober, Validator } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";

type AgentRole = "validator" | "prober";

export function requireValidator(state: LiveState, id: string): Validator {
  const validator = state.validators.get(id);
  if (!validator) throw new AppError("not_found", `There is no validator ${id}.`);
  return validator;
}

export function requireProber(state: LiveState, id: string): Prober {
  const prober = state.probers.get(id);
  if (!prober) throw new AppError("not_found", `There is no site ${id}.`);
  return prober;
}

export const revokeAgentTokens = (tx: Tx, role: AgentRole, id: string) =>
  revokeTokens(tx, (token) => token.role === role && token.subject === id);

export function issueAgentToken(tx: Tx, role: AgentRole, id: string) {
  revokeAgentTokens(tx, role, id);
  return { id, token: issueToken(tx, { kind: "agent", role, subject: id }).secret };
}

export function replaceToken(tx: Tx, actor: string, role: AgentRole, id: string) {
  (role === "validator" ? requireValidator : requireProber)(tx, id);
  tx.emitEvent("agent_token_replaced", { actor }, { role, id });
  return issueAgentToken(tx, role, id);
}
