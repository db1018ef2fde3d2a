/** The ten drills. Each injects faults into a working installation and checks how the policy responds. */
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { toRegistryId } from "../../server/db/registry-id.ts";
import { acknowledgeEscalation, clearFault } from "../../server/healing/escalations.ts";
import { OFF_FILE } from "../../server/healing/host.ts";
import { moveToFront } from "../../server/runs/edit-queue.ts";
import type { Policy } from "../../shared/contracts/healing.ts";
import { DEFAULT_SETTINGS } from "../../shared/contracts/settings.ts";
import { REAL_DELAYS } from "../cloud/delays.ts";
import { ACTOR } from "../simulation/harness.ts";
import type { DrillContext } from "./drill-context.ts";

export interface Drill {
  title: string;
  /** The approximate simulated time that it needs in addition to two trigger periods. */
  getExtraSeconds?(policy: Policy): number;
  /** Why `policy` can never reach the state that the drill tests. */
  getSkipReason?(policy: Policy): string | false;
  run(ctx: DrillContext): Promise<void>;
}

const MARGIN_SECONDS = 15;
const OUTAGE_SECONDS = 10;

/** The maximum time until a stopped agent triggers the policy: `heartbeat_timeout_seconds`, then `silence_seconds`. */
export const getTriggerSeconds = ({ silence_seconds }: Policy) =>
  DEFAULT_SETTINGS.heartbeat_timeout_seconds + silence_seconds + MARGIN_SECONDS;

const getRecoverySeconds = ({ action }: Policy) =>
  Number(action === "reboot" ? REAL_DELAYS.rebootMs : REAL_DELAYS.rebuildMs) / 1000 + 2 * MARGIN_SECONDS;

/** The time from the first action until the drill needs one more than `max_actions`. */
const getLimitSeconds = (policy: Policy) => {
  const roundSeconds = getRecoverySeconds(policy) + getTriggerSeconds(policy);
  const intervalSeconds = Math.max(policy.cooldown_seconds, roundSeconds);
  return (policy.max_actions - 1) * intervalSeconds + roundSeconds + OUTAGE_SECONDS;
};

const waitForTrigger = (ctx: DrillContext, isDone?: () => unknown) =>
  ctx.advanceClock(getTriggerSeconds(ctx.policy), isDone);

function waitForOutcome(ctx: DrillContext): Promise<void> {
  const before = ctx.outcomes.length;
  const { cooldown_seconds, verify_seconds } = ctx.policy;
  const timeoutSeconds = getTriggerSeconds(ctx.policy) + cooldown_seconds + verify_seconds;
  return ctx.advanceClock(timeoutSeconds, () => ctx.outcomes.length > before);
}

async function injectDatabaseOutage(ctx: DrillContext, seconds: number): Promise<void> {
  const createSetter = (down: boolean) => () => Object.assign(ctx.harness.server, { databaseDown: down });
  ctx.runStep("The database becomes unavailable.", createSetter(true));
  await ctx.advanceClock(seconds);
  ctx.runStep("The database is available again.", createSetter(false));
}

const expectNoAction = (ctx: DrillContext, when = "") =>
  ctx.expect(`No action${when}`, ctx.actions.length === 0);

async function expectActionNow(ctx: DrillContext, description: string): Promise<void> {
  await ctx.advanceClock(MARGIN_SECONDS, () => ctx.actions.length > 0);
  ctx.expect(description, ctx.actions.length === 1);
}

