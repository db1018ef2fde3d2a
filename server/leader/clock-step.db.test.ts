import { describe, expect, test } from "vitest";
import { formatIsoTime } from "../../shared/clock.ts";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

const HOUR_MS = 3_600_000;

describe.each([-HOUR_MS, HOUR_MS])("after a wall-clock step of %i ms", (stepMs) => {
  test("an unreachable validator's address is released after the heartbeat timeout, and no earlier", async () => {
    const harness = await startHarness({ validators: 2, settings: { heartbeat_timeout_seconds: 30 } });
    await harness.submit([getIp(1)]);
    await harness.v1.claim();
    harness.v1.silent = true;
    await harness.wait(20);
    harness.clock.wallClockOffsetMs = stepMs;
    await harness.wait(9);
    expect(harness.cloud.listAttachments()).toHaveLength(1);
    await harness.wait(2);
    expect(harness.cloud.listAttachments()).toEqual([]);
    expect(await harness.listEvents("validator_unreachable")).toMatchObject([
      { payload: { validator_id: "v1" } },
    ]);
  });

  test("a hold is retested and lifted", async () => {
    const harness = await startHarness();
    harness.cloud.faults.api = "503";
    await harness.submit([getIp(1)]);
    await harness.v1.claim();
    await harness.wait(60);
    harness.clock.wallClockOffsetMs = stepMs;
    harness.cloud.faults.api = null;
    await harness.wait(31);
    const [{ payload }] = await harness.listEvents("hold_lifted");
    expect(payload.seconds).toBeLessThan(91);
  });

  test("during server downtime, leases expire as after any restart", async () => {
    const harness = await startHarness({ settings: { heartbeat_timeout_seconds: 30 } });
    await harness.submit([getIp(1)]);
    await harness.v1.claim();
    harness.v1.silent = true;
    await harness.stop();
    harness.clock.wallClockOffsetMs = stepMs;
    await harness.start();
    await harness.wait(29);
    expect(harness.cloud.listAttachments()).toHaveLength(1);
    await harness.wait(2);
    expect(harness.cloud.listAttachments()).toEqual([]);
  });

  test("results have the new wall-clock time, and the run's duration excludes the step", async () => {
    const harness = await startHarness();
    await harness.submit([getIp(1)]);
    harness.clock.wallClockOffsetMs = stepMs;
    await harness.wait(10);
    await harness.v1.completeAttempt();
    const run = await harness.call("GET /admin/runs/1");
    expect(run).toMatchObject({ finished_at: formatIsoTime(harness.clock.now() - 10), open_seconds: 10.01 });
    expect(await harness.listEvents("clock_stepped")).toMatchObject([
      { payload: { seconds: stepMs / 1000 } },
    ]);
  });
});

test("every live timestamp is shifted, except creation times", async () => {
  const harness = await startHarness({ validators: 2, sites: ["north"] });
  await harness.submit(getIpRange(1, 4));
  await harness.v1.completeAttempt();
  await harness.v1.failSelfCheck();
  await harness.v2.completeAttempt();
  await harness.v1.failSelfCheck();
  await harness.v2.claim();
  const steppedAt = harness.clock.now();
  harness.clock.wallClockOffsetMs = -HOUR_MS;
  await harness.wait(1);

  const unshifted = new Set();
  await harness.context.writer.read(({ now, partitions, ...tables }) => {
    for (const [name, table] of Object.entries(tables)) {
      JSON.stringify(table.current ?? table.getAll(), (key, value) => {
        if (typeof value === "number" && Math.abs(value - steppedAt) < HOUR_MS / 2)
          unshifted.add(`${name}.${key}`);
        return value;
      });
    }
  });
  expect([...unshifted].sort()).toEqual([
    "queue.submitted_at",
    "runs.created_at",
    "tokens.created_at",
    "validators.created_at",
  ]);
});
