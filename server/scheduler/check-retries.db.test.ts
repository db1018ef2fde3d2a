import { describe, expect, test } from "vitest";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

const CONTROL_ADDRESS = getIp(200);
const WEB_CHECK = { id: "web", kind: "tcp", host: "198.51.100.7", port: 443 };
const RELAY_CHECK = { id: "relay", kind: "smtp", host: "198.51.100.8", level: "advisory" };
const DNSBL_CHECK = { id: "listed", kind: "dnsbl", zone: "bl.example.org" };

async function startRun(addresses, options = {}, checks = [WEB_CHECK]) {
  const harness = await startHarness(options);
  await harness.call("PUT /admin/profiles/test", { checks });
  harness.run = await harness.submit(addresses, "test");
  return harness;
}

describe("a check retry", () => {
  test("runs at the end of its run, before later runs, on another validator, and its pass is final", async () => {
    const harness = await startRun(getIpRange(1, 2), { validators: 2 });
    await harness.submit([getIp(3)]);
    await harness.v1.completeAttempt(["web"]);
    expect(await harness.getRow(getIp(1))).toMatchObject({
      state: "queued",
      retry_count: 0,
      sc_failures: 0,
      waiting: { reason: "second_try" },
    });
    expect((await harness.v2.completeAttempt()).address).toBe(getIp(2));
    expect((await harness.v2.completeAttempt()).address).toBe(getIp(1));
    expect((await harness.getRow(getIp(1))).result).toBe("pass");
    expect((await harness.getStatus()).notices).toMatchObject([{ kind: "validator_check", subject: "v1" }]);
  });

  test("waits for a validator on which that check has passed", async () => {
    const harness = await startRun(getIpRange(1, 2), { validators: 3 });
    await harness.v1.completeAttempt(["web"]);
    await harness.v3.completeAttempt();
    expect([await harness.v1.claim(), await harness.v2.claim()]).toEqual([null, null]);
    expect((await harness.v3.claim()).address).toBe(getIp(1));
  });

  test("is assigned to another validator, where self-check failures and exclusions apply as usual", async () => {
    const harness = await startRun([getIp(1)], { validators: 2 });
    await harness.v1.completeAttempt(["web"]);
    expect(await harness.v1.claim()).toBeNull();
    await harness.v2.failSelfCheck();
    expect(await harness.getRow(getIp(1))).toMatchObject({ sc_failures: 1, excluded_validators: ["v2"] });
    await harness.v1.completeAttempt();
    expect((await harness.getRow(getIp(1))).result).toBe("pass");
  });

  test("keeps the passed checks of the first attempt", async () => {
    const harness = await startRun([getIp(1)], {}, [WEB_CHECK, { ...WEB_CHECK, id: "api" }]);
    await harness.v1.completeAttempt(["web"]);
    await harness.v1.completeAttempt(["api"]);
    expect((await harness.getRow(getIp(1))).result).toBe("pass");
  });

  test("does not occur for an advisory check", async () => {
    const harness = await startRun([getIp(1)], {}, [WEB_CHECK, RELAY_CHECK]);
    await harness.v1.completeAttempt(["relay"]);
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "partial", reason: "tcp_timeout" });
  });
});

