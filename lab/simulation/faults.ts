/** The faults that scenarios inject. None of them is a defect of an address. */
import { SECOND_EXTERNAL_NETWORK_ID, type SlotAddress } from "../cloud/network.ts";
import type { Fault, ScenarioContext } from "./scenario-context.ts";
import { CRASH_POINTS } from "./server-process.ts";

const CUSTOMER_ADDRESS = "203.0.113.1";
const SLOT_OCCUPIED_MS = 120_000;

/** Sets `target[key]` to `value` while the fault is active. */
function createOverride<Target, Key extends keyof Target>(
  target: Target,
  key: Key,
  value: Target[Key],
): Fault {
  const original = target[key];
  return { setActive: (isActive) => Object.assign(target as object, { [key]: isActive ? value : original }) };
}

const createSetFault = (set: Set<string>, members: string[]): Fault => ({
  setActive(isActive) {
    for (const member of members) set[isActive ? "add" : "delete"](member);
  },
});

const allowInconclusive = (fault: Fault): Fault => ({ ...fault, allowsInconclusive: true });

const samplePortIds = (ctx: ScenarioContext, count: number) =>
  ctx.sampleItems(ctx.harness.validators, count).map(({ port }) => port.id);

export const createSharedAddressFault = (ctx: ScenarioContext, count: number) =>
  createSetFault(ctx.harness.cloud.faults.sharedAddressPorts, samplePortIds(ctx, count));

export const createAttachRejections = (ctx: ScenarioContext, count: number) =>
  createSetFault(ctx.harness.cloud.faults.refusingPorts, samplePortIds(ctx, count));

export const createSecurityGroupFault = (ctx: ScenarioContext) =>
  createSetFault(ctx.harness.internet.closedPorts, samplePortIds(ctx, 1));

export const createEchoOutage = ({ harness }: ScenarioContext) =>
  allowInconclusive(createOverride(harness.internet, "echoDown", true));
export const createTargetOutage = ({ harness }: ScenarioContext) =>
  allowInconclusive(createOverride(harness.internet, "targetDown", true));
export const createWriteOutage = ({ harness }: ScenarioContext) =>
  createOverride(harness.cloud.faults, "writesFail", true);
export const createNatOutage = ({ harness }: ScenarioContext) =>
  createOverride(harness.cloud.faults, "natBroken", true);

export const createWriteErrors = ({ harness }: ScenarioContext, rate: number) =>
  createOverride(harness.cloud.faults, "writeErrorRate", rate);
export const createRateLimit = ({ harness }: ScenarioContext, writesPerSecond: number) =>
  createOverride(harness.cloud.faults, "maxWritesPerSecond", writesPerSecond);
export const createApiOutage = (ctx: ScenarioContext) =>
  createOverride(ctx.harness.cloud.faults, "api", ctx.pickItem(["refusing", "503", "hanging"] as const));

export const createPortErrors = (ctx: ScenarioContext, count: number): Fault =>
  createSetFault(ctx.harness.cloud.faults.brokenResources, samplePortIds(ctx, count));

/** Steps the server's wall clock by up to two hours in either direction. */
export const createClockSteps = (ctx: ScenarioContext): Fault =>
  ctx.createPeriodicFault(20, () => {
    ctx.harness.server.wallClockOffsetMs = Math.round(ctx.drawNumber(-3_600_000, 3_600_000));
  });

/** A quarter of the validators and every fourth address are on a second external network. */
export function splitNetworks(ctx: ScenarioContext): void {
  const { cloud, validators } = ctx.harness;
  for (const { port } of ctx.sampleItems(validators, validators.length / 4))
    port.externalNetworkId = SECOND_EXTERNAL_NETWORK_ID;
  const addresses = ctx.addresses.filter((_, index) => index % 4 === 0);
  cloud.moveToNetwork(addresses, SECOND_EXTERNAL_NETWORK_ID);
}

export const createSiteRouteFault = (ctx: ScenarioContext) =>
  allowInconclusive(
    createSetFault(ctx.harness.internet.routelessSites, [ctx.pickItem(ctx.harness.sites).id]),
  );

