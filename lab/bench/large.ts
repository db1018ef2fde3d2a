/** A million addresses: import, claims, the console's queries and export, on the built server and both databases. */
import { setTimeout as sleep } from "node:timers/promises";
import { request } from "undici";
import { openDatabase } from "../../server/db/open.ts";
import { toAddress, toNumber } from "../../shared/address.ts";
import { MAX_RUN_ADDRESSES } from "../../shared/contracts/limits.ts";
import { waitFor } from "../environment/wait.ts";
import { createDatabase, startPostgres } from "../postgres.ts";
import { excludeQueueHead, finishAllAddresses, vacuumDatabase } from "./large-seed.ts";
import { type Benchmark, getPercentile, type Measurement } from "./measurement.ts";
import { type Defer, readMemoryMb, withCleanUp } from "./programs.ts";
import { startServerUnderTest, waitUntilReady } from "./server-under-test.ts";

/** No documentation range is large enough. Nothing is ever sent to these addresses. */
const FIRST_ADDRESS = toNumber("10.0.0.0");
const CLAIM_COUNT = 200;
const EXCLUDED_COUNT = 10_000;
const QUERY_REPEAT_COUNT = 20;

const IPS_FILTERS = ["", "state=queued", "state=done", "result=fail", "validator=v7", "site=east"];
const QUERIES = [
  ...[...IPS_FILTERS, "run_id=1&result=skipped"].map((filter) => `ips?${filter}`),
  ...[
    "",
    "cursor=-1979000000",
    "result=fail",
    "result=pass&result=partial",
    "reason=in_use",
    "result=pass&reason=in_use",
    "prefix=10.0.7.0/24&limit=256",
    "validator=v7",
    "validator=v7&result=fail",
    "site=east",
    "site=east&result=pass",
    "run_id=1",
    "run_id=1&result=fail",
    "run_id=1&reason=in_use&prefix=10.0.0.0/16",
    "run_id=1&validator=v7",
    "run_id=2&site=east",
  ].map((filter) => `registry?${filter}`),
  ...[
    "",
    "result=pass",
    "result=fail",
    "run_id=1",
    "run_id=1&result=pass",
    "source=queue",
    "source=queue&state=done",
    "prefix=10.0.0.0/12",
    "validator=v7",
    "site=east",
  ].map((filter) => `count?${filter}&stop_at=10001`),
  ...["registry/10.0.7.7", "caveats", "caveats?run_id=1", "runs", "status", "validators"],
  ...["", "?run_id=1", "/blocks", "/blocks?run_id=1"].map((suffix) => `analytics${suffix}`),
  ...["order=desc", "type=hold_started", "audit=true&order=desc", "address=10.0.7.7"].map(
    (filter) => `events?${filter}`,
  ),
  ...["runs/1/compare/2", "runs/2/compare/1", "runs/1/compare/2/broken"],
];

type Claim = { attempt: { token: string; address: string } };

const listAddresses = (length: number) =>
  Array.from({ length }, (_, index) => toAddress(FIRST_ADDRESS + index));

async function measureMs(callback: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await callback();
  return performance.now() - startedAt;
}

async function startHarness(defer: Defer, postgresUrl: string | undefined) {
  const databaseUrl = postgresUrl && (await createDatabase(postgresUrl));
  const settings = { heartbeat_timeout_seconds: 3600 };
  const server = await startServerUnderTest(defer, { databaseUrl, settings });
  const { cloud, url, api, dataDir } = server;
  cloud.addFloatingIps(listAddresses(2 * EXCLUDED_COUNT));
  const database = await openDatabase({ dataDir, databaseUrl });
  defer(() => database.close());

  const sendRequest = async (method: string, path: string, body?: unknown, token = server.token) => {
    const headers = { authorization: `Bearer ${token}` };
    const text = typeof body === "string" ? body : JSON.stringify(body);
    const response = await request(`${url}/${path}`, { method, headers, body: text });
    if (response.statusCode !== 200)
      throw new Error(`${method} /${path} returned ${response.statusCode}: ${await response.body.text()}`);
    return response.body;
  };
  const callJson = async <Body>(...args: Parameters<typeof sendRequest>) =>
    (await (await sendRequest(...args)).json()) as Body;
  const [claimToken = "", heartbeatToken = ""] = await Promise.all(
    ["v1", "v2"].map(async (id) => {
      const port_id = cloud.addPort({ fixedIps: ["192.0.2.11"] }).id;
      return (await callJson<{ token: string }>("POST", "admin/validators", { id, port_id })).token;
    }),
  );

  const postAsAgent = <Body>(path: string, body: object, token = claimToken) =>
    callJson<Body>("POST", `agent/v1/${path}`, body, token);
  const sendHeartbeat = () => postAsAgent("heartbeat", {}, heartbeatToken);

  return {
    sendRequest,
    callJson,
    waitUntilReady: () => waitUntilReady(`${url}/readyz`),
    databaseUrl,
    database,
    getPeakMegabytes: () => readMemoryMb(server.serverProcess, "VmHWM"),

    /** The median time from a claim to its attached address. */
    async measureClaimMs() {
      await sendHeartbeat();
      const times: number[] = [];
      for (let count = 0; count < CLAIM_COUNT; count++) {
        const startedAt = performance.now();
        const { attempt } = await postAsAgent<Claim>("claim", { wait_seconds: 10 });
        times.push(performance.now() - startedAt);
        const report = { token: attempt.token, seen_address: attempt.address };
        await postAsAgent("self-check", report);
        await postAsAgent("result", report);
      }
      // Seeding bypasses the server, and would finish the run while an attempt is open.
      await waitFor("the last release", async () => (await api.status.get.query()).addresses.in_flight === 0);
      return getPercentile(times, 50);
    },

    /** Runs `callback` while an agent sends heartbeats, and returns its duration and the slowest heartbeat. */
    async measureWithHeartbeats(callback: () => Promise<unknown>) {
      let [isRunning, slowestMs] = [true, 0];
      const heartbeatLoop = (async () => {
        for (; isRunning; await sleep(20)) slowestMs = Math.max(slowestMs, await measureMs(sendHeartbeat));
      })();
      const ms = await measureMs(callback).finally(() => {
        isRunning = false;
      });
      await heartbeatLoop;
      return { seconds: ms / 1000, slowestMs };
    },
  };
}