describe("a second failure", () => {
  test("is confirmed once the same validator passes the check with another address", async () => {
    const harness = await startRun(getIpRange(1, 2), { validators: 2 });
    await harness.v1.completeAttempt(["web"]);
    await harness.call(`POST /admin/ips/${getIp(1)}/front`);
    await harness.v2.completeAttempt(["web"]);
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: null, waiting: { reason: "witness" } });
    expect(await harness.v2.completeAttempt()).toMatchObject({ address: getIp(2), control: false });
    expect(await harness.getRow(getIp(1))).toMatchObject({
      result: "fail",
      reason: "tcp_timeout",
      checks: [{ id: "web", status: "fail" }],
    });
  });

  test.each([
    [[], { result: "fail", reason: "tcp_timeout" }, []],
    [
      ["web"],
      { result: "inconclusive", reason: "unconfirmed" },
      [{ kind: "check_unknown", subject: "web", evidence: [{ validator_id: "v1" }, { validator_id: "v1" }] }],
    ],
  ])("is resolved for all rows by one control (failing %j)", async (failingIds, verdict, notices) => {
    const harness = await startRun(getIpRange(1, 3));
    await harness.v1.completeAttempt();
    for (let attemptCount = 0; attemptCount < 4; attemptCount++) await harness.v1.completeAttempt(["web"]);
    expect(await harness.v1.completeAttempt(failingIds)).toMatchObject({ address: getIp(1), control: true });
    expect([
      await harness.getRow(getIp(2)),
      await harness.getRow(getIp(3)),
      await harness.getRow(getIp(1)),
    ]).toMatchObject([verdict, verdict, { result: "pass" }]);
    expect((await harness.getStatus()).notices).toMatchObject(notices);
  });

  test("is not confirmed by another validator's pass, and gets a control attempt after a minute", async () => {
    const harness = await startRun(getIpRange(1, 4), { validators: 2 });
    await harness.v1.completeAttempt(["web"]);
    await harness.call(`POST /admin/ips/${getIp(1)}/front`);
    await harness.v2.completeAttempt(["web"]);
    await harness.v1.completeAttempt();
    await harness.wait(55);
    expect(await harness.v2.completeAttempt(["web"])).toMatchObject({ address: getIp(3), control: false });
    expect((await harness.getRow(getIp(1))).result).toBeNull();
    await harness.wait(5);
    expect((await harness.v2.completeAttempt()).control).toBe(true);
    expect((await harness.getRow(getIp(1))).result).toBe("fail");
  });

  test.each([
    [[], "fail"],
    [["reachable"], "inconclusive"],
  ])("at a site is confirmed only there (control fails %j)", async (failingIds, result) => {
    const harness = await startHarness({
      sites: ["east", "west"],
      settings: { control_addresses: [CONTROL_ADDRESS] },
    });
    await harness.submit([getIp(1)], "general");
    for (const westFailingIds of [["reachable"], ["reachable"], failingIds]) {
      await harness.v1.completeAttempt();
      await harness.east.probe();
      await harness.west.probe(westFailingIds);
    }
    expect((await harness.getRow(getIp(1))).result).toBe(result);
  });

  test("is unknown after three control attempts that end before their checks", async () => {
    const harness = await startRun([getIp(1)], { settings: { control_addresses: [CONTROL_ADDRESS] } });
    for (let attemptCount = 0; attemptCount < 2; attemptCount++) await harness.v1.completeAttempt(["web"]);
    for (let controlCount = 0; controlCount < 3; controlCount++) {
      expect((await harness.v1.failSelfCheck()).address).toBe(CONTROL_ADDRESS);
      await harness.wait(1);
    }
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "inconclusive", reason: "unconfirmed" });
  });

  test("gets another control attempt if the first one's final self-check has no response", async () => {
    const harness = await startRun([getIp(1)], { settings: { control_addresses: [CONTROL_ADDRESS] } });
    for (let attemptCount = 0; attemptCount < 2; attemptCount++) await harness.v1.completeAttempt(["web"]);
    const control = await harness.v1.claim();
    await harness.v1.reportSelfCheck(control, CONTROL_ADDRESS);
    await harness.v1.reportResult(control, [{ id: "web", status: "pass" }], null);
    expect((await harness.getRow(getIp(1))).result).toBeNull();
    await harness.v1.completeAttempt();
    expect((await harness.getRow(getIp(1))).result).toBe("fail");
  });

  test("finishes its run only after the control address is released", async () => {
    const harness = await startRun([getIp(1)], { settings: { control_addresses: [CONTROL_ADDRESS] } });
    await harness.v1.completeAttempt(["web"]);
    await harness.v1.completeAttempt(["web"]);
    await harness.v1.claim();
    harness.cloud.faults.writesFail = true;
    await harness.v1.completeAttempt();
    const getRun = () => harness.call(`GET /admin/runs/${harness.run.id}`);
    expect(await getRun()).toMatchObject({ state: "running", results: { fail: 1 } });
    harness.cloud.faults.writesFail = false;
    await harness.wait(5);
    expect([(await getRun()).state, harness.cloud.listAttachments()]).toEqual(["done", []]);
  });

  test("of a control address is not confirmed by that address", async () => {
    const harness = await startRun([CONTROL_ADDRESS], { settings: { control_addresses: [CONTROL_ADDRESS] } });
    await harness.v1.completeAttempt(["web"]);
    await harness.v1.completeAttempt(["web"]);
    expect(await harness.v1.claim()).toBeNull();
    await harness.wait(1);
    expect(await harness.getRow(CONTROL_ADDRESS)).toMatchObject({
      result: "inconclusive",
      reason: "unconfirmed",
    });
  });

  test("is unknown when no control address is available", async () => {
    const harness = await startRun([getIp(1)]);
    await harness.v1.completeAttempt(["web"]);
    await harness.v1.completeAttempt(["web"]);
    await harness.wait(1);
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "inconclusive", reason: "unconfirmed" });
  });

  test("is unknown when its validator stays offline", async () => {
    const harness = await startRun([getIp(1)], { settings: { control_addresses: [CONTROL_ADDRESS] } });
    await harness.v1.completeAttempt(["web"]);
    await harness.v1.completeAttempt(["web"]);
    harness.v1.silent = true;
    await harness.wait(70);
    expect((await harness.getRow(getIp(1))).result).toBe("inconclusive");
  });

  test("is retried on another validator when its validator cannot confirm it", async () => {
    const harness = await startRun([getIp(1)], {
      validators: 2,
      settings: { control_addresses: [CONTROL_ADDRESS] },
    });
    await harness.v1.completeAttempt(["web"]);
    await harness.v2.completeAttempt(["web"]);
    harness.v2.silent = true;
    await harness.wait(70);
    expect((await harness.v1.completeAttempt(["web"])).address).toBe(getIp(1));
    expect((await harness.v1.completeAttempt()).control).toBe(true);
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "fail", reason: "tcp_timeout" });
  });

  test("is not confirmed by a pass after an outage that covered both attempts", async () => {
    const harness = await startRun(getIpRange(1, 5), { settings: { control_addresses: [CONTROL_ADDRESS] } });
    for (let attemptCount = 0; attemptCount < 10; attemptCount++) await harness.v1.completeAttempt(["web"]);
    expect((await harness.v1.completeAttempt()).control).toBe(true);

    for (const address of getIpRange(1, 5))
      expect((await harness.v1.completeAttempt(address === getIp(5) ? ["web"] : [])).address).toBe(address);
    expect((await harness.v1.completeAttempt()).control).toBe(true);
    expect((await harness.call(`GET /admin/runs/${harness.run.id}`)).results).toMatchObject({
      pass: 4,
      fail: 1,
    });
  });
});

