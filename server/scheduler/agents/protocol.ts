import { hash } from "node:crypto";
import type { z } from "zod";
import type * as protocol from "../../../shared/contracts/agent.ts";
import type { AttemptOutcome } from "../../../shared/contracts/states.ts";
import { AppError } from "../../../shared/errors.ts";
import type { Context } from "../../context.ts";
import type { LiveState } from "../../state/live-state.ts";
import type { Attempt } from "../../state/rows.ts";
import type { Tx } from "../../state/transaction.ts";

export type AgentInput<Name extends keyof typeof protocol> = z.output<(typeof protocol)[Name]>;

/** The outcomes of the agent's own reports. Any other means that the server ended the attempt. */
export const REPORTED_OUTCOMES: readonly (AttemptOutcome | null)[] = [
  null,
  "checked",
  "self_check_failed",
  "self_check_ceiling",
];
export const ACCEPTED = { accepted: true } as const;

export const createStaleAttemptError = () =>
  new AppError("stale_attempt", "The attempt has ended. Discard its token and claim again.");
export const isAttemptActive = (attempt: Attempt | undefined) =>
  attempt?.state === "self_check" || attempt?.state === "checking";
const parseAttemptId = (token: string) => Number(/^\d{1,9}(?=\.)/.exec(token)?.[0] ?? 0);
export const getAttemptNonce = ({ token }: Attempt) => hash("sha256", token).slice(0, 32);

export function findOpenAttempt(state: LiveState, token: string): Attempt | undefined {
  const attempt = state.attempts.get(parseAttemptId(token));
  return attempt?.token === token ? attempt : undefined;
}

/** Includes closed attempts, so that a repeated report gets the same response as the first. */
export async function findAttemptByToken(tx: Tx, token: string): Promise<Attempt | undefined> {
  const openRow = findOpenAttempt(tx, token);
  if (openRow) return openRow;
  const closedRow = await (await tx.read()).attempt.findUnique({ where: { id: parseAttemptId(token) } });
  return closedRow?.token === token ? (closedRow as unknown as Attempt) : undefined;
}

/** A rejected report still updates the agent's liveness, so the error is thrown after the commit. */
export async function commitReport<Value>(
  context: Context,
  command: (tx: Tx) => Promise<Value | AppError>,
): Promise<Value> {
  const result = await context.writer.run(command);
  if (result instanceof AppError) throw result;
  return result;
}
