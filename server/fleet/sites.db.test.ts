import { expect, test } from "vitest";
import { getIp, startHarness } from "../testing/harness.ts";

const setUp = (settings) => startHarness({ sites: ["east", "west"], settings });
const drainSite = (harness, site, drained = true) =>
  harness.call(`POST /admin/probers/${site}/drain`, { drained });

test("an open run lists its offline sites in silent_sites until they are drained", async () => {
  const harness = await setUp();
  const runs = [await harness.submit([getIp(1)], "general"), await harness.submit([getIp(2)], "self-check")];
  const getSilentSites = () =>
    Promise.all(runs.map(async ({ id }) => (await harness.call(`GET /admin/runs/${id}`)).silent_sites));
  expect(await getSilentSites()).toEqual([[], []]);
  harness.west.silent = true;
  await harness.wait(40);
  expect(await getSilentSites()).toEqual([["west"], []]);
  await drainSite(harness, "west");
  expect(await getSilentSites()).toEqual([[], []]);
});

test("a drained site gets no probes, and a pass becomes partial without a notice", async () => {
  const harness = await setUp();
  expect(await drainSite(harness, "west")).toMatchObject({ id: "west", state: "online", drained: true });
  await harness.submit([getIp(1)], "general");
  await harness.v1.completeAttempt();
  expect(await harness.west.post("probe-claim", {})).toEqual({ attempt: null });
  await harness.east.probe();
  expect(await harness.getRow(getIp(1))).toMatchObject({ result: "partial", reason: "site_drained" });
  expect((await harness.getStatus()).notices).toEqual([]);
  expect((await harness.call("GET /admin/caveats?safe=true")).caveats).toMatchObject([
    { kind: "site_drained", count: 1, left_out: false },
  ]);

  await drainSite(harness, "west", false);
  await harness.call("POST /admin/recheck", { reason: "site_drained" });
  await harness.v1.completeAttempt();
  await Promise.all([harness.east.probe(), harness.west.probe()]);
  expect((await harness.getRow(getIp(1))).result).toBe("pass");
});

test("with every site drained, results are inconclusive and a new run is rejected", async () => {
  const harness = await setUp();
  await harness.submit([getIp(1)], "general");
  await Promise.all([drainSite(harness, "east"), drainSite(harness, "west")]);
  await harness.v1.completeAttempt();
  expect(await harness.getRow(getIp(1))).toMatchObject({ result: "inconclusive", reason: "no_site" });
  expect((await harness.request("POST /admin/runs", { addresses: [getIp(2)] })).body.error).toMatchObject({
    code: "no_prober",
    message: expect.stringContaining("every site is drained"),
  });
});

test.each([
  ["west", "failure_not_retested"],
  ["east", "site_drained"],
])("a failure from %s, once west is drained, becomes %s", async (failingSite, reason) => {
  const harness = await setUp({ control_addresses: [getIp(200)] });
  await harness.submit([getIp(1)], "general");
  for (const failingChecks of [["reachable"], ["reachable"], []]) {
    await harness.v1.completeAttempt();
    for (const site of ["east", "west"]) await harness[site].probe(site === failingSite ? failingChecks : []);
  }
  expect((await harness.getRow(getIp(1))).result).toBe("fail");

  await drainSite(harness, "west");
  await harness.submit([getIp(1)], "general");
  await harness.v1.completeAttempt();
  await harness.east.probe();
  expect(await harness.getRow(getIp(1))).toMatchObject({ result: "partial", reason });
  for (const pair of ["1/compare/2", "2/compare/1"]) {
    expect(await harness.call(`GET /admin/runs/${pair}`)).toMatchObject({ fixed: 0, broken: 0, unclear: 1 });
    expect((await harness.call(`GET /admin/runs/${pair}/unclear`)).items).toMatchObject([
      { address: getIp(1) },
    ]);
  }
});

test("a failed first check attempt from a site that is then drained gives inconclusive", async () => {
  const harness = await setUp();
  await harness.submit([getIp(1)], "general");
  await harness.v1.completeAttempt();
  await Promise.all([harness.east.probe(), harness.west.probe(["reachable"])]);
  await drainSite(harness, "west");
  await harness.v1.completeAttempt();
  await harness.east.probe();
  expect(await harness.getRow(getIp(1))).toMatchObject({ result: "inconclusive", reason: "unconfirmed" });
});

test.each([
  ["pass", "partial", { unchanged: 1 }],
  ["fail", "fail", { broken: 1 }],
])(
  "after site_drained, a server-side check status of %s gives the registry result %s",
  async (status, result, expectedCounts) => {
    const harness = await setUp();
    await drainSite(harness, "west");
    await harness.submit([getIp(1)], "general");
    await harness.v1.completeAttempt();
    await harness.east.probe();
    await harness.call("PUT /admin/profiles/dnsbl", {
      checks: [{ id: "bl", kind: "dnsbl", zone: "bl.example.org" }],
    });
    harness.runServerCheck = async () => ({ status, reason: status === "fail" ? "dnsbl_listed" : undefined });
    await harness.submit([getIp(1)], "dnsbl");
    await expect.poll(async () => (await harness.getRow(getIp(1))).result).toBe(status);
    expect((await harness.call(`GET /admin/registry/${getIp(1)}`)).result).toBe(result);
    expect(await harness.call("GET /admin/runs/1/compare/2")).toMatchObject(expectedCounts);
  },
);
