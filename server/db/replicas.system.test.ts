/** Tests of several replicas on one PostgreSQL database. lab/soak/ tests the same with separate processes. */
import { once } from "node:events";
import { connect, createServer } from "node:net";
import fc from "fast-check";
import { pino } from "pino";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { createDatabase, startPostgres } from "../../lab/postgres.ts";
import { systemClock } from "../../shared/clock.ts";
import { loadLiveState } from "../state/live-state.ts";
import { Writer } from "../state/writer.ts";
import { openPostgresql } from "./postgresql.ts";

const WAIT_OPTIONS = { timeout: 120_000 };
let serverUrl = "";
beforeAll(async () => {
  const postgres = await startPostgres({ durable: false });
  serverUrl = postgres.url;
  return postgres.remove;
});

async function startReplica(url) {
  const database = await openPostgresql(url);
  const writer = new Writer(database, systemClock, Math.random, pino({ level: "silent" }));
  const stop = new AbortController();
  database.watch(() => writer.run(() => {}).catch(() => {}), stop.signal);
  onTestFinished(async () => {
    stop.abort();
    await writer.close();
    await database.close();
  });
  return { database, writer };
}

async function startReplicaPair(firstUrl, secondUrl = firstUrl) {
  const replicas = [await startReplica(firstUrl), await startReplica(secondUrl)];
  await vi.waitUntil(() => replicas.every(({ writer }) => writer.hasPeers), WAIT_OPTIONS);
  return replicas;
}

test("options in the URL take effect, except those that would weaken durability or change isolation", async () => {
  const settings = {
    work_mem: "7MB",
    synchronous_commit: "off",
    default_transaction_isolation: "serializable",
  };
  const options = Object.entries(settings).map(([name, value]) => `-c ${name}=${value}`);
  const url = `${(await createDatabase(serverUrl)).replace("@", ":100% secret@")}?options=${encodeURIComponent(options.join(" "))}`;
  const statement = `SELECT ${Object.keys(settings).map((name) => `current_setting('${name}') AS ${name}`)}`;
  const { database } = await startReplica(url);
  expect(await database.transaction((db) => db.$queryRawUnsafe(statement))).toEqual([
    { work_mem: "7MB", synchronous_commit: "on", default_transaction_isolation: "read committed" },
  ]);
  await expect(database.reader.$executeRawUnsafe("DELETE FROM events")).rejects.toThrow(/read-only/);
});

test("hash joins are disabled only within $withNestedLoopJoins", async () => {
  const { reader } = (await startReplica(await createDatabase(serverUrl))).database;
  const getSetting = (db) => db.$queryRawUnsafe("SHOW enable_hashjoin");
  expect(await reader.$withNestedLoopJoins(getSetting)).toEqual([{ enable_hashjoin: "off" }]);
  expect(await getSetting(reader)).toEqual([{ enable_hashjoin: "on" }]);
});

