import { rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createRecordResolver } from "../../lab/dns-server.ts";
import { parsePrefixRange, toAddress } from "../address.ts";
import { hostNetwork } from "../network.ts";
import { TestClock } from "../testing/test-clock.ts";
import { createServerCheckRunner } from "./server-check-runner.ts";
import { createMmdb } from "./testing/mmdb.ts";
import {
  createTempFilePath,
  formatVerdict,
  parseCheck,
  startServerCheckRunner,
  startTestDnsServer,
} from "./testing/servers.ts";

const address = "203.0.113.5";
const createA = (name, data) => ({ name, type: "A", data });
const createTestEntry = (zone) => createA(`2.0.0.127.${zone}`, "127.0.0.2");

describe("dnsbl", () => {
  const zone = "bl.example.org";
  const listAddress = (data) =>
    createRecordResolver([createTestEntry(zone), createA(`5.113.0.203.${zone}`, data)]);
  const respondWith =
    (data) =>
    ({ name }) => [createA(name, data)];
  const runDnsbl = async (respond, options, clock = new TestClock()) =>
    startServerCheckRunner(hostNetwork, clock)(
      { kind: "dnsbl", zone, resolver: await startTestDnsServer(respond), timeout_seconds: 0.5, ...options },
      address,
    );

  test.each([
    ["does not list it", createRecordResolver([createTestEntry(zone)]), "pass ok"],
    ["lists it", listAddress("127.0.0.4"), "fail dnsbl_listed"],
    ["returns 127.255.255.254", respondWith("127.255.255.254"), "unknown resolver_refused"],
    ["rejects queries after the health test", listAddress("127.255.255.255"), "unknown resolver_refused"],
    ["lists everything", respondWith("127.0.0.2"), "unknown dnsbl_unhealthy"],
    ["lists nothing", () => "NXDOMAIN", "unknown dnsbl_unhealthy"],
    ["returns a parked domain's address", listAddress("192.0.2.80"), "unknown dnsbl_unhealthy"],
    ["is behind a resolver that returns REFUSED", () => "REFUSED", "unknown resolver_refused"],
  ])("a zone that %s", async (_, respond, expected) => {
    expect(formatVerdict(await runDnsbl(respond))).toBe(expected);
  });

  test.each([
    ["A", 500, "unknown resolver_failed"],
    ["TXT", 125, "fail dnsbl_listed"],
  ])("a %s query that times out after %i ms is %s", async (type, timeoutMs, expected) => {
    const clock = new TestClock();
    const report = runDnsbl(
      (query) => (query.type === type ? "drop" : listAddress("127.0.0.2")(query)),
      {},
      clock,
    );
    await clock.expireTimer(timeoutMs);
    expect(formatVerdict(await report)).toBe(expected);
  });

  test("a zone that starts to list everything after its health test is unknown, not a failure", async () => {
    let respond = createRecordResolver([createTestEntry(zone)]);
    const check = { kind: "dnsbl", zone, resolver: await startTestDnsServer((query) => respond(query)) };
    const run = startServerCheckRunner();
    expect(formatVerdict(await run(check, address))).toBe("pass ok");
    respond = respondWith("127.0.0.255");
    expect(formatVerdict(await run(check, address))).toBe("unknown dnsbl_unhealthy");
  });

  test.each([
    [["127.0.0.10"], ["127.0.0.10"], "pass ok"],
    [["127.0.0.10", "127.0.0.11"], ["127.0.0.10/31"], "pass ok"],
    [["127.0.0.11", "127.0.0.12"], ["127.0.0.10/31"], "fail dnsbl_listed"],
    [["127.0.1.1", "127.0.1.2"], ["127.0.1.1"], "fail dnsbl_listed"],
    [["127.0.0.1"], [], "unknown dnsbl_unhealthy"],
    [["127.0.0.1"], ["127.0.0.1"], "pass ok"],
    [["127.0.0.1", "127.0.0.2"], [], "fail dnsbl_listed"],
    [["127.255.255.254"], ["127.0.0.0/8"], "unknown resolver_refused"],
  ])("a combined list that returns %j, with %j ignored, is %s", async (answers, ignore_answers, expected) => {
    // The test entry is on every sublist.
    const records = [createTestEntry(zone), createA(`2.0.0.127.${zone}`, "127.0.0.1")];
    records.push(...answers.map((data) => createA(`5.113.0.203.${zone}`, data)));
    expect(formatVerdict(await runDnsbl(createRecordResolver(records), { ignore_answers }))).toBe(expected);
  });

  const key = "k7Qx2mfp9zr4w8t1c5vb3n6hd0";
  test.each([{ zone: `${key}.${zone}` }, { access_key: key }])(
    "the key in %j is used and never shown",
    async (options) => {
      const keyedZone = `${key.toLowerCase()}.${zone}`;
      const name = `5.113.0.203.${keyedZone}`;
      const report = await runDnsbl(
        createRecordResolver([
          createTestEntry(keyedZone),
          createA(name, "127.0.0.2"),
          { name, type: "TXT", data: `see ${keyedZone}` },
        ]),
        options,
      );
      expect(report).toMatchObject({ reason: "dnsbl_listed", evidence: { text: [`see ***.${zone}`] } });
      expect(JSON.stringify([report, await runDnsbl(() => "SERVFAIL", options)])).not.toMatch(
        new RegExp(key, "i"),
      );
    },
  );

  test("zone health is tested once, and checks share a resolver's rate limit without timing out", async () => {
    const clock = new TestClock();
    const queryTimes = [];
    async function resolve4(name) {
      queryTimes.push(clock.monotonicNow());
      return name === createTestEntry(zone).name ? ["127.0.0.2"] : [];
    }
    const run = startServerCheckRunner({ createResolver: () => ({ resolve4, cancel() {} }) }, clock);
    const check = {
      kind: "dnsbl",
      zone,
      resolver: "127.0.0.1:53",
      rate_per_second: 100,
      timeout_seconds: 0.7,
    };
    const reports = Promise.all(
      Array.from({ length: 100 }, (_, host) => run({ id: `c${host % 2}`, ...check }, `203.0.113.${host}`)),
    );
    await clock.advance(1000);
    expect(new Set((await reports).map(formatVerdict))).toEqual(new Set(["pass ok"]));
    expect(queryTimes).toHaveLength(102);
    expect(queryTimes.at(-1)).toBeGreaterThan(950);
  });

  test("close() ends pending and running checks as unknown", async () => {
    const runner = createServerCheckRunner();
    const check = parseCheck({
      kind: "dnsbl",
      zone,
      resolver: await startTestDnsServer(() => "drop"),
      rate_per_second: 1,
    });
    const reports = Promise.all(Array.from({ length: 200 }, () => runner.run(check, address)));
    await new Promise(setImmediate);
    runner.close();
    expect(new Set((await reports).map(formatVerdict))).toEqual(new Set(["unknown check_interrupted"]));
  });
});

