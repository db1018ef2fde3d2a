import { describe, expect, test, vi } from "vitest";
import { PROJECT } from "../../lab/cloud/keystone-api.ts";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

const getFirstSlot = async (harness) => (await harness.call("GET /admin/validators")).items[0].slots[0];
const IN_USE = { result: "skipped", reason: "in_use", retry_count: 0 };

describe("an address that a customer uses", () => {
  test("is skipped without a write, as are an address with port forwardings and an unknown address", async () => {
    const harness = await startHarness();
    harness.cloud.customerAttach(getIp(1));
    harness.cloud.addFloatingIps(["198.51.100.9"], { forwarded: true });
    const writes = harness.cloud.recordWrites();
    await harness.submit([getIp(1), "198.51.100.9", "198.51.100.10", getIp(2)]);
    await harness.v1.claim();
    expect((await harness.v1.claim()) ?? (await harness.v1.claim())).toMatchObject({ address: getIp(2) });

    expect(await harness.getRow(getIp(1))).toMatchObject(IN_USE);
    expect(await harness.getRow("198.51.100.9")).toMatchObject(IN_USE);
    expect(await harness.getRow("198.51.100.10")).toMatchObject({
      result: "skipped",
      reason: "not_in_cloud",
    });
    expect(writes.map(({ address }) => address)).toEqual([getIp(2)]);
  });

  test.each(["attach", "detach"])("stays attached if attached between the read and the %s", async (write) => {
    const harness = await startHarness();
    let customerSlot = null;
    harness.cloud.on("beforeWrite", (address, port) => {
      if ((port ? "attach" : "detach") === write) customerSlot ??= harness.cloud.customerAttach(address);
    });
    await harness.submit([getIp(1)]);
    await (write === "attach" ? harness.v1.claim() : harness.v1.completeAttempt());
    expect(await harness.getRow(getIp(1))).toMatchObject(IN_USE);
    expect(harness.cloud.getAttachedSlot(getIp(1))).toEqual(customerSlot);
  });

  test("stays attached if the customer moves it from the slot, even on a cloud without revisions", async () => {
    const harness = await startHarness({
      cloud: { revisions: false },
      settings: { self_check_max_attempts: 1 },
    });
    await harness.submit([getIp(1)]);
    const attempt = await harness.v1.claim();
    const customerSlot = harness.cloud.customerAttach(getIp(1));
    await harness.v1.reportSelfCheck(attempt, null);
    expect(await harness.getRow(getIp(1))).toMatchObject(IN_USE);
    expect(harness.cloud.getAttachedSlot(getIp(1))).toEqual(customerSlot);
  });

  test("stays attached if the customer moves it to another fixed IP of the validator's port", async () => {
    const harness = await startHarness({ validators: 0 });
    const [ownIp, otherIp] = ["192.0.2.11", "192.0.2.12"];
    const v1 = await harness.addValidator("v1", [ownIp, otherIp]);
    await harness.submit([getIp(1)]);
    const attempt = await v1.claim(ownIp);
    const customerSlot = harness.cloud.customerAttach(getIp(1), { portId: v1.port.id, fixedIp: otherIp });
    await v1.reportSelfCheck(attempt, null);
    expect(await harness.getRow(getIp(1))).toMatchObject(IN_USE);
    expect(harness.cloud.getAttachedSlot(getIp(1))).toEqual(customerSlot);
  });

  test.each([
    ["succeeded", (harness) => harness.v1.completeAttempt()],
    [
      "was rejected",
      (harness) => harness.cloud.faults.refusingPorts.add(harness.v1.port.id) && harness.v1.claim(),
    ],
  ])("is not treated as orphaned on a slot where an earlier attach %s", async (_, attach) => {
    const harness = await startHarness({ settings: { max_retries: 0 } });
    await harness.submit([getIp(1)]);
    await attach(harness);
    harness.cloud.customerAttach(getIp(1), harness.v1.slot);
    await harness.wait(70);
    expect(harness.cloud.getAttachedSlot(getIp(1))).toEqual(harness.v1.slot);
    expect((await getFirstSlot(harness)).blocked.reason).toBe("occupied");
  });

  test("stays attached if the customer attaches it during a 429 back-off, on a cloud without revisions", async () => {
    const harness = await startHarness({ cloud: { revisions: false } });
    await harness.wait(5);
    await harness.submit([getIp(1)]);
    const attempt = await harness.v1.claim();
    await harness.v1.reportSelfCheck(attempt, getIp(1));
    const { faults } = harness.cloud;
    const takeFault = faults.consumeFault.bind(faults);
    // The read before the detach succeeds, and the detach gets a 429.
    let requestCount = 0;
    faults.consumeFault = (fault) => (fault === "rateLimited" ? ++requestCount === 2 : takeFault(fault));
    await harness.v1.reportResult(attempt);
    const customerSlot = harness.cloud.customerAttach(getIp(1));
    await harness.wait(5);
    expect(harness.cloud.getAttachedSlot(getIp(1))).toEqual(customerSlot);
    expect(await harness.getRow(getIp(1))).toMatchObject(IN_USE);
  });

  test.each([getIp(1), getIp(9)])(
    "blocks the slot it is attached to, without using a retry (%s)",
    async (address) => {
      const harness = await startHarness();
      await harness.wait(5);
      harness.cloud.customerAttach(address, harness.v1.slot);
      await harness.submit(getIpRange(1, 2));
      expect(await harness.v1.claim()).toBeNull();
      await harness.wait(70);
      expect((await getFirstSlot(harness)).blocked).toEqual({
        reason: "occupied",
        detail: expect.stringContaining(address),
      });
      expect(harness.cloud.getAttachedSlot(address)).toEqual(harness.v1.slot);

      harness.cloud.customerDetach(address);
      await harness.wait(5);
      expect(await harness.getRow((await harness.v1.completeAttempt()).address)).toMatchObject({
        result: "pass",
        retry_count: 0,
      });
    },
  );
});

