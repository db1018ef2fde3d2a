import fc from "fast-check";
import { expect, test } from "vitest";
import { toBuckets } from "./buckets.ts";

const createHour = (hours: number) => ({ hour: new Date(Date.UTC(2026, 0, 1, hours)).toISOString() });

test("an hour without results gets an empty bucket", () => {
  const { buckets } = toBuckets([createHour(0), createHour(2)]);
  expect(buckets.slice(-4).map(({ hours }) => hours.length)).toEqual([0, 1, 0, 1]);
  expect(buckets.at(-1)?.start).toBe(createHour(2).hour);
});

test("every hour is in exactly one of at most 72 buckets, for any time span", () => {
  const offsets = fc.uniqueArray(fc.nat(20_000), { minLength: 1, maxLength: 30 });
  fc.assert(
    fc.property(offsets, (hourOffsets) => {
      const hours = hourOffsets.toSorted((a, b) => a - b).map(createHour);
      const { buckets } = toBuckets(hours);
      expect(buckets.flatMap((bucket) => bucket.hours)).toEqual(hours);
      expect(buckets.length).toBeLessThanOrEqual(72);
    }),
    { seed: 1 },
  );
});
