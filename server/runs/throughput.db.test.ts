import { expect, test } from "vitest";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

test("a run reports its rate and expected finish", async () => {
  const harness = await startHarness();
  const { id } = await harness.submit(getIpRange(1, 10));
  for (let index = 0; index < 4; index++) await harness.wait(5).then(() => harness.v1.completeAttempt());
  const run = await harness.call(`GET /admin/runs/${id}`);
  expect(run.rate_per_second).toBeCloseTo(0.2, 2);
  expect((Date.parse(run.expected_finish_at) - harness.clock.now()) / 1000).toBeCloseTo(30, 0);
});

test("open_seconds excludes the time between finishing and a recheck", async () => {
  const harness = await startHarness();
  const { id } = await harness.submit(getIpRange(1, 2));
  for (let index = 0; index < 2; index++) await harness.wait(5).then(() => harness.v1.completeAttempt());
  for (let rechecks = 0; rechecks < 2; rechecks++) {
    await harness.wait(600);
    await harness.call(`POST /admin/ips/${getIp(1)}/recheck`);
    await harness.wait(5).then(() => harness.v1.completeAttempt());
  }
  const run = await harness.call(`GET /admin/runs/${id}`);
  expect(run.open_seconds).toBeCloseTo(20, 0);
  expect(run.rate_per_second).toBeCloseTo(0.1, 2);
});

test("rate_per_second excludes idle time, holds and server downtime", async () => {
  const harness = await startHarness();
  const { id } = await harness.submit(getIpRange(1, 10));
  await harness.v1.completeAttempt();
  const getRate = async () => (await harness.call(`GET /admin/runs/${id}`)).rate_per_second;
  await harness.wait(130);
  expect(await getRate()).toBeNull();
  for (let index = 0; index < 3; index++) await harness.wait(5).then(() => harness.v1.completeAttempt());
  expect(await getRate()).toBeCloseTo(0.2, 2);

  harness.echoDown = true;
  await harness.v1.failSelfCheck(null);
  await harness.wait(40);
  expect(await harness.call(`GET /admin/runs/${id}`)).toMatchObject({ expected_finish_at: null });
  harness.echoDown = false;
  await harness.call("DELETE /admin/hold");
  for (let index = 0; index < 2; index++) await harness.wait(5).then(() => harness.v1.completeAttempt());
  expect(await getRate()).toBeCloseTo(0.2, 2);

  await harness.stop();
  await harness.clock.advance(60_000);
  await harness.start();
  for (let index = 0; index < 2; index++) await harness.wait(5).then(() => harness.v1.completeAttempt());
  expect(await getRate()).toBeCloseTo(0.2, 2);
});