describe("ptr", () => {
  const owner = "5.113.0.203.in-addr.arpa";
  const delegated = "5.0/25.113.0.203.in-addr.arpa";
  const createPtr = (name, data = "mx.example.org") => ({ name, type: "PTR", data });
  const alias = { name: owner, type: "CNAME", data: delegated };
  const forwardRecord = createA("mx.example.org", address);
  const behindAlias = createRecordResolver([alias, createPtr(delegated), forwardRecord]);
  const runPtr = async (respond, options) =>
    formatVerdict(
      await startServerCheckRunner()(
        { kind: "ptr", resolver: await startTestDnsServer(respond), ...options },
        address,
      ),
    );

  test.each([
    ["confirmed", createRecordResolver([createPtr(owner), forwardRecord]), "pass ok"],
    ["behind a CNAME", behindAlias, "pass ok"],
    [
      "behind a CNAME that the server does not follow",
      (query) => (query.name === owner ? [alias] : behindAlias(query)),
      "pass ok",
    ],
    [
      "one of two",
      createRecordResolver([createPtr(owner, "old.example.org"), createPtr(owner), forwardRecord]),
      "pass ok",
    ],
    ["missing", createRecordResolver([]), "fail ptr_missing"],
    [
      "pointing elsewhere",
      createRecordResolver([createPtr(owner), createA("mx.example.org", "192.0.2.1")]),
      "fail ptr_unconfirmed",
    ],
    [
      "with a broken forward zone",
      (query) => (query.type === "PTR" ? [createPtr(owner)] : "SERVFAIL"),
      "unknown resolver_failed",
    ],
    ["behind a resolver that returns REFUSED", () => "REFUSED", "unknown resolver_refused"],
  ])("a name that is %s", async (_, respond, expected) => {
    expect(await runPtr(respond)).toBe(expected);
  });

  const soa = { name: "in-addr.arpa", type: "SOA", data: { mname: "ns.example.org", rname: "example.org" } };
  test.each([
    ["resolves in-addr.arpa", createRecordResolver([soa]), "fail ptr_missing"],
    ["returns NXDOMAIN for every name", () => "NXDOMAIN", "unknown ptr_tree_denied"],
    ["resolves only that name", createRecordResolver([createPtr(owner), forwardRecord]), "pass ok"],
  ])("the server's own resolver, which %s", async (_, respond, expected) => {
    const server = await startTestDnsServer(respond);
    const run = startServerCheckRunner({
      ...hostNetwork,
      createResolver: () => hostNetwork.createResolver({ server }),
    });
    expect(formatVerdict(await run({ kind: "ptr" }, address))).toBe(expected);
  });

  test("the name must match the pattern, and a slow pattern times out", async () => {
    expect(await runPtr(behindAlias, { pattern: "\\.EXAMPLE\\.org$" })).toBe("pass ok");
    expect(await runPtr(behindAlias, { pattern: "^mail" })).toBe("fail ptr_mismatch");
    const longName = createRecordResolver([createPtr(owner, `${"a".repeat(60)}.example.org`)]);
    expect(await runPtr(longName, { pattern: "^(a+)+$" })).toBe("unknown ptr_pattern_too_slow");
  });
});

