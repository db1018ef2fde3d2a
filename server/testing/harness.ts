/** The real server and database with a simulated cloud and a virtual clock. Tests act as the agents. */

import { setImmediate as nextTurn } from "node:timers/promises";
import { pino } from "pino";
import { expect, onTestFinished } from "vitest";
import { SimulatedCloud } from "../../lab/cloud/simulated-cloud.ts";
import { createSeededRandom } from "../../lab/random.ts";
import { VirtualClock } from "../../lab/virtual-clock.ts";
import { createHttpServer } from "../api/http.ts";
import { openDatabase } from "../db/open.ts";
import { startOrchestrator } from "../orchestrator.ts";
import { createProvider } from "../providers/factory.ts";
import { createEmptyDatabase } from "./database.ts";

export const ADMIN_TOKEN = "admin-token-for-the-tests";
export const SHARED_ADDRESS = "192.0.2.254";
export const getIp = (host) => `203.0.113.${host}`;
export const getIpRange = (start, end) =>
  Array.from({ length: end - start + 1 }, (_, index) => getIp(start + index));

const ECHO_URL = "http://198.51.100.1:8081/";

export async function startHarness({
  validators = 1,
  sites = [],
  settings = {},
  cloud: cloudOptions = {},
  server: serverOptions = {},
} = {}) {
  const location = await createEmptyDatabase();
  const clock = new VirtualClock();
  const random = createSeededRandom(1);
  const cloud = new SimulatedCloud({ clock, random, sharedAddress: SHARED_ADDRESS, ...cloudOptions });
  cloud.addFloatingIps(getIpRange(1, 200));
  const logged = [];
  const log = pino({ level: "debug" }, { write: (line) => logged.push(JSON.parse(line)) });
  const providerConfig = {
    cloud: cloud.getConfig(),
    loadNamedCloud: (name) => (name === "healer" ? cloud.getConfig(name) : null),
  };
  let instance = null;

  async function start() {
    const database = await openDatabase(location);
    const orchestrator = await startOrchestrator({
      database,
      provider: createProvider(providerConfig, { clock, random, transport: cloud.transport }),
      clock,
      random,
      log,
      queryEcho: async () => {
        if (harness.echoDown) throw new Error("connection refused");
      },
      runServerCheck: async (check, address) => ({
        id: check.id,
        ...(await harness.runServerCheck(check, address)),
      }),
      ...serverOptions,
    });
    const app = await createHttpServer(
      orchestrator.context,
      { adminToken: ADMIN_TOKEN },
      orchestrator.stopping,
    );
    instance = { database, orchestrator, app };
    await clock.advance(0);
  }

  async function stop() {
    if (!instance) return;
    const { database, orchestrator, app } = instance;
    await orchestrator.stop();
    await orchestrator.context.writer.close();
    instance = null;
    await app.close();
    await database.close();
  }

  clock.waitUntilIdle = async () => {
    for (let idleCount = 0; idleCount < 3; idleCount++) {
      await nextTurn();
      const pendingWork = instance?.orchestrator.context.writer.pendingWork;
      if (pendingWork) idleCount = await pendingWork.then(() => -1);
    }
  };

  /** `route` is a method and a path, such as "GET /admin/ips". */
  async function request(route, body, token = ADMIN_TOKEN, headers = {}) {
    const [method, url] = route.split(" ");
    const authorization = token ? { authorization: `Bearer ${token}` } : {};
    const response = await instance.app.inject({
      method,
      url,
      body,
      headers: { ...authorization, ...headers },
    });
    const isJson = response.headers["content-type"]?.includes("json");
    return {
      status: response.statusCode,
      headers: response.headers,
      body: isJson ? response.json() : response.body,
    };
  }

  /** Sends a request, asserts status 200, and runs the background work that it triggers. */
  async function call(route, body, token) {
    const response = await request(route, body, token);
    expect(response.status, JSON.stringify(response.body)).toBe(200);
    await clock.advance(0);
    return response.body;
  }

  const agents = [];
  function addAgent(fields) {
    const post = (name, body) => call(`POST /agent/v1/${name}`, body, agent.token);
    const agent = { ...fields, silent: false, post, sendHeartbeat: () => post("heartbeat", {}) };
    agents.push(agent);
    return agent;
  }

  async function addValidator(id, fixedIps = [`192.0.2.${agents.length + 11}`]) {
    const port = cloud.addPort({ name: id, fixedIps });
    const { token } = await call("POST /admin/validators", { id, port_id: port.id });
    const validator = addAgent({ id, token, port, slot: { portId: port.id, fixedIp: fixedIps[0] } });
    /** The first call starts the attach, and the second fetches the attempt. */
    validator.claim = async (slot) =>
      (await validator.post("claim", { slot })).attempt ?? (await validator.post("claim", { slot })).attempt;
    validator.reportSelfCheck = ({ token }, seen_address) =>
      validator.post("self-check", { token, seen_address });
    validator.reportResult = ({ token, address }, checks = [], seen_address = address) =>
      validator.post("result", { token, seen_address, checks });
    /** Runs a complete attempt, in which the checks in `failingIds` fail. */
    validator.completeAttempt = async (failingIds = [], slot = undefined) => {
      const attempt = await validator.claim(slot);
      await validator.reportSelfCheck(attempt, attempt.address);
      await clock.advance(10);
      const outboundChecks = attempt.checks.filter(({ kind }) => !kind.startsWith("inbound"));
      await validator.reportResult(attempt, buildReports(outboundChecks, failingIds));
      await clock.advance(10);
      return attempt;
    };
    validator.failSelfCheck = async (seenAddress = SHARED_ADDRESS) => {
      const attempt = await validator.claim();
      await validator.reportSelfCheck(attempt, seenAddress);
      await clock.advance(10);
      return attempt;
    };
    await validator.sendHeartbeat();
    return validator;
  }

  async function addSite(id) {
    const site = addAgent(await call("POST /admin/probers", { id }));
    site.probe = async (failingIds = []) => {
      const { attempt } = await site.post("probe-claim", {});
      await site.post("probe-result", {
        token: attempt.token,
        checks: buildReports(attempt.checks, failingIds),
      });
      return attempt;
    };
    await site.sendHeartbeat();
    return site;
  }

  const harness = {
    clock,
    cloud,
    location,
    logged,
    echoDown: false,
    runServerCheck: async () => ({ status: "pass" }),
    get context() {
      return instance.orchestrator.context;
    },
    get app() {
      return instance.app;
    },
    start,
    stop,
    request,
    call,
    addValidator,
    addSite,
    configure: (changes) => call("PUT /admin/config/orchestrator", changes),
    submit: (addresses, profile = "self-check", options = {}) =>
      call("POST /admin/runs", { addresses, profile, ...options }),
    getRow: (address) => call(`GET /admin/ips/${address}`),
    listEvents: async (type) => (await call(`GET /admin/events?limit=1000&type=${type}`)).items,
    getStatus: () => call("GET /admin/status"),
    /** Every slot of every validator claims and passes addresses until `isDone`, or for at most `seconds`. */
    async runValidators(seconds, isDone = async () => (await harness.getStatus()).open_runs === 0) {
      const deadline = clock.monotonicNow() + seconds * 1000;
      while (clock.monotonicNow() < deadline && !(await isDone())) {
        for (const validator of agents.filter(({ port, silent }) => port && !silent)) {
          for (const slot of validator.port.fixedIps) {
            const attempt = await validator.claim(slot);
            if (!attempt) continue;
            await validator.reportSelfCheck(attempt, attempt.address);
            await validator.reportResult(attempt, buildReports(attempt.checks, []));
          }
        }
        await clock.advance(500);
      }
    },
    /** Advances the clock by `seconds`. Agents that are not `silent` send heartbeats. */
    async wait(seconds) {
      for (let remainingSeconds = seconds; remainingSeconds > 0; remainingSeconds -= 10) {
        await clock.advance(Math.min(remainingSeconds, 10) * 1000);
        for (const agent of agents) if (instance && !agent.silent) await agent.sendHeartbeat();
      }
    },
  };

  await start();
  onTestFinished(async () => {
    await stop();
    expect(logged.filter(({ level }) => level >= 50 && !harness.errorsExpected)).toEqual([]);
  });
  await harness.configure({ echo_urls: [ECHO_URL], ...settings });
  for (let number = 1; number <= validators; number++)
    harness[`v${number}`] = await addValidator(`v${number}`);
  for (const site of sites) harness[site] = await addSite(site);
  return harness;
}

const buildReports = (checks, failingIds) =>
  checks.map(({ id }) =>
    failingIds.includes(id) ? { id, status: "fail", reason: "tcp_timeout" } : { id, status: "pass" },
  );
