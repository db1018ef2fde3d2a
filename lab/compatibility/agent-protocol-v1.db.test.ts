/**
 * Agents are upgraded after the server, so the agent of ipvet 0.1.0 must work with every later server. Each request
 * and expected response here is a literal of that release. Do not adapt one to a server change.
 */
import { expect, onTestFinished, test } from "vitest";
import { createEmptyDatabase } from "../../server/testing/database.ts";
import { systemClock } from "../../shared/clock.ts";
import { SimulatedCloud } from "../cloud/simulated-cloud.ts";
import { waitFor } from "../environment/wait.ts";
import {
  CURRENT_ENTRY_POINT,
  runCommand,
  startServerProcess,
  UNREACHABLE_ECHO_URL,
} from "./server-process.ts";

const ADDRESS = "203.0.113.1";
const FIXED_IP = "10.0.0.11";
const COMMON_OPTIONS = { level: "required", timeout_seconds: 10 };
/** Compared exactly: the agent drops a check that has an unknown option, and the address becomes inconclusive. */
const OUTBOUND_CHECKS = [
  {
    id: "page",
    kind: "http",
    url: "https://example.org/?key=secret",
    redirects: "same_site",
    min_bytes: 0,
    ...COMMON_OPTIONS,
  },
  { id: "port", kind: "tcp", host: "example.org", port: 443, ...COMMON_OPTIONS },
  { id: "mail", kind: "smtp", host: "example.org", port: 25, ...COMMON_OPTIONS },
  { id: "name", kind: "dns", resolver: "192.0.2.53", name: "example.org", type: "A", ...COMMON_OPTIONS },
  { id: "ping", kind: "icmp", host: "example.org", replies: 1, level: "advisory", timeout_seconds: 10 },
];
const INBOUND_CHECKS = [
  { id: "reachable", kind: "inbound_tcp", port: 8080, ...COMMON_OPTIONS },
  { id: "pingable", kind: "inbound_icmp", replies: 1, ...COMMON_OPTIONS },
];

const buildPassReport = ({ id }) => ({
  id,
  status: "pass",
  reason: "ok",
  duration_ms: 12,
  evidence: { bytes: 1 },
});
const buildErrorResponse = (status, code) => ({
  status,
  body: { error: { code, message: expect.any(String) } },
});

async function startServerWithAgents() {
  const installation = { entryPoint: CURRENT_ENTRY_POINT, ...(await createEmptyDatabase()) };
  const adminToken = await runCommand(installation, "token", "create", "test", "--role", "admin");
  const cloud = new SimulatedCloud({ clock: systemClock, random: Math.random });
  cloud.addFloatingIps([ADDRESS]);
  const port = cloud.addPort({ name: "v1", fixedIps: [FIXED_IP] });
  await cloud.listen();
  onTestFinished(() => cloud.close());
  const { client, stop } = await startServerProcess(installation, cloud);
  onTestFinished(stop);

  const admin = client.withToken(adminToken.trim());
  await admin.callRoute("PUT /admin/config/orchestrator", { echo_urls: [UNREACHABLE_ECHO_URL] });
  await admin.callRoute("PUT /admin/profiles/all", { checks: [...OUTBOUND_CHECKS, ...INBOUND_CHECKS] });
  const validatorToken = (await admin.callRoute("POST /admin/validators", { id: "v1", port_id: port.id }))
    .token;
  const proberToken = (await admin.callRoute("POST /admin/probers", { id: "east" })).token;
  const [validator, prober] = [client.withToken(validatorToken), client.withToken(proberToken)];
  return { client, admin, validator, validatorToken, prober };
}

const waitForState = (admin, state) =>
  waitFor(`state ${state}`, async () => {
    const row = await admin.callRoute(`GET /admin/ips/${ADDRESS}`);
    return row.state === state && row;
  });

