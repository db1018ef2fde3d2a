import { describe, expect, test } from "vitest";
import { getIp, getIpRange, SHARED_ADDRESS, startHarness } from "../testing/harness.ts";

const sendAgentRequest = (harness, agent, name, body) =>
  harness.request(`POST /agent/v1/${name}`, body, agent.token);
const getSlot = async (harness, id) =>
  (await harness.call("GET /admin/validators")).items.find((validator) => validator.id === id).slots[0];

describe("reports", () => {
  test("a repeated report gets the same response and changes nothing", async () => {
    const harness = await startHarness({ validators: 2 });
    await harness.submit([getIp(1)]);
    const failedAttempt = await harness.v1.failSelfCheck();
    expect(await harness.v1.reportSelfCheck(failedAttempt, getIp(1))).toEqual({ proceed: false });

    const passedAttempt = await harness.v2.claim();
    await harness.v2.reportSelfCheck(passedAttempt, getIp(1));
    expect(await harness.v2.reportSelfCheck(passedAttempt, SHARED_ADDRESS)).toEqual({ proceed: true });
    await harness.v2.reportResult(passedAttempt);
    await harness.v2.reportResult(passedAttempt, [], SHARED_ADDRESS);
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "pass", sc_failures: 1 });
    expect(await harness.listEvents("self_check_result")).toHaveLength(2);
  });

  test("a site's repeated report changes nothing, during or after the attempt", async () => {
    const harness = await startHarness({ sites: ["east"] });
    await harness.submit([getIp(1)], "general");
    const attempt = await harness.v1.claim();
    await harness.v1.reportSelfCheck(attempt, getIp(1));
    const { token } = await harness.east.probe();
    const repeatReport = () =>
      harness.east.post("probe-result", { token, checks: [{ id: "reachable", status: "fail" }] });
    await repeatReport();
    await harness.v1.reportResult(attempt);
    await repeatReport();
    expect((await harness.getRow(getIp(1))).result).toBe("pass");
  });

  test("a report for an expired or unknown attempt is rejected as stale", async () => {
    const harness = await startHarness();
    await harness.submit([getIp(1)]);
    const expiredAttempt = await harness.v1.claim();
    harness.v1.silent = true;
    await harness.wait(40);
    expect(await harness.v1.post("heartbeat", { attempts: [expiredAttempt.token] })).toMatchObject({
      abandon: [expiredAttempt.token],
    });
    const currentAttempt = await harness.v1.claim();

    for (const token of [expiredAttempt.token, `${currentAttempt.token}x`, "99999999999.x", "nonsense"]) {
      for (const name of ["self-check", "result"]) {
        const { status, body } = await sendAgentRequest(harness, harness.v1, name, {
          token,
          seen_address: getIp(1),
        });
        expect([status, body.error.code]).toEqual([409, "stale_attempt"]);
      }
    }
    expect((await harness.getRow(getIp(1))).state).toBe("self_check");
  });

  test("a report from another agent, or a result before the self-check, is rejected", async () => {
    const harness = await startHarness({ validators: 2, sites: ["east"] });
    await harness.submit([getIp(1)]);
    const body = { token: (await harness.v1.claim()).token, seen_address: getIp(1) };
    expect((await sendAgentRequest(harness, harness.v2, "self-check", body)).status).toBe(403);
    expect((await sendAgentRequest(harness, harness.east, "self-check", body)).status).toBe(403);
    expect((await sendAgentRequest(harness, harness.east, "probe-result", body)).status).toBe(409);
    expect((await sendAgentRequest(harness, harness.v1, "result", body)).body.error.code).toBe("conflict");
    expect((await harness.getRow(getIp(1))).state).toBe("self_check");
  });

  test("characters that PostgreSQL cannot store are replaced in a report", async () => {
    const harness = await startHarness();
    await harness.submit([getIp(1)]);
    const { token } = await harness.v1.claim();
    await harness.v1.post("self-check", { token, seen_address: null, detail: "a\0b \ud800 \\u0000 '; --" });
    const [{ detail }] = (await harness.call(`GET /admin/registry/${getIp(1)}`)).self_check_failures;
    expect(detail).toBe("No echo responded. a\uFFFDb \uFFFD \\u0000 '; --");
  });
});