/** A TCP proxy to the database that can drop the traffic of its open connections without a reset. */
async function startFaultyProxy(url) {
  const sockets = [];
  const proxy = {
    stallAfterBytes: Number.POSITIVE_INFINITY,
    dropTraffic: () => sockets.map((socket) => socket.unpipe()),
  };
  const server = createServer((downstream) => {
    const upstream = connect(new URL(url).port, "127.0.0.1");
    sockets.push(...[downstream, upstream].map((socket) => socket.on("error", () => {})));
    downstream.pipe(upstream).pipe(downstream);
    downstream.on("data", () => downstream.bytesRead > proxy.stallAfterBytes && downstream.unpipe());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  proxy.closeConnections = () => sockets.map((socket) => socket.destroy());
  onTestFinished(() => void server.close());
  return Object.assign(proxy, { url: url.replace(/:\d+/, `:${server.address().port}`) });
}

const addSite = (tx, id, version = null) =>
  tx.probers.put({ id, drained: false, unreachable: false, version, created_at: 1, last_seen_at: null });

const getContents = ({ partitions, tables }) => ({
  heads: partitions.getHeads(),
  cells: [tables.system.current, tables.settings.current],
  rows: [tables.probers, tables.queue].map((table) => new Set(table.getAll())),
});

test("replicas follow each other's commits without reloading, and end with the same state as the database", async () => {
  const replicas = await startReplicaPair(await createDatabase(serverUrl));
  const createRow = (id, state) => ({
    ...{
      registry_id: id,
      sequence: id,
      state,
      queue_partition: state === "queued" ? `queue_partition${id % 3}` : null,
    },
    ...{ run_id: 1, cycle_id: id, cycle_number: 1, sc_failures: 0, sc_round_start_attempt: 1 },
    ...{
      retry_count: 0,
      last_attempt: 0,
      submitted_at: 0,
      queued_at: 0,
      server_checks_pending: false,
      remove: false,
    },
    ...{
      waits_for: null,
      result: null,
      reason: null,
      failed_check_attempt: null,
      previous: null,
      finished_at: null,
    },
    ...{ failures: [], checks: [], replaced: null, unreachable_validators: null },
  });
  const commands = [
    (tx, n) => addSite(tx, `site${n % 5}`, `"${n}\\`),
    (tx, n) => tx.probers.delete({ id: `site${n % 5}` }),
    (tx, n) => tx.settings.update({ max_retries: n % 20 }),
    (tx, n) => Array.from({ length: 60 }, (_, index) => tx.queue.put(createRow(n + index, "queued"))),
    (tx) => tx.partitions.getHeads().map((head) => tx.queue.put(createRow(head.registry_id, "checking"))),
    (tx) => tx.queue.getAll().map(({ registry_id }) => tx.queue.put(createRow(registry_id, "done"))),
  ];
  const getTables = () => Promise.all(replicas.map(({ writer }) => writer.run((tx) => tx.probers)));
  const loaded = await getTables();

  const step = fc.tuple(fc.nat(1), fc.nat(commands.length - 1), fc.nat(500));
  for (const [replicaIndex, commandIndex, n] of fc.sample(step, { seed: 3, numRuns: 80 }))
    await replicas[replicaIndex].writer.run((tx) => commands[commandIndex](tx, n));

  const stored = getContents(await loadLiveState(replicas[0].database.reader));
  for (const { writer } of replicas)
    expect(await writer.run((tx) => getContents({ partitions: tx.partitions, tables: tx }))).toEqual(stored);
  expect((await getTables()).map((table, index) => table === loaded[index])).toEqual([true, true]);
});

test("a commit that is missing from the journal triggers a reload", async () => {
  const url = await createDatabase(serverUrl);
  const [first, second] = await startReplicaPair(url);
  // An administration command writes no journal entry.
  const command = await openPostgresql(url);
  await new Writer(command, systemClock, Math.random, pino({ level: "silent" })).run((tx) =>
    addSite(tx, "a"),
  );
  await command.close();
  await first.writer.run((tx) => addSite(tx, "b"));
  expect(await second.writer.run((tx) => tx.probers.size)).toBe(2);
});

test("a replica that stalls while sending a statement loses the write lock", async () => {
  const url = await createDatabase(serverUrl);
  const proxy = await startFaultyProxy(url);
  const [stalling, other] = await startReplicaPair(proxy.url, url);
  let locked = false;
  proxy.stallAfterBytes = 200_000;
  const stalled = stalling.writer.run((tx) => {
    locked = addSite(tx, "lost", "x".repeat(4_000_000));
  });
  await vi.waitUntil(() => locked, WAIT_OPTIONS);

  const startedAt = performance.now();
  expect(await other.writer.run((tx) => addSite(tx, "kept") && tx.probers.size)).toBe(1);
  expect(performance.now() - startedAt).toBeLessThan(45_000);
  proxy.stallAfterBytes = Number.POSITIVE_INFINITY;
  proxy.closeConnections();
  // The command is rejected, or retried if it shared its transaction with another.
  await stalled.catch(() => {});
  expect(await stalling.writer.run((tx) => tx.probers.get("kept"))).toBeDefined();
});

test("a replica whose connections are all half-open reconnects, and receives commit notifications again", async () => {
  const url = await createDatabase(serverUrl);
  const proxy = await startFaultyProxy(url);
  const [partitioned, other] = await startReplicaPair(proxy.url, url);
  await partitioned.writer.run(() => {});
  proxy.dropTraffic();
  await other.writer.run((tx) => addSite(tx, "added"));
  const site = await partitioned.writer.waitUntil((state) => state.probers.get("added"), 100_000);
  proxy.closeConnections();
  expect(site).toMatchObject({ id: "added" });
});