describe("a write with an unknown outcome", () => {
  test.each([
    ["before the attach is applied", 100],
    ["before the attach is requested", 0],
  ])(
    "if the server stops %s, the attempt resumes after the restart without using a retry",
    async (_, delayMs) => {
      const harness = await startHarness({ cloud: { delays: { readMs: 50, attachMs: 400 } }, validators: 0 });
      const registration = harness.addValidator("v1");
      await harness.wait(1);
      const v1 = await registration;
      await harness.submit([getIp(1)]);
      await v1.claim();
      await harness.clock.advance(delayMs);
      await harness.stop();
      await harness.clock.advance(1000);
      await harness.start();
      await harness.clock.advance(1000);
      await v1.completeAttempt();
      await harness.wait(1);
      expect(await harness.getRow(getIp(1))).toMatchObject({ result: "pass", retry_count: 0 });
      expect(harness.cloud.listAttachments()).toEqual([]);
    },
  );

  test("an attach with a truncated response is detected by the next read", async () => {
    const harness = await startHarness();
    harness.cloud.faults.cutReplies = 1;
    await harness.submit([getIp(1)]);
    await harness.v1.completeAttempt();
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "pass", retry_count: 0 });
  });

  test("an attach that timed out reserves its address and slot until it is applied", async () => {
    const harness = await startHarness({ validators: 2 });
    Object.assign(harness.cloud.faults, { lateWrites: 1, lateByMs: 90_000 });
    await harness.submit([getIp(1)]);
    await harness.v1.claim();
    await harness.wait(80);
    expect((await harness.getRow(getIp(1))).state).toBe("attaching");
    expect(await harness.v2.claim()).toBeNull();
    await harness.wait(15);
    await harness.v1.completeAttempt();
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "pass", retry_count: 0 });
  });

  test("a detach that timed out is not resent, and reserves its address and slot until it is applied", async () => {
    const harness = await startHarness();
    await harness.submit(getIpRange(1, 2));
    const attempt = await harness.v1.claim();
    Object.assign(harness.cloud.faults, { lateWrites: 1, lateByMs: 60_000 });
    await harness.v1.reportSelfCheck(attempt, getIp(1));
    await harness.v1.reportResult(attempt);
    await harness.wait(50);
    expect((await harness.getRow(getIp(1))).state).toBe("releasing");
    expect(await harness.v1.claim()).toBeNull();
    await harness.wait(15);
    expect((await harness.getRow(getIp(1))).result).toBe("pass");
  });

  test("an address that is deleted during a delayed attach is released after the attach is applied", async () => {
    const harness = await startHarness();
    Object.assign(harness.cloud.faults, { lateWrites: 1, lateByMs: 60_000 });
    await harness.submit([getIp(1)]);
    await harness.v1.claim();
    const deletion = harness.request(`DELETE /admin/ips/${getIp(1)}`);
    await harness.wait(70);
    expect((await deletion).body).toEqual({ deleted: 0, releasing: 1 });
    expect((await harness.request(`GET /admin/ips/${getIp(1)}`)).status).toBe(404);
    expect(harness.cloud.listAttachments()).toEqual([]);
  });

  test("an attach becomes a cloud error after five minutes, and reconciliation releases it if applied later", async () => {
    const harness = await startHarness({ settings: { max_retries: 0 } });
    Object.assign(harness.cloud.faults, { lateWrites: 1, lateByMs: 350_000 });
    await harness.submit([getIp(1)]);
    await harness.v1.claim();
    await harness.wait(340);
    expect(await harness.getRow(getIp(1))).toMatchObject({ state: "queued", retry_count: 0 });
    await harness.wait(80);
    expect(await harness.listEvents("stray_found")).toMatchObject([{ address: getIp(1) }]);
    expect(harness.cloud.listAttachments()).toEqual([]);
  });
});

