/** Cloud faults in combination with holds, control addresses and several external networks. */
import { expect, test } from "vitest";
import { SECOND_EXTERNAL_NETWORK_ID } from "../../lab/cloud/network.ts";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

const CONTROL = getIp(200);
const WEB = { id: "web", kind: "tcp", host: "198.51.100.7", port: 443 };
const listRows = async (harness) => (await harness.call("GET /admin/ips?limit=1000")).items;
const getSummary = async (harness) => {
  const { hold, open_runs } = await harness.getStatus();
  const rows = (await listRows(harness)).map(
    (row) => `${row.address} ${row.reason ?? row.state} ${row.retry_count}`,
  );
  return { hold: hold && `${hold.reason}: ${hold.detail}`, open_runs, rows };
};
/** Like `runValidators`, with a 10 s pause after each 2 s, to keep long scenarios fast. */
async function runSparsely(harness, seconds) {
  for (let elapsed = 0; elapsed < seconds && (await harness.getStatus()).open_runs > 0; elapsed += 12) {
    await harness.runValidators(2);
    await harness.wait(10);
  }
}
const expectFinished = async (harness) => {
  const summary = await getSummary(harness);
  expect(summary.open_runs, JSON.stringify(summary)).toBe(0);
};

test("a hold of over five minutes does not skip an address that a working validator reaches", async () => {
  const harness = await startHarness({ validators: 2 });
  harness.cloud.moveToNetwork(getIpRange(1, 5), SECOND_EXTERNAL_NETWORK_ID);
  harness.v2.port.externalNetworkId = SECOND_EXTERNAL_NETWORK_ID;
  await harness.submit(getIpRange(1, 5));
  for (let index = 0; index < 3; index++) await harness.v1.claim();
  harness.echoDown = true;
  await harness.v2.failSelfCheck(null);
  await harness.wait(290);
  expect((await harness.getStatus()).hold.reason).toBe("echo_down");
  await harness.wait(40);
  harness.echoDown = false;
  await runSparsely(harness, 100);
  expect((await listRows(harness)).map(({ reason }) => reason)).toEqual(Array(5).fill("passed"));
});

test("a run ends after a detach whose response was lost", async () => {
  const harness = await startHarness({ validators: 2 });
  await harness.call("PUT /admin/profiles/test", { checks: [WEB] });
  await harness.submit([getIp(1)], "test");
  await harness.v1.completeAttempt(["web"]);
  const attempt = await harness.v2.claim();
  await harness.v2.reportSelfCheck(attempt, attempt.address);
  harness.cloud.faults.cutReplies = 1;
  await harness.v2.reportResult(attempt, [{ id: "web", status: "fail", reason: "tcp_timeout" }]);
  await runSparsely(harness, 400);
  await expectFinished(harness);
});

test("a control address that failed during an outage is used again", async () => {
  const harness = await startHarness({ validators: 2, settings: { control_addresses: [CONTROL] } });
  harness.cloud.faults.brokenResources.add(getIp(1));
  harness.cloud.faults.writesFail = true;
  await harness.submit([getIp(1)]);
  await harness.runValidators(2);
  harness.cloud.faults.writesFail = false;
  await runSparsely(harness, 400);
  await expectFinished(harness);
});

test.each([[[CONTROL, getIp(199)]], [[CONTROL]]])(
  "a confirmation's control that gets 500 stops no other run (%j)",
  async (control_addresses) => {
    const harness = await startHarness({ settings: { control_addresses } });
    await harness.call("PUT /admin/profiles/test", { checks: [WEB] });
    harness.cloud.faults.brokenResources.add(CONTROL);
    await harness.submit([getIp(1)], "test");
    await harness.v1.completeAttempt(["web"]);
    await harness.v1.completeAttempt(["web"]);
    await harness.submit(getIpRange(2, 4));
    await runSparsely(harness, 60);
    expect(await harness.call("GET /admin/runs/2")).toMatchObject({ state: "done", results: { pass: 3 } });
  },
);

test.each([
  [1, 1, [CONTROL]],
  [1, 12, []],
  [3, 13, [CONTROL]],
])(
  "503 for every second write uses no retry (%i validators, %i addresses, %j)",
  async (validators, count, control_addresses) => {
    const harness = await startHarness({ validators, settings: { control_addresses } });
    let writeCount = 0;
    const { write } = harness.cloud.neutron;
    harness.cloud.neutron.write = (...args) =>
      writeCount++ % 2 === 0
        ? { status: 503, body: "Service Unavailable" }
        : write.apply(harness.cloud.neutron, args);
    await harness.submit(getIpRange(1, count));
    await harness.runValidators(1200);
    expect((await getSummary(harness)).rows.filter((row) => !row.endsWith("passed 0"))).toEqual([]);
  },
);

test("a slow port read does not let ipvet take a customer's address on a cloud without revisions", async () => {
  const harness = await startHarness({ cloud: { revisions: false } });
  const { read } = harness.cloud.neutron;
  let errorCount = 2;
  harness.cloud.neutron.read = (request) =>
    request.parts[0] === "ports" && errorCount-- > 0
      ? { status: 503, body: "" }
      : read.call(harness.cloud.neutron, request);
  await harness.submit([getIp(1)]);
  await harness.v1.claim();
  await harness.clock.advance(200);
  const customerSlot = harness.cloud.customerAttach(getIp(1));
  await harness.runValidators(10);
  expect(harness.cloud.getAttachedSlot(getIp(1))).toEqual(customerSlot);
});

