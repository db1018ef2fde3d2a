import { expect, test, vi } from "vitest";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

test.each([
  ["pass", "required"],
  ["fail", "advisory"],
])(
  "after server-side checks only (%s, %s), a safe export requires an earlier pass in the cloud",
  async (status, level) => {
    const harness = await startHarness();
    await harness.submit([getIp(1)]);
    await harness.v1.completeAttempt();
    for (const [checkStatus, checkLevel] of [
      ["fail", "required"],
      [status, level],
    ]) {
      await harness.call("PUT /admin/profiles/dnsbl", {
        checks: [{ id: "bl", kind: "dnsbl", zone: "bl.example.org", level: checkLevel }],
      });
      harness.runServerCheck = async () => ({
        status: checkStatus,
        reason: checkStatus === "fail" ? "dnsbl_listed" : undefined,
      });
      const { id } = await harness.submit(getIpRange(1, 2), "dnsbl");
      await expect.poll(async () => (await harness.call(`GET /admin/runs/${id}`)).state).toBe("done");
    }
    for (const run of ["", "&run_id=3"]) {
      expect(await harness.call(`GET /admin/export?format=addresses&safe=true${run}`)).toBe(`${getIp(1)}\n`);
      expect((await harness.call(`GET /admin/caveats?limit=5${run}`)).caveats).toMatchObject([
        { kind: "desk_checks_passed", addresses: [getIp(2)] },
      ]);
    }
  },
);

test.each([
  ["pass", "failure_not_retested"],
  ["unknown", "failed_elsewhere"],
])("a safe export excludes a failed address after another check returns %s", async (status, kind) => {
  const harness = await startHarness();
  await harness.submit(getIpRange(1, 2));
  for (const _ of getIpRange(1, 2)) await harness.v1.completeAttempt();
  for (const [id, checkStatus] of Object.entries({ first: "fail", second: status })) {
    await harness.call("PUT /admin/profiles/dnsbl", {
      checks: [{ id, kind: "dnsbl", zone: `${id}.example.org` }],
    });
    harness.runServerCheck = async () => ({
      status: checkStatus,
      reason: checkStatus === "fail" ? "dnsbl_listed" : undefined,
    });
    await harness.submit([getIp(1)], "dnsbl");
    await expect.poll(async () => (await harness.getRow(getIp(1))).state).toBe("done");
  }
  expect((await harness.call("GET /admin/caveats?run_id=1")).caveats).toMatchObject([
    { kind, addresses: [getIp(1)] },
  ]);
  expect(await harness.call("GET /admin/export?run_id=1&format=addresses&safe=true")).toBe(`${getIp(2)}\n`);
});

test("a safe export queries the cloud for free addresses, and fails with 503 if the cloud is down", async () => {
  const harness = await startHarness();
  await harness.submit(getIpRange(1, 2));
  for (const _ of getIpRange(1, 2)) await harness.v1.completeAttempt();
  harness.cloud.customerAttach(getIp(1));
  const route = "GET /admin/export?format=addresses&safe=true";
  expect(await harness.call(route)).toBe(`${getIp(2)}\n`);
  expect((await harness.call("GET /admin/caveats?safe=true")).caveats).toMatchObject([
    { kind: "not_free_now", addresses: [getIp(1)] },
  ]);

  harness.cloud.faults.api = "503";
  const [response] = await Promise.all([harness.request(route), harness.wait(10)]);
  expect(response.status).toBe(503);
  expect(await harness.call("GET /admin/export?format=addresses")).toBe(`${getIp(1)}\n${getIp(2)}\n`);
});

