import { expect, test } from "vitest";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

const getAddresses = ({ items }) => items.map(({ address }) => address);

/** 1 fails in the first run only, 2 in the second only, 3 passes in both, 4 is in use. */
async function setUpTwoRuns() {
  const harness = await startHarness({ validators: 2, settings: { self_check_max_attempts: 1 } });
  harness.cloud.customerAttach(getIp(4));
  await harness.submit(getIpRange(1, 4), "self-check", { name: "=first" });
  await harness.v1.failSelfCheck();
  await harness.v1.completeAttempt();
  await harness.v1.completeAttempt();
  await harness.v1.claim();
  await harness.submit(getIpRange(1, 3));
  await harness.v1.completeAttempt();
  await harness.v2.failSelfCheck();
  await harness.v1.completeAttempt();
  return harness;
}

test("filters select the same results in lists, counts and exports", async () => {
  const harness = await setUpTwoRuns();
  for (const [query, lastOctets] of [
    ["result=fail", [2]],
    ["result=fail&run_id=1", [1]],
    ["result=fail&result=skipped", [2, 4]],
    ["reason=in_use", [4]],
    ["prefix=203.0.113.2/31", [2, 3]],
    ["prefix=203.0.0.0/8&result=pass", [1, 3]],
    ["prefix=203.0.0.0/8&run_id=2", [1, 2, 3]],
    ["prefix=204.0.0.0/8", []],
    ["run_id=1", [1, 2, 3, 4]],
    ["reason=passed&run_id=1", [2, 3]],
    ["validator=v1", [1]],
    ["validator=v1&run_id=2", []],
    ["site=east", []],
  ]) {
    const expected = lastOctets.map(getIp);
    expect(getAddresses(await harness.call(`GET /admin/registry?${query}`)), query).toEqual(expected);
    expect(await harness.call(`GET /admin/count?${query}`)).toEqual({ count: lastOctets.length });
    expect(
      (await harness.call(`GET /admin/export?format=addresses&all=true&${query}`))
        .split("\n")
        .filter(Boolean),
    ).toEqual(expected);
  }
  expect(
    await harness.call("GET /admin/count?source=queue&result=fail&result=pass&result=skipped&stop_at=2"),
  ).toEqual({ count: 2 });
  expect(getAddresses(await harness.call("GET /admin/ips?validator=v2&state=done"))).toEqual([getIp(2)]);
});

test("a comparison of two runs counts and lists the changes", async () => {
  const harness = await setUpTwoRuns();
  expect(await harness.call("GET /admin/runs/1/compare/2")).toEqual({
    fixed: 1,
    broken: 1,
    unchanged: 1,
    unclear: 0,
    only_before: 1,
    only_after: 0,
    same_checks: true,
  });
  expect((await harness.call("GET /admin/runs/1/compare/2/broken")).items).toMatchObject([
    { address: getIp(2), before: { result: "pass" }, after: { reason: "self_check_ceiling" } },
  ]);
});

test("a change is unclear when the earlier run has the newer result", async () => {
  const harness = await setUpTwoRuns();
  await harness.call("POST /admin/recheck", { run_id: 1, prefix: getIp(2) });
  await harness.v1.completeAttempt();
  expect(await harness.call("GET /admin/runs/1/compare/2")).toMatchObject({
    fixed: 1,
    broken: 0,
    unclear: 1,
  });
  expect(await harness.call("GET /admin/runs/2/compare/1")).toMatchObject({
    fixed: 0,
    broken: 1,
    unclear: 1,
  });
  const [{ address, before, after }] = (await harness.call("GET /admin/runs/1/compare/2/unclear")).items;
  expect([address, before.finished_at > after.finished_at]).toEqual([getIp(2), true]);
});

test("results are counted per /24, and matching addresses can be rechecked or deleted", async () => {
  const harness = await setUpTwoRuns();
  const getBlocks = async (query = "") => (await harness.call(`GET /admin/analytics/blocks${query}`)).blocks;
  expect(await getBlocks()).toMatchObject([
    { block: "203.0.113.0/24", pass: 2, fail: 1, skipped: 1, pending: 0 },
  ]);
  expect(await harness.call("POST /admin/recheck", { result: "fail" })).toEqual({
    accepted: 1,
    already_queued: 0,
  });
  expect(await getBlocks("?run_id=2")).toMatchObject([{ pass: 2, fail: 0, pending: 1 }]);
  await harness.v1.completeAttempt();
  expect(await getBlocks()).toMatchObject([{ pass: 3, fail: 0, skipped: 1 }]);

  expect((await harness.request("DELETE /admin/ips?reslt=skipped")).status).toBe(400);
  expect(await harness.call("DELETE /admin/ips?result=skipped")).toEqual({ deleted: 1, releasing: 0 });
  expect(getAddresses(await harness.call("GET /admin/ips"))).toEqual(getIpRange(1, 3));
});

test("results can be filtered by the site from which a check failed", async () => {
  const harness = await startHarness({ sites: ["east", "west"] });
  await harness.call("PUT /admin/profiles/in", {
    checks: [{ id: "in", kind: "inbound_icmp", level: "advisory" }],
  });
  await harness.submit([getIp(1)], "in");
  await harness.v1.completeAttempt();
  await harness.east.probe(["in"]);
  await harness.west.probe();
  expect(getAddresses(await harness.call("GET /admin/registry?site=east"))).toEqual([getIp(1)]);
  expect(getAddresses(await harness.call("GET /admin/registry?site=west"))).toEqual([]);
  expect((await harness.call("GET /admin/analytics")).sites).toMatchObject([
    { site: "east", fail: 1 },
    { site: "west", pass: 1 },
  ]);
});

