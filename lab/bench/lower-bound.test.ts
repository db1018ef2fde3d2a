import { expect, test } from "vitest";
import { computeLowerBoundMs } from "./lower-bound.ts";

const slot = { portId: "port", fixedIp: "192.0.2.10" };
const createAttemptWrites = (switchMs) => [
  { from: null, to: slot, apiMs: 360, switchMs },
  { from: slot, to: null, apiMs: 220, switchMs: 8000 },
];
const writes = [...createAttemptWrites(1500), ...createAttemptWrites(4300)];

test.each([
  ["the slots", { slots: 2, calls: 16 }, (2 * 630 + 1500 + 4300) / 2],
  ["the cloud calls", { slots: 160, calls: 1 }, 2 * 630],
])(
  "the lower bound is set by %s when they are the bottleneck, and excludes the traffic switch after a detach",
  (_, limits, expectedMs) => {
    expect(computeLowerBoundMs(writes, { ...limits, readMs: 25 })).toBe(expectedMs);
  },
);
