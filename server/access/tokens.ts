/** Sessions, one-time links, agent tokens and API tokens: random secrets, stored only as hashes. */
import { hash, randomBytes } from "node:crypto";
import type { z } from "zod";
import { formatIsoTime, formatIsoTimeOrNull } from "../../shared/clock.ts";
import type { newToken } from "../../shared/contracts/access.ts";
import { AppError } from "../../shared/errors.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Token } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";

export const DAY_MS = 86_400_000;

export const hashSecret = (secret: string): string => hash("sha256", secret);

export function issueToken(tx: Tx, owner: Pick<Token, "kind" | "subject" | "role">, ttlMs?: number | null) {
  const secret = `ipvet_${randomBytes(32).toString("base64url")}`;
  const { id } = tx.tokens.put({
    id: randomBytes(6).toString("hex"),
    hash: hashSecret(secret),
    ...owner,
    created_at: tx.now,
    expires_at: typeof ttlMs === "number" ? tx.now + ttlMs : null,
  });
  return { id, secret };
}

export function revokeTokens(tx: Tx, matches: (token: Token) => boolean): void {
  for (const token of tx.tokens.getAll().filter(matches)) tx.tokens.delete(token);
}

export function createApiToken(tx: Tx, actor: string, input: z.output<typeof newToken>) {
  const { name, role, expires_in_days } = input;
  if (listApiTokens(tx).some((token) => token.name === name))
    throw new AppError("conflict", `An API token named ${name} already exists.`);
  const ttlMs = expires_in_days ? expires_in_days * DAY_MS : null;
  const { id, secret } = issueToken(tx, { kind: "api", subject: name, role }, ttlMs);
  tx.emitEvent("token_created", { actor }, { id, name, role });
  return { id, token: secret };
}

export const listApiTokens = (state: LiveState) =>
  state.tokens
    .getAll()
    .filter(({ kind }) => kind === "api")
    .sort((a, b) => a.created_at - b.created_at)
    .map(({ id, subject, role, created_at, expires_at }) => ({
      id,
      name: subject,
      role,
      created_at: formatIsoTime(created_at),
      expires_at: formatIsoTimeOrNull(expires_at),
    }));

export function revokeApiToken(tx: Tx, actor: string, id: string): void {
  const token = tx.tokens.get(id);
  if (token?.kind !== "api") throw new AppError("not_found", `There is no token with the id ${id}.`);
  tx.tokens.delete(token);
  tx.emitEvent("token_revoked", { actor }, { id, name: token.subject });
}