test("an unconfirmed failure on a validator with a notice gets a third attempt on another validator", async () => {
  const harness = await startRun(getIpRange(1, 2), { validators: 2 });
  await harness.v2.completeAttempt(["web"]);
  await harness.v1.completeAttempt(["web"]);
  expect((await harness.v1.completeAttempt()).address).toBe(getIp(1));
  expect((await harness.v2.completeAttempt(["web"])).address).toBe(getIp(2));
  expect((await harness.v2.completeAttempt(["web"])).control).toBe(true);
  expect(await harness.v2.claim()).toBeNull();
  expect((await harness.v1.completeAttempt(["web"])).address).toBe(getIp(2));
  expect((await harness.v1.completeAttempt()).control).toBe(true);
  expect(await harness.getRow(getIp(2))).toMatchObject({ result: "fail", reason: "tcp_timeout" });
  expect((await harness.getStatus()).notices).toMatchObject([{ kind: "validator_check", subject: "v2" }]);
});

test("a validator's notice for one check does not apply to its failure of another check", async () => {
  const harness = await startRun(getIpRange(1, 2), { validators: 2 }, [WEB_CHECK]);
  await harness.v2.completeAttempt(["web"]);
  for (const _ of getIpRange(1, 2)) await harness.v1.completeAttempt();
  await harness.configure({ control_addresses: [CONTROL_ADDRESS] });
  await harness.call("PUT /admin/profiles/test", { checks: [{ ...WEB_CHECK, id: "api" }] });
  await harness.submit([getIp(3)], "test");
  for (const validator of [harness.v1, harness.v2, harness.v2]) await validator.completeAttempt(["api"]);
  expect(await harness.getRow(getIp(3))).toMatchObject({ result: "inconclusive", reason: "unconfirmed" });
});

