import { describe, expect, test } from "vitest";
import { getIp, getIpRange, SHARED_ADDRESS, startHarness } from "../testing/harness.ts";
import { raiseNotice } from "./notices.ts";

const CONTROL_ADDRESS = getIp(200);

const getAttributedValidators = async (harness) => ({
  notices: (await harness.getStatus()).notices.map(({ subject }) => subject),
  counters: (await harness.call("GET /admin/analytics")).validators
    .filter(({ passed_elsewhere }) => passed_elsewhere > 0)
    .map(({ validator_id }) => validator_id),
});

test.each([
  ["hanging", []],
  [null, ["v1"]],
])("with the API fault %s and no hold, a failed self-check is attributed to %j", async (api, expected) => {
  const harness = await startHarness({ validators: 2 });
  await harness.submit([getIp(1)]);
  const attempt = await harness.v1.claim();
  harness.cloud.faults.api = api;
  await harness.v1.reportSelfCheck(attempt, SHARED_ADDRESS);
  await harness.wait(10);
  harness.cloud.faults.api = null;
  await harness.wait(30);
  await harness.v2.completeAttempt();
  expect(await harness.listEvents("hold_started")).toEqual([]);
  expect(await getAttributedValidators(harness)).toEqual({ notices: expected, counters: expected });
});

test("a cloud outage holds the queue, uses no retry, and emits hold_started once", async () => {
  const harness = await startHarness({ validators: 2 });
  await harness.submit(getIpRange(1, 2));
  harness.cloud.faults.api = "503";
  await harness.v1.claim();
  await harness.wait(120);
  expect((await harness.getStatus()).hold).toMatchObject({ reason: "cloud_down", since: expect.any(String) });
  expect(await harness.v2.claim()).toBeNull();
  expect((await harness.getRow(getIp(2))).waiting.reason).toBe("hold");

  harness.cloud.faults.api = null;
  await harness.wait(40);
  expect((await harness.getStatus()).hold).toBeNull();
  await harness.v1.completeAttempt();
  expect(await harness.getRow(getIp(1))).toMatchObject({ result: "pass", retry_count: 0 });
  expect([
    (await harness.listEvents("hold_started")).length,
    (await harness.listEvents("hold_lifted")).length,
  ]).toEqual([1, 1]);
});

describe("a self-check without an echo response", () => {
  test("holds the queue if the server gets no response either, and still counts as a failure", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit(getIpRange(1, 2));
    harness.echoDown = true;
    await harness.v1.failSelfCheck(null);
    expect((await harness.getStatus()).hold.reason).toBe("echo_down");
    expect(await harness.v2.claim()).toBeNull();
    expect((await harness.getRow(getIp(1))).sc_failures).toBe(1);

    await harness.stop();
    await harness.start();
    expect((await harness.getStatus()).hold.reason).toBe("echo_down");
    harness.echoDown = false;
    await harness.wait(30);
    expect((await harness.v2.claim()).address).toBe(getIp(1));
  });

  test("causes no hold if the echo responds to the server", async () => {
    const harness = await startHarness();
    await harness.submit(getIpRange(1, 2));
    await harness.v1.failSelfCheck(null);
    expect(await harness.v1.claim()).not.toBeNull();
    expect(await harness.listEvents("hold_started")).toEqual([]);
  });

  test("causes no hold if the echo has never responded to the server", async () => {
    const harness = await startHarness();
    harness.echoDown = true;
    await harness.configure({ echo_urls: ["http://198.51.100.2/"] });
    await harness.submit(getIpRange(1, 2));
    await harness.v1.failSelfCheck(null);
    expect(await harness.v1.claim()).not.toBeNull();
  });

  test("is not attributed to its validator if it occurred during a hold", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit([getIp(1)]);
    harness.echoDown = true;
    await harness.v1.failSelfCheck(null);
    harness.echoDown = false;
    await harness.wait(5);
    await harness.v2.completeAttempt();
    expect(await getAttributedValidators(harness)).toEqual({ notices: [], counters: [] });
  });

  test("is not attributed to any validator if it occurs on all of them, even without a hold", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit(getIpRange(1, 2));
    await harness.v1.failSelfCheck(null);
    await harness.v2.failSelfCheck(null);
    await harness.v2.completeAttempt();
    await harness.v1.completeAttempt();
    expect(await getAttributedValidators(harness)).toEqual({ notices: [], counters: [] });
  });

  test("is attributed to a validator if it occurs only there", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit([getIp(1)]);
    await harness.v1.failSelfCheck(null);
    await harness.v2.completeAttempt();
    expect(await getAttributedValidators(harness)).toEqual({ notices: ["v1"], counters: ["v1"] });
  });

  test("is not required for a hold at start-up", async () => {
    const harness = await startHarness();
    await harness.stop();
    harness.echoDown = true;
    await harness.start();
    expect((await harness.getStatus()).hold.reason).toBe("echo_down");
  });

  test("an operator can lift the hold", async () => {
    const harness = await startHarness();
    harness.echoDown = true;
    await harness.submit([getIp(1)]);
    expect(await harness.v1.claim()).toBeNull();
    await harness.call("DELETE /admin/hold");
    expect((await harness.v1.claim()).address).toBe(getIp(1));
    expect(await harness.listEvents("hold_lifted")).toMatchObject([{ actor: "IPVET_ADMIN_TOKEN" }]);
  });
});

