/**
 * The control loop around `decideRecovery` and `getNextRecoveryStep`. It acts only through
 * `ControllerOperations`, so it cannot write a policy or a setting; biome.json forbids other server imports.
 */
import type { Policy } from "../../../shared/contracts/healing.ts";
import { type Decision, getUnrecordedDecisions } from "./decide.ts";
import type { HealingSnapshot, Obstacle, Recovery } from "./snapshot.ts";
import { type ActionStatus, getNextRecoveryStep, PENDING, type RecoveryStep } from "./verify.ts";

export interface ControllerOperations {
  /** Null while no policy is approved. */
  readSnapshot(): Promise<HealingSnapshot | null>;
  /** Records `getDecisions` of a fresh snapshot in one transaction. Returns the recovery it started. */
  recordDecisions(getDecisions: (snapshot: HealingSnapshot) => Decision[]): Promise<Recovery | null>;
  /** Records `getStep` of a fresh snapshot for the recovery in progress, in one transaction. */
  advanceRecovery(
    getStep: (snapshot: HealingSnapshot, recovery: Recovery) => RecoveryStep | null,
  ): Promise<void>;
  inspectServer(policy: Policy, validatorId: string): Promise<Obstacle | null>;
  /** Sends the reboot or rebuild request to Nova, without retries. */
  sendAction(policy: Policy, serverId: string): Promise<RecoveryStep>;
  getActionStatus(policy: Policy, recovery: Recovery): Promise<ActionStatus>;
}

/** Maximum time for which a failed inspection is cached. */
const MAX_OBSTACLE_TTL_SECONDS = 30;
const MAX_POLL_INTERVAL_SECONDS = 5;

export class HealingController {
  private readonly obstacles = new Map<string, Obstacle & { expiresAt: number }>();
  private nextPollAt = 0;

  constructor(private readonly operations: ControllerOperations) {}

  async runIteration(): Promise<void> {
    const snapshot = await this.operations.readSnapshot();
    if (!snapshot) return;
    if (snapshot.recovery) await this.trackRecovery(snapshot, snapshot.recovery);
    await this.evaluateFleet(snapshot);
  }

  private async trackRecovery(snapshot: HealingSnapshot, recovery: Recovery): Promise<void> {
    const { now, policy } = snapshot;
    let action = PENDING;
    const isPollDue = recovery.stage === "restarting" && now >= this.nextPollAt;
    if (isPollDue && !getNextRecoveryStep(snapshot, recovery, action)) {
      this.nextPollAt = now + Math.min(MAX_POLL_INTERVAL_SECONDS, recovery.verifySeconds / 20) * 1000;
      action = await this.operations.getActionStatus(policy, recovery);
    }
    if (!getNextRecoveryStep(snapshot, recovery, action)) return;
    await this.operations.advanceRecovery((latest, current) => getNextRecoveryStep(latest, current, action));
  }

  private async evaluateFleet(snapshot: HealingSnapshot): Promise<void> {
    const { now, policy, policyVersion } = snapshot;
    for (const [id, { expiresAt }] of this.obstacles) if (expiresAt <= now) this.obstacles.delete(id);
    const inspections = new Map<string, Obstacle | null>(this.obstacles);
    const decisions = getUnrecordedDecisions(snapshot, inspections);
    if (decisions.length === 0) return;

    // A passed inspection is never cached, because the port can move to another server.
    for (const { kind, validatorId } of decisions) {
      if (kind !== "inspect" || validatorId === null) continue;
      const obstacle = await this.operations.inspectServer(policy, validatorId);
      const expiresAt = now + Math.min(MAX_OBSTACLE_TTL_SECONDS, policy.silence_seconds) * 1000;
      if (obstacle) this.obstacles.set(validatorId, { ...obstacle, expiresAt });
      inspections.set(validatorId, obstacle);
    }

    const startedRecovery = await this.operations.recordDecisions((latest) =>
      latest.policyVersion === policyVersion ? getUnrecordedDecisions(latest, inspections) : [],
    );
    if (!startedRecovery) return;
    const step = await this.operations.sendAction(policy, startedRecovery.serverId);
    await this.operations.advanceRecovery(() => step);
  }
}