test("a 4xx on one port's read does not count against addresses", async () => {
  const harness = await startHarness({ validators: 2, settings: { control_addresses: [CONTROL] } });
  const { read } = harness.cloud.neutron;
  harness.cloud.neutron.read = (request) =>
    request.parts[1] === harness.v1.port.id
      ? {
          status: 404,
          body: { NeutronError: { type: "HTTPNotFound", message: "The resource could not be found." } },
        }
      : read.call(harness.cloud.neutron, request);
  await harness.submit(getIpRange(1, 3));
  await harness.v2.claim();
  // v1's agent claims while v2 is busy with its first address.
  for (let claimCount = 0; claimCount < 10; claimCount++) await harness.v1.claim();
  await runSparsely(harness, 60);
  expect((await getSummary(harness)).rows.filter((row) => !row.includes("passed"))).toEqual([]);
});

test("a control on one network is no evidence for the only validator of another", async () => {
  const harness = await startHarness({
    validators: 2,
    settings: { control_addresses: [CONTROL, getIp(199)] },
  });
  harness.cloud.moveToNetwork([...getIpRange(1, 8), getIp(199)], SECOND_EXTERNAL_NETWORK_ID);
  harness.v2.port.externalNetworkId = SECOND_EXTERNAL_NETWORK_ID;
  await harness.submit(getIpRange(1, 8));
  for (let step = 0; step < 120; step++) {
    const firstAttempt = await harness.v1.claim();
    if (firstAttempt) await harness.v1.reportSelfCheck(firstAttempt, firstAttempt.address);
    if (firstAttempt) await harness.v1.reportResult(firstAttempt);
    const secondAttempt = await harness.v2.claim();
    if (secondAttempt) await harness.v2.reportSelfCheck(secondAttempt, "192.0.2.254");
    await harness.clock.advance(500);
  }
  expect((await harness.getStatus()).hold.reason).toBe("control_failed");
  expect(
    (await listRows(harness)).filter(({ result }) => result === "fail").map(({ reason }) => reason),
  ).toEqual([]);
});

test("the write interval recovers after a rate limit, when steps need no write", async () => {
  const harness = await startHarness({ validators: 1 });
  Object.assign(harness.cloud.faults, { maxWritesPerSecond: 0, retryAfterSeconds: 0 });
  await harness.submit([getIp(1)]);
  await harness.runValidators(25);
  harness.cloud.faults.maxWritesPerSecond = Number.POSITIVE_INFINITY;
  await harness.runValidators(100);
  await harness.wait(600);
  await harness.submit(["198.51.100.10-198.51.100.29"]);
  const startedAt = harness.clock.monotonicNow();
  await harness.runValidators(60);
  expect((harness.clock.monotonicNow() - startedAt) / 1000).toBeLessThan(30);
});

test("the hold returns when every write still fails after a read outage", async () => {
  const harness = await startHarness();
  await harness.submit(getIpRange(1, 3));
  const attempt = await harness.v1.claim();
  await harness.v1.reportSelfCheck(attempt, attempt.address);
  harness.cloud.faults.writesFail = true;
  await harness.v1.reportResult(attempt);
  await harness.runValidators(40);
  expect((await harness.getStatus()).hold?.reason).toBe("cloud_errors");
  harness.cloud.faults.api = "503";
  await harness.runValidators(40);
  harness.cloud.faults.api = null;
  await runSparsely(harness, 300);
  expect((await harness.getStatus()).hold?.reason).toBe("cloud_errors");
});

test("a quota of writes per minute uses no retry", async () => {
  const harness = await startHarness({ validators: 2, settings: { control_addresses: [CONTROL] } });
  let window = { minute: 0, writeCount: 0 };
  harness.cloud.faults.retryAfterSeconds = 0;
  harness.cloud.exceedsWriteRate = () => {
    const minute = Math.floor(harness.clock.monotonicNow() / 60_000);
    if (minute !== window.minute) window = { minute, writeCount: 0 };
    return ++window.writeCount > 6;
  };
  await harness.submit(getIpRange(1, 12));
  await runSparsely(harness, 1200);
  expect((await getSummary(harness)).rows.filter((row) => !row.endsWith("passed 0"))).toEqual([]);
});

test("nothing is attached when the run has ended", async () => {
  const harness = await startHarness({ validators: 2 });
  await harness.submit(getIpRange(1, 2));
  await harness.v1.completeAttempt();
  const attempt = await harness.v1.claim();
  await harness.v1.reportSelfCheck(attempt, attempt.address);
  harness.cloud.faults.writesFail = true;
  await harness.v1.reportResult(attempt);
  harness.cloud.faults.writesFail = false;
  await harness.v2.claim();
  await harness.clock.advance(300);
  await harness.runValidators(10);
  expect((await harness.getStatus()).open_runs).toBe(0);
  expect(harness.cloud.listAttachments()).toEqual([]);
});
