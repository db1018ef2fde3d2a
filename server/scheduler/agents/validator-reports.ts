import { AppError } from "../../../shared/errors.ts";
import type { Context } from "../../context.ts";
import { recordValidatorLiveness } from "../../fleet/liveness.ts";
import type { Attempt } from "../../state/rows.ts";
import type { Tx } from "../../state/transaction.ts";
import { beginChecks, recordValidatorResult } from "../checks.ts";
import { failSelfCheck, passSelfCheck } from "../self-check.ts";
import type { AgentInput } from "./protocol.ts";
import * as protocol from "./protocol.ts";

function handleReport<Value>(
  context: Context,
  validatorId: string,
  token: string,
  applyReport: (tx: Tx, attempt: Attempt) => Value | AppError,
): Promise<Value> {
  return protocol.commitReport(context, async (tx) => {
    recordValidatorLiveness(tx, validatorId);
    const attempt = await protocol.findAttemptByToken(tx, token);
    if (attempt && attempt.validator_id !== validatorId)
      return new AppError("forbidden", `Attempt ${attempt.id} belongs to another validator.`);
    return attempt ? applyReport(tx, attempt) : protocol.createStaleAttemptError();
  });
}

export function reportSelfCheck(context: Context, validatorId: string, input: AgentInput<"selfCheckInput">) {
  return handleReport(context, validatorId, input.token, (tx, attempt) => {
    if (attempt.state !== "self_check") {
      const isRepeated =
        attempt.self_check_passed !== null && protocol.REPORTED_OUTCOMES.includes(attempt.outcome);
      return isRepeated
        ? { proceed: attempt.self_check_passed === true }
        : protocol.createStaleAttemptError();
    }
    const proceed = input.seen_address === attempt.address;
    if (proceed) beginChecks(tx, passSelfCheck(tx, attempt));
    else failSelfCheck(tx, attempt, input.seen_address, input.detail);
    return { proceed };
  });
}

export async function waitForSiteResults(
  context: Context,
  validatorId: string,
  input: AgentInput<"inboundWaitInput">,
  signal?: AbortSignal,
) {
  const checkSitesDone = (attempt: Attempt | undefined) => {
    if (!protocol.isAttemptActive(attempt)) return protocol.createStaleAttemptError();
    return attempt?.state === "checking" && attempt.pending_sites.length === 0;
  };
  const done =
    (await handleReport(context, validatorId, input.token, (_, attempt) => checkSitesDone(attempt))) ||
    (await context.writer.waitUntil(
      (state) => checkSitesDone(protocol.findOpenAttempt(state, input.token)),
      input.wait_seconds * 1000,
      signal,
    ));
  if (done instanceof AppError) throw done;
  return { done: done === true };
}

export function reportResult(context: Context, validatorId: string, input: AgentInput<"resultInput">) {
  return handleReport(context, validatorId, input.token, (tx, attempt) => {
    if (attempt.reported) return protocol.ACCEPTED;
    if (attempt.state === "self_check")
      return new AppError("conflict", "Report the self-check before the result.");
    if (attempt.state !== "checking") return protocol.createStaleAttemptError();
    recordValidatorResult(tx, attempt, input.seen_address, input.checks);
    return protocol.ACCEPTED;
  });
}
