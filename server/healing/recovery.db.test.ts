import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { IMAGE_ID } from "../../lab/cloud/nova-api.ts";
import { getIp } from "../testing/harness.ts";
import { CONTROL, startHealingHarness } from "./testing/healer.ts";

const REBUILD = { action: "rebuild", image_id: IMAGE_ID };

describe("a recovery", () => {
  test("is verified only after a control address and then a queued address pass", async () => {
    const harness = await startHealingHarness();
    await harness.silenceValidator(harness.v1);
    expect(harness.actions).toEqual([{ serverId: harness.v1.port.serverId, action: "hard_reboot" }]);
    const getStage = async () => (await harness.listRecords("decisions")).at(-1).outcome;

    harness.v1.silent = false;
    await harness.v2.completeAttempt();
    await harness.wait(1);
    await harness.v1.sendHeartbeat();
    expect(await getStage()).toBe("proving");
    expect(await harness.v1.completeAttempt()).toMatchObject({ address: CONTROL, control: true });
    await harness.wait(1);
    expect(await getStage()).toBe("watching_queue");
    await harness.v1.completeAttempt();
    await harness.wait(1);

    expect(await harness.listRecords("decisions")).toMatchObject([
      {
        policy_version: 1,
        kind: "act",
        action: "reboot",
        validator_id: "v1",
        server_id: harness.v1.port.serverId,
        outcome: "verified",
        request_id: expect.stringMatching(/^req-/),
        evidence: { silent_seconds: 40, queued_addresses: 10, fleet_size: 3, healthy_validators: 2 },
      },
    ]);
    const { figures, budget, open } = await harness.getHealingStatus();
    expect(figures.enforce).toMatchObject({ actions: 1, verified_recoveries: 1, outages: 1, escalations: 0 });
    expect(figures.enforce.out_of_service_seconds).toBeCloseTo(21, -1);
    expect(budget.left).toBe(1);
    expect(open).toEqual({ escalations: 0, defects: 1, faults: 0 });
  });

  test("is verified when the control address passes and only a paused run remains", async () => {
    const harness = await startHealingHarness();
    await harness.silenceValidator(harness.v1);
    await harness.call("POST /admin/runs/1/pause");
    await harness.v1.completeAttempt();
    await harness.wait(2);
    expect(await harness.listRecords("decisions")).toMatchObject([{ outcome: "verified" }]);
  });

  test("assigns the validator no work while the Nova action is in progress", async () => {
    const harness = await startHealingHarness();
    harness.cloud.once("actionDone", () =>
      Object.assign(harness.getNovaServer(harness.v1), { taskState: "rebooting_hard" }),
    );
    await harness.silenceValidator(harness.v1);
    expect(await harness.v1.claim()).toBeNull();
  });

  test("restarts the silence timer after releasing an address", async () => {
    const harness = await startHealingHarness();
    await harness.configure({ heartbeat_timeout_seconds: 600, lease_seconds: 600 });
    await harness.v1.claim();
    await harness.silenceValidator(harness.v1, 70);
    expect(harness.cloud.listAttachments()).toEqual([]);
    expect(await harness.getRow(getIp(1))).toMatchObject({ state: "queued", retry_count: 1 });
    expect(harness.actions).toEqual([]);
    await harness.wait(20);
    expect(await harness.summarizeDecisions()).toEqual([
      "v1 release holds_addresses",
      "v1 wait holds_addresses",
      "v1 act silent",
    ]);
    expect((await harness.getHealingStatus()).figures.enforce.repeated_attempts).toBe(1);
  });

  test("rebuilds from the approved image", async () => {
    const image_id = "0b5f1c52-3d0e-4c52-9d0b-6d2f5f0c7a11";
    const harness = await startHealingHarness({ policy: { ...REBUILD, image_id } });
    harness.cloud.nova.images.add(image_id);
    await harness.silenceValidator(harness.v1);
    expect(harness.actions).toMatchObject([{ action: "rebuild" }]);
    expect(harness.getNovaServer(harness.v1).imageId).toBe(image_id);
  });

  test("whose response is lost is not repeated, and can still be verified", async () => {
    const harness = await startHealingHarness();
    harness.cloud.faults.cutReplies = 1;
    await harness.silenceValidator(harness.v1);
    await harness.recoverValidator(harness.v1);
    expect(harness.actions).toHaveLength(1);
    expect(await harness.listRecords("decisions")).toMatchObject([{ outcome: "verified" }]);
  });

  test.each([
    ["not_back", {}, () => {}],
    ["control_not_run", {}, (harness) => harness.v1.sendHeartbeat()],
    ["control_failed", {}, (harness) => harness.v1.failSelfCheck()],
    ["queue_not_shrinking", {}, (harness) => harness.v1.completeAttempt()],
    ["action_refused", { ...REBUILD, image_id: "00000000-0000-4000-8000-000000000000" }, () => {}],
  ])("that ends in %s blocks further actions until it is acknowledged", async (reason, policy, runAgent) => {
    const harness = await startHealingHarness({ policy });
    await harness.silenceValidator(harness.v1);
    await runAgent(harness);
    await harness.wait(60);
    const getStatistics = async () => (await harness.getHealingStatus()).figures.enforce;
    expect(await getStatistics()).toMatchObject({ actions: 1, failed_recoveries: 1 });
    expect((await harness.listRecords("decisions"))[0]).toMatchObject({
      outcome: "failed",
      outcome_reason: reason,
    });
    expect(await harness.listRecords("escalations")).toMatchObject([
      { reason, blocking: true, owner: "noc@example.org" },
    ]);
    expect(harness.messages).toMatchObject([
      { type: "escalation_raised", payload: { reason, validator_id: "v1" } },
    ]);

    await harness.call("POST /admin/healing/escalations/1/acknowledge", { note: "Try once more." });
    await harness.wait(1);
    expect(await getStatistics()).toMatchObject({ actions: 2 });
    expect(await harness.listRecords("defects")).toMatchObject([
      { validator_id: "v1", decision_ids: { length: 2 } },
    ]);
  });

  test.each([
    ["hypervisor", {}, "ERROR"],
    ["image_access", REBUILD, "ACTIVE"],
  ])(
    "that Nova accepts and then fails (%s) is escalated before verify_seconds elapse",
    async (fault, policy, status) => {
      const harness = await startHealingHarness({ policy });
      harness.cloud.nova.actionFaults.set(harness.v1.port.serverId, fault);
      await harness.silenceValidator(harness.v1);
      const [decision] = await harness.listRecords("decisions");
      expect(decision).toMatchObject({ outcome: "failed", outcome_reason: "action_failed" });
      expect(decision.detail).toBe(
        `The server is ${status}. For the cause, run: openstack server event show ${decision.server_id} ${decision.request_id}`,
      );
      expect(await harness.listRecords("escalations")).toMatchObject([
        { reason: "action_failed", blocking: true },
      ]);
    },
  );

  test("enforces max_actions across a restart, and resumes after window_seconds", async () => {
    const harness = await startHealingHarness({ policy: { max_actions: 1 } });
    await harness.silenceValidator(harness.v1);
    await harness.recoverValidator(harness.v1);
    await harness.stop();
    await harness.start();
    await harness.silenceValidator(harness.v2);
    expect(await harness.listRecords("escalations")).toMatchObject([
      { reason: "limit_reached", validator_id: "v2" },
    ]);

    await harness.call("POST /admin/healing/escalations/1/acknowledge");
    await harness.wait(130);
    expect(harness.actions).toHaveLength(1);
    await harness.wait(10);
    expect(harness.actions).toHaveLength(2);
    expect(await harness.listRecords("escalations")).toHaveLength(1);
  });

  test("counts every action in the window, and enforces the cooldown across a restart", async () => {
    const harness = await startHealingHarness({ policy: { cooldown_seconds: 80, window_seconds: 900 } });
    await harness.silenceValidator(harness.v1);
    await harness.recoverValidator(harness.v1);
    await harness.stop();
    await harness.start();
    await harness.silenceValidator(harness.v2);
    expect((await harness.summarizeDecisions()).at(-1)).toBe("v2 wait cooling_down");
    await harness.wait(30);
    await harness.recoverValidator(harness.v2);
    await harness.silenceValidator(harness.v3);
    expect(harness.actions).toHaveLength(2);
    expect(await harness.summarizeDecisions()).toContain("v3 escalate limit_reached");
  });

  test("stays blocked after limit_reached until it is acknowledged, even after window_seconds", async () => {
    const harness = await startHealingHarness({ policy: { max_actions: 1, window_seconds: 80 } });
    await harness.silenceValidator(harness.v1);
    await harness.recoverValidator(harness.v1);
    await harness.silenceValidator(harness.v2, 90);
    expect(harness.actions).toHaveLength(1);
    await harness.call("POST /admin/healing/escalations/1/acknowledge");
    await harness.wait(1);
    expect(harness.actions).toHaveLength(2);
  });

  test("is abandoned when healing is switched off, and the validator can claim again", async () => {
    const harness = await startHealingHarness();
    await harness.silenceValidator(harness.v1);
    await harness.call("POST /admin/healing/off");
    await harness.wait(1);
    expect((await harness.listRecords("decisions"))[0]).toMatchObject({ outcome: "abandoned" });
    expect(await harness.v1.claim()).toMatchObject({ address: getIp(1), control: false });
  });
});

