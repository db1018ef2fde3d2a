/** The scenarios. Each is one row of the results table. */
import * as faults from "./faults.ts";
import type { Fault, ScenarioContext } from "./scenario-context.ts";

export interface Scenario {
  title: string;
  /** A validator has from one to this many slots. */
  maxSlots?: number;
  /** Requires every address to finish with a `retry_count` of 0. */
  forbidsRetries?: boolean;
  setUp(ctx: ScenarioContext): void;
}

type FaultFactory = (ctx: ScenarioContext) => Fault;

/** `args` are passed on to `createFault`. */
const defineFault = <Args extends number[]>(
  title: string,
  createFault: (ctx: ScenarioContext, ...args: Args) => Fault,
  ...args: Args
): Scenario => ({ title, setUp: (ctx) => ctx.activateFault(createFault(ctx, ...args)) });

const defineOutage = (title: string, minutes: number, createFault: FaultFactory): Scenario => ({
  title,
  setUp: (ctx) => ctx.scheduleOutage(createFault(ctx), minutes),
});

const forbidRetries = (scenario: Scenario): Scenario => ({ ...scenario, forbidsRetries: true });

function disconnectAgents(ctx: ScenarioContext): void {
  ctx.plantBlock(0.5, { kind: "unrouted" });
  ctx.harness.internet.agentsUseFloatingIps = true;
}

const MIXED_OUTAGES: FaultFactory[] = [
  (ctx) => faults.createSharedAddressFault(ctx, 2),
  (ctx) => faults.createAttachRejections(ctx, 3),
  faults.createSecurityGroupFault,
  faults.createEchoOutage,
  faults.createApiOutage,
  faults.createWriteOutage,
  (ctx) => faults.createWriteErrors(ctx, 0.5),
  (ctx) => faults.createRateLimit(ctx, 2),
  faults.createNatOutage,
  faults.createSiteOutage,
  faults.createSiteRouteFault,
  faults.createTargetOutage,
  faults.createValidatorOutage,
];

export const SCENARIOS = {
  baseline: { title: "No fault", setUp() {} },
  "shared-1": defineFault("One validator's source is the shared address", faults.createSharedAddressFault, 1),
  "shared-4": defineFault(
    "Four validators' source is the shared address",
    faults.createSharedAddressFault,
    4,
  ),
  "refusing-1": defineFault("One port rejects every attach", faults.createAttachRejections, 1),
  "refusing-5": defineFault("Five ports reject every attach", faults.createAttachRejections, 5),
  echo: defineOutage("The echo is down for an hour", 60, faults.createEchoOutage),
  api: defineOutage("The cloud API is down for ten minutes", 10, faults.createApiOutage),
  writes: forbidRetries(
    defineOutage("The cloud fails every write for ten minutes", 10, faults.createWriteOutage),
  ),
  "writes-half": forbidRetries(defineFault("Half of all writes get 503", faults.createWriteErrors, 0.5)),
  "rate-limit": forbidRetries(defineFault("Writes beyond two a second get 429", faults.createRateLimit, 2)),
  "broken-ports": forbidRetries(
    defineFault("Every attach to five ports gets 500", faults.createPortErrors, 5),
  ),
  networks: forbidRetries({
    title: "Each validator reaches one of two external networks",
    setUp: faults.splitNetworks,
  }),
  clock: {
    title: "The wall clock is stepped, while a validator stops and the server crashes",
    setUp(ctx) {
      ctx.activateFault(faults.createClockSteps(ctx));
      ctx.activateFault(faults.createCrashes(ctx));
      ctx.scheduleOutage(faults.createValidatorOutage(ctx), 10);
    },
  },
  nat: defineOutage("NAT is broken for everyone for ten minutes", 10, faults.createNatOutage),
  "security-group": defineFault("One validator's security group is closed", faults.createSecurityGroupFault),
  "site-dead": defineOutage("A site is down for ten minutes", 10, faults.createSiteOutage),
  "site-route": defineOutage("A site has no route for ten minutes", 10, faults.createSiteRouteFault),
  target: defineOutage("The target is down for ten minutes", 10, faults.createTargetOutage),
  unrouted: { title: "A /24 is unrouted", setUp: (ctx) => ctx.plantBlock(0.5, { kind: "unrouted" }) },
  "unrouted-agents": {
    title: "A /24 is unrouted, and agents call the server through it",
    setUp: disconnectAgents,
  },
  "unrouted-slots": { title: "The same, with up to three slots", maxSlots: 3, setUp: disconnectAgents },
  blocked: {
    title: "The target blocks a /24",
    setUp: (ctx) => ctx.plantBlock(0.5, { kind: "blocked_by_target" }),
  },
  "blocked-first": {
    title: "The target blocks the run's first /24",
    setUp: (ctx) => ctx.plantBlock(0, { kind: "blocked_by_target" }),
  },
  customers: defineFault(
    "Customers attach addresses, including ones under test",
    faults.createCustomerActivity,
  ),
  crashes: defineFault("The server crashes at random points", faults.createCrashes),
  reports: defineFault("Requests and responses are lost, delayed and duplicated", faults.createLinkFault),
  mixed: {
    title: "Several faults at once, delayed and lost cloud writes, up to three slots",
    maxSlots: 3,
    setUp(ctx) {
      ctx.activateFault(faults.createWriteFaults(ctx));
      const permanentFaults = [faults.createCustomerActivity, faults.createCrashes, faults.createLinkFault];
      for (const createFault of ctx.sampleItems(permanentFaults, 2)) ctx.activateFault(createFault(ctx));
      for (const createFault of ctx.sampleItems(MIXED_OUTAGES, 3))
        ctx.scheduleOutage(createFault(ctx), ctx.drawNumber(1, 15), ctx.drawNumber(0.1, 1));
    },
  },
} satisfies Record<string, Scenario>;

export type RowName = keyof typeof SCENARIOS;
export const ROW_NAMES = Object.keys(SCENARIOS) as RowName[];
