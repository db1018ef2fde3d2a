import { AppError } from "../../shared/errors.ts";
import type { Tx } from "../state/transaction.ts";
import { issueAgentToken, requireProber, revokeAgentTokens } from "./agents.ts";
import { toProberView } from "./views.ts";

export function addProber(tx: Tx, actor: string, id: string) {
  if (tx.probers.get(id)) throw new AppError("conflict", `Site ${id} already exists.`);
  const created_at = tx.now;
  tx.probers.put({ id, drained: false, unreachable: false, version: null, created_at, last_seen_at: null });
  tx.emitEvent("site_added", { actor }, { site: id });
  return issueAgentToken(tx, "prober", id);
}

/** Attempts that are already waiting for this site continue to wait. */
export function drainProber(tx: Tx, actor: string, id: string, drained: boolean) {
  const prober = tx.probers.update(requireProber(tx, id), { drained });
  tx.emitEvent(drained ? "site_drained" : "site_undrained", { actor }, { site: id });
  return toProberView(prober);
}

export function removeProber(tx: Tx, actor: string, id: string): void {
  tx.probers.delete(requireProber(tx, id));
  revokeAgentTokens(tx, "prober", id);
  tx.emitEvent("site_removed", { actor }, { site: id });
}
