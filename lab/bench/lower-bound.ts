/** Compares runs with real agents, on a cloud with a real Neutron's latencies, with the lower bound for those latencies. */
import { DEFAULT_SETTINGS } from "../../shared/contracts/settings.ts";
import { createLog } from "../../shared/log.ts";
import { REAL_DELAYS } from "../cloud/delays.ts";
import type { ApiWrite } from "../cloud/neutron-api.ts";
import { Fleet } from "../environment/fleet.ts";
import { type Benchmark, formatInteger, formatRatio, type Measurement } from "./measurement.ts";
import { withCleanUp } from "./programs.ts";
import { startServerUnderTest } from "./server-under-test.ts";

const VALIDATORS = 20;
const SLASH_19_SIZE = 8192;

/**
 * The minimum duration for any scheduler. Each write and the preceding read occupy a slot and one concurrent cloud
 * call; the traffic switch occupies only the slot. Checks, rejected writes and idle slots are not counted.
 */
export function computeLowerBoundMs(
  writes: ApiWrite[],
  limits: { slots: number; calls: number; readMs: number },
): number {
  let callsMs = 0;
  let switchesMs = 0;
  for (const { to, apiMs, switchMs } of writes) {
    callsMs += limits.readMs + apiMs;
    if (to) switchesMs += switchMs;
  }
  return Math.max((callsMs + switchesMs) / limits.slots, callsMs / limits.calls);
}

const measureRun = (slots: number, addresses: number) =>
  withCleanUp(async (defer) => {
    const server = await startServerUnderTest(defer, { cloud: { delays: REAL_DELAYS } });
    const fleet = new Fleet(server, server, createLog("error"));
    defer(() => fleet.close());
    for (let number = 1; number <= VALIDATORS; number++) await fleet.addValidator(`v${number}`, { slots });
    await fleet.addSite("outside");
    await fleet.waitUntilConnected();

    const writes = server.cloud.recordWrites();
    const durationMs = await server.waitUntilPassed(await server.submitRun(addresses, "general"));
    if (writes.length !== 2 * addresses)
      throw new Error(
        `Expected ${2 * addresses} cloud writes, got ${writes.length}: retries inflate the lower bound`,
      );
    const lowerBoundMs = computeLowerBoundMs(writes, {
      slots: VALIDATORS * slots,
      calls: DEFAULT_SETTINGS.cloud_max_concurrency,
      readMs: Number(REAL_DELAYS.readMs),
    });
    const measurement: Measurement = {
      name: `${formatInteger(addresses)} addresses, ${VALIDATORS} × ${slots} slots, real delays`,
      measured: `${(durationMs / 1000).toFixed(1)} s: ${formatRatio(durationMs / lowerBoundMs)}`,
      baseline: `lower bound: ${(lowerBoundMs / 1000).toFixed(1)} s`,
      target: "at most 1.1×",
      met: durationMs <= 1.1 * lowerBoundMs,
    };
    return { measurement, durationMs };
  });

export const measureOneSlot: Benchmark = async ({ quick }) => [
  (await measureRun(1, quick ? 60 : 512)).measurement,
];

export const measureEightSlots: Benchmark = async ({ quick }) => {
  const { measurement, durationMs } = await measureRun(8, quick ? 512 : SLASH_19_SIZE);
  const minutes = durationMs / 60_000;
  const slash19Measurement = {
    name: "A /19 in real time",
    measured: `${minutes.toFixed(1)} minutes`,
    target: "under 10 minutes",
    met: minutes < 10,
  };
  return quick ? [measurement] : [measurement, slash19Measurement];
};