test.each(["addresses", "csv", "html"])(
  "a safe export as %s excludes addresses with a caveat that finish during the export",
  async (format) => {
    const harness = await startHarness({ settings: { control_addresses: [getIp(3)] } });
    await harness.call("PUT /admin/profiles/dnsbl", {
      checks: [{ id: "bl", kind: "dnsbl", zone: "bl.example.org" }],
    });
    harness.runServerCheck = async () => ({ status: "fail", reason: "dnsbl_listed" });
    await harness.submit([getIp(2)], "dnsbl");
    await expect.poll(async () => (await harness.getRow(getIp(2))).result).toBe("fail");
    await harness.submit(getIpRange(1, 3));
    await harness.v1.completeAttempt();
    const { provider } = harness.context;
    vi.spyOn(provider, "listFreeAddresses").mockImplementationOnce(async (...args) => {
      for (const _ of getIpRange(2, 3)) await harness.v1.completeAttempt();
      return provider.listFreeAddresses(...args);
    });
    const { headers, body } = await harness.request(`GET /admin/export?run_id=2&safe=true&format=${format}`);
    expect(body.match(/^203[\d.]+|(?<=<li><code>)[\d.]+/gm)).toEqual([getIp(1)]);
    expect(JSON.parse(headers["ipvet-clearance"])).toMatchObject({
      cleared: 1,
      caveats: [
        { kind: "control", addresses: [getIp(3)] },
        { kind: "failure_not_retested", addresses: [getIp(2)] },
      ],
    });
  },
);

test.each(["", "&run_id=1"])("a safe export excludes an address that is queued again (%s)", async (run) => {
  const harness = await startHarness();
  await harness.submit(getIpRange(1, 2));
  for (const _ of getIpRange(1, 2)) await harness.v1.completeAttempt();
  await harness.submit([getIp(2), getIp(3)]);
  const exportPassing = () => harness.call(`GET /admin/export?format=addresses&safe=true${run}`);
  expect(await exportPassing()).toBe(`${getIp(1)}\n`);
  for (const safe of [true, false])
    expect((await harness.call(`GET /admin/caveats?safe=${safe}${run}`)).caveats).toMatchObject([
      { kind: "queued_again", addresses: [getIp(2)], left_out: safe },
    ]);
  await harness.call("POST /admin/runs/2/cancel");
  expect(await exportPassing()).toBe(`${getIp(1)}\n${getIp(2)}\n`);
});

test("a run's caveats list the excluded addresses and count the missing ones", async () => {
  const harness = await startHarness({
    settings: { self_check_max_attempts: 1, control_addresses: [getIp(3), getIp(9)] },
  });
  await harness.submit(getIpRange(1, 5));
  for (const _ of getIpRange(1, 4)) await harness.v1.completeAttempt();
  await harness.call("POST /admin/runs/1/pause");
  harness.cloud.customerAttach(getIp(2));
  await harness.submit([...getIpRange(1, 2), getIp(5)]);
  await harness.v1.failSelfCheck();
  await harness.v1.claim();

  const getCaveats = async (filter) =>
    (await harness.call(`GET /admin/caveats?${filter}`)).caveats.map(({ kind, count, addresses }) =>
      [kind, count, ...addresses].join(" "),
    );
  const control = `control 1 ${getIp(3)}`;
  expect(await getCaveats("run_id=1")).toEqual([
    `failed_elsewhere 1 ${getIp(1)}`,
    `not_free 1 ${getIp(2)}`,
    control,
    "unfinished 1",
  ]);
  expect(await getCaveats(`run_id=1&prefix=${getIp(4)}`)).toEqual(["unfinished 1"]);
  expect(await getCaveats("run_id=1&result=fail")).toEqual(["unfinished 1"]);
  expect(await getCaveats("run_id=1&result=partial")).toEqual(["unfinished 1"]);
  expect(await getCaveats("run_id=1&validator=v1")).toEqual(["unfinished 1"]);
  expect(await getCaveats("run_id=1&result=pass&reason=passed")).toEqual(await getCaveats("run_id=1"));
  expect(await getCaveats("run_id=2")).toEqual(["already_queued 1"]);
  expect(await getCaveats("")).toEqual([control]);
  const csv = await harness.call("GET /admin/export?format=csv&safe=true&all=true");
  expect(csv.match(/^203[\d.]+/gm)).toEqual([getIp(4)]);
  expect((await harness.request("GET /admin/export?format=csv&safe=true&result=fail")).status).toBe(400);
  expect(await harness.call("GET /admin/export?run_id=1&format=addresses&safe=true")).toBe(`${getIp(4)}\n`);
  const report = await harness.call("GET /admin/export?run_id=1&format=html&safe=true");
  expect(report).toMatch(
    /Fit to use: 1 of 4.*Left out\.<\/b> Passing in this run.*left out<\/b><\/td><td class="number">3</s,
  );
});