describe("claims", () => {
  test("a slot that claims again gets its open attempt back", async () => {
    const harness = await startHarness();
    await harness.submit(getIpRange(1, 2));
    const firstAttempt = await harness.v1.claim();
    expect(await harness.v1.claim()).toEqual(firstAttempt);
    expect(firstAttempt).toMatchObject({
      address: getIp(1),
      fixed_ip: harness.v1.slot.fixedIp,
      control: false,
    });
  });

  test("a long poll returns the attempt once it is attached, or null on timeout", async () => {
    const harness = await startHarness({ cloud: { delays: { attachMs: 400 } } });
    const timedOutPoll = sendAgentRequest(harness, harness.v1, "claim", { wait_seconds: 5 });
    await harness.clock.advance(5000);
    expect((await timedOutPoll).body).toEqual({ attempt: null });

    const pendingPoll = sendAgentRequest(harness, harness.v1, "claim", { wait_seconds: 20 });
    await harness.clock.advance(1000);
    await harness.submit([getIp(1)]);
    expect((await harness.getRow(getIp(1))).state).toBe("attaching");
    await harness.clock.advance(400);
    expect((await pendingPoll).body.attempt.address).toBe(getIp(1));
    expect(harness.cloud.getAttachedSlot(getIp(1))).toEqual(harness.v1.slot);
  });

  test("60 concurrent claims get the first 60 addresses, one per slot", async () => {
    const harness = await startHarness({ validators: 0 });
    const fixedIps = Array.from({ length: 60 }, (_, index) => `192.0.2.${index + 20}`);
    const validator = await harness.addValidator("big", fixedIps);
    await harness.submit(getIpRange(1, 100));
    const responses = await Promise.all(
      fixedIps.map((slot) => sendAgentRequest(harness, validator, "claim", { slot, wait_seconds: 10 })),
    );
    expect(responses.map(({ body }) => body.attempt.address).sort()).toEqual(getIpRange(1, 60).sort());
    expect((await sendAgentRequest(harness, validator, "claim", {})).body.error.message).toMatch(/^slot: /);
  });

  test("a drained validator gets no attempt", async () => {
    const harness = await startHarness();
    await harness.submit([getIp(1)]);
    await harness.call("POST /admin/validators/v1/drain");
    expect(await harness.v1.claim()).toBeNull();
    expect((await harness.getRow(getIp(1))).waiting.reason).toBe("no_validator");
    await harness.call("POST /admin/validators/v1/drain", { drained: false });
    expect((await harness.v1.claim()).address).toBe(getIp(1));
  });
});