const createAgentFault = (agent: { start(): void; stop(): void }): Fault => ({
  setActive: (isActive) => (isActive ? agent.stop() : agent.start()),
});

export const createSiteOutage = (ctx: ScenarioContext) =>
  allowInconclusive(createAgentFault(ctx.pickItem(ctx.harness.sites)));
export const createValidatorOutage = (ctx: ScenarioContext) =>
  createAgentFault(ctx.pickItem(ctx.harness.validators));

/**
 * A site whose report is delayed too long gets `site_silent`, so this fault allows `inconclusive`. Each lost long
 * poll idles a prober for 17 s, so a higher rate for polls would make most results `inconclusive`.
 */
export const createLinkFault = ({ harness }: ScenarioContext) =>
  allowInconclusive(createOverride(harness.link, "faultRates", { reports: 0.03, polls: 0.002 }));

/** Most restarts are immediate, while the old server's cloud writes are in flight. The others may outlast a lease. */
export const createCrashes = (ctx: ScenarioContext): Fault =>
  ctx.createPeriodicFault(15, () => {
    const point = ctx.pickItem(CRASH_POINTS);
    ctx.harness.server.scheduleCrash(point, ctx.pickItem([0, 0, 0, ctx.drawNumber(0, 90_000)]));
  });

/** Cloud writes that get no response, are reset after being applied, are applied after their timeout, or get 429. */
export const createWriteFaults = (ctx: ScenarioContext): Fault =>
  ctx.createWriteDrivenFault(() => {
    const { faults } = ctx.harness.cloud;
    faults.lateByMs = ctx.drawNumber(31_000, 240_000);
    faults[ctx.pickItem(["lostReplies", "cutReplies", "lateWrites", "rateLimited"] as const)]++;
  });

export function createCustomerActivity(ctx: ScenarioContext): Fault {
  const { cloud, clock } = ctx.harness;
  const attachAsCustomer = (address: string, to?: SlotAddress) => {
    if (!ctx.customerSlots.has(address)) ctx.customerSlots.set(address, cloud.customerAttach(address, to));
  };
  const attachAnyAddress = () => attachAsCustomer(ctx.pickItem(ctx.addresses));
  const attachTestedAddress = () => {
    for (const { address } of ctx.sampleItems(cloud.listAttachments().filter(isUnderTest), 1))
      attachAsCustomer(address);
  };
  const isUnderTest = ({ address }: { address: string }) => !ctx.customerSlots.has(address);

  const armed = { beforeWrite: false, afterDetach: false };
  // A customer attaches the address between the server's read and its write.
  cloud.on("beforeWrite", (address) => {
    if (armed.beforeWrite) attachAsCustomer(address);
    armed.beforeWrite = false;
  });
  // A customer attaches their own address to a slot immediately after the server frees it.
  cloud.addFloatingIps([CUSTOMER_ADDRESS]);
  cloud.on("write", ({ from }) => {
    if (!from || !armed.afterDetach || ctx.customerSlots.has(CUSTOMER_ADDRESS)) return;
    armed.afterDetach = false;
    attachAsCustomer(CUSTOMER_ADDRESS, from);
    // A failure is confirmed only on the slot where it occurred, so an occupied slot makes it `inconclusive`.
    const now = clock.now();
    ctx.inconclusivePeriods.push({ from: now, to: now + SLOT_OCCUPIED_MS, portId: from.portId });
    clock.setTimer(SLOT_OCCUPIED_MS, () => {
      cloud.customerDetach(CUSTOMER_ADDRESS);
      ctx.customerSlots.delete(CUSTOMER_ADDRESS);
    });
  });

  const armRace = (race: keyof typeof armed) => () => Object.assign(armed, { [race]: true });
  return ctx.createWriteDrivenFault(() =>
    ctx.pickItem([attachAnyAddress, attachTestedAddress, armRace("beforeWrite"), armRace("afterDetach")])(),
  );
}
