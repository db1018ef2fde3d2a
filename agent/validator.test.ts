import { expect, test, vi } from "vitest";
import {
  formatVerdict,
  getClosedPort,
  runTestCheck,
  startHttpServer,
  startTcpServer,
} from "../shared/checks/testing/servers.ts";
import {
  ADDRESS,
  createClaimResponse,
  createHeartbeatResponse,
  neverRespond,
  respondInOrder,
  sendError,
  startAgent,
  startScriptedServer,
  TOKEN,
} from "./testing/scripted-server.ts";
import { runValidator } from "./validator.ts";

const startEcho = async (getAddress = () => ADDRESS) => [
  await startHttpServer((_, response) => response.end(getAddress())),
];
const resetConnection = (_, response) => void response.socket.resetAndDestroy();
const probePort = async (port) =>
  formatVerdict(
    await runTestCheck({ kind: "inbound_tcp", port }, { address: "127.0.0.1", nonce: "nonce-1" }),
  );

async function startValidator(attempt, handlers) {
  const server = await startScriptedServer({
    claim: respondInOrder([createClaimResponse({ echo_urls: await startEcho(), ...attempt })]),
    ...handlers,
  });
  return { ...server, ...startAgent(runValidator, server) };
}

test("listens before the self-check is reported, waits for the sites, and repeats the self-check", async () => {
  const port = await getClosedPort();
  let seen = ADDRESS;
  let probed = "";
  const checks = [
    { id: "out", kind: "tcp", host: "127.0.0.1", port: await startTcpServer() },
    { id: "in", kind: "inbound_tcp", port },
    { id: "same-port", kind: "inbound_tcp", port },
  ];
  const server = await startValidator(
    { checks, echo_urls: await startEcho(() => seen) },
    {
      "self-check": async () => {
        probed = await probePort(port);
        return { proceed: true };
      },
      "inbound-wait": respondInOrder([{ done: false }], () => {
        seen = "198.51.100.1";
        return { done: true };
      }),
    },
  );

  await server.waitForRequest("inbound-wait");
  await server.clock.expireTimer(100);
  await server.waitForRequest("claim", 2);
  expect(probed).toBe("pass ok");
  expect(server.getBodies("self-check")).toEqual([{ token: "t1", seen_address: ADDRESS }]);
  expect(server.getBodies("result")).toMatchObject([
    { seen_address: "198.51.100.1", checks: [{ id: "out", status: "pass" }] },
  ]);
  expect(await probePort(port)).toBe("fail inbound_refused");
  expect(new Set(server.requests.map(({ socket }) => socket)).size).toBe(server.requests.length);
  expect(JSON.stringify(server.logEntries)).not.toMatch(new RegExp(`${TOKEN}|t1`));
});

test("queries no echo until fip_settle_seconds have elapsed", async () => {
  const queryTimes = [];
  const echo_urls = await startEcho(() => queryTimes.push(server.clock.monotonicNow()) && ADDRESS);
  const server = await startValidator({ echo_urls, fip_settle_seconds: 1 });
  await server.clock.expireTimer(1000);
  await server.waitForRequest("self-check");
  expect(queryTimes[0]).toBe(1000);
});

test("runs no check after a failed self-check", async () => {
  const getAddress = vi.fn(() => "198.51.100.1");
  const server = await startValidator({
    echo_urls: await startEcho(getAddress),
    self_check_timeout_seconds: 0.5,
  });
  // The first query has completed once its timeout is cancelled.
  await vi.waitUntil(() => getAddress.mock.calls.length > 0 && !server.clock.hasTimer(5000), {
    timeout: 15_000,
  });
  await server.clock.expireTimer(500);
  await server.waitForRequest("claim", 2);
  expect(server.getBodies("self-check")).toMatchObject([{ seen_address: "198.51.100.1" }]);
  expect(server.getBodies("result")).toEqual([]);
});