describe("retries", () => {
  const faults = {
    async attach_error(harness) {
      harness.cloud.faults.refusingPorts.add(harness.v1.port.id);
      expect(await harness.v1.claim()).toBeNull();
      await harness.wait(10);
    },
    async lease_expired(harness) {
      await harness.configure({ lease_seconds: 5 });
      await harness.v1.claim();
      await harness.clock.advance(6000);
    },
    async validator_lost(harness) {
      await harness.v1.claim();
      await harness.clock.advance(31_000);
    },
  };

  test.each(Object.keys(faults))("%s counts towards max_retries, with no exclusion", async (fault) => {
    const harness = await startHarness({ settings: { max_retries: 2, self_check_max_attempts: 1 } });
    await harness.submit([getIp(1)]);
    for (const retryCount of [1, 2]) {
      await faults[fault](harness);
      expect(await harness.getRow(getIp(1))).toMatchObject({
        state: "queued",
        retry_count: retryCount,
        sc_failures: 0,
        excluded_validators: [],
      });
    }
    await faults[fault](harness);
    expect(await harness.getRow(getIp(1))).toMatchObject({
      result: "fail",
      reason: "retries_exhausted",
      self_check_failed_on: [],
    });
    expect(await harness.listEvents(fault)).toHaveLength(3);
    expect(harness.cloud.listAttachments()).toEqual([]);
  });

  test("heartbeats renew a lease, but only up to the hard deadline", async () => {
    const harness = await startHarness({ settings: { lease_seconds: 20, self_check_timeout_seconds: 30 } });
    await harness.submit([getIp(1)]);
    await harness.v1.claim();
    await harness.wait(70);
    expect((await harness.getRow(getIp(1))).state).toBe("self_check");
    await harness.wait(20);
    expect(await harness.getRow(getIp(1))).toMatchObject({ state: "queued", retry_count: 1 });
  });

  test("the hard deadline includes fip_settle_seconds and the check timeouts", async () => {
    const settings = { lease_seconds: 20, self_check_timeout_seconds: 5, fip_settle_seconds: 30 };
    const harness = await startHarness({ settings });
    await harness.call("PUT /admin/profiles/slow", {
      checks: [{ id: "web", kind: "tcp", host: "198.51.100.7", port: 443, timeout_seconds: 30 }],
    });
    await harness.submit([getIp(1)], "slow");
    await harness.v1.claim();
    await harness.wait(89);
    expect((await harness.getRow(getIp(1))).state).toBe("self_check");
    await harness.wait(2);
    expect((await harness.getRow(getIp(1))).state).toBe("queued");
  });

  test("five minutes of server downtime expire none of 20 leases", async () => {
    const harness = await startHarness({ validators: 20 });
    await harness.submit(getIpRange(1, 20));
    const validators = Array.from({ length: 20 }, (_, index) => harness[`v${index + 1}`]);
    const attempts = [];
    for (const validator of validators) attempts.push(await validator.claim());
    await harness.stop();
    await harness.clock.advance(300_000);
    await harness.start();
    await harness.clock.advance(5000);

    for (const [index, validator] of validators.entries()) {
      await validator.reportSelfCheck(attempts[index], attempts[index].address);
      await validator.reportResult(attempts[index]);
    }
    const { items } = await harness.call("GET /admin/ips");
    expect(items.map(({ result, retry_count: retryCount }) => [result, retryCount])).toEqual(
      Array(20).fill(["pass", 0]),
    );
    expect(await harness.listEvents("validator_unreachable")).toEqual([]);
  });

  test("a slot backs off exponentially after attach errors", async () => {
    const harness = await startHarness({ settings: { max_retries: 20 } });
    harness.cloud.faults.refusingPorts.add(harness.v1.port.id);
    await harness.submit([getIp(1)]);
    for (const maxDelayMs of [1000, 2000, 4000]) {
      await harness.v1.claim();
      const waitMs = Date.parse((await getSlot(harness, "v1")).retry_at) - harness.clock.now();
      expect(waitMs).toBeGreaterThanOrEqual(maxDelayMs * 0.75);
      expect(waitMs).toBeLessThanOrEqual(maxDelayMs);
      await harness.clock.advance(waitMs - 1);
      await harness.v1.claim();
      await harness.clock.advance(1);
    }
    expect((await harness.getRow(getIp(1))).retry_count).toBe(3);
  });

  test("the back-off is capped at five minutes", async () => {
    const harness = await startHarness();
    harness.cloud.faults.refusingPorts.add(harness.v1.port.id);
    await harness.context.writer.run(({ slots }) => slots.update(slots.getAll()[0], { errors: 15 }));
    await harness.submit([getIp(1)]);
    await harness.v1.claim();
    const waitMs = Date.parse((await getSlot(harness, "v1")).retry_at) - harness.clock.now();
    expect(waitMs).toBeGreaterThanOrEqual(225_000);
    expect(waitMs).toBeLessThan(300_000);
  });

  test("a slot that has lost a lease gets a last retry only if no error-free slot is working", async () => {
    const harness = await startHarness({ validators: 2, settings: { max_retries: 1 } });
    await harness.submit([getIp(1)]);
    await faults.lease_expired(harness);
    expect(await harness.v1.claim()).toBeNull();
    await harness.call("POST /admin/validators/v2/drain");
    expect((await harness.v1.claim()).address).toBe(getIp(1));
  });

  test("a slot with errors gets no last retry until it completes an attempt without errors", async () => {
    const harness = await startHarness({ validators: 2, settings: { max_retries: 1 } });
    harness.cloud.faults.refusingPorts.add(harness.v1.port.id);
    await harness.submit(getIpRange(1, 2));
    await harness.v1.claim();
    harness.cloud.faults.refusingPorts.clear();
    await harness.wait(2);
    expect((await harness.getRow(getIp(1))).waiting.reason).toBe("clean_slot");
    expect((await harness.v1.completeAttempt()).address).toBe(getIp(2));
    expect((await harness.v1.completeAttempt()).address).toBe(getIp(1));
  });
});
