import { describe, expect, test } from "vitest";
import { getIp, getIpRange, SHARED_ADDRESS, startHarness } from "../testing/harness.ts";

describe("exclusion", () => {
  test("an address that fails its self-check on v1 passes on v2, while v1 tests other addresses", async () => {
    const harness = await startHarness({ validators: 3 });
    const run = await harness.submit(getIpRange(1, 3));

    expect((await harness.v1.failSelfCheck()).address).toBe(getIp(1));
    expect(await harness.getRow(getIp(1))).toMatchObject({
      state: "queued",
      result: null,
      sequence: 1,
      sc_failures: 1,
      retry_count: 0,
      excluded_validators: ["v1"],
      waiting: { reason: "other_validator" },
    });
    expect((await harness.v1.completeAttempt()).address).toBe(getIp(2));
    expect((await harness.v1.completeAttempt()).address).toBe(getIp(3));
    expect(await harness.v1.claim()).toBeNull();
    expect((await harness.v2.completeAttempt()).address).toBe(getIp(1));

    expect(await harness.getRow(getIp(1))).toMatchObject({
      state: "done",
      result: "pass",
      self_check_failed_on: ["v1"],
    });
    expect(await harness.call(`GET /admin/runs/${run.id}`)).toMatchObject({
      state: "done",
      total: 3,
      done: 3,
      results: { pass: 3 },
    });
    expect(await harness.listEvents("validator_excluded")).toMatchObject([
      { address: getIp(1), payload: { validator_id: "v1", failures: 1 } },
    ]);
    expect(harness.cloud.listAttachments()).toEqual([]);
  });

  test("a requeued address stays at the head of the queue for other validators", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit([getIp(9), getIp(3), getIp(5)]);
    await harness.v1.failSelfCheck();
    expect([
      (await harness.v2.completeAttempt()).address,
      (await harness.v2.completeAttempt()).address,
    ]).toEqual([getIp(9), getIp(3)]);
  });

  test("the failure is recorded with the observed source address", async () => {
    const harness = await startHarness({ validators: 2 });
    const { id } = await harness.submit([getIp(1)]);
    await harness.v1.failSelfCheck();
    expect((await harness.call(`GET /admin/registry/${getIp(1)}`)).self_check_failures).toMatchObject([
      {
        run_id: id,
        cycle_id: expect.any(Number),
        attempt_number: 1,
        failed_at: expect.any(String),
        validator_id: "v1",
        seen_address: SHARED_ADDRESS,
        detail: expect.stringContaining(SHARED_ADDRESS),
      },
    ]);
  });

  test("a validator whose addresses pass elsewhere gets a notice with evidence, and keeps working", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit(getIpRange(1, 2));
    await harness.v1.failSelfCheck();
    expect((await harness.getStatus()).notices).toEqual([]);
    await harness.v2.completeAttempt();

    const [notice] = (await harness.getStatus()).notices;
    expect(notice).toMatchObject({ kind: "validator_self_check", subject: "v1", count: 1 });
    expect(notice.evidence[0]).toMatchObject({
      port_id: harness.v1.port.id,
      expected_address: getIp(1),
      seen_address: SHARED_ADDRESS,
      floating_ip_id: expect.any(String),
      request_ids: [expect.stringMatching(/^req-/)],
    });
    expect((await harness.v1.claim()).address).toBe(getIp(2));
    expect((await harness.call("GET /admin/analytics")).validators[0]).toMatchObject({
      validator_id: "v1",
      failures: 1,
      passed_elsewhere: 1,
      seen: [{ address: SHARED_ADDRESS, count: 1 }],
    });
  });

  test.each([
    [1, 0],
    [2, 1],
  ])(
    "with a notice of %i failures, %i notices remain after the validator passes an hour later",
    async (failureCount, expectedCount) => {
      const harness = await startHarness({ validators: 2 });
      await harness.submit(getIpRange(1, 4));
      for (const _ of getIpRange(1, failureCount))
        await harness.v1.failSelfCheck().then(() => harness.v2.completeAttempt());
      await harness.v1.completeAttempt();
      expect((await harness.getStatus()).notices).toHaveLength(1);
      await harness.stop();
      await harness.clock.advance(3_600_000);
      await harness.start();
      await harness.v1.completeAttempt();
      expect((await harness.getStatus()).notices).toHaveLength(expectedCount);
    },
  );

  test("a different source address in the final self-check counts as a failure", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit([getIp(1)]);
    const attempt = await harness.v1.claim();
    await harness.v1.reportSelfCheck(attempt, getIp(1));
    await harness.v1.reportResult(attempt, [], SHARED_ADDRESS);
    expect(await harness.getRow(getIp(1))).toMatchObject({
      state: "queued",
      sc_failures: 1,
      excluded_validators: ["v1"],
    });
  });
});

