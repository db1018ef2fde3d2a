import type { Store } from "../db/store.ts";
import type { RevocationPlan } from "./revocations.ts";

/** Writes `plan` into the restored database, which is at the latest migration. */
export async function applyRevocations(
  store: Store,
  plan: RevocationPlan,
  actor: string,
  at: number,
): Promise<void> {
  for (const { token, replacement } of plan.revokedTokens) {
    await store.run("DELETE FROM tokens WHERE id = $1", [token.id]);
    if (replacement) await store.insert("tokens", [replacement]);
  }
  for (const { name } of plan.removedUsers) await store.run("DELETE FROM users WHERE name = $1", [name]);

  // A later restore compares the times of these events with those in its backup.
  const recordUserChange = (payload: object) =>
    store.insert("events", [{ type: "user_changed", actor, payload, at }]);
  for (const { name, password_hash } of plan.changedPasswords) {
    await store.run("UPDATE users SET password_hash = $1 WHERE name = $2", [password_hash, name]);
    await recordUserChange({ name, password_set: true });
  }
  for (const { name, role } of plan.demotedUsers) {
    await store.run("UPDATE users SET role = $1 WHERE name = $2", [role, name]);
    await recordUserChange({ name, role, password_set: false });
  }
}
