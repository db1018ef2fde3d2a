/** Pure state machine of the recovery in progress. */
import type { HealingReason, RecoveryOutcome } from "../../../shared/contracts/healing.ts";
import type { HealingSnapshot, Recovery } from "./snapshot.ts";

export interface RecoveryStep {
  outcome: RecoveryOutcome;
  reason?: HealingReason;
  detail?: string;
  requestId?: string | null;
}

/** The state of the action in Nova. `pending` includes a state that could not be read. */
export type ActionStatus = { state: "pending" | "finished" } | { state: "failed"; detail: string };

export const PENDING: ActionStatus = { state: "pending" };

const createFailedStep = (reason: HealingReason): RecoveryStep => ({ outcome: "failed", reason });

/** Returns null if the recovery stays in its current stage. */
export function getNextRecoveryStep(
  snapshot: HealingSnapshot,
  recovery: Recovery,
  action: ActionStatus,
): RecoveryStep | null {
  const { stage, verification, startedAt } = recovery;
  const member = snapshot.members.find(({ id }) => id === recovery.validatorId);
  if (snapshot.switchedOff || snapshot.policy.mode !== "enforce")
    return { outcome: "abandoned", reason: "switched_off" };
  if (!member || member.drained) return { outcome: "abandoned", reason: "drained" };

  // The process that recorded the intent has stopped. It may have sent the request, so never resend it.
  if (stage === "calling")
    return { outcome: "restarting", detail: "Nova's response was not recorded. The action is not repeated." };
  if (stage === "restarting" && action.state === "finished") return { outcome: "proving" };
  if (stage === "restarting" && action.state === "failed")
    return { detail: action.detail, ...createFailedStep("action_failed") };
  if (stage === "proving" && verification === "passed") return { outcome: "watching_queue" };
  if (stage === "proving" && verification === "failed") return createFailedStep("control_failed");
  if (stage === "watching_queue" && recovery.queueShrank) return { outcome: "verified" };

  // Server downtime does not count towards `verifySeconds`.
  if (snapshot.now - Math.max(startedAt, snapshot.upSince) < recovery.verifySeconds * 1000) return null;
  if (stage === "watching_queue") return createFailedStep("queue_not_shrinking");
  const hasReconnected = stage === "proving" && member.lastSeenAt > startedAt;
  return createFailedStep(hasReconnected ? "control_not_run" : "not_back");
}
