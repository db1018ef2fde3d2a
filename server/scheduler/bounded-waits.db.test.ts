/** Every wait is bounded, even for a validator that sends heartbeats and claims normally. */
import { describe, expect, test } from "vitest";
import { getIp, startHarness } from "../testing/harness.ts";

const CONTROL_ADDRESS = getIp(200);
const UNCONFIRMED = { result: "inconclusive", reason: "unconfirmed" };
/** An agent claims only for the fixed IPs that are configured on its host. */
const [USED_IP, UNUSED_IP] = ["192.0.2.51", "192.0.2.52"];

/** Advances the clock by `seconds`, and asserts that every claim returns null. */
async function expectNoClaim(harness, seconds, validator, slot) {
  for (let remainingSeconds = seconds; remainingSeconds > 0; remainingSeconds -= 10) {
    expect(await validator.claim(slot)).toBeNull();
    await harness.wait(10);
  }
}

describe("a slot that its agent does not use", () => {
  test("delays a last retry on the validator's other slot for at most five minutes", async () => {
    const harness = await startHarness({ validators: 0, settings: { max_retries: 1 } });
    const v1 = await harness.addValidator("v1", [USED_IP, UNUSED_IP]);
    await harness.submit([getIp(1)]);
    await v1.claim(USED_IP);
    v1.silent = true;
    await harness.wait(40);
    v1.silent = false;
    await expectNoClaim(harness, 290, v1, USED_IP);
    await harness.wait(10);
    expect(await v1.claim(USED_IP)).toMatchObject({ address: getIp(1) });
  });

  test("delays a new round for at most five minutes, excluding time on hold", async () => {
    const harness = await startHarness();
    const v2 = await harness.addValidator("v2", [USED_IP, UNUSED_IP]);
    harness.cloud.customerAttach(getIp(9), v2.slot);
    await harness.wait(10);
    await harness.submit([getIp(1)]);
    harness.echoDown = true;
    await harness.v1.failSelfCheck(null);
    await expectNoClaim(harness, 200, v2, USED_IP);
    await harness.call("DELETE /admin/hold");
    await expectNoClaim(harness, 290, v2, USED_IP);
    expect(await harness.v1.claim()).toBeNull();
    await expectNoClaim(harness, 20, v2, USED_IP);
    expect(await harness.v1.claim()).toMatchObject({ address: getIp(1) });
  });
});

describe("the wait for a confirmation", () => {
  async function startRun(addresses, validators = 1) {
    const harness = await startHarness({ validators, settings: { control_addresses: [CONTROL_ADDRESS] } });
    await harness.call("PUT /admin/profiles/web", {
      checks: [{ id: "web", kind: "tcp", host: "198.51.100.7", port: 443 }],
    });
    await harness.submit(addresses, "web");
    return harness;
  }

  test("ends when the control attempts get no echo response but the server does", async () => {
    const harness = await startRun([getIp(1)]);
    for (const _ of [1, 2]) await harness.v1.completeAttempt(["web"]);
    for (const _ of [1, 2, 3]) await harness.v1.failSelfCheck(null);
    await harness.wait(1);
    expect(await harness.getRow(getIp(1))).toMatchObject(UNCONFIRMED);
  });

  test("continues during an echo_down hold", async () => {
    const harness = await startRun([getIp(1)]);
    for (const _ of [1, 2]) await harness.v1.completeAttempt(["web"]);
    harness.echoDown = true;
    for (const _ of [1, 2, 3, 4]) await harness.v1.failSelfCheck(null);
    harness.echoDown = false;
    await harness.wait(10);
    await harness.v1.completeAttempt();
    expect((await harness.getRow(getIp(1))).result).toBe("fail");
  });

  test("ends when the only control address cannot be released from another validator", async () => {
    const harness = await startRun([CONTROL_ADDRESS, getIp(1)], 2);
    const blockedAttempt = await harness.v2.claim();
    await harness.v1.completeAttempt(["web"]);
    // Every detach of the control address gets a 412.
    harness.cloud.on("beforeWrite", () => harness.cloud.network.byAddress.get(CONTROL_ADDRESS).revision++);
    await harness.v2.reportSelfCheck(blockedAttempt, null);
    await harness.wait(10);
    await harness.v1.completeAttempt(["web"]);
    await expectNoClaim(harness, 290, harness.v1);
    expect((await harness.getRow(getIp(1))).waiting.reason).toBe("witness");
    await expectNoClaim(harness, 20, harness.v1);
    expect(await harness.getRow(getIp(1))).toMatchObject(UNCONFIRMED);
  });
});