describe("sends no action and records one decision", () => {
  const createServerUpdate = (changes) => (harness) =>
    Object.assign(harness.getNovaServer(harness.v1), changes);
  const movePort = (harness) =>
    harness.context.writer.run((tx) =>
      tx.validators.update(tx.validators.require("v1"), { server_id: harness.v2.port.serverId }),
    );

  test.each([
    ["escalate server_locked", {}, createServerUpdate({ locked: true })],
    ["escalate server_not_ready", {}, createServerUpdate({ status: "PAUSED" })],
    ["escalate server_not_ready", {}, createServerUpdate({ taskState: "migrating" })],
    ["escalate volume_backed", { policy: REBUILD }, createServerUpdate({ imageId: null })],
    ["escalate cloud_down", { policy: { cloud: "typo" } }, () => {}],
    ["escalate drained", {}, (harness) => harness.call("POST /admin/validators/v1/drain")],
    ["escalate no_control_address", {}, (harness) => harness.configure({ control_addresses: [] })],
    [
      "escalate integrity_fault",
      {},
      (harness) =>
        harness.call("POST /admin/healing/faults", { kind: "suspected_intrusion", detail: "Odd logins." }),
    ],
    ["wait switched_off", { healingVariable: "OFF" }, () => {}],
    ["wait switched_off", {}, (harness) => harness.call("POST /admin/healing/off")],
    ["wait switched_off", {}, (harness) => writeFileSync(join(harness.location.dataDir, "healing.off"), "")],
    ["act silent", { policy: { mode: "observe" } }, () => {}],
  ])("%s (%#)", async (decision, options, arrange) => {
    const harness = await startHealingHarness(options);
    await arrange(harness);
    await harness.silenceValidator(harness.v1, 90);
    expect(harness.actions).toEqual([]);
    expect(await harness.summarizeDecisions()).toEqual([`v1 ${decision}`]);
    expect(harness.messages).toHaveLength(decision.startsWith("escalate") ? 1 : 0);
  });

  test("when the port has moved to another server since the last audit", async () => {
    const harness = await startHealingHarness({ policy: { silence_seconds: 70 } });
    await harness.silenceValidator(harness.v1, 65);
    await movePort(harness);
    await harness.wait(10);
    expect(harness.actions).toEqual([]);
    expect(await harness.summarizeDecisions()).toEqual(["v1 escalate wrong_server"]);
  });

  test("per minute, and one escalation, during intermittent fleet-wide silence", async () => {
    const harness = await startHealingHarness({ policy: { silence_seconds: 5 } });
    await harness.wait(100);
    expect(await harness.summarizeDecisions()).toEqual(Array(2).fill("null escalate fleet_silent"));
    expect(harness.messages).toHaveLength(1);
  });

  test("per silence", async () => {
    const harness = await startHealingHarness({ policy: { mode: "observe" } });
    await harness.silenceValidator(harness.v1);
    await harness.v1.sendHeartbeat();
    await harness.wait(50);
    expect(await harness.summarizeDecisions()).toEqual(["v1 act silent", "v1 act silent"]);
    expect((await harness.getHealingStatus()).figures.observe).toMatchObject({ outages: 2, actions: 0 });
  });
});