describe("rounds", () => {
  test("a new round clears the exclusions once every working validator is excluded", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit([getIp(1)]);
    await harness.v1.failSelfCheck();
    expect(await harness.listEvents("round_started")).toEqual([]);
    await harness.v2.failSelfCheck();
    expect(await harness.listEvents("round_started")).toHaveLength(1);

    await harness.v1.failSelfCheck();
    expect(await harness.v1.claim()).toBeNull();
    expect(await harness.getRow(getIp(1))).toMatchObject({
      sc_failures: 3,
      excluded_validators: ["v1"],
      self_check_failed_on: ["v1", "v2"],
    });
  });

  test.each([
    [
      "stops sending heartbeats",
      (harness) => Object.assign(harness.v2, { silent: true }) && harness.wait(40),
    ],
    ["is drained", (harness) => harness.call("POST /admin/validators/v2/drain")],
    ["is removed", (harness) => harness.call("DELETE /admin/validators/v2")],
    ["leaves work unclaimed for five minutes", (harness) => harness.wait(310)],
    [
      "fails its attach",
      (harness) => harness.cloud.faults.refusingPorts.add(harness.v2.port.id) && harness.v2.claim(),
    ],
    [
      "has its slot blocked",
      (harness) => harness.cloud.customerAttach(getIp(9), harness.v2.slot) && harness.wait(70),
    ],
  ])("v1 gets the address again when the only other validator %s", async (_, disableValidator) => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit([getIp(1)]);
    await harness.v1.failSelfCheck();
    expect(await harness.v1.claim()).toBeNull();
    await disableValidator(harness);
    expect((await harness.v1.claim()).address).toBe(getIp(1));
    expect(await harness.listEvents("round_started")).toHaveLength(1);
  });

  test("a validator can still claim after its idle timeout", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit([getIp(1)]);
    await harness.v1.failSelfCheck();
    await harness.wait(290);
    expect(await harness.v1.claim()).toBeNull();
    await harness.wait(20);
    expect((await harness.v2.claim()).address).toBe(getIp(1));
  });

  test("unreachable and unregistered validators do not delay a new round", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.call("POST /admin/validators", {
      id: "never",
      port_id: harness.cloud.addPort({ fixedIps: ["192.0.2.99"] }).id,
    });
    harness.v2.silent = true;
    await harness.wait(40);
    expect((await harness.call("GET /admin/validators")).items.map(({ state }) => state)).toEqual([
      "unregistered",
      "idle",
      "unreachable",
    ]);
    await harness.submit([getIp(1)]);
    await harness.v1.failSelfCheck();
    expect(await harness.listEvents("round_started")).toHaveLength(1);
  });
});

