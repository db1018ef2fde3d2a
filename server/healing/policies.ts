/** Policy and off-switch changes made by users. The controller may not import this file. */
import type { Policy } from "../../shared/contracts/healing.ts";
import { AppError } from "../../shared/errors.ts";
import { diffPolicies } from "../../shared/healing-policy.ts";
import type { Db } from "../db/dialect.ts";
import type { PolicyRow } from "../state/healing-tables.ts";
import { castRows } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { allocateHealingId } from "./escalations.ts";

export async function loadPolicy(db: Db, version: number): Promise<PolicyRow> {
  const [row] = castRows<PolicyRow>(await db.healingPolicy.findMany({ where: { version } }));
  if (!row) throw new AppError("not_found", `There is no policy version ${version}.`);
  return row;
}

/** The new version has no effect until it is approved. */
export async function addPolicy(tx: Tx, actor: string, policy: Policy): Promise<number> {
  const version = allocateHealingId(tx, "policy");
  const data = { version, body: policy, created_by: actor, created_at: tx.now };
  await (await tx.write()).healingPolicy.create({ data });
  tx.emitEvent("healing_policy_added", { actor }, { version, policy });
  return version;
}

export async function approvePolicy(tx: Tx, actor: string, version: number): Promise<void> {
  const { body: policy } = await loadPolicy(await tx.read(), version);
  const { approved } = tx.healing.current;
  if (approved?.version === version) return;
  if (policy.mode === "enforce" && tx.settings.current.control_addresses.length === 0) {
    throw new AppError(
      "invalid_input",
      "Mode enforce requires a control address to verify recoveries. Add one to the setting control_addresses.",
    );
  }
  const data = { approved_by: actor, approved_at: tx.now, replaced_version: approved?.version ?? null };
  await (await tx.write()).healingPolicy.update({ where: { version }, data });
  // Clearing `audited_at` triggers an audit, which checks the new policy's credential.
  tx.healing.update({ approved: { version, policy }, recorded: {}, healer_error: null, audited_at: null });
  const changes = diffPolicies(approved?.policy ?? null, policy);
  tx.emitEvent("healing_policy_approved", { actor }, { version, changes });
}

export function setOffButton(tx: Tx, actor: string, off: boolean): void {
  if ((tx.healing.current.button !== null) === off) return;
  tx.healing.update({ button: off ? { by: actor, at: tx.now } : null });
  tx.emitEvent(off ? "healing_switched_off" : "healing_switched_on", { actor });
}