test("a server-side pass overrides a server-side failure, but not a failure in the cloud", async () => {
  const harness = await startHarness({ settings: { self_check_max_attempts: 1 } });
  await harness.call("PUT /admin/profiles/dnsbl", {
    checks: [{ id: "bl", kind: "dnsbl", zone: "bl.example.org" }],
  });
  const runServerChecks = async (addresses) => {
    const { id } = await harness.submit(addresses, "dnsbl");
    await expect.poll(async () => (await harness.call(`GET /admin/runs/${id}`)).state).toBe("done");
  };
  await harness.submit([getIp(1)]);
  await harness.v1.failSelfCheck();
  harness.runServerCheck = async () => ({ status: "fail", reason: "dnsbl_listed" });
  await runServerChecks([getIp(2)]);
  harness.runServerCheck = async () => ({ status: "pass" });
  await runServerChecks(getIpRange(1, 2));
  expect(await harness.call("GET /admin/export?format=addresses")).toBe(`${getIp(2)}\n`);
  expect((await harness.call("GET /admin/count?result=fail")).count).toBe(1);
  expect(await harness.call("GET /admin/runs/1/compare/3")).toMatchObject({ fixed: 0, unclear: 1 });
  expect((await harness.call("GET /admin/caveats?source=queue")).caveats).toMatchObject([
    { kind: "failed_elsewhere", addresses: [getIp(1)] },
    { kind: "desk_checks_passed", addresses: [getIp(2)] },
  ]);
  await harness.submit([getIp(2)]);
  await harness.v1.completeAttempt();
  expect(await harness.call("GET /admin/export?format=addresses&safe=true&run_id=3")).toBe(`${getIp(2)}\n`);
});

test("a pass has the reason failure_not_retested until the failed check passes", async () => {
  const harness = await startHarness();
  await harness.call("PUT /admin/profiles/dnsbl", {
    checks: [{ id: "bl", kind: "dnsbl", zone: "bl.example.org" }],
  });
  const testWithProfile = async (profile, report?) => {
    harness.runServerCheck = async () => report;
    await harness.submit([getIp(1)], profile);
    if (!report) await harness.v1.completeAttempt();
    await expect.poll(async () => (await harness.getRow(getIp(1))).state).toBe("done");
    return harness.call(`GET /admin/registry/${getIp(1)}`);
  };
  await testWithProfile("dnsbl", { status: "fail", reason: "dnsbl_listed" });
  const notRetested = { result: "pass", reason: "failure_not_retested" };
  expect(await testWithProfile("self-check")).toMatchObject({
    ...notRetested,
    cycles: [{ profile: "self-check" }, { profile: "dnsbl" }],
  });
  await testWithProfile("dnsbl", { status: "unknown", reason: "resolver_failed" });
  expect(await testWithProfile("self-check")).toMatchObject(notRetested);
  expect((await harness.call("GET /admin/caveats")).caveats).toMatchObject([
    { kind: notRetested.reason, addresses: [getIp(1)] },
  ]);
  expect(await harness.call("GET /admin/export?format=csv")).toContain(",4,self-check,");
  await testWithProfile("dnsbl", { status: "pass" });
  expect((await testWithProfile("self-check")).reason).toBe("passed");
});

test.each([
  ["edited", { id: "bl", zone: "new.example.org" }, "passed"],
  ["renamed", { id: "spam", zone: "bl.example.org", timeout_seconds: 3 }, "passed"],
  ["another of its kind", { id: "spam", zone: "new.example.org" }, "failure_not_retested"],
])("the reason after a failed check, when the passing check is %s", async (_, check, reason) => {
  const harness = await startHarness();
  const rounds = [
    [{ id: "bl", zone: "bl.example.org" }, "fail"],
    [check, "pass"],
  ];
  for (const [options, status] of rounds) {
    await harness.call("PUT /admin/profiles/dnsbl", { checks: [{ kind: "dnsbl", ...options }] });
    harness.runServerCheck = async () => ({ status });
    await harness.submit([getIp(1)], "dnsbl");
    await expect.poll(async () => (await harness.getRow(getIp(1))).result).toBe(status);
  }
  expect(Date.parse((await harness.getRow(getIp(1))).checks[0].evidence.checked_at)).toBe(
    harness.clock.now(),
  );
  await harness.submit([getIp(1)]);
  await harness.v1.completeAttempt();
  expect((await harness.getRow(getIp(1))).reason).toBe(reason);
});

test.each([
  [["fail", "fail", "fail", "fail", "fail", "fail"], ["check_never_passed:mx"]],
  [["fail", "fail", "fail", "fail", "unknown"], ["check_unknown:mx"]],
  [["pass", "fail", "fail", "fail", "fail", "fail"], []],
])("an advisory check with the statuses %j raises %j", async (statuses, notices) => {
  const harness = await startHarness();
  const checks = [{ id: "mx", kind: "smtp", host: "mx.example.org", level: "advisory" }];
  await harness.call("PUT /admin/profiles/mx", { checks });
  await harness.submit(getIpRange(1, 10), "mx");
  for (const status of statuses) {
    const attempt = await harness.v1.claim();
    await harness.v1.reportSelfCheck(attempt, attempt.address);
    await harness.v1.reportResult(attempt, [{ id: "mx", status }]);
  }
  expect((await harness.getStatus()).notices).toMatchObject(notices.map((id) => ({ id, count: 1 })));
});