describe("a check is unknown", () => {
  test("when the report omits it, or the final self-check has no response", async () => {
    const harness = await startRun(getIpRange(1, 2));
    for (const [checks, seenAddress, reason] of [
      [[], getIp(1), "not_reported"],
      [[{ id: "web", status: "fail" }], null, "self_check_lost"],
    ]) {
      const attempt = await harness.v1.claim();
      await harness.v1.reportSelfCheck(attempt, attempt.address);
      await harness.v1.reportResult(attempt, checks, seenAddress);
      expect(await harness.getRow(attempt.address)).toMatchObject({ result: "inconclusive", reason });
    }
  });

  test("from a site that does not report, while other sites' results are kept", async () => {
    const harness = await startHarness({ sites: ["east", "west"] });
    await harness.submit([getIp(1)], "general");
    await harness.v1.completeAttempt();
    await harness.east.probe();
    expect((await harness.getRow(getIp(1))).state).toBe("checking");
    await harness.wait(30);
    expect(await harness.getRow(getIp(1))).toMatchObject({
      result: "inconclusive",
      checks: [
        { site: "east", status: "pass" },
        { site: "west", status: "unknown", reason: "site_silent" },
      ],
    });
  });

  test("when no site exists, and a notice is raised", async () => {
    const harness = await startHarness({ sites: ["east"] });
    await harness.submit([getIp(1)], "general");
    await harness.call("DELETE /admin/probers/east");
    await harness.v1.completeAttempt();
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "inconclusive", reason: "no_site" });
    expect((await harness.getStatus()).notices).toMatchObject([
      { kind: "check_unknown", subject: "reachable" },
    ]);
  });

  test("when the validator could not listen, and a validator's pass does not override a site's failure", async () => {
    const harness = await startHarness({ sites: ["east"] });
    await harness.submit(getIpRange(1, 2), "general");
    for (const [report, expectedRow] of [
      [
        { status: "unknown", reason: "listen_failed" },
        { result: "inconclusive", reason: "listen_failed" },
      ],
      [{ status: "pass" }, { result: null, waiting: { reason: "second_try" } }],
    ]) {
      const attempt = await harness.v1.claim();
      await harness.v1.reportSelfCheck(attempt, attempt.address);
      await harness.east.probe(["reachable"]);
      await harness.v1.reportResult(attempt, [{ id: "reachable", ...report }]);
      expect(await harness.getRow(attempt.address)).toMatchObject(expectedRow);
    }
  });
});

test("probers get an attempt only after its self-check, and inbound-wait reports when they are done", async () => {
  const harness = await startHarness({ sites: ["east"] });
  await harness.submit([getIp(1)], "general");
  const attempt = await harness.v1.claim();
  expect(await harness.east.post("probe-claim", {})).toEqual({ attempt: null });
  await harness.v1.reportSelfCheck(attempt, getIp(1));
  expect(await harness.v1.post("inbound-wait", { token: attempt.token })).toEqual({ done: false });
  expect(await harness.east.probe()).toMatchObject({ address: getIp(1), nonce: attempt.nonce });
  expect(await harness.v1.post("inbound-wait", { token: attempt.token })).toEqual({ done: true });
  expect(await harness.east.post("probe-claim", {})).toEqual({ attempt: null });
});