describe("a concurrent revision change", () => {
  async function runWithConflict(arrange) {
    const harness = await startHarness();
    arrange(harness.cloud, () => harness.cloud.network.byAddress.get(getIp(1)).revision++);
    await harness.submit([getIp(1)]);
    await harness.v1.completeAttempt();
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "pass", retry_count: 0 });
    return (await harness.getStatus()).notices;
  }

  test("before the write causes a 412 and another read, without using a retry", async () => {
    expect(await runWithConflict((cloud, bumpRevision) => cloud.once("beforeWrite", bumpRevision))).toEqual(
      [],
    );
  });

  test("during the write raises no notice if it is the cloud's status report", async () => {
    const reportStatus = ({ network }, bumpRevision) =>
      vi.spyOn(network, "bind").mockImplementationOnce((floatingIp, slot) => {
        floatingIp.status = "ACTIVE";
        bumpRevision();
        network.bind(floatingIp, slot);
      });
    expect(await runWithConflict(reportStatus)).toEqual([]);
  });

  test("during the detach raises no notice while the attempt's attach may still be running", async () => {
    const harness = await startHarness();
    harness.cloud.faults.lostReplies = 1;
    await harness.submit([getIp(1)]);
    await harness.v1.claim();
    await harness.wait(35);
    const { network } = harness.cloud;
    vi.spyOn(network, "bind").mockImplementationOnce((floatingIp, slot) => {
      floatingIp.revision++;
      network.bind(floatingIp, slot);
    });
    await harness.v1.completeAttempt();
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "pass", retry_count: 0 });
    expect((await harness.getStatus()).notices).toEqual([]);
  });

  test("during the write raises a notice", async () => {
    const incrementAfterIfMatch = ({ network }, bumpRevision) =>
      vi.spyOn(network, "bind").mockImplementationOnce((...write) => {
        bumpRevision();
        network.bind(...write);
      });
    expect(await runWithConflict(incrementAfterIfMatch)).toMatchObject([
      { kind: "overlapping_write", evidence: [{ address: getIp(1) }] },
    ]);
  });
});

test("neither the address nor the slot is free until the release is confirmed", async () => {
  const harness = await startHarness();
  await harness.submit(getIpRange(1, 2));
  const attempt = await harness.v1.claim();
  await harness.v1.reportSelfCheck(attempt, getIp(1));
  harness.cloud.faults.writesFail = true;
  await harness.v1.reportResult(attempt);
  await harness.wait(30);
  expect(await harness.getRow(getIp(1))).toMatchObject({ state: "releasing", result: null });
  expect(await harness.v1.claim()).toBeNull();
  expect((await getFirstSlot(harness)).blocked.reason).toBe("release_failing");

  harness.cloud.faults.writesFail = false;
  await harness.wait(30);
  expect((await harness.getRow(getIp(1))).result).toBe("pass");
  expect((await harness.v1.claim()).address).toBe(getIp(2));
});

test("deleting an address in flight releases it first", async () => {
  const harness = await startHarness();
  const { id } = await harness.submit(getIpRange(1, 3));
  await harness.v1.claim();
  expect(await harness.call("DELETE /admin/ips")).toEqual({ deleted: 3, releasing: 0 });
  expect(harness.cloud.listAttachments()).toEqual([]);
  expect((await harness.call("GET /admin/ips")).items).toEqual([]);
  expect((await harness.call("GET /admin/registry")).items).toHaveLength(3);
  expect(await harness.call(`GET /admin/runs/${id}`)).toMatchObject({
    state: "done",
    results: { skipped: 3 },
  });
});

test("no more cloud writes are in flight than cloud_max_concurrency", async () => {
  const harness = await startHarness({
    validators: 5,
    settings: { cloud_max_concurrency: 2 },
    cloud: { delays: { attachMs: 1000 } },
  });
  await harness.submit(getIpRange(1, 5));
  for (const number of [1, 2, 3, 4, 5]) await harness[`v${number}`].claim();
  for (const expectedCount of [2, 4, 5]) {
    await harness.clock.advance(1000);
    expect(harness.cloud.listAttachments()).toHaveLength(expectedCount);
  }
});

test("a server that starts with another project's credential holds the queue and keeps its attempts", async () => {
  const harness = await startHarness();
  await harness.submit(getIpRange(1, 2));
  const attempt = await harness.v1.claim();
  await harness.stop();
  harness.cloud.keystone.project = { id: "another", name: "staging" };
  await harness.start();
  await harness.v1.reportSelfCheck(attempt, getIp(1));
  await harness.v1.reportResult(attempt);
  await harness.wait(10);
  expect((await harness.getStatus()).hold).toMatchObject({
    reason: "cloud_down",
    detail: expect.stringContaining("is for the project staging"),
  });
  expect([(await harness.getRow(getIp(1))).state, (await harness.getRow(getIp(2))).state]).toEqual([
    "releasing",
    "queued",
  ]);

  await harness.stop();
  harness.cloud.keystone.project = PROJECT;
  await harness.start();
  await harness.wait(40);
  await harness.v1.completeAttempt();
  expect((await harness.call("GET /admin/runs/1")).results.pass).toBe(2);
  expect(harness.cloud.listAttachments()).toEqual([]);
});
