/**
 * Decides which of a backup's credentials the replaced database has revoked. A revocation deletes or overwrites a
 * row, so a difference alone proves nothing: the replaced database may be older than the backup, or unrelated.
 */
import { userRole } from "../../shared/contracts/states.ts";
import type { AccessRecords, AuditRecord, TokenRecord, UserRecord } from "./access-records.ts";

export interface RevocationPlan {
  /** False if the two share no history. The plan is then empty. */
  isRelated: boolean;
  /** `replacement` is the token that the same agent has in the replaced database. */
  revokedTokens: { token: TokenRecord; replacement: TokenRecord | undefined }[];
  removedUsers: UserRecord[];
  /** These two hold the users as the replaced database has them. */
  changedPasswords: UserRecord[];
  demotedUsers: UserRecord[];
}

/** Returns the creation time of each immutable record, by a key that is equal only in copies of one database. */
function indexHistory({ events, runs, users, validators }: AccessRecords): Map<string, number> {
  return new Map([
    ...events.map(({ id, type, at }) => [`event ${id} ${type} ${at}`, at] as const),
    ...users.map(({ name, created_at }) => [`user ${name} ${created_at}`, created_at] as const),
    ...Object.entries({ runs, validators }).flatMap(([table, rows]) =>
      rows.map(({ id, created_at }) => [`${table} ${id} ${created_at}`, created_at] as const),
    ),
  ]);
}

/** Returns the time of the latest record that both have, or undefined if they share none. */
function findLastSharedTime(backup: AccessRecords, replaced: AccessRecords): number | undefined {
  const replacedHistory = indexHistory(replaced);
  const sharedTimes = [...indexHistory(backup)].flatMap(([key, at]) => (replacedHistory.has(key) ? at : []));
  return sharedTimes.sort((a, b) => a - b).at(-1);
}

/** `cleanup --audit` deletes the oldest entries, so any change may have happened unrecorded up to this time. */
function getAuditStartTime({ events }: AccessRecords): number {
  return events.reduce((earliest, { at }) => Math.min(earliest, at), events[0]?.at ?? 0);
}

type EventFilter = (event: AuditRecord, userName: string) => boolean;

const isUserEvent: EventFilter = ({ type, payload }, userName) =>
  (type === "user_created" || type === "user_changed") && payload.name === userName;
const isRoleEvent: EventFilter = (event, userName) => isUserEvent(event, userName) && "role" in event.payload;
const isPasswordEvent: EventFilter = (event, userName) =>
  event.type === "password_changed"
    ? event.actor === userName
    : isUserEvent(event, userName) && event.payload.password_set === true;

function getLastChangeTime(records: AccessRecords, userName: string, matches: EventFilter): number {
  return records.events
    .filter((event) => matches(event, userName))
    .reduce((latest, { at }) => Math.max(latest, at), getAuditStartTime(records));
}

function findReplacementToken(token: TokenRecord, backup: AccessRecords, replaced: AccessRecords) {
  if (token.kind !== "agent") return undefined;
  const getRegistrationTime = (records: AccessRecords) =>
    records.validators.find(({ id }) => id === token.subject)?.created_at;
  // A validator that was registered again under the same id may have another port than in the backup.
  if (token.role === "validator" && getRegistrationTime(backup) !== getRegistrationTime(replaced))
    return undefined;
  return replaced.tokens.find(({ role, subject }) => role === token.role && subject === token.subject);
}

const getRoleRank = ({ role }: UserRecord): number => (userRole.options as string[]).indexOf(role);

export function planRevocations(backup: AccessRecords, replaced: AccessRecords, now: number): RevocationPlan {
  const lastSharedTime = findLastSharedTime(backup, replaced);
  const plan: RevocationPlan = {
    isRelated: lastSharedTime !== undefined,
    revokedTokens: [],
    removedUsers: [],
    changedPasswords: [],
    demotedUsers: [],
  };
  if (lastSharedTime === undefined) return plan;
  // The replaced database once held every credential of the backup that was created up to this time.
  const knownUntil = Math.max(lastSharedTime, getAuditStartTime(replaced));

  for (const user of backup.users) {
    const current = replaced.users.find(({ name }) => name === user.name);
    if (!current) {
      if (user.created_at <= knownUntil) plan.removedUsers.push(user);
      continue;
    }
    const isCurrentNewer = (matches: EventFilter) =>
      getLastChangeTime(replaced, user.name, matches) >= getLastChangeTime(backup, user.name, matches);
    if (current.password_hash !== user.password_hash && isCurrentNewer(isPasswordEvent))
      plan.changedPasswords.push(current);
    if (getRoleRank(current) < getRoleRank(user) && isCurrentNewer(isRoleEvent))
      plan.demotedUsers.push(current);
  }

  const currentTokenIds = new Set(replaced.tokens.map(({ id }) => id));
  const loggedOutUsers = [...plan.removedUsers, ...plan.changedPasswords, ...plan.demotedUsers];
  for (const token of backup.tokens) {
    if (currentTokenIds.has(token.id) || isExpired(token, now)) continue;
    const replacement = findReplacementToken(token, backup, replaced);
    const isRevoked =
      token.created_at <= knownUntil ||
      (replacement && replacement.created_at > token.created_at) ||
      // Issuing a login link records no event, and a server prints a new link when one is needed.
      token.kind === "link" ||
      (token.kind === "session" && loggedOutUsers.some(({ name }) => name === token.subject));
    if (isRevoked) plan.revokedTokens.push({ token, replacement });
  }
  return plan;
}

export function isExpired({ expires_at }: TokenRecord, now: number): boolean {
  return expires_at !== null && expires_at < now;
}