describe("five consecutive address failures", () => {
  async function failFiveAddresses(settings) {
    const harness = await startHarness({ validators: 2, settings });
    await harness.submit(getIpRange(1, 20));
    for (const address of getIpRange(1, 5)) expect((await harness.v1.failSelfCheck()).address).toBe(address);
    return harness;
  }

  test("cause no hold without a control address", async () => {
    const harness = await failFiveAddresses({});
    expect(await harness.v1.claim()).toMatchObject({ address: getIp(6), control: false });
  });

  test("trigger a control attempt that changes no counter and, if it passes, is not repeated for a minute", async () => {
    const harness = await failFiveAddresses({ control_addresses: [CONTROL_ADDRESS] });
    expect(await harness.v1.claim()).toBeNull();
    expect(await harness.v2.completeAttempt()).toMatchObject({ address: CONTROL_ADDRESS, control: true });
    expect((await harness.request(`GET /admin/registry/${CONTROL_ADDRESS}`)).status).toBe(404);

    for (const address of getIpRange(6, 11)) expect((await harness.v1.failSelfCheck()).address).toBe(address);
    expect(await harness.listEvents("hold_started")).toEqual([]);
    await harness.wait(60);
    await harness.v1.failSelfCheck();
    expect((await harness.getStatus()).doubts).toEqual(["control_failed"]);
  });

  const CONTROL_OPTIONS = { settings: { control_addresses: [CONTROL_ADDRESS], self_check_max_attempts: 50 } };

  test("on one validator are tested on a healthy validator, even if it is temporarily busy", async () => {
    const harness = await startHarness({ validators: 2, settings: { control_addresses: [CONTROL_ADDRESS] } });
    await harness.submit(getIpRange(1, 20));
    const slowAttempt = await harness.v2.claim();
    for (let failureCount = 0; failureCount < 5; failureCount++) await harness.v1.failSelfCheck();
    await harness.wait(25);
    expect(await harness.v1.claim()).toBeNull();
    await harness.v2.reportSelfCheck(slowAttempt, SHARED_ADDRESS);
    await harness.wait(1);
    expect((await harness.v2.completeAttempt()).address).toBe(CONTROL_ADDRESS);
    expect(await harness.listEvents("hold_started")).toEqual([]);
  });

  test("are not tested on a validator with a notice while another is available", async () => {
    const harness = await failFiveAddresses({ control_addresses: [CONTROL_ADDRESS] });
    await harness.context.writer.run((tx) => raiseNotice(tx, "validator_self_check", "v2", {}));
    expect(await harness.v2.claim()).toBeNull();
    expect((await harness.v1.claim()).address).toBe(CONTROL_ADDRESS);
  });

  test("count only if the addresses are distinct", async () => {
    const harness = await startHarness(CONTROL_OPTIONS);
    await harness.submit([getIp(1)]);
    for (let failureCount = 0; failureCount < 7; failureCount++)
      expect((await harness.v1.failSelfCheck()).address).toBe(getIp(1));
  });

  test("include attach errors, and the count is reset by a pass", async () => {
    const harness = await startHarness({ validators: 2, ...CONTROL_OPTIONS });
    await harness.submit(getIpRange(1, 20));
    for (const _ of getIpRange(1, 4)) await harness.v1.failSelfCheck();
    await harness.v2.completeAttempt();
    for (const _ of getIpRange(5, 8)) await harness.v1.failSelfCheck();
    expect((await harness.getStatus()).doubts).toEqual([]);
    harness.cloud.faults.refusingPorts.add(harness.v1.port.id);
    await harness.v1.claim();
    expect((await harness.getStatus()).doubts).toEqual(["control_failed"]);
  });

  test("a failed control attempt leaves the control address's row and history unchanged", async () => {
    const harness = await failFiveAddresses({ control_addresses: [getIp(20)] });
    expect(await harness.v2.failSelfCheck()).toMatchObject({ address: getIp(20), control: true });
    expect(await harness.getRow(getIp(20))).toMatchObject({
      state: "queued",
      sc_failures: 0,
      retry_count: 0,
      excluded_validators: [],
      self_check_failed_on: [],
    });
  });

  test("a queued address is not claimed while it is used in a control attempt", async () => {
    const harness = await failFiveAddresses({ control_addresses: [getIp(6)] });
    await harness.v2.reportSelfCheck(await harness.v2.claim(), getIp(6));
    expect((await harness.v1.claim()).address).toBe(getIp(7));
    expect((await harness.getRow(getIp(6))).waiting.reason).toBe("control_in_progress");
  });

  test("an address that passed in a finished run is not used as a control address", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit([CONTROL_ADDRESS]);
    await harness.v1.completeAttempt();
    await harness.submit(getIpRange(1, 6));
    for (const address of getIpRange(1, 6)) expect((await harness.v1.failSelfCheck()).address).toBe(address);
  });

  test("hold the queue if the control fails too, and each retest uses the next validator and control address", async () => {
    const harness = await failFiveAddresses({ control_addresses: [CONTROL_ADDRESS, getIp(199)] });
    expect((await harness.v2.failSelfCheck(SHARED_ADDRESS)).address).toBe(CONTROL_ADDRESS);
    expect((await harness.getStatus()).hold.reason).toBe("control_failed");
    await harness.wait(2);
    expect(await harness.v2.claim()).toBeNull();
    expect((await harness.v1.completeAttempt()).address).toBe(getIp(199));
    expect((await harness.getStatus()).hold).toBeNull();
    expect(harness.cloud.listAttachments()).toEqual([]);
  });

  test("hold the queue with an explanation while the only control address cannot be released", async () => {
    const harness = await startHarness({ validators: 2, settings: { control_addresses: [getIp(1)] } });
    await harness.submit(getIpRange(1, 9));
    const attempt = await harness.v1.claim();
    harness.cloud.faults.brokenResources.add(getIp(1));
    await harness.v1.reportSelfCheck(attempt, attempt.address);
    await harness.v1.reportResult(attempt);
    await harness.wait(30);
    await harness.v2.completeAttempt();
    await harness.call(`DELETE /admin/ips/${getIp(2)}`);
    await harness.configure({ self_check_max_attempts: 1 });
    for (let failureCount = 0; failureCount < 5; failureCount++) await harness.v2.failSelfCheck();
    await harness.wait(1);
    expect((await harness.getStatus()).hold).toMatchObject({
      detail: expect.stringContaining("can be released"),
    });

    harness.cloud.faults.brokenResources.clear();
    await harness.wait(40);
    expect(await harness.v1.completeAttempt()).toMatchObject({ address: getIp(1), control: true });
    expect((await harness.getStatus()).hold).toBeNull();
  });

  test("a control address that a customer uses is skipped and stays attached", async () => {
    const harness = await failFiveAddresses({ control_addresses: [CONTROL_ADDRESS] });
    const customerSlot = harness.cloud.customerAttach(CONTROL_ADDRESS);
    await harness.v2.claim();
    await harness.wait(1);
    expect((await harness.v2.claim()).address).toBe(getIp(1));
    expect(harness.cloud.getAttachedSlot(CONTROL_ADDRESS)).toEqual(customerSlot);
  });
});

