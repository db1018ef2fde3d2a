import type * as protocol from "../../../shared/contracts/agent.ts";
import { getCheckLocation } from "../../../shared/profile.ts";
import type { Context } from "../../context.ts";
import { isHeartbeatDue, recordProberLiveness } from "../../fleet/liveness.ts";
import type { LiveState } from "../../state/live-state.ts";
import { getAttemptChecks } from "../attempts.ts";
import { hasSiteResult, recordSiteResult } from "../checks.ts";
import {
  ACCEPTED,
  type AgentInput,
  commitReport,
  createStaleAttemptError,
  findAttemptByToken,
  getAttemptNonce,
} from "./protocol.ts";

/** Returns only open attempts, so that a prober never probes any other address. */
export async function claimProbe(
  context: Context,
  siteId: string,
  input: AgentInput<"probeClaimInput">,
  signal?: AbortSignal,
) {
  const activeTokens = new Set(input.attempts);
  const findProbe = (state: LiveState): protocol.ClaimedProbe | undefined => {
    const attempts = state.attempts.getAll();
    const attempt = attempts.find(
      (row) => row.pending_sites.includes(siteId) && !activeTokens.has(row.token),
    );
    if (!attempt) return undefined;
    const checks = getAttemptChecks(state, attempt).filter((check) => getCheckLocation(check) === "site");
    return { token: attempt.token, address: attempt.address, checks, nonce: getAttemptNonce(attempt) };
  };
  const immediateProbe = await context.writer.run((tx) => recordProberLiveness(tx, siteId) && findProbe(tx));
  const selectResponse = (state: LiveState) => {
    const attempt = findProbe(state) ?? null;
    return (attempt || isHeartbeatDue(state, state.probers.get(siteId))) && { attempt };
  };
  if (immediateProbe) return { attempt: immediateProbe };
  const response = await context.writer.waitUntil(selectResponse, input.wait_seconds * 1000, signal);
  return response ?? { attempt: null };
}

export function reportProbe(context: Context, siteId: string, input: AgentInput<"probeResultInput">) {
  return commitReport(context, async (tx) => {
    recordProberLiveness(tx, siteId);
    const attempt = await findAttemptByToken(tx, input.token);
    if (!attempt?.pending_sites.includes(siteId))
      return attempt && hasSiteResult(attempt, siteId) ? ACCEPTED : createStaleAttemptError();
    recordSiteResult(tx, attempt, siteId, input.checks);
    return ACCEPTED;
  });
}
