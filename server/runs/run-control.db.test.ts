import { expect, test } from "vitest";
import { toRegistryId } from "../db/registry-id.ts";
import { pruneHistory } from "../registry/retention.ts";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

test("a paused run finishes its open attempts, starts no new ones, and does not block other runs", async () => {
  const harness = await startHarness();
  const { id } = await harness.submit(getIpRange(1, 2));
  await harness.submit([getIp(3)]);
  await harness.v1.claim();
  expect((await harness.call(`POST /admin/runs/${id}/pause`)).state).toBe("paused");
  expect([
    (await harness.v1.completeAttempt()).address,
    (await harness.v1.completeAttempt()).address,
    await harness.v1.claim(),
  ]).toEqual([getIp(1), getIp(3), null]);
  expect((await harness.getRow(getIp(2))).waiting.reason).toBe("run_paused");
  await harness.call(`POST /admin/runs/${id}/resume`);
  expect((await harness.v1.claim()).address).toBe(getIp(2));
});

test("cancelling skips the remaining addresses, releases attached ones, and keeps earlier registry results", async () => {
  const harness = await startHarness();
  await harness.submit([getIp(2)]);
  await harness.v1.completeAttempt();
  const { id } = await harness.submit([getIp(1), getIp(2), "10.0.0.0/22"]);
  await harness.v1.claim();
  await harness.call(`POST /admin/runs/${id}/cancel`);

  expect(await harness.call(`GET /admin/runs/${id}`)).toMatchObject({
    state: "cancelled",
    done: 1026,
    results: { skipped: 1026 },
  });
  expect(harness.cloud.listAttachments()).toEqual([]);
  expect(await harness.getRow(getIp(2))).toMatchObject({ result: "skipped", reason: "cancelled" });
  expect((await harness.call(`GET /admin/registry/${getIp(2)}`)).result).toBe("pass");
  expect((await harness.request(`POST /admin/runs/${id}/pause`)).status).toBe(409);
});

test("a cancelled recheck restores the run's previous results", async () => {
  const harness = await startHarness();
  const { id } = await harness.submit(getIpRange(1, 2));
  await harness.v1.completeAttempt();
  await harness.v1.completeAttempt();
  await harness.call("POST /admin/recheck", { run_id: id });
  await harness.v1.claim();
  await harness.call(`POST /admin/runs/${id}/cancel`);
  const exportPassing = () => harness.call(`GET /admin/export?run_id=${id}&format=addresses`);
  expect(await harness.call(`GET /admin/runs/${id}`)).toMatchObject({
    state: "done",
    results: { pass: 2, skipped: 0 },
  });
  expect(await exportPassing()).toBe(`${getIp(1)}\n${getIp(2)}\n`);
  expect((await harness.call(`GET /admin/count?run_id=${id}&result=pass`)).count).toBe(2);

  await harness.call(`POST /admin/ips/${getIp(1)}/recheck`);
  expect(await exportPassing()).toBe(`${getIp(2)}\n`);
  await harness.call(`DELETE /admin/ips/${getIp(1)}`);
  expect(await exportPassing()).toBe(`${getIp(1)}\n${getIp(2)}\n`);

  // The first of the three cycles still provides the result, so its evidence is kept.
  await harness.context.writer.run((tx) => pruneHistory(tx, [toRegistryId(getIp(1))], 1));
  const { cycles } = await harness.call(`GET /admin/registry/${getIp(1)}`);
  expect(cycles.map(({ pruned }) => pruned)).toEqual([false, true, false]);
});

test("a recheck uses the specified run_id, or else the run of the current result", async () => {
  const harness = await startHarness();
  const [first, second] = [
    await harness.submit([getIp(1)]),
    await harness.v1.completeAttempt().then(() => harness.submit([getIp(1), getIp(2)])),
  ];
  await harness.call(`POST /admin/runs/${second.id}/cancel`);
  const recheckAndGetRunId = async (route, body) => {
    await harness.call(route, body);
    await harness.v1.completeAttempt();
    return (await harness.call(`GET /admin/registry/${getIp(1)}`)).run_id;
  };
  expect(await recheckAndGetRunId(`POST /admin/ips/${getIp(1)}/recheck`)).toBe(first.id);
  expect((await harness.call(`GET /admin/runs/${second.id}`)).state).toBe("cancelled");
  expect(await recheckAndGetRunId("POST /admin/recheck", { run_id: second.id, prefix: getIp(1) })).toBe(
    second.id,
  );
  expect(await recheckAndGetRunId("POST /admin/recheck", { run_id: first.id })).toBe(first.id);
  expect((await harness.request("POST /admin/recheck", { run_id: 99 })).status).toBe(404);
  expect((await harness.request("POST /admin/recheck")).status).toBe(400);

  const exportAddresses = (extraQuery) =>
    harness.call(`GET /admin/export?run_id=${second.id}&format=addresses${extraQuery}`);
  expect([await exportAddresses(""), await exportAddresses("&all=true")]).toEqual([
    `${getIp(1)}\n`,
    `${getIp(1)}\n${getIp(2)}\n`,
  ]);
});

test("a bulk recheck that is rejected partway reports how many addresses were queued", async () => {
  const harness = await startHarness();
  const firstRun = await harness.submit(["10.0.0.0/22"]);
  await harness.call(`POST /admin/runs/${firstRun.id}/cancel`);
  const secondRun = await harness.submit([getIp(1), getIp(2)]);
  await harness.v1.completeAttempt();
  await harness.v1.claim();
  harness.cloud.faults.writesFail = true;
  await harness.call(`POST /admin/runs/${secondRun.id}/cancel`);
  const pendingRecheck = harness.request("POST /admin/recheck", { all: true });
  await expect.poll(async () => (await harness.getRow("10.0.0.0")).state).toBe("queued");
  await harness.wait(30);
  expect((await pendingRecheck).body.error).toMatchObject({
    code: "conflict",
    message: expect.stringMatching(/^Stopped after 900 addresses, which are queued again\. .* still being/),
  });
});

test("an address that is submitted again while its run is being cancelled joins the new run", async () => {
  const harness = await startHarness();
  const first = await harness.submit(["10.0.0.0/20"]);
  await harness.request(`POST /admin/runs/${first.id}/cancel`);
  const { id } = await harness.submit(["10.0.15.255"]);
  expect(await harness.getRow("10.0.15.255")).toMatchObject({ state: "queued", run_id: id });
  expect(await harness.call(`GET /admin/runs/${first.id}`)).toMatchObject({ results: { skipped: 4096 } });
});

test.each([
  [2, { accepted: 1, already_queued: 0 }],
  [30, { error: { code: "conflict", message: expect.stringContaining(getIp(1)) } }],
])(
  "resubmitting a cancelled in-flight address waits for its release, with a timeout (%i s)",
  async (seconds, expected) => {
    const harness = await startHarness();
    const { id } = await harness.submit([getIp(1)]);
    await harness.v1.claim();
    harness.cloud.faults.writesFail = true;
    await harness.call(`POST /admin/runs/${id}/cancel`);
    const resubmission = harness.request("POST /admin/runs", {
      addresses: [getIp(1)],
      profile: "self-check",
    });
    await harness.wait(seconds);
    harness.cloud.faults.writesFail = false;
    await harness.wait(10);
    expect((await resubmission).body).toMatchObject(expected);
  },
);