test.each([
  ["with no policy", { policy: null }],
  ["with mode off", { policy: { mode: "off" } }],
  ["with nothing queued", { queued: 0 }],
])("no decision is recorded %s", async (_, options) => {
  const harness = await startHealingHarness(options);
  await harness.silenceValidator(harness.v1);
  expect(await harness.summarizeDecisions()).toEqual([]);
  expect(harness.actions).toEqual([]);
});

test("no decision is recorded for a validator that has never connected", async () => {
  const harness = await startHealingHarness();
  const port = harness.cloud.addPort({ fixedIps: ["192.0.2.99"] });
  await harness.call("POST /admin/validators", { id: "never", port_id: port.id });
  await harness.wait(50);
  expect(await harness.summarizeDecisions()).toEqual([]);
});

test("observe mode applies the same limits as enforce, without using its action budget", async () => {
  const harness = await startHealingHarness({ policy: { mode: "observe", max_actions: 1 } });
  await harness.silenceValidator(harness.v1);
  harness.v1.silent = false;
  await harness.silenceValidator(harness.v2);
  expect(await harness.summarizeDecisions()).toEqual(["v1 act silent", "v2 escalate limit_reached"]);
  expect(harness.messages).toEqual([]);

  await harness.applyPolicy({ max_actions: 1 });
  await harness.wait(1);
  expect(harness.actions).toMatchObject([{ serverId: harness.v2.port.serverId }]);
});
