import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { createCompute } from "../../server/providers/openstack/nova.ts";
import { systemClock } from "../../shared/clock.ts";
import { serveOnLoopback } from "../loopback.ts";
import { startTestEnvironment } from "./environment.ts";
import { waitFor, waitForRun } from "./wait.ts";

const getAddress = (host) => `203.0.113.${host}`;

async function setUp(options = {}) {
  const env = await startTestEnvironment(options);
  onTestFinished(env.close);
  env.cloud.addFloatingIps([1, 2, 3, 4, 5, 6].map(getAddress));
  async function runChecks(addresses, checks) {
    await env.fleet.waitUntilConnected();
    await env.api.profiles.put.mutate({ name: "test", checks });
    const { id } = await env.api.runs.create.mutate({ addresses, profile: "test" });
    await waitForRun(env.api, id);
    return (await env.api.ips.list.query({ run_id: id })).items;
  }
  return { ...env, runChecks };
}

test("pings and connections follow each slot's address, and are dropped only where it is blocked", async () => {
  const { fleet, external, cloud, runChecks } = await setUp();
  external.defects.set(getAddress(2), { blockedInbound: ["far"] });
  await fleet.addValidator("v1", { slots: 3 });
  await fleet.addSite("near");
  await fleet.addSite("far");

  const rows = await runChecks(
    ["203.0.113.1-4"],
    [
      { id: "tcp", kind: "inbound_tcp", timeout_seconds: 2 },
      { id: "ping", kind: "inbound_icmp", timeout_seconds: 2 },
    ],
  );
  expect(rows.map(({ result }) => result)).toEqual(["pass", "fail", "pass", "pass"]);
  const failed = rows[1].checks.filter(({ status }) => status !== "pass");
  expect(failed.map(({ site, reason }) => `${site} ${reason}`).sort()).toEqual([
    "far inbound_no_ping_reply",
    "far inbound_timeout",
  ]);
  expect(cloud.listAttachments()).toEqual([]);
});

test("an unrouted address fails its self-check, and the next address passes", async () => {
  const settings = { self_check_timeout_seconds: 2, self_check_max_attempts: 1 };
  const { fleet, external, runChecks } = await setUp({ settings });
  external.defects.set(getAddress(1), { unrouted: true });
  await fleet.addValidator("v1");
  expect(await runChecks(["203.0.113.1-2"], [])).toMatchObject([
    { reason: "self_check_ceiling" },
    { result: "pass" },
  ]);
});

test("server-side checks without a resolver option use the environment's resolver, in a run and in tryCheck", async () => {
  const { api, external, runChecks } = await setUp();
  external.defects.set(getAddress(2), { noPtr: true });
  const reverse = { id: "reverse", kind: "ptr" };
  expect(await runChecks(["203.0.113.1-2"], [reverse])).toMatchObject([
    { result: "pass" },
    { reason: "ptr_missing" },
  ]);
  expect(await api.profiles.tryCheck.mutate({ check: reverse, address: getAddress(3) })).toMatchObject({
    status: "pass",
    evidence: { names: ["3.113.0.203.cloud.example.org"] },
  });
});

test("a key in a URL's query is sent to the web server, and appears in no evidence, event or export", async () => {
  const { api, fleet, server, token, runChecks } = await setUp();
  const requestedUrls = [];
  const site = await serveOnLoopback(
    createServer(({ url }, response) => {
      requestedUrls.push(url);
      if (url.startsWith("/?")) response.writeHead(302, { location: `/moved/pagesecret${url}` });
      response.end(`No page ${url}`);
    }),
  );
  onTestFinished(site.close);
  await fleet.addValidator("v1");
  const page = { id: "page", kind: "http", url: `${site.origin}/?key=pagesecret`, body_contains: "Welcome" };
  const outputs = [
    await runChecks([getAddress(1)], [page]),
    await api.registry.get.query({ ip: getAddress(1) }),
  ];
  for (const path of ["events", "doctor", "export?format=json", "export?format=html"]) {
    const response = await fetch(`${server.url}/admin/${path}`, {
      headers: { authorization: `Bearer ${token}` },
    });
    expect(response.status, path).toBe(200);
    outputs.push(await response.text());
  }
  expect(requestedUrls).toContain("/?key=pagesecret");
  expect(outputs.at(-1)).toContain("No page /moved/***/?key=***");
  expect(JSON.stringify(outputs)).not.toContain("pagesecret");
});

test("a reboot restarts a stopped validator", async () => {
  const { api, cloud, fleet, runChecks } = await setUp({ settings: { heartbeat_timeout_seconds: 2 } });
  const validator = await fleet.addValidator("v1");
  await fleet.waitUntilConnected();
  await validator.stop();
  await waitFor(
    "the validator to be unreachable",
    async () => (await api.validators.list.query({})).items[0].state === "unreachable",
  );

  const healer = createCompute(cloud.getConfig("healer"), { clock: systemClock, random: Math.random });
  onTestFinished(() => healer.close());
  await healer.reboot(validator.port.serverId);
  expect(await runChecks([getAddress(1)], [])).toMatchObject([{ result: "pass" }]);
});

test("close stops the listener and removes the data directory", async () => {
  const { server, dataDir, close } = await setUp();
  expect(existsSync(dataDir)).toBe(true);
  await close();
  expect(existsSync(dataDir)).toBe(false);
  await expect(fetch(`${server.url}/healthz`)).rejects.toMatchObject({ cause: { code: "ECONNREFUSED" } });
});
