/** What replacing a database does to access and to runs, as it is reported: names only, and no hash. */
import type { AccessRecords, TokenRecord } from "./access-records.ts";
import { isExpired, type RevocationPlan } from "./revocations.ts";

export interface Credential {
  /** `user`, `password`, `role`, `session`, `login_link`, `api_token`, `validator_token` or `prober_token`. */
  type: string;
  name: string;
}

export interface Revocation extends Credential {
  /** `replaced` means that the value in the replaced database stays in force. */
  action: "revoked" | "replaced";
}

export interface RestoreEffects {
  related: boolean;
  revocations: Revocation[];
  /** Valid after the restore. The replaced database has no record of them, so it cannot show a revocation. */
  added_credentials: Credential[];
  lost_credentials: Credential[];
  lost_run_ids: number[];
}

function describeToken({ kind, role, subject }: TokenRecord): Credential {
  const types = { api: "api_token", agent: `${role}_token`, session: "session", link: "login_link" };
  return { type: types[kind], name: subject };
}

function listRevocations(plan: RevocationPlan): Revocation[] {
  return [
    ...plan.removedUsers.map(({ name }) => ({ type: "user", name, action: "revoked" as const })),
    ...plan.changedPasswords.map(({ name }) => ({ type: "password", name, action: "replaced" as const })),
    ...plan.demotedUsers.map(({ name }) => ({ type: "role", name, action: "replaced" as const })),
    ...plan.revokedTokens.map(({ token, replacement }) => ({
      ...describeToken(token),
      action: replacement ? ("replaced" as const) : ("revoked" as const),
    })),
  ];
}

export function describeEffects(
  backup: AccessRecords,
  replaced: AccessRecords,
  plan: RevocationPlan,
  now: number,
): RestoreEffects {
  const plannedTokens = plan.revokedTokens.flatMap(({ token, replacement }) => [token, replacement]);
  /** Lists the users, API tokens and agent tokens of `source` that `other` lacks and `plan` does not cover. */
  function listMissingCredentials(source: AccessRecords, other: AccessRecords): Credential[] {
    // In unrelated databases, users with the same name are different accounts.
    const matchedUsers = plan.isRelated ? [...other.users, ...plan.removedUsers] : [];
    const userNames = new Set(matchedUsers.map(({ name }) => name));
    const tokenIds = new Set([...other.tokens, ...plannedTokens].map((token) => token?.id));
    return [
      ...source.users.filter(({ name }) => !userNames.has(name)).map(({ name }) => ({ type: "user", name })),
      ...source.tokens
        .filter(({ id, kind }) => (kind === "api" || kind === "agent") && !tokenIds.has(id))
        .filter((token) => !isExpired(token, now))
        .map(describeToken),
    ];
  }
  const backupRunTimes = new Map(backup.runs.map(({ id, created_at }) => [id, created_at]));
  return {
    related: plan.isRelated,
    revocations: listRevocations(plan),
    added_credentials: listMissingCredentials(backup, replaced),
    lost_credentials: listMissingCredentials(replaced, backup),
    lost_run_ids: replaced.runs
      .filter(({ id, created_at }) => backupRunTimes.get(id) !== created_at)
      .map(({ id }) => Number(id))
      .sort((a, b) => a - b),
  };
}