describe("the ceiling", () => {
  test.each([
    { validators: 1, ceiling: 5 },
    { validators: 3, ceiling: 2 },
    { validators: 2, ceiling: 5 },
    { validators: 2, ceiling: 1 },
  ])("is $ceiling failures with $validators validators, and not before", async ({ validators, ceiling }) => {
    const harness = await startHarness({ validators, settings: { self_check_max_attempts: ceiling } });
    await harness.submit([getIp(1)]);
    const validatorIds = Array.from({ length: ceiling }, (_, index) => `v${(index % validators) + 1}`);
    for (const id of validatorIds) {
      expect((await harness.getRow(getIp(1))).result).toBeNull();
      await harness[id].failSelfCheck();
    }
    expect(await harness.getRow(getIp(1))).toMatchObject({
      result: "fail",
      reason: "self_check_ceiling",
      sc_failures: ceiling,
      retry_count: 0,
    });
    expect(await harness.listEvents("address_failed")).toMatchObject([
      {
        payload: {
          reason: "self_check_ceiling",
          validators: [...new Set(validatorIds)],
          detail: `self-check failed ${ceiling} times`,
        },
      },
    ]);
    expect(await harness.listEvents("validator_excluded")).toHaveLength(ceiling - 1);
  });

  test("a changed setting applies at the next failure", async () => {
    const harness = await startHarness();
    await harness.submit([getIp(1)]);
    await harness.v1.failSelfCheck();
    await harness.v1.failSelfCheck();
    await harness.configure({ self_check_max_attempts: 1 });
    expect((await harness.getRow(getIp(1))).state).toBe("queued");
    await harness.v1.failSelfCheck();
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "fail", sc_failures: 3 });
  });
});

