import { describe, expect, test } from "vitest";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

const CONTROL_ADDRESS = getIp(200);

const listRows = async (harness) => (await harness.call("GET /admin/ips?limit=1000")).items;
const listSlots = async (harness) =>
  (await harness.call("GET /admin/validators")).items.flatMap(({ slots }) => slots);

async function expectAllPassed(harness, count) {
  expect((await listRows(harness)).map(({ result, retry_count }) => [result, retry_count])).toEqual(
    Array(count).fill(["pass", 0]),
  );
  expect(harness.cloud.listAttachments()).toEqual([]);
}

describe("a rate limit", () => {
  test("uses no retry, and the write rate drops until few writes are rejected", async () => {
    const harness = await startHarness({ validators: 6 });
    harness.cloud.faults.maxWritesPerSecond = 2;
    await harness.submit(getIpRange(1, 60));
    await harness.runValidators(300);
    await expectAllPassed(harness, 60);
    const rejections = harness.logged.filter(({ msg }) => msg.includes("429"));
    expect(rejections.length).toBeGreaterThan(0);
    expect(rejections.length).toBeLessThan(20);
    expect(await harness.getStatus()).toMatchObject({ hold: null, notices: [] });
  });

  test.each([1, 90])("that persists holds the queue (Retry-After: %i)", async (retryAfterSeconds) => {
    const harness = await startHarness();
    Object.assign(harness.cloud.faults, { maxWritesPerSecond: 0, retryAfterSeconds });
    await harness.submit(getIpRange(1, 2));
    await harness.runValidators(45);
    expect((await harness.getStatus()).hold.detail).toContain("429");

    harness.cloud.faults.maxWritesPerSecond = 100;
    await harness.runValidators(100);
    await expectAllPassed(harness, 2);
  });
});

describe.each([[[]], [[CONTROL_ADDRESS]]])("with the control addresses %j", (control_addresses) => {
  test("503 for half of all writes uses no retry and raises a notice", async () => {
    const harness = await startHarness({ validators: 3, settings: { control_addresses } });
    harness.cloud.faults.writeErrorRate = 0.5;
    await harness.submit(getIpRange(1, 30));
    await harness.runValidators(3000);
    await harness.wait(30);
    await expectAllPassed(harness, 30);
    expect((await listSlots(harness)).map(({ errors }) => errors)).toEqual([0, 0, 0]);
    expect((await harness.getStatus()).notices).toMatchObject([{ kind: "cloud_errors" }]);
  });

  test("500 for every write holds the queue, names the error, and uses no retry", async () => {
    const harness = await startHarness({ validators: 2, settings: { control_addresses } });
    harness.cloud.faults.writesFail = true;
    await harness.submit(getIpRange(1, 3));
    await harness.runValidators(12);
    const hold = { reason: "cloud_errors", detail: "attach: 500 Internal Server Error" };
    expect((await harness.getStatus()).hold).toMatchObject(hold);
    await harness.runValidators(90);
    expect((await harness.listEvents("cloud_error")).length).toBeLessThan(20);

    harness.cloud.faults.writesFail = false;
    await harness.runValidators(40);
    await expectAllPassed(harness, 3);
    expect(await harness.listEvents("hold_started")).toHaveLength(1);
    expect(await harness.getStatus()).toMatchObject({ hold: null, notices: [] });
  });
});

test("the hold ends with the run", async () => {
  const harness = await startHarness();
  harness.cloud.faults.writesFail = true;
  await harness.submit([getIp(1)]);
  await harness.runValidators(12);
  await harness.call("POST /admin/runs/1/cancel");
  await harness.wait(1);
  expect((await harness.getStatus()).hold).toBeNull();
});

test.each([1, 3])("500 for some addresses counts only against them (%i validators)", async (validators) => {
  const harness = await startHarness({ validators });
  for (const address of getIpRange(1, 3)) harness.cloud.faults.brokenResources.add(address);
  await harness.submit(getIpRange(1, 8));
  await harness.runValidators(600);
  expect((await listRows(harness)).map(({ reason }) => reason)).toEqual([
    ...Array(3).fill("retries_exhausted"),
    ...Array(5).fill("passed"),
  ]);
  expect((await listSlots(harness)).map(({ errors }) => errors)).toEqual(Array(validators).fill(0));
});

test("500 for one slot counts only against that slot", async () => {
  const harness = await startHarness({ validators: 2 });
  harness.cloud.faults.brokenResources.add(harness.v1.port.id);
  await harness.submit(getIpRange(1, 190));
  await harness.runValidators(600);
  await expectAllPassed(harness, 190);
  expect((await listSlots(harness)).map(({ errors }) => errors > 0)).toEqual([true, false]);
  expect(await harness.listEvents("hold_started")).toEqual([]);
});

test("an unresponsive cloud causes a hold after one timeout and one test, for any number of attempts", async () => {
  const harness = await startHarness({ validators: 6, settings: { cloud_max_concurrency: 2 } });
  await harness.submit(getIpRange(1, 6));
  harness.cloud.faults.api = "hanging";
  await harness.runValidators(30);
  expect((await harness.getStatus()).hold).toMatchObject({ reason: "cloud_down" });

  harness.cloud.faults.api = null;
  await harness.runValidators(90);
  await expectAllPassed(harness, 6);
});

describe("a credential without the reader role", () => {
  async function restartWithoutReader(harness) {
    await harness.stop();
    harness.cloud.keystone.roles = ["member"];
    await harness.start();
  }

  test("holds the queue with the cause if resources are hidden, and marks no address not_in_cloud", async () => {
    const harness = await startHarness();
    await harness.submit(getIpRange(1, 2));
    harness.cloud.faults.resourcesHidden = true;
    await restartWithoutReader(harness);
    await harness.runValidators(5);
    const cause = expect.stringContaining("--role reader");
    expect((await harness.getStatus()).hold).toMatchObject({ reason: "cloud_down", detail: cause });
    expect((await listRows(harness)).map(({ result }) => result)).toEqual([null, null]);

    const registration = await harness.request("POST /admin/validators", {
      id: "v2",
      port_id: harness.v1.port.id,
    });
    expect(registration.body.error.message).toEqual(cause);
    expect((await harness.call("GET /admin/doctor")).lines[0]).toMatchObject({
      level: "red",
      finding: { en: cause },
    });
  });

  test("works under the older policy", async () => {
    const harness = await startHarness();
    await restartWithoutReader(harness);
    await harness.submit([getIp(1), "198.51.100.9"]);
    await harness.runValidators(5);
    expect((await listRows(harness)).map(({ reason }) => reason)).toEqual(["not_in_cloud", "passed"]);
  });
});
