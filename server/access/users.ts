import { hash, verify } from "@node-rs/argon2";
import type { z } from "zod";
import { formatIsoTime } from "../../shared/clock.ts";
import type { userInput } from "../../shared/contracts/access.ts";
import { AppError } from "../../shared/errors.ts";
import type { Context } from "../context.ts";
import type { LiveState } from "../state/live-state.ts";
import type { User } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import type { Principal } from "./principal.ts";
import { DAY_MS, hashSecret, issueToken, revokeTokens } from "./tokens.ts";

export const SESSION_TTL_MS = 7 * DAY_MS;
const LINK_TTL_MS = DAY_MS;
const FIRST_ADMIN = "admin";

type WriterContext = Pick<Context, "writer">;

export const hasAdmin = (state: LiveState): boolean =>
  state.users.getAll().some(({ role, password_hash }) => role === "admin" && password_hash !== null);

export const listUsers = (state: LiveState) =>
  state.users
    .getAll()
    .sort((a, b) => a.name.localeCompare(b.name))
    .map(({ name, role, password_hash, created_at }) => ({
      name,
      role,
      has_password: password_hash !== null,
      created_at: formatIsoTime(created_at),
    }));

function revokeSessions(tx: Tx, name: string, exceptId: string | null = null): void {
  revokeTokens(
    tx,
    ({ id, kind, subject }) => (kind === "session" || kind === "link") && subject === name && id !== exceptId,
  );
}

function requireOtherAdmin(state: LiveState, removedUser: User | undefined): void {
  if (removedUser?.role !== "admin") return;
  if (state.users.getAll().some((user) => user !== removedUser && user.role === "admin")) return;
  throw new AppError("conflict", `${removedUser.name} is the only admin. Create another admin first.`);
}

/** Revokes all links once an admin has a password, so that an old link cannot create another admin. */
function saveUser(tx: Tx, user: User): void {
  tx.users.put(user);
  if (hasAdmin(tx)) revokeTokens(tx, ({ kind }) => kind === "link");
}

export async function putUser({ writer }: WriterContext, actor: string, input: z.output<typeof userInput>) {
  const { name, role, password } = input;
  const newHash = password && (await hash(password));
  await writer.run((tx) => {
    const existingUser = tx.users.get(name);
    if (!existingUser && !newHash)
      throw new AppError("invalid_input", "password: is required for a new user");
    // Names that differ only by case would be ambiguous in the audit log.
    const duplicate =
      !existingUser && tx.users.getAll().find((user) => user.name.toLowerCase() === name.toLowerCase());
    if (duplicate) throw new AppError("conflict", `User ${duplicate.name} already exists.`);
    if (role !== "admin") requireOtherAdmin(tx, existingUser);
    const password_hash = newHash || (existingUser?.password_hash ?? null);
    saveUser(tx, { name, role, password_hash, created_at: existingUser?.created_at ?? tx.now });
    if (newHash || role !== existingUser?.role) revokeSessions(tx, name);
    const eventType = existingUser ? "user_changed" : "user_created";
    tx.emitEvent(eventType, { actor }, { name, role, password_set: !!newHash });
  });
}

export function removeUser(tx: Tx, actor: string, name: string): void {
  const user = tx.users.get(name);
  if (!user) throw new AppError("not_found", `There is no user ${name}.`);
  requireOtherAdmin(tx, user);
  tx.users.delete(user);
  revokeSessions(tx, name);
  tx.emitEvent("user_removed", { actor }, { name });
}

function createSession(tx: Tx, { name, role }: User): string {
  tx.emitEvent("logged_in", { actor: name });
  return issueToken(tx, { kind: "session", subject: name, role }, SESSION_TTL_MS).secret;
}

/** Hashes `password` even for an unknown user, so that timing does not reveal which names exist. */
async function verifyPassword(user: User | undefined, password: string): Promise<boolean> {
  return user?.password_hash ? verify(user.password_hash, password) : hash(password).then(() => false);
}

/** Returns the session's secret. */
export async function logIn({ writer }: WriterContext, name: string, password: string): Promise<string> {
  const verifiedUser = await writer.run((tx) => tx.users.get(name));
  const isValid = await verifyPassword(verifiedUser, password);
  return writer.run((tx) => {
    const user = tx.users.get(name);
    if (!isValid || !user || user.password_hash !== verifiedUser?.password_hash) {
      throw new AppError("unauthorized", "The name or the password is wrong.");
    }
    return createSession(tx, user);
  });
}

export async function changePassword(
  { writer }: WriterContext,
  { name, sessionId }: Principal,
  currentPassword: string,
  password: string,
) {
  const user = await writer.run((tx) => tx.users.get(name));
  if (!sessionId || !user) throw new AppError("forbidden", "Changing a password requires a login session.");
  if (user.password_hash && !(await verifyPassword(user, currentPassword))) {
    throw new AppError("invalid_input", "current_password: is wrong");
  }
  const password_hash = await hash(password);
  await writer.run((tx) => {
    if (!tx.tokens.get(sessionId)) throw new AppError("unauthorized", "The session has ended.");
    saveUser(tx, { ...tx.users.require(name), password_hash });
    revokeSessions(tx, name, sessionId);
    tx.emitEvent("password_changed", { actor: name });
  });
}

/** Returns the first admin's one-time link secret. Earlier links stay valid: each replica prints one. */
export const issueFirstAdminLink = (tx: Tx): string =>
  issueToken(tx, { kind: "link", subject: FIRST_ADMIN, role: "admin" }, LINK_TTL_MS).secret;

/** Returns the session's secret. */
export function redeemLink(tx: Tx, secret: string): string {
  const [link] = tx.tokens.findBy("hash", hashSecret(secret));
  if (link?.kind !== "link" || (link.expires_at ?? 0) < tx.now) {
    throw new AppError(
      "unauthorized",
      "This link has been used or has expired. Restart the server for a new one.",
    );
  }
  tx.tokens.delete(link);
  const name = link.subject;
  const existingUser = tx.users.get(name);
  if (existingUser?.role === "admin") return createSession(tx, existingUser);
  // Sessions of a non-admin account with this name must not gain the admin role.
  revokeSessions(tx, name);
  return createSession(tx, tx.users.put({ name, role: "admin", password_hash: null, created_at: tx.now }));
}
