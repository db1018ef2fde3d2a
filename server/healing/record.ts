/** Stores the controller's decisions and applies their effects to the database. */
import { MAX_HEALING_ACTIONS } from "../../shared/contracts/healing.ts";
import { markUnreachable } from "../scheduler/leases.ts";
import type { DecisionRow } from "../state/healing-tables.ts";
import type { Tx } from "../state/transaction.ts";
import { type Decision, getDecisionKey } from "./controller/decide.ts";
import type { HealingSnapshot, Recovery } from "./controller/snapshot.ts";
import type { RecoveryStep } from "./controller/verify.ts";
import { addToDefect, allocateHealingId, raiseEscalation } from "./escalations.ts";
import { getRunProgress } from "./snapshot.ts";
import { incrementHealingStatistics } from "./statistics.ts";

type RequiredColumns = Pick<DecisionRow, "policy_version" | "mode" | "kind" | "reason" | "detail">;

export function addDecision(tx: Tx, columns: RequiredColumns & Partial<DecisionRow>): DecisionRow {
  const row = tx.decisions.put({
    id: allocateHealingId(tx, "decision"),
    evidence: {},
    validator_id: null,
    server_id: null,
    action: null,
    outcome: null,
    outcome_reason: null,
    request_id: null,
    verify_seconds: null,
    progress: null,
    at: tx.now,
    finished_at: tx.now,
    ...columns,
  });
  const { id, policy_version, mode, kind, reason, detail, validator_id, action } = row;
  const payload = { id, policy_version, mode, kind, reason, detail, validator_id, action };
  tx.emitEvent("healing_decision", {}, payload);
  return row;
}

/** Merges `additions` into `recorded`, and drops the entries of removed validators and of `excludedId`. */
function updateRecordedTimes(tx: Tx, additions: Record<string, number>, excludedId?: string): void {
  const entries = Object.entries({ ...tx.healing.current.recorded, ...additions }).filter(([key]) => {
    const [subject = ""] = key.split(" ");
    return subject !== excludedId && (subject === "*" || tx.validators.get(subject));
  });
  tx.healing.update({ recorded: Object.fromEntries(entries) });
}

const appendCurrentTime = ({ now }: Tx, times: number[] = []) => [...times, now].slice(-MAX_HEALING_ACTIONS);

export function recordDecision(tx: Tx, { policy, policyVersion }: HealingSnapshot, decision: Decision): void {
  const { kind, reason, detail, evidence, validatorId } = decision;
  if (kind === "inspect") return;
  const validator = validatorId === null ? undefined : tx.validators.require(validatorId);
  const row = addDecision(tx, {
    policy_version: policyVersion,
    mode: policy.mode,
    kind,
    reason,
    detail,
    evidence,
    validator_id: validatorId,
    server_id: validator?.server_id ?? null,
    action: kind === "act" ? policy.action : null,
  });
  updateRecordedTimes(tx, { [getDecisionKey(decision)]: tx.now });
  const { approved, action_times } = tx.healing.current;
  if (approved?.policy.mode === "observe" && kind === "act")
    tx.healing.update({
      approved: { ...approved, observed_times: appendCurrentTime(tx, approved.observed_times) },
    });
  if (policy.mode !== "enforce" || kind === "wait") return;
  if (kind === "escalate" || !validator) return void raiseEscalation(tx, decision, validatorId);

  // Ends the validator's leases, and prevents its pending long poll from claiming an address.
  if (!validator.unreachable) markUnreachable(tx, validator);
  if (kind === "release") return;

  // Count the action before sending it, so that a crash cannot repeat it or bypass `max_actions`.
  tx.decisions.update(row, { outcome: "calling", verify_seconds: policy.verify_seconds, finished_at: null });
  tx.healing.update({ action_times: appendCurrentTime(tx, action_times) });
  tx.validators.update(validator, { recovering: true, verification: null });
  updateRecordedTimes(tx, {}, validator.id);
  addToDefect(tx, validator.id, row.id);
  incrementHealingStatistics(tx, "enforce", { actions: 1 });
}

async function describeLastVerification(tx: Tx, validator_id: string): Promise<string | null> {
  const where = { validator_id, purpose: "proof" };
  const attempt = await (await tx.read()).attempt.findFirst({ where, orderBy: { id: "desc" } });
  return attempt && `${attempt.address}: ${attempt.detail ?? attempt.outcome}`;
}

export async function recordStep(tx: Tx, recovery: Recovery, step: RecoveryStep): Promise<void> {
  const { id, stage, validatorId } = recovery;
  const { outcome, reason = null } = step;
  const previous = tx.decisions.require(id);
  const detail =
    reason === "control_failed"
      ? await describeLastVerification(tx, validatorId)
      : (step.detail ?? previous.detail);
  const isFinished = outcome === "verified" || outcome === "failed" || outcome === "abandoned";
  tx.decisions.update(previous, {
    outcome,
    outcome_reason: reason,
    detail,
    request_id: step.requestId ?? previous.request_id,
    progress: outcome === "watching_queue" ? getRunProgress(tx) : null,
    finished_at: isFinished ? tx.now : null,
  });
  tx.emitEvent("recovery_step", {}, { id, validator_id: validatorId, outcome, reason, detail });

  // Authentication may have delayed the request, so the limits count from its latest possible send time.
  if (stage === "calling")
    tx.healing.update({ action_times: tx.healing.current.action_times.with(-1, tx.now) });

  const validator = tx.validators.get(validatorId);
  const recovering = outcome === "restarting" || outcome === "proving";
  if (validator)
    tx.validators.update(validator, { recovering, verification: outcome === "proving" ? "wanted" : null });

  if (outcome === "verified") incrementHealingStatistics(tx, "enforce", { verified_recoveries: 1 });
  if (outcome === "failed" && reason) {
    incrementHealingStatistics(tx, "enforce", { failed_recoveries: 1 });
    raiseEscalation(tx, { reason, detail }, validatorId);
  }
}