describe("resubmission and recheck", () => {
  test("resubmitting a finished address resets the counters and keeps the history", async () => {
    const harness = await startHarness({ validators: 2, settings: { self_check_max_attempts: 1 } });
    const firstRun = await harness.submit([getIp(1)]);
    await harness.v1.failSelfCheck();
    const secondRun = await harness.submit([getIp(1)]);
    expect(secondRun).toMatchObject({ accepted: 1, already_queued: 0 });
    expect(await harness.getRow(getIp(1))).toMatchObject({
      run_id: secondRun.id,
      result: null,
      sc_failures: 0,
      self_check_failed_on: [],
    });
    await harness.v2.failSelfCheck();

    const getFailedValidators = async (query) =>
      (await harness.call(`GET /admin/registry/${getIp(1)}${query}`)).self_check_failed_on;
    expect(await getFailedValidators("")).toEqual(["v1", "v2"]);
    expect(await getFailedValidators(`?run_id=${firstRun.id}`)).toEqual(["v1"]);
    expect(await getFailedValidators(`?run_id=${secondRun.id}`)).toEqual(["v2"]);
    expect((await harness.call(`GET /admin/runs/${firstRun.id}`)).results.fail).toBe(1);
  });

  test("a queued address keeps its run and sequence, and an in-flight address is unchanged", async () => {
    const harness = await startHarness({ validators: 2 });
    const firstRun = await harness.submit(getIpRange(1, 2));
    await harness.v1.failSelfCheck();
    const activeAttempt = await harness.v1.claim();

    const secondRun = await harness.submit([getIp(3), getIp(2), getIp(1)]);
    expect(secondRun).toMatchObject({ accepted: 1, already_queued: 2 });
    expect(await harness.getRow(getIp(1))).toMatchObject({
      run_id: firstRun.id,
      sequence: 1,
      sc_failures: 0,
      excluded_validators: [],
    });
    expect(await harness.v1.reportSelfCheck(activeAttempt, getIp(2))).toEqual({ proceed: true });
    await harness.v1.reportResult(activeAttempt);
    expect((await harness.v1.claim()).address).toBe(getIp(1));
  });

  test("a recheck of a queued address resets both counters", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit([getIp(1)]);
    await harness.v1.failSelfCheck();
    harness.cloud.faults.refusingPorts.add(harness.v2.port.id);
    await harness.v2.claim();
    expect(await harness.getRow(getIp(1))).toMatchObject({ sc_failures: 1, retry_count: 1, sequence: 1 });
    expect(await harness.call(`POST /admin/ips/${getIp(1)}/recheck`)).toEqual({
      accepted: 0,
      already_queued: 1,
    });
    expect(await harness.getRow(getIp(1))).toMatchObject({
      sc_failures: 0,
      retry_count: 0,
      excluded_validators: [],
    });
  });

  test("a recheck opens a new cycle in the same run", async () => {
    const harness = await startHarness({ settings: { self_check_max_attempts: 1 } });
    const { id } = await harness.submit([getIp(1)]);
    await harness.v1.failSelfCheck();
    expect(await harness.call(`POST /admin/ips/${getIp(1)}/recheck`)).toEqual({
      accepted: 1,
      already_queued: 0,
    });
    expect(await harness.call(`GET /admin/runs/${id}`)).toMatchObject({
      state: "running",
      total: 1,
      done: 0,
    });
    await harness.v1.completeAttempt();

    expect(await harness.call(`GET /admin/runs/${id}`)).toMatchObject({
      state: "done",
      done: 1,
      results: { pass: 1, fail: 0 },
    });
    expect(await harness.getRow(getIp(1))).toMatchObject({
      run_id: id,
      result: "pass",
      self_check_failed_on: ["v1"],
    });
    expect(
      (await harness.call(`GET /admin/registry/${getIp(1)}`)).cycles.map(({ result }) => result),
    ).toEqual(["pass", "fail"]);
    expect((await harness.call(`GET /admin/analytics?run_id=${id}`)).reasons).toEqual([
      { reason: "passed", result: "pass", count: 1 },
    ]);
  });

  test.each([
    [2, { accepted: 1, already_queued: 0 }],
    [30, { error: { code: "conflict", message: expect.stringContaining(getIp(1)) } }],
  ])(
    "a recheck waits for a cancelled address's release, up to a timeout (release after %i s)",
    async (seconds, expectedBody) => {
      const harness = await startHarness();
      const { id } = await harness.submit([getIp(1)]);
      await harness.v1.claim();
      harness.cloud.faults.writesFail = true;
      await harness.call(`POST /admin/runs/${id}/cancel`);
      const recheck = harness.request(`POST /admin/ips/${getIp(1)}/recheck`);
      await harness.wait(seconds);
      harness.cloud.faults.writesFail = false;
      await harness.wait(10);
      expect((await recheck).body).toMatchObject(expectedBody);
    },
  );

  test("failure rows persist after deletion, validator removal and pruning, and attempt numbers are unique", async () => {
    const harness = await startHarness({ validators: 2, settings: { history_retention_cycles: 1 } });
    await harness.call("PUT /admin/profiles/web", {
      checks: [{ id: "web", kind: "tcp", host: "198.51.100.7", port: 443 }],
    });
    await harness.submit([getIp(1)], "web");
    await harness.v1.failSelfCheck();
    await harness.v2.completeAttempt();
    await harness.call(`DELETE /admin/ips/${getIp(1)}`);
    await harness.call("DELETE /admin/validators/v1");
    await harness.submit([getIp(1)], "web");
    await harness.v2.completeAttempt();
    await harness.call("DELETE /admin/ips");

    const getEntry = () => harness.call(`GET /admin/registry/${getIp(1)}`);
    await expect.poll(async () => (await getEntry()).cycles[1].pruned).toBe(true);
    const { cycles, self_check_failed_on, result } = await getEntry();
    expect({ result, self_check_failed_on }).toEqual({ result: "pass", self_check_failed_on: ["v1"] });
    expect(cycles.map(({ checks }) => checks.length)).toEqual([1, 0]);
    expect(cycles.map(({ attempts }) => attempts.map(({ number }) => number))).toEqual([[3], [1, 2]]);
    expect(await harness.listEvents("validator_excluded")).toEqual([]);
    expect(await harness.listEvents("address_deleted")).toHaveLength(1);
    expect((await harness.request(`GET /admin/ips/${getIp(1)}`)).status).toBe(404);
  });
});