describe("blocklist", () => {
  function createBlocklist(text) {
    const file = createTempFilePath("list.txt");
    const run = startServerCheckRunner();
    writeFileSync(file, text);
    return { file, checkAddress: (target = address) => run({ kind: "blocklist", file }, target) };
  }

  test("parses comments, ranges, IPv6 entries, CRLF and a BOM", async () => {
    const { checkAddress } = createBlocklist(
      "\ufeff; DROP\r\n198.51.100.0/24 ; SBL1\r\n2001:db8::/32\r\n\r\n203.0.113.4 - 203.0.113.6 # ours\r\n192.0.2.8-9",
    );
    expect(await checkAddress()).toMatchObject({
      status: "fail",
      reason: "blocklist_listed",
      evidence: { line: 5 },
    });
    const reports = await Promise.all(
      ["198.51.100.255", "192.0.2.9", "203.0.113.7"].map((target) => checkAddress(target)),
    );
    expect(reports.map(({ status }) => status)).toEqual(["fail", "fail", "pass"]);
  });

  test.each(["192.0.2.", "192.0.2.1", "192.0.2.0/2", ""])(
    "a list truncated to %j is rejected, and the previous version stays in use",
    async (truncated) => {
      const { file, checkAddress } = createBlocklist(`${address}\n`);
      await checkAddress();
      writeFileSync(file, truncated);
      expect(await checkAddress()).toMatchObject({
        reason: "blocklist_listed",
        evidence: { file_refused: expect.any(String) },
      });
      writeFileSync(file, "192.0.2.15\n");
      expect(await checkAddress()).toMatchObject({ reason: "ok", evidence: { file_refused: undefined } });
    },
  );

  test("an invalid file is unknown, and its content is not quoted", async () => {
    const { file, checkAddress } = createBlocklist("password=hunter2\n");
    const report = await checkAddress();
    expect(formatVerdict(report)).toBe("unknown blocklist_unreadable");
    expect(JSON.stringify(report)).not.toContain("hunter2");
    rmSync(file);
    expect((await checkAddress()).evidence.file_refused).toBe("the file cannot be read (ENOENT)");
    expect(
      formatVerdict(await startServerCheckRunner()({ kind: "blocklist", file: dirname(file) }, address)),
    ).toBe("unknown blocklist_unreadable");
  });

  test("matches a linear scan for overlapping prefixes", async () => {
    const prefix = fc
      .tuple(fc.nat(255), fc.integer({ min: 25, max: 32 }))
      .map(([host, bits]) => `203.0.113.${host}/${bits}`);
    const property = fc.asyncProperty(fc.array(prefix, { minLength: 1 }), async (prefixes) => {
      const { checkAddress } = createBlocklist(`${prefixes.join("\n")}\n`);
      const numbers = Array.from({ length: 256 }, (_, host) => parsePrefixRange("203.0.113.0")[0] + host);
      const reports = await Promise.all(numbers.map((number) => checkAddress(toAddress(number))));
      const isCovered = (number) =>
        prefixes.map(parsePrefixRange).some(([first, last]) => first <= number && number <= last);
      expect(reports.map(({ status }) => status === "fail")).toEqual(numbers.map(isCovered));
    });
    await fc.assert(property, { seed: 1, numRuns: 20 });
  });
});

describe("geo", () => {
  test("checks the country, and keeps the previous database when a new one is truncated", async () => {
    const file = createTempFilePath("country.mmdb");
    const run = startServerCheckRunner();
    const runGeo = async (countries, target = address) =>
      formatVerdict(await run({ kind: "geo", file, countries }, target));
    expect(await runGeo(["DE"])).toBe("unknown geo_unreadable");

    writeFileSync(file, createMmdb(address, { country: { iso_code: "DE" } }));
    expect(await runGeo(["nl", "de"])).toBe("pass ok");
    expect(await runGeo(["NL"])).toBe("fail geo_wrong_country");
    expect(await runGeo(["DE"], "192.0.2.1")).toBe("unknown geo_not_found");

    const nextDatabase = createMmdb(address, { country_code: "NL" });
    writeFileSync(file, nextDatabase.subarray(0, 100));
    expect(await runGeo(["DE"])).toBe("pass ok");
    writeFileSync(file, nextDatabase);
    expect(await runGeo(["NL"])).toBe("pass ok");
  });
});