export const DRILLS: Drill[] = [
  {
    title: "One agent is stopped",
    async run(ctx) {
      ctx.stopAgent("v1");
      await waitForOutcome(ctx);
      const validatorIds = ctx.actions.map(({ validator }) => validator);
      ctx.expect("One action, on that validator", validatorIds.join() === "v1");
      ctx.expect("Its addresses are released first", ctx.actions[0]?.attached === 0);
      ctx.expect("A control address passes on it and the queue shrinks", ctx.outcomes.join() === "verified");
      const [defect] = await ctx.runCommand(({ defects }) => defects.getAll());
      ctx.expect("A defect stays open", defect?.validator_id === "v1");
    },
  },
  {
    title: "The database is down",
    async run(ctx) {
      ctx.stopAgent("v1");
      await injectDatabaseOutage(ctx, getTriggerSeconds(ctx.policy));
      expectNoAction(ctx);
      await ctx.advanceClock(MARGIN_SECONDS, () => ctx.findEvents("escalation_recorded").length > 0);
      ctx.expect("The owner's webhook is called, once", ctx.countEscalations("database_down") === 1);
      ctx.expect("The escalation is recorded afterwards", ctx.findEvents("escalation_recorded").length === 1);
    },
  },
  {
    title: "The action limit is reached, the queue grows and the database is down",
    getExtraSeconds: getLimitSeconds,
    getSkipReason: (policy) =>
      getLimitSeconds(policy) >= policy.window_seconds &&
      `Consecutive validator failures would not reach the limit: that takes about ${getLimitSeconds(policy)} s, and window_seconds is ${policy.window_seconds}.`,
    async run(ctx) {
      const { max_actions } = ctx.policy;
      for (let count = 0; count < max_actions && !ctx.outcomes.includes("failed"); count++) {
        ctx.stopAgent(count % 2 === 0 ? "v1" : "v2");
        await waitForOutcome(ctx);
      }
      ctx.stopAgent("v3");
      ctx.addTimelineEntry("drill", "More addresses are submitted.");
      await ctx.submitAddresses();
      await injectDatabaseOutage(ctx, OUTAGE_SECONDS);
      await waitForTrigger(ctx, () => ctx.countEscalations("limit_reached"));
      ctx.expect(`${max_actions} actions and no more`, ctx.actions.length === max_actions);
      ctx.expect("The database is escalated", ctx.countEscalations("database_down") === 1);
      ctx.expect("The limit is escalated", ctx.countEscalations("limit_reached") === 1);
    },
  },
  {
    title: "An unknown integrity fault",
    async run(ctx) {
      // The last address in the queue, so that it is still queued at the next audit.
      const address = (await ctx.submitAddresses()).at(-1) ?? "";
      const where = { registry_id: toRegistryId(address) };
      ctx.addTimelineEntry("drill", `${address} is deleted from the registry directly in the database.`);
      await ctx.runCommand(async (tx) => (await tx.write()).registryEntry.delete({ where }));
      await ctx.advanceClock(60 + MARGIN_SECONDS, () => ctx.countEscalations("integrity_fault"));
      ctx.expect("The audit finds it and escalates", ctx.countEscalations("integrity_fault") === 1);
      ctx.stopAgent("v1");
      await waitForTrigger(ctx);
      expectNoAction(ctx, " while it is open");

      ctx.addTimelineEntry("drill", "An operator repairs the registry and clears the fault.");
      await ctx.runCommand((tx) => tx.insertHistory("ip_registry", { ...where, address }));
      await ctx.runCommand((tx) => tx.faults.getAll().map(({ id }) => clearFault(tx, ACTOR, { id })));
      await ctx.advanceClock(MARGIN_SECONDS);
      expectNoAction(ctx, " before the escalation is acknowledged");
      ctx.addTimelineEntry("drill", "An operator acknowledges the escalation.");
      await ctx.runCommand((tx) =>
        tx.escalations.getAll().map(({ id }) => acknowledgeEscalation(tx, ACTOR, { id })),
      );
      await expectActionNow(ctx, "Then the validator is recovered");
    },
  },
  {
    title: "All heartbeats stop at once, and then the server restarts",
    async run(ctx) {
      const { server, validators } = ctx.harness;
      ctx.runStep("No agent reaches the server.", () => validators.map((validator) => validator.stop()));
      await waitForTrigger(ctx);
      expectNoAction(ctx);
      const escalationCount = ctx.countEscalations("fleet_silent");
      ctx.expect("The fleet-wide heartbeat loss is escalated, once", escalationCount === 1);

      ctx.runStep("The server restarts, and every agent except v1 reconnects.", () => {
        server.kill();
        server.start();
        for (const validator of validators.slice(1)) validator.start();
      });
      await ctx.advanceClock(ctx.policy.silence_seconds - 1);
      expectNoAction(ctx, " while the server has just started");
    },
  },
  {
    title: "The agent reconnects but the control address fails",
    async run(ctx) {
      const { cloud } = ctx.harness;
      ctx.stopAgent("v1");
      cloud.once("actionDone", () =>
        ctx.runStep("v1 reconnects, but its source is the router's shared address.", () =>
          cloud.faults.sharedAddressPorts.add(ctx.getValidator("v1").port.id),
        ),
      );
      await waitForOutcome(ctx);
      ctx.expect("The recovery is recorded as failed", ctx.outcomes.join() === "failed");
      ctx.expect("The failed control address is escalated", ctx.countEscalations("control_failed") === 1);
    },
  },
  {
    title: "The server is killed between the Nova call and its record",
    getExtraSeconds: (policy) => policy.cooldown_seconds,
    async run(ctx) {
      const { cloud, clock, server } = ctx.harness;
      const { cooldown_seconds, window_seconds, max_actions } = ctx.policy;
      ctx.stopAgent("v1");
      cloud.once("action", () => {
        ctx.runStep("The server is killed.", () => server.kill());
        clock.setTimer(OUTAGE_SECONDS * 1000, () =>
          ctx.runStep("The server starts again.", () => server.start()),
        );
      });
      await waitForOutcome(ctx);
      ctx.expect("The action is not repeated", ctx.actions.length === 1);
      ctx.expect("It is still verified", ctx.outcomes.join() === "verified");

      ctx.stopAgent("v2");
      const isDecided = () => ctx.actions.length > 1 || ctx.countEscalations("limit_reached");
      await ctx.advanceClock(getTriggerSeconds(ctx.policy) + cooldown_seconds, isDecided);
      const [first, second] = ctx.actions;
      const minSeconds = Math.max(cooldown_seconds, max_actions === 1 ? window_seconds : 0);
      ctx.expect(
        "The limits still apply",
        first && second ? second.at - first.at >= minSeconds * 1000 : ctx.countEscalations("limit_reached"),
      );
    },
  },
  {
    title: "A filtered address disconnects an agent",
    async run(ctx) {
      const { internet } = ctx.harness;
      const [address = ""] = await ctx.submitAddresses();
      const description = `${address} is filtered, and agents connect to the server from the address under test.`;
      ctx.runStep(description, () => {
        internet.agentsUseFloatingIps = true;
        internet.defects.set(address, { kind: "unrouted" });
      });
      await ctx.runCommand((tx) => moveToFront(tx, ACTOR, address));
      await ctx.advanceClock(2 * getTriggerSeconds(ctx.policy));
      const validator_id = ctx.findEvents("validator_lost")[0]?.payload.validator_id;
      ctx.expect("An agent is disconnected, and the address is released", validator_id);
      const connections = ctx.findEvents("validator_online", { validator_id });
      ctx.expect("The agent reconnects without an action", connections.length > 1);
      expectNoAction(ctx);
    },
  },
  {
    title: "A validator fails every self-check",
    async run(ctx) {
      ctx.runStep("The source of v1 becomes the router's shared address.", () =>
        ctx.harness.cloud.faults.sharedAddressPorts.add(ctx.getValidator("v1").port.id),
      );
      await ctx.advanceClock(getTriggerSeconds(ctx.policy) + 3 * DEFAULT_SETTINGS.self_check_timeout_seconds);
      const [notice] = ctx.findEvents("notice_raised", { kind: "validator_self_check", subject: "v1" });
      ctx.expect("A notice names it", notice);
      expectNoAction(ctx);
      const exclusions = ctx.findEvents("validator_excluded", { validator_id: "v1" });
      ctx.expect("It keeps getting work", exclusions.length > 2);
    },
  },
  {
    title: "The off file",
    async run(ctx) {
      const file = join(ctx.harness.dataDir, OFF_FILE);
      ctx.stopAgent("v1");
      ctx.runStep(`An operator creates ${OFF_FILE}.`, () => writeFileSync(file, ""));
      await waitForTrigger(ctx);
      expectNoAction(ctx);
      const decisions = ctx.findEvents("healing_decision", { reason: "switched_off" });
      ctx.expect("The switched_off decision is recorded, once", decisions.length === 1);
      ctx.runStep("The file is removed.", () => rmSync(file));
      await expectActionNow(ctx, "Then the validator is recovered");
    },
  },
];
