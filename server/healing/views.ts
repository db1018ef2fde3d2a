import { formatIsoTime, formatIsoTimeOrNull } from "../../shared/clock.ts";
import type { LocalizedMessage } from "../../shared/contracts/common.ts";
import type * as contract from "../../shared/contracts/healing.ts";
import type { Settings } from "../../shared/contracts/settings.ts";
import { describeHealingPolicy, diffPolicies } from "../../shared/healing-policy.ts";
import { FAULT_MESSAGES, HEALING_MESSAGES } from "../../shared/healing-reasons.ts";
import { getHeartbeatIntervalSeconds } from "../scheduler/leases.ts";
import type { DecisionRow, Defect, Escalation, Fault } from "../state/healing-tables.ts";
import type { Tx } from "../state/transaction.ts";
import { classifyFleet, evaluatePreconditions, getActionBudget } from "./controller/decide.ts";
import type { HealingSnapshot } from "./controller/snapshot.ts";
import type { HealingHost } from "./host.ts";
import { loadPolicy } from "./policies.ts";
import { createHealingSnapshot, getHealingMode, getLocalSwitches } from "./snapshot.ts";
import { getHealingStatistics } from "./statistics.ts";

export const toDecisionView = (row: DecisionRow): contract.DecisionView => ({
  ...row,
  explanation: HEALING_MESSAGES[row.reason].en,
  at: formatIsoTime(row.at),
  finished_at: formatIsoTimeOrNull(row.finished_at),
});

export const toEscalationView = (row: Escalation): contract.EscalationView => ({
  ...row,
  explanation: HEALING_MESSAGES[row.reason].en,
  raised_at: formatIsoTime(row.raised_at),
  acknowledged_at: formatIsoTimeOrNull(row.acknowledged_at),
});

export const toDefectView = (row: Defect): contract.DefectView => ({
  ...row,
  opened_at: formatIsoTime(row.opened_at),
  last_at: formatIsoTime(row.last_at),
  closed_at: formatIsoTimeOrNull(row.closed_at),
});

export const toFaultView = (row: Fault): contract.FaultView => ({
  ...row,
  explanation: FAULT_MESSAGES[row.kind].en,
  raised_at: formatIsoTime(row.raised_at),
  cleared_at: formatIsoTimeOrNull(row.cleared_at),
});

export function getPolicyWarnings(policy: contract.Policy, settings: Settings): LocalizedMessage[] {
  const interval = getHeartbeatIntervalSeconds(settings);
  if (policy.mode === "off" || policy.silence_seconds > 2 * interval) return [];
  return [
    {
      en: `A short network outage can make a healthy agent count as silent. Except for a drill, raise silence_seconds above ${2 * interval}.`,
      ru: `Из-за короткого сбоя сети исправный агент может показаться молчащим. Если это не учения, задайте silence_seconds больше ${2 * interval}.`,
    },
  ];
}

export async function toPolicyView(
  tx: Tx,
  host: HealingHost | undefined,
  version: number,
): Promise<contract.PolicyView> {
  const db = await tx.read();
  const { body: policy, replaced_version, ...row } = await loadPolicy(db, version);
  const activeVersion = tx.healing.current.approved?.version ?? null;
  const changes_from = row.approved_at === null ? activeVersion : replaced_version;
  return {
    ...row,
    policy,
    in_force: version === activeVersion,
    words: describeHealingPolicy(policy),
    changes: diffPolicies(changes_from === null ? null : (await loadPolicy(db, changes_from)).body, policy),
    changes_from,
    warnings: [...getPolicyWarnings(policy, tx.settings.current), ...(host?.getWarnings(policy) ?? [])],
    created_at: formatIsoTime(row.created_at),
    approved_at: formatIsoTimeOrNull(row.approved_at),
  };
}

function toReadinessView(snapshot: HealingSnapshot) {
  const { max_actions, window_seconds } = snapshot.policy;
  const { left, nextActionAt } = getActionBudget(snapshot);
  const next_action_at = nextActionAt > snapshot.now ? formatIsoTime(nextActionAt) : null;
  return {
    budget: { max_actions, left, window_seconds, next_action_at },
    preconditions: [
      // This response is built inside a transaction, so the database is available.
      { id: "database_answers" as const, ok: true, detail: null },
      ...evaluatePreconditions(snapshot).map(({ id, failure }) => ({
        id,
        ok: !failure,
        detail: failure?.detail ?? null,
      })),
    ],
    silent_validators: classifyFleet(snapshot).silent.map(({ id }) => id),
  };
}

export async function toHealingStatusView(
  tx: Tx,
  host: HealingHost | undefined,
): Promise<contract.HealingStatus> {
  const switches = getLocalSwitches({ healing: host });
  const healingState = tx.healing.current;
  const { button } = healingState;
  const snapshot = createHealingSnapshot(tx, switches);
  const [recovery] = tx.decisions.getAll();
  return {
    mode: getHealingMode(healingState, switches),
    policy: healingState.approved && (await toPolicyView(tx, host, healingState.approved.version)),
    switches: { ...switches, button: button && { by: button.by, at: formatIsoTime(button.at) } },
    ...(snapshot
      ? toReadinessView({ ...snapshot, cloudError: snapshot.cloudError ?? healingState.healer_error })
      : { budget: null, preconditions: [], silent_validators: [] }),
    recovery: recovery ? toDecisionView(recovery) : null,
    open: { escalations: tx.escalations.size, defects: tx.defects.size, faults: tx.faults.size },
    audited_at: formatIsoTimeOrNull(healingState.audited_at),
    figures: getHealingStatistics(tx),
  };
}