describe("a control attempt precedes an address's last attempt", () => {
  test("when the cloud rejects every attach", async () => {
    const harness = await startHarness();
    await harness.submit(getIpRange(1, 2));
    await harness.v1.completeAttempt();
    harness.cloud.faults.refusingPorts.add(harness.v1.port.id);
    for (let index = 0; index < 12; index++) await harness.v1.claim().then(() => harness.wait(5));
    expect((await harness.getStatus()).hold.reason).toBe("control_failed");

    harness.cloud.faults.refusingPorts.clear();
    await harness.wait(40);
    expect((await harness.v1.completeAttempt()).control).toBe(true);
    await harness.v1.completeAttempt();
    expect(await harness.getRow(getIp(2))).toMatchObject({ result: "pass", retry_count: 3 });
  });

  test.each([
    ["fails too", "failSelfCheck", { result: null, sc_failures: 4 }],
    ["passes", "completeAttempt", { result: "fail", sc_failures: 5 }],
  ])("after repeated self-check failures, where the control %s", async (_, method, expected) => {
    const harness = await startHarness({ settings: { control_addresses: [CONTROL_ADDRESS] } });
    await harness.submit([getIp(1)]);
    for (let failureCount = 0; failureCount < 4; failureCount++) await harness.v1.failSelfCheck();
    expect((await harness.v1[method]()).address).toBe(CONTROL_ADDRESS);
    await harness.wait(2);
    await harness.v1.failSelfCheck();
    expect(await harness.getRow(getIp(1))).toMatchObject(expected);
  });
});