test.each([
  [0, "checking"],
  [40, "done"],
])(
  "a site that has never connected is awaited only while it is new (added %i s ago)",
  async (seconds, state) => {
    const harness = await startHarness();
    await harness.call("POST /admin/probers", { id: "east" });
    await harness.wait(seconds);
    await harness.submit([getIp(1)], "general");
    await harness.v1.completeAttempt();
    expect((await harness.getRow(getIp(1))).state).toBe(state);
  },
);

describe("server-side checks", () => {
  test("run without a cloud, an echo or a validator", async () => {
    const harness = await startHarness({
      validators: 0,
      settings: { echo_urls: [] },
      server: { provider: null },
    });
    harness.runServerCheck = (_, address) =>
      address.endsWith(".7") ? { status: "fail", reason: "dnsbl_listed" } : { status: "pass" };
    await harness.call("PUT /admin/profiles/dnsbl", { checks: [DNSBL_CHECK] });
    const { id } = await harness.submit(["10.0.0.0/21"], "dnsbl");
    await expect
      .poll(() => harness.call(`GET /admin/runs/${id}`), { timeout: 30_000 })
      .toMatchObject({ state: "done", results: { pass: 2040, fail: 8 } });
    expect((await harness.request("POST /admin/runs", { addresses: [getIp(1)] })).body.error.code).toBe(
      "no_cloud",
    );
  });

  test("do not delay validators, and the result waits for them", async () => {
    const harness = await startHarness();
    let resolveCheck = null;
    const checkResult = new Promise((resolve) => {
      resolveCheck = resolve;
    });
    harness.runServerCheck = () => checkResult;
    await harness.call("PUT /admin/profiles/both", { checks: [DNSBL_CHECK, WEB_CHECK] });
    await harness.submit(getIpRange(1, 2), "both");
    expect((await harness.v1.completeAttempt()).checks).toMatchObject([{ id: "web" }]);
    expect(await harness.getRow(getIp(1))).toMatchObject({
      result: null,
      waiting: { reason: "desk_checks" },
    });

    resolveCheck({ status: "fail", reason: "dnsbl_listed" });
    await expect
      .poll(() => harness.getRow(getIp(1)))
      .toMatchObject({ result: "fail", reason: "dnsbl_listed", checks: [{ id: "listed" }, { id: "web" }] });
    expect(await harness.getRow(getIp(2))).toMatchObject({
      state: "queued",
      checks: [{ id: "listed", status: "fail" }],
    });
  });
});

describe("a validator with one broken slot", () => {
  const [BROKEN_IP, HEALTHY_IP] = ["192.0.2.21", "192.0.2.22"];

  test("gets no failure confirmed by a pass on its other slot", async () => {
    const harness = await startRun([getIp(1)], {
      validators: 1,
      settings: { control_addresses: [CONTROL_ADDRESS] },
    });
    const v2 = await harness.addValidator("v2", [BROKEN_IP, HEALTHY_IP]);
    await harness.v1.completeAttempt(["web"]);
    await v2.completeAttempt(["web"], BROKEN_IP);
    expect(await v2.claim(HEALTHY_IP)).toBeNull();
    expect((await v2.completeAttempt(["web"], BROKEN_IP)).address).toBe(CONTROL_ADDRESS);
    expect((await harness.getRow(getIp(1))).result).toBe("inconclusive");
  });
});

test("a check retry does not wait for a validator whose VM lacks the slot's fixed IP", async () => {
  const harness = await startRun([getIp(1)], { validators: 2 });
  await harness.v2.post("heartbeat", { host_addresses: ["192.0.2.99"] });
  await harness.v1.completeAttempt(["web"]);
  expect((await harness.v1.claim()).address).toBe(getIp(1));
});
