import { text } from "node:stream/consumers";
import { onTestFinished, vi } from "vitest";
import { parseCheck, startHttpServer } from "../../shared/checks/testing/servers.ts";
import { TestClock } from "../../shared/testing/test-clock.ts";

export const TOKEN = "agent-secret";
export const ADDRESS = "203.0.113.5";

export const neverRespond = () => new Promise(() => {});
export const sendError = (response, status, code) =>
  void response.writeHead(status).end(JSON.stringify({ error: { code, message: code } }));

/** Uses each of `responses` once and then `fallback`. One that is a function is called as a handler. */
export const respondInOrder =
  (responses, fallback = neverRespond) =>
  (...args) => {
    const response = responses.shift() ?? fallback;
    return typeof response === "function" ? response(...args) : response;
  };

export const createHeartbeatResponse = (fields) => ({
  slots: ["127.0.0.1"],
  abandon: [],
  interval_seconds: 60,
  ...fields,
});

export const createClaimResponse = ({ checks = [], ...fields }) => ({
  attempt: {
    token: "t1",
    address: ADDRESS,
    fixed_ip: "127.0.0.1",
    control: false,
    state: "self_check",
    checks: checks.map(parseCheck),
    nonce: "nonce-1",
    echo_urls: [],
    fip_settle_seconds: 0,
    self_check_timeout_seconds: 20,
    ...fields,
  },
});

/** Serves the agent protocol with one handler for each route. A handler that returns nothing writes its own response. */
export async function startScriptedServer(handlers) {
  const requests = [];
  const routes = {
    heartbeat: () => createHeartbeatResponse(),
    claim: neverRespond,
    "self-check": ({ seen_address }) => ({ proceed: seen_address === ADDRESS }),
    result: () => ({ accepted: true }),
    "probe-result": () => ({ accepted: true }),
    ...handlers,
  };
  const url = await startHttpServer(async (request, response) => {
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return sendError(response, 401, "unauthorized");
    const route = request.url.replace("/agent/v1/", "");
    const body = JSON.parse(await text(request).catch(() => "{}"));
    requests.push({ route, body, socket: request.socket });
    const output = await routes[route](body, response);
    if (output) response.end(JSON.stringify(output));
  });
  const getBodies = (route) => requests.filter((request) => request.route === route).map(({ body }) => body);

  return {
    url,
    requests,
    getBodies,
    /** Resolves with the body of the nth request to `route`. */
    waitForRequest: (route, nth = 1) =>
      vi.waitUntil(() => getBodies(route)[nth - 1], { timeout: 15_000, interval: 5 }),
  };
}

/** Runs an agent until the test ends, without jitter and on a clock that only the test advances. */
export function startAgent(run, server, options) {
  const logEntries = [];
  const write = (fields, message) => logEntries.push({ ...fields, message });
  const clock = new TestClock();
  const controller = new AbortController();
  const stopped = run({
    server: server.url,
    token: TOKEN,
    clock,
    random: () => 0,
    log: { info: write, warn: write },
    signal: controller.signal,
    ...options,
  });
  onTestFinished(() => {
    controller.abort();
    return stopped;
  });
  return { clock, logEntries };
}