function withHarness<Value>(
  postgresUrl: string | undefined,
  callback: (harness: Awaited<ReturnType<typeof startHarness>>) => Promise<Value>,
) {
  return withCleanUp(async (defer) => callback(await startHarness(defer, postgresUrl)));
}

const buildRunBody = (count: number) =>
  JSON.stringify({ profile: "self-check", addresses: listAddresses(count) });

async function measureLargeRegistry(
  name: string,
  postgresUrl: string | undefined,
  size: number,
): Promise<Measurement[]> {
  const measurements: Measurement[] = [];
  const baselineMs = await withHarness(postgresUrl, (harness) =>
    harness.callJson("POST", "admin/runs", buildRunBody(1000)).then(harness.measureClaimMs),
  );

  await withHarness(postgresUrl, async (harness) => {
    const measureBulkOperation = async (operation: string, callback: () => Promise<unknown>) => {
      const { seconds, slowestMs } = await harness.measureWithHeartbeats(callback);
      const megabytes = harness.getPeakMegabytes();
      measurements.push({
        name: `${operation}, ${name}`,
        measured: `${seconds.toFixed(1)} s, peak ${megabytes.toFixed(0)} MB, slowest agent call ${slowestMs.toFixed(0)} ms`,
        target: "30 s, 512 MB, 250 ms",
        met: seconds < 30 && megabytes < 512 && slowestMs < 250,
      });
    };
    const measureClaims = async (operation: string) => {
      const ms = await harness.measureClaimMs();
      measurements.push({
        name: `${operation}, ${name}`,
        measured: `${ms.toFixed(1)} ms`,
        baseline: `${baselineMs.toFixed(1)} ms with 1,000 queued`,
        target: "1.5 times",
        met: ms <= 1.5 * baselineMs,
      });
    };

    const count = size.toLocaleString("en");
    const body = buildRunBody(size);
    await measureBulkOperation(`Import of ${count} addresses`, () =>
      harness.callJson("POST", "admin/runs", body),
    );
    await measureClaims(`Claim with ${count} queued`);
    await excludeQueueHead(harness.database, "v1", EXCLUDED_COUNT);
    await measureClaims("The same, with 10,000 at the head excluded");

    await finishAllAddresses(harness.database);
    // Autovacuum would have run during the hours that such a run takes.
    if (harness.databaseUrl) await vacuumDatabase(harness.databaseUrl);
    // Seeding has held the write lock for longer than the idle connections' timeout.
    await harness.waitUntilReady();
    const createExporter = (query: string) => async () =>
      (await harness.sendRequest("GET", `admin/export?run_id=1&${query}`)).forEach(() => {});
    for (const format of ["addresses", "csv"])
      await measureBulkOperation(`Export as ${format}`, createExporter(`all=true&format=${format}`));
    const exportSafely = createExporter("safe=true&format=addresses");
    await measureBulkOperation("Safe export, with 20,000 in the cloud", exportSafely);

    const p95 = new Map<string, number>();
    const { slowestMs } = await harness.measureWithHeartbeats(async () => {
      for (const query of QUERIES) {
        const times: number[] = [];
        const readPage = async () => (await harness.sendRequest("GET", `admin/${query}`)).arrayBuffer();
        while (times.length < QUERY_REPEAT_COUNT) times.push(await measureMs(readPage));
        const [medianMs, p95Ms] = [getPercentile(times, 50), getPercentile(times, 95)];
        p95.set(query, p95Ms);
        console.error(`${name} ${query}: median ${medianMs.toFixed(0)} ms, p95 ${p95Ms.toFixed(0)} ms`);
      }
    });
    const [slowest, ms] = [...p95].reduce((a, b) => (b[1] > a[1] ? b : a));
    measurements.push({
      name: `${QUERIES.length} list, map and analytics queries, ${name}`,
      measured: `slowest p95 ${ms.toFixed(0)} ms (\`${slowest}\`), median p95 ${getPercentile([...p95.values()], 50).toFixed(0)} ms, slowest agent call ${slowestMs.toFixed(0)} ms`,
      target: "100 ms",
      met: ms < 100 && slowestMs < 250,
    });
  });
  return measurements;
}

const getAddressCount = (quick: boolean) => (quick ? MAX_RUN_ADDRESSES / 8 : MAX_RUN_ADDRESSES);

export const measureLargeSqlite: Benchmark = ({ quick }) =>
  measureLargeRegistry("SQLite", undefined, getAddressCount(quick));

export const measureLargePostgres: Benchmark = async ({ quick }) => {
  const postgres = await startPostgres();
  return measureLargeRegistry("PostgreSQL", postgres.url, getAddressCount(quick)).finally(postgres.remove);
};
