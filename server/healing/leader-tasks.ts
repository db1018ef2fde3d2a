/** The leader tasks of self-healing. */
import { sleep } from "../../shared/clock.ts";
import { type Leader, type LeaderTask, repeatUntilAborted } from "../leader/leader.ts";
import type { LiveState } from "../state/live-state.ts";
import { runIntegrityAudit } from "./audit.ts";
import { HealingController } from "./controller/controller.ts";
import type { HealingHost } from "./host.ts";
import { createNovaOperations } from "./nova-calls.ts";
import { recordDecision, recordStep } from "./record.ts";
import { createHealingSnapshot, getActiveRecovery, getHealingMode } from "./snapshot.ts";
import { isPeriodOver, startPeriod } from "./statistics.ts";

const TICK_MS = 500;
const REPEAT_EVENT_TYPES = ["validator_lost", "lease_expired"];

export const createHealingTasks = (host: HealingHost): LeaderTask[] =>
  [runController, trackStatistics, runPeriodicAudit].map((task) => (leader) => task(leader, host));

const repeatEveryTick = (leader: Leader, step: () => Promise<unknown>) =>
  repeatUntilAborted(leader, () => step().then(() => sleep(leader.clock, TICK_MS, leader.signal)));

function runController(leader: Leader, host: HealingHost): Promise<void> {
  let failedAt = Number.NEGATIVE_INFINITY;
  const takeSnapshot = (state: LiveState) => {
    const snapshot = createHealingSnapshot(state, host.getSwitches());
    // The wall clock may have been stepped back since the failure.
    failedAt = Math.min(failedAt, state.now);
    // After a database outage, this loop can run before the timers update `up_since`.
    return snapshot && { ...snapshot, upSince: Math.max(snapshot.upSince, failedAt) };
  };

  const controller = new HealingController({
    ...createNovaOperations(leader, host),
    readSnapshot: () => leader.writer.read(takeSnapshot),
    recordDecisions: (getDecisions) =>
      leader.run((tx) => {
        const snapshot = takeSnapshot(tx);
        if (!snapshot) return null;
        for (const decision of getDecisions(snapshot)) recordDecision(tx, snapshot, decision);
        return snapshot.recovery ? null : getActiveRecovery(tx);
      }),
    advanceRecovery: (getStep) =>
      leader.run(async (tx) => {
        const snapshot = takeSnapshot(tx);
        if (!snapshot?.recovery) return;
        const step = getStep(snapshot, snapshot.recovery);
        if (step) await recordStep(tx, snapshot.recovery, step);
      }),
  });

  return repeatEveryTick(leader, () =>
    controller.runIteration().catch((error) => {
      failedAt = leader.clock.now();
      throw error;
    }),
  );
}

function trackStatistics(leader: Leader, host: HealingHost): Promise<void> {
  let repeatCount = 0;
  leader.writer.onCommit(({ events }) => {
    repeatCount += events.filter(({ type }) => REPEAT_EVENT_TYPES.includes(type)).length;
  }, leader.signal);
  const getMode = (state: LiveState) => getHealingMode(state.healing.current, host.getSwitches());

  return repeatEveryTick(leader, async () => {
    const flushCount = repeatCount;
    if (flushCount === 0 && !(await leader.writer.read((state) => isPeriodOver(state, getMode(state)))))
      return;
    await leader.run((tx) => startPeriod(tx, getMode(tx), flushCount));
    repeatCount -= flushCount;
  });
}

/** The audit interval is the policy's `silence_seconds`, clamped to these bounds. */
const AUDIT_SECONDS = { min: 5, max: 60 };

function runPeriodicAudit(leader: Leader, host: HealingHost): Promise<void> {
  const getDuePolicy = ({ healing: { current: healing }, now }: LiveState) => {
    const policy = healing.approved?.policy;
    if (!policy || getHealingMode(healing, host.getSwitches()) === "off") return null;
    const seconds = Math.min(Math.max(policy.silence_seconds, AUDIT_SECONDS.min), AUDIT_SECONDS.max);
    const isDue = healing.audited_at === null || now - healing.audited_at >= seconds * 1000;
    return isDue ? healing.approved : null;
  };
  return repeatEveryTick(leader, async () => {
    const approved = await leader.writer.read(getDuePolicy);
    if (approved) await runIntegrityAudit(leader, approved);
  });
}