test("a v1 validator and a v1 prober take an address to its result", async () => {
  const { admin, validator, prober } = await startServerWithAgents();
  const heartbeat = { version: "0.1.0", attempts: [], host_addresses: [FIXED_IP], source_address: FIXED_IP };
  const heartbeatResponse = { abandon: [], interval_seconds: expect.any(Number) };
  expect(
    await validator.callRoute("POST /agent/v1/heartbeat", { role: "validator", ...heartbeat }),
  ).toMatchObject({ slots: [FIXED_IP], ...heartbeatResponse });
  expect(await prober.callRoute("POST /agent/v1/heartbeat", { role: "prober", ...heartbeat })).toMatchObject({
    slots: [],
    ...heartbeatResponse,
  });
  const claim = (wait_seconds) =>
    validator.callRoute("POST /agent/v1/claim", { slot: FIXED_IP, wait_seconds });
  expect(await claim(0)).toMatchObject({ attempt: null });

  await admin.callRoute("POST /admin/runs", { addresses: [ADDRESS], profile: "all" });
  const { attempt } = await claim(16);
  expect(attempt).toMatchObject({
    token: expect.stringMatching(/^.{1,100}$/),
    address: ADDRESS,
    fixed_ip: FIXED_IP,
    control: false,
    state: "self_check",
    nonce: expect.any(String),
    echo_urls: [UNREACHABLE_ECHO_URL],
    fip_settle_seconds: 0,
    self_check_timeout_seconds: 30,
  });
  expect(attempt.checks).toEqual([...OUTBOUND_CHECKS, ...INBOUND_CHECKS]);
  const { token, nonce } = attempt;

  expect(
    await validator.callRoute("POST /agent/v1/self-check", { token, seen_address: ADDRESS }),
  ).toMatchObject({
    proceed: true,
  });
  expect(await claim(1)).toMatchObject({ attempt: { token, state: "checking" } });
  const waitForSites = (wait_seconds) =>
    validator.callRoute("POST /agent/v1/inbound-wait", { token, wait_seconds });
  expect(await waitForSites(0)).toMatchObject({ done: false });

  const probe = await prober.callRoute("POST /agent/v1/probe-claim", { wait_seconds: 15, attempts: [] });
  expect(probe.attempt).toMatchObject({ token: expect.any(String), address: ADDRESS, nonce });
  expect(probe.attempt.checks).toEqual(INBOUND_CHECKS);
  expect(
    await prober.callRoute("POST /agent/v1/probe-claim", {
      wait_seconds: 0,
      attempts: [probe.attempt.token],
    }),
  ).toMatchObject({ attempt: null });
  const siteReports = INBOUND_CHECKS.map(buildPassReport);
  expect(
    await prober.callRoute("POST /agent/v1/probe-result", {
      token: probe.attempt.token,
      checks: siteReports,
    }),
  ).toMatchObject({ accepted: true });
  expect(await waitForSites(3)).toMatchObject({ done: true });

  const validatorReports = [
    ...OUTBOUND_CHECKS.slice(0, -1).map(buildPassReport),
    { id: "ping", status: "fail", reason: "icmp_no_reply", duration_ms: 10_000, evidence: { sent: 50 } },
  ];
  const result = { token, seen_address: ADDRESS, checks: validatorReports };
  // The agent resends a report whose response was lost.
  for (const _ of ["first", "resent"])
    expect(await validator.callRoute("POST /agent/v1/result", result)).toMatchObject({ accepted: true });

  const row = await waitForState(admin, "done");
  expect(row).toMatchObject({ result: "partial", reason: "icmp_no_reply" });
  expect(row.checks).toMatchObject([...validatorReports, ...siteReports]);
  expect((await admin.callRoute("GET /admin/validators")).items).toMatchObject([{ version: "0.1.0" }]);
});

test("a v1 validator is told of a failed self-check, a withdrawn attempt and a rejected token", async () => {
  const { client, admin, validator, prober } = await startServerWithAgents();
  const claim = async () => (await validator.callRoute("POST /agent/v1/claim", { wait_seconds: 30 })).attempt;
  const run = await admin.callRoute("POST /admin/runs", { addresses: [ADDRESS], profile: "self-check" });

  const failure = { token: (await claim()).token, seen_address: null, detail: "The echo timed out." };
  expect(await validator.callRoute("POST /agent/v1/self-check", failure)).toMatchObject({ proceed: false });
  expect(await waitForState(admin, "queued")).toMatchObject({ sc_failures: 1 });

  const { token } = await claim();
  await admin.callRoute(`POST /admin/runs/${run.id}/cancel`);
  expect(await validator.callRoute("POST /agent/v1/heartbeat", { attempts: [token] })).toMatchObject({
    abandon: [token],
  });
  expect(
    await validator.sendRequest("POST /agent/v1/self-check", { token, seen_address: ADDRESS }),
  ).toMatchObject(buildErrorResponse(409, "stale_attempt"));
  expect(await prober.sendRequest("POST /agent/v1/heartbeat", { role: "validator" })).toMatchObject(
    buildErrorResponse(403, "forbidden"),
  );
  expect(await client.withToken("ipvet_unknown").sendRequest("POST /agent/v1/heartbeat", {})).toMatchObject(
    buildErrorResponse(401, "unauthorized"),
  );
});

test("a VM that v1 registration set up can download the agent file", async () => {
  const { client, validatorToken } = await startServerWithAgents();
  const response = await fetch(`${client.serverUrl}/agent/v1/ipvet-agent.cjs`, {
    headers: { authorization: `Bearer ${validatorToken}` },
  });
  expect(response.status).toBe(200);
  expect(await response.text()).toContain("/agent/v1/");
});
