/** All inputs of a decision, as plain data. Times are milliseconds since the epoch. */
import type { HealingReason, Policy, RecoveryOutcome } from "../../../shared/contracts/healing.ts";

/** A validator that has sent at least one request. */
export interface FleetMember {
  id: string;
  lastSeenAt: number;
  releasedAt: number | null;
  drained: boolean;
  working: boolean;
  /** Counts of open attempts, and of those that the validator has not reported yet. */
  attempts: number;
  leases: number;
  releaseError: string | null;
}

export interface Recovery {
  id: number;
  validatorId: string;
  serverId: string;
  stage: RecoveryOutcome;
  /** Nova's id for the action, or null if no response was recorded. */
  requestId: string | null;
  startedAt: number;
  verifySeconds: number;
  verification: "wanted" | "passed" | "failed" | null;
  /** True if an address finished after the control address passed, or no run is running. */
  queueShrank: boolean;
}

export interface HealingSnapshot {
  now: number;
  policyVersion: number;
  policy: Policy;
  /** Description of the active off switch, if any. */
  switchedOff: string | null;
  upSince: number;
  queuedAddresses: number;
  members: FleetMember[];
  cloudError: string | null;
  hold: string | null;
  hasControlAddress: boolean;
  /** Detail of the first open integrity fault. */
  fault: string | null;
  blockingEscalationId: number | null;
  actionTimes: number[];
  recovery: Recovery | null;
  /** When each kind of decision was last recorded, keyed by `getDecisionKey`. */
  recorded: Record<string, number>;
}

export interface Obstacle {
  reason: HealingReason;
  detail: string | null;
}

/** Server inspection results by validator id: what prevents the action, or null if it passed. */
export type Inspections = ReadonlyMap<string, Obstacle | null>;