test("reports a check as unknown if its port is in use", async () => {
  const checks = [{ id: "in", kind: "inbound_tcp", port: await startTcpServer() }];
  const server = await startValidator({ checks }, { "inbound-wait": () => ({ done: true }) });
  expect((await server.waitForRequest("result")).checks).toMatchObject([
    { id: "in", status: "unknown", reason: "listen_failed" },
  ]);
});

test("resumes an attempt in state `checking`, and omits checks of an unsupported kind", async () => {
  const claim = createClaimResponse({ state: "checking", echo_urls: await startEcho() });
  claim.attempt.checks.push({ id: "new", kind: "quic" });
  const server = await startValidator({}, { claim: respondInOrder([claim]) });
  expect(await server.waitForRequest("result")).toEqual({ token: "t1", seen_address: ADDRESS, checks: [] });
  expect(server.getBodies("self-check")).toEqual([]);
});

test("retries a report with back-off after a reset, a timeout, a proxy error and status 503", async () => {
  const result = respondInOrder(
    [
      resetConnection,
      neverRespond,
      (_, response) => void response.writeHead(401).end("<html>"),
      (_, response) => sendError(response, 503, "unavailable"),
    ],
    { accepted: true },
  );
  const server = await startValidator({}, { result });
  await server.clock.expireTimer(50);
  await server.waitForRequest("result", 2);
  for (const ms of [2000, 100, 200, 400]) await server.clock.expireTimer(ms);
  await server.waitForRequest("claim", 2);
  expect(server.getBodies("result")).toEqual(
    Array(5).fill({ token: "t1", seen_address: ADDRESS, checks: [] }),
  );
});

test("retries a claim that gets no response within 3 s", async () => {
  const server = await startValidator(
    {},
    { claim: respondInOrder([neverRespond, createClaimResponse({ echo_urls: await startEcho() })]) },
  );
  await server.waitForRequest("claim");
  for (const ms of [3000, 50]) await server.clock.expireTimer(ms);
  expect(await server.waitForRequest("result")).toMatchObject({ token: "t1" });
});

test("drops an attempt after a stale_attempt error", async () => {
  const server = await startValidator(
    {},
    { result: (_, response) => sendError(response, 409, "stale_attempt") },
  );
  await server.waitForRequest("claim", 2);
  expect(server.getBodies("result")).toHaveLength(1);
});

test("aborts a self-check when a heartbeat response abandons its attempt", async () => {
  const heartbeat = ({ attempts }) => createHeartbeatResponse({ abandon: attempts, interval_seconds: 1 });
  const server = await startValidator({ echo_urls: [await startHttpServer(() => {})] }, { heartbeat });
  await server.clock.waitForTimer(20_000);
  await server.clock.expireTimer(1000);
  await server.waitForRequest("claim", 2);
  expect(server.getBodies("self-check")).toEqual([]);
});

test("claims only for slots that are addresses of its host, and stops when a slot is removed", async () => {
  let slots = ["127.0.0.1", "127.0.0.2", "192.0.2.77"];
  const heartbeat = () => createHeartbeatResponse({ slots, interval_seconds: 0.5 });
  const server = await startValidator({}, { claim: neverRespond, heartbeat });
  await server.waitForRequest("claim", 2);
  for (let count = 0; count < 3; count++) await server.clock.expireTimer(500);
  await server.clock.waitForTimer(500);
  const claimedSlots = server.getBodies("claim").map(({ slot }) => slot);
  expect(claimedSlots.sort()).toEqual(["127.0.0.1", "127.0.0.2"]);
  expect(
    server.logEntries.filter(({ message }) => message.includes("not addresses of this host")),
  ).toMatchObject([{ slots: ["192.0.2.77"] }]);

  slots = ["127.0.0.1"];
  await server.clock.expireTimer(500);
  const { socket } = server.requests.find(({ body }) => body.slot === "127.0.0.2");
  await vi.waitUntil(() => socket.destroyed, { timeout: 15_000 });
});
