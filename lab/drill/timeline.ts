import type { NewEvent } from "../../server/state/rows.ts";
import { decisionKind, healingReason, recoveryOutcome } from "../../shared/contracts/healing.ts";
import {
  DECISION_LABELS,
  HEALING_MESSAGES,
  RECOVERY_OUTCOME_MESSAGES,
} from "../../shared/healing-reasons.ts";

export interface TimelineEntry {
  /** Since the drill began. */
  seconds: number;
  source: "drill" | "server" | "cloud" | "webhook";
  text: string;
}

/** Null for an event that is unrelated to self-healing. */
export function describeEvent({ type, payload }: NewEvent): string | null {
  const subject = payload.validator_id ?? "fleet";
  const getReasonText = () => HEALING_MESSAGES[healingReason.parse(payload.reason)].en;
  switch (type) {
    case "healing_decision":
      return `${subject}: ${DECISION_LABELS[decisionKind.parse(payload.kind)].en}. ${getReasonText()}`;
    case "recovery_step":
      return `${subject}: ${RECOVERY_OUTCOME_MESSAGES[recoveryOutcome.parse(payload.outcome)].en}${payload.reason ? ` ${getReasonText()}` : ""}`;
    case "integrity_fault_raised":
      return `The audit finds that ${payload.detail}`;
    case "validator_unreachable":
      return `${subject} is unreachable, and its leases are revoked.`;
    case "validator_online":
      return `${subject} reconnects.`;
    default:
      return null;
  }
}
