import { expect, test } from "vitest";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

test("an invalid submission is rejected with the remedy, and nothing is stored", async () => {
  const harness = await startHarness();
  const getSubmitError = async (body) => (await harness.request("POST /admin/runs", body)).body.error;
  expect(await getSubmitError({ addresses: [getIp(1)] })).toMatchObject({
    code: "no_prober",
    message: expect.stringMatching(/ipvet prober/),
  });
  expect(
    await getSubmitError({ addresses: [getIp(1), "203.0.113.010"], profile: "self-check" }),
  ).toMatchObject({
    message: expect.stringMatching(/line 2/),
  });
  expect(await getSubmitError({ addresses: [], profile: "self-check" })).toMatchObject({
    message: expect.stringMatching(/no address/),
  });
  expect(await getSubmitError({ addresses: [getIp(1)], profile: "nope" })).toMatchObject({
    message: expect.stringMatching(/self-check, general, mail/),
  });
  await harness.configure({ echo_urls: [] });
  expect(await getSubmitError({ addresses: [getIp(1)], profile: "self-check" })).toMatchObject({
    code: "no_echo",
    message: expect.stringMatching(/echo_urls/),
  });
  expect((await harness.call("GET /admin/runs")).items).toEqual([]);
  expect((await harness.call("GET /admin/registry")).items).toEqual([]);
});

test("a list longer than a chunk keeps its order, and pages in numeric order across 128.0.0.0", async () => {
  const harness = await startHarness();
  expect(await harness.submit([getIp(9), "10.0.0.0/21", getIp(9), getIp(10)])).toMatchObject({
    accepted: 2050,
    already_queued: 0,
  });
  const items = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await harness.call(`GET /admin/ips?limit=1000${cursor && `&cursor=${cursor}`}`);
    items.push(...page.items);
    cursor = page.next_cursor;
  }
  expect(items.map(({ sequence }) => sequence)).toEqual([
    ...Array.from({ length: 2048 }, (_, index) => index + 2),
    1,
    2050,
  ]);
});

test("order `spread` queues a few addresses of each /24 first", async () => {
  const harness = await startHarness();
  await harness.submit(["198.51.100.1-9", "203.0.113.1-9"], "self-check", { order: "spread" });
  expect([
    (await harness.getRow(getIp(1))).sequence,
    (await harness.getRow("198.51.100.4")).sequence,
  ]).toEqual([4, 7]);
});

test("a run keeps its own copy of the profile, and masks its access keys", async () => {
  const harness = await startHarness();
  const webCheck = { id: "web", kind: "tcp", host: "198.51.100.7", port: 443 };
  const key = "abcdefghij0123456789klmnop";
  await harness.call("PUT /admin/profiles/custom", {
    checks: [webCheck, { id: "bl", kind: "dnsbl", zone: `${key}.bl.example.org` }],
  });
  const { id } = await harness.submit([getIp(1)], "custom");
  await harness.call("PUT /admin/profiles/custom", { checks: [{ ...webCheck, port: 80 }] });
  const attempt = await harness.v1.claim();
  expect(attempt.checks).toMatchObject([webCheck]);
  const outputs = [
    attempt,
    await harness.call(`GET /admin/runs/${id}/profile`),
    await harness.call("GET /admin/events"),
    harness.logged,
  ];
  expect(JSON.stringify(outputs)).not.toContain(key);
});

test("an import interrupted by a shutdown cancels the run", async () => {
  const harness = await startHarness();
  const stopAtFirstChunk = new Promise((resolve) =>
    harness.context.writer.onCommit(
      ({ events }) => events.length && resolve(harness.context.writer.close()),
      AbortSignal.timeout(10_000),
    ),
  );
  const pendingResponse = harness.request("POST /admin/runs", {
    addresses: ["10.0.0.0/20"],
    profile: "self-check",
  });
  await stopAtFirstChunk;
  expect((await pendingResponse).status).toBe(503);
  await harness.stop();
  await harness.start();
  await harness.wait(70);
  expect((await harness.call("GET /admin/runs")).items).toMatchObject([
    { state: "cancelled", total: 1800, done: 1800 },
  ]);
});

test("a run counts already_queued addresses, and a comparison reports whether the checks differ", async () => {
  const harness = await startHarness();
  await harness.call("PUT /admin/profiles/dnsbl", {
    checks: [{ id: "bl", kind: "dnsbl", zone: "bl.example.org" }],
  });
  const first = await harness.submit(getIpRange(1, 2));
  const { id } = await harness.submit(getIpRange(1, 3), "dnsbl");
  expect(await harness.call(`GET /admin/runs/${id}`)).toMatchObject({ total: 1, already_queued: 2 });
  await expect
    .poll(() => harness.getRow(getIp(3)))
    .toMatchObject({ result: "pass", reason: "desk_checks_passed" });
  const hasSameChecks = async (after) =>
    (await harness.call(`GET /admin/runs/${first.id}/compare/${after}`)).same_checks;
  expect([await hasSameChecks(first.id), await hasSameChecks(id)]).toEqual([true, false]);
});

test("a rejected exclusion cannot be skipped", async () => {
  const harness = await startHarness();
  const submit = (entry) =>
    harness.request("POST /admin/runs", {
      addresses: ["203.0.113.64/30", entry],
      profile: "self-check",
      skip_invalid: true,
    });
  expect((await submit("!203.0.113.066")).body.error.message).toContain("cannot be skipped");
  expect((await submit("203.0.113.066")).body).toMatchObject({ accepted: 4 });
});
