import { expect, test } from "vitest";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

const CONTROL_ADDRESS = getIp(200);

async function startRun(addresses, options) {
  const harness = await startHarness({ validators: 2, ...options });
  const checks = [{ id: "web", kind: "tcp", host: "198.51.100.7", port: 443 }];
  await harness.call("PUT /admin/profiles/test", { checks });
  await harness.submit(addresses, "test");
  return harness;
}

test("a check that fails once because of a validator and once because of an outage is retried", async () => {
  const harness = await startRun(getIpRange(1, 7));
  await harness.v1.completeAttempt(["web"]);
  await harness.v2.completeAttempt();
  for (const _ of getIpRange(3, 7)) await harness.v1.completeAttempt(["web"]);
  expect((await harness.v2.completeAttempt(["web"])).address).toBe(getIp(1));

  // The outage ends, so v2 passes the next address, which would otherwise confirm the failure.
  await harness.v2.completeAttempt();
  expect(await harness.getRow(getIp(1))).toMatchObject({ state: "queued", result: null });
});

test("after a failed control attempt, subsequent second failures are treated as a suspected outage", async () => {
  const harness = await startRun(getIpRange(1, 2), { settings: { control_addresses: [CONTROL_ADDRESS] } });
  await harness.v1.completeAttempt(["web"]);
  await harness.v1.completeAttempt(["web"]);
  await harness.v2.completeAttempt(["web"]);
  await harness.wait(60);
  expect((await harness.v2.completeAttempt(["web"])).address).toBe(CONTROL_ADDRESS);
  expect((await harness.v2.completeAttempt(["web"])).address).toBe(getIp(2));

  expect((await harness.v2.completeAttempt()).address).toBe(CONTROL_ADDRESS);
  expect(await harness.getRow(getIp(2))).toMatchObject({ state: "queued", result: null });
});

test("a third failure during a known outage is unconfirmed", async () => {
  const harness = await startRun(getIpRange(1, 5), { settings: { control_addresses: [CONTROL_ADDRESS] } });
  for (const _ of getIpRange(1, 5)) await harness.v1.completeAttempt(["web"]);
  expect((await harness.v2.completeAttempt(["web"])).address).toBe(getIp(1));
  harness.v2.silent = true;
  await harness.wait(70);
  await harness.call(`POST /admin/ips/${getIp(1)}/front`);
  expect((await harness.v1.completeAttempt(["web"])).address).toBe(getIp(1));

  await harness.v1.completeAttempt();
  expect(await harness.getRow(getIp(1))).toMatchObject({ result: "inconclusive", reason: "unconfirmed" });
});

test("an outage test whose attach timed out does not block the queue", async () => {
  const harness = await startRun(getIpRange(1, 6), {
    validators: 3,
    settings: { control_addresses: [CONTROL_ADDRESS, getIp(199)] },
  });
  for (const _ of getIpRange(1, 5)) await harness.v1.failSelfCheck();
  harness.cloud.faults.lateWrites = 1;
  harness.cloud.faults.lateByMs = 280_000;
  expect(await harness.v2.claim()).toBeNull();
  await harness.wait(40);

  expect((await harness.v3.completeAttempt()).address).toBe(getIp(199));
  expect((await harness.v3.claim()).address).toBe(getIp(1));
});
