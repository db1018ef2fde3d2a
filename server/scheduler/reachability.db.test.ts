import { expect, test } from "vitest";
import { SECOND_EXTERNAL_NETWORK_ID } from "../../lab/cloud/network.ts";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

/** The first ten addresses are on a second external network, which initially no validator reaches. */
async function startWithTwoNetworks(options) {
  const harness = await startHarness(options);
  harness.cloud.moveToNetwork(getIpRange(1, 10), SECOND_EXTERNAL_NETWORK_ID);
  return harness;
}

test("an address is assigned only to the validator that reaches its network, without using a retry", async () => {
  const harness = await startWithTwoNetworks({ validators: 3 });
  harness.v3.port.externalNetworkId = SECOND_EXTERNAL_NETWORK_ID;
  await harness.submit(getIpRange(1, 20));
  await harness.runValidators(60);
  const { items } = await harness.call("GET /admin/ips");
  expect(items.map(({ result, retry_count }) => [result, retry_count])).toEqual(Array(20).fill(["pass", 0]));
  // One rejected write for each validator.
  expect(harness.logged.filter(({ msg }) => msg.includes("not reachable")).length).toBeLessThanOrEqual(3);
  expect(await harness.getStatus()).toMatchObject({ hold: null, notices: [], validators: { working: 3 } });
});

test("an address that no validator reaches is skipped, and passes a recheck once a router does", async () => {
  const harness = await startWithTwoNetworks({ validators: 2 });
  await harness.submit(getIpRange(1, 12));
  await harness.runValidators(60);
  expect((await harness.call("GET /admin/runs/1")).results).toMatchObject({ skipped: 10, pass: 2 });
  expect(await harness.getRow(getIp(1))).toMatchObject({ reason: "network_unreachable", retry_count: 0 });

  harness.v2.port.externalNetworkId = SECOND_EXTERNAL_NETWORK_ID;
  await harness.call(`POST /admin/ips/${getIp(1)}/recheck`);
  await harness.runValidators(10);
  expect((await harness.getRow(getIp(1))).result).toBe("pass");
});

test("an address waits five minutes for an offline validator", async () => {
  const harness = await startWithTwoNetworks({ validators: 2 });
  harness.v2.silent = true;
  await harness.submit([getIp(1)]);
  await harness.v1.claim();
  await harness.wait(290);
  expect((await harness.getRow(getIp(1))).waiting.reason).toBe("reaching_validator");
  await harness.wait(20);
  expect((await harness.getRow(getIp(1))).reason).toBe("network_unreachable");
});

test("a control address on an unreachable network is skipped without failing the outage test", async () => {
  const harness = await startWithTwoNetworks({ settings: { control_addresses: [getIp(1), getIp(200)] } });
  await harness.submit([getIp(11)]);
  for (let failureCount = 0; failureCount < 4; failureCount++) await harness.v1.failSelfCheck();
  expect(await harness.v1.claim()).toBeNull();
  expect((await harness.v1.completeAttempt()).address).toBe(getIp(200));
  expect(await harness.listEvents("hold_started")).toEqual([]);
});
