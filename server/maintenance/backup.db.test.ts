import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { readMigrations } from "../db/migrations.ts";
import { openStore } from "../db/open.ts";
import { createEmptyDatabase, createTempDirectory } from "../testing/database.ts";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";
import { backUp } from "./backup.ts";
import { restore, verifyBackup } from "./restore.ts";
import { readAllTables, startWithHistory } from "./testing/history.ts";

const actor = "local:test";
const createBackupPath = () => join(createTempDirectory(), "ipvet.backup");

async function createBackup(harness) {
  const file = createBackupPath();
  await backUp(harness.location, file);
  return file;
}

async function executeSql(location, sql) {
  const store = await openStore(location, "exclusive");
  await store.execute(`${sql}; COMMIT`);
  await store.close();
}

test("every row of every model survives a round trip through SQLite, and the server resumes", async () => {
  const harness = await startWithHistory();
  const history = await harness.call(`GET /admin/registry/${getIp(1)}`);
  const [first, second] = [await createBackup(harness), createBackupPath()];
  await harness.stop();
  const { events, system_state, ...before } = await readAllTables(harness.location);

  const sqlite = { dataDir: join(createTempDirectory(), "new") };
  const { tables } = await restore(sqlite, first, { actor });
  await backUp(sqlite, second);
  await restore(harness.location, second, { actor, force: true });

  const models = [...readFileSync("prisma/schema.prisma", "utf8").matchAll(/@@map\("(\w+)"\)/g)];
  expect(Object.keys(tables)).toEqual(models.map(([, table]) => table).sort());
  const restored = expect.objectContaining({ type: "backup_restored", actor });
  expect(await readAllTables(harness.location)).toEqual({
    ...before,
    events: [...events, restored, restored],
    system_state: [{ ...system_state[0], revision: system_state[0].revision + 2 }],
  });
  const modes = [first, sqlite.dataDir, join(sqlite.dataDir, "ipvet.db")].map(
    (path) => statSync(path).mode & 0o777,
  );
  expect(modes).toEqual([0o600, 0o700, 0o600]);

  await harness.start();
  expect(await harness.call(`GET /admin/registry/${getIp(1)}`)).toEqual(history);
  await harness.submit([getIp(3)]);
  await harness.v1.completeAttempt();
  expect(await harness.getRow(getIp(3))).toMatchObject({ result: "pass" });
});

test("a snapshot is consistent, and does not block the server's writes", async () => {
  const harness = await startHarness();
  await harness.submit(getIpRange(1, 2));
  const snapshot = await openStore(harness.location, "snapshot");
  await snapshot.listTables();
  await harness.submit(getIpRange(3, 9));
  const rows = [];
  for await (const batch of snapshot.readRows("ip_queue")) rows.push(...batch);
  await snapshot.close();
  expect(rows).toHaveLength(2);
});

test("restored open attempts count as no failure, and detach only addresses that are still on their slot", async () => {
  const harness = await startHarness({ validators: 3, sites: ["east"] });
  await harness.submit(getIpRange(1, 3), "general");
  const [released, taken, stillAttached] = [
    await harness.v1.claim(),
    await harness.v2.claim(),
    await harness.v3.claim(),
  ];
  await harness.v2.reportSelfCheck(taken, taken.address);
  const file = await createBackup(harness);

  for (const { address } of [released, taken]) await harness.call(`DELETE /admin/ips/${address}`);
  await harness.stop();
  const customer = harness.cloud.customerAttach(taken.address);
  expect(await restore(harness.location, file, { actor, force: true })).toMatchObject({
    interrupted_attempts: 3,
  });
  await harness.start();

  expect(await harness.east.post("probe-claim", {})).toEqual({ attempt: null });
  await harness.wait(1);
  const requeued = { state: "queued", sc_failures: 0, retry_count: 0 };
  expect(await harness.getRow(released.address)).toMatchObject(requeued);
  expect(await harness.getRow(stillAttached.address)).toMatchObject(requeued);
  expect(await harness.getRow(taken.address)).toMatchObject({ result: "skipped", reason: "in_use" });
  expect(harness.cloud.listAttachments()).toEqual([{ ...customer, address: taken.address }]);
});

test("restore rejects a database that is in use, holds data, or holds unknown tables", async () => {
  const harness = await startHarness();
  const file = await createBackup(harness);
  await harness.submit([getIp(1)]);
  await expect(restore(harness.location, file, { actor, force: true })).rejects.toThrow(
    "Stop every server first",
  );
  await harness.stop();
  await expect(restore(harness.location, file, { actor })).rejects.toThrow("pass --force");
  await executeSql(harness.location, "CREATE TABLE invoices (id INTEGER)");
  await expect(restore(harness.location, file, { actor, force: true })).rejects.toThrow(
    "does not know (invoices)",
  );
  expect((await readAllTables(harness.location)).runs).toHaveLength(1);
  expect((await backUp(harness.location, createBackupPath())).tables).not.toHaveProperty("invoices");
});

test("restoring a corrupt, truncated, newer or invalid backup leaves the database unchanged", async () => {
  const harness = await startWithHistory();
  const file = await createBackup(harness);
  await harness.stop();
  const before = await readAllTables(harness.location);
  const original = readFileSync(file);
  const editBackup = (from, to) => gzipSync(String(gunzipSync(original)).replace(from, to));

  for (const [content, expectedMessage] of [
    [original.subarray(0, -4), "unexpected end of file"],
    [
      Buffer.concat([original.subarray(0, -8), Buffer.alloc(4), original.subarray(-4)]),
      "incorrect data check",
    ],
    ["203.0.113.0/24\n", "incorrect header check"],
    ["", "Cannot read"],
    [gzipSync("{}\n"), "it has no header"],
    [editBackup(/^\{"table":"validators".*\n/m, ""), "it has 0 of the 2 rows of validators"],
    [
      editBackup('"migrations":[', '"migrations":[{"name":"9999_later","checksum":""},'),
      "from a newer ipvet",
    ],
    [editBackup('{"id":"v2",', '{"id":"v1",'), /unique/i],
  ]) {
    writeFileSync(file, content);
    await expect(restore(harness.location, file, { actor, force: true })).rejects.toThrow(expectedMessage);
    expect(await readAllTables(harness.location)).toEqual(before);
  }
  await expect(verifyBackup(createBackupPath())).rejects.toThrow("no such file");
});

test("a later release restores this one's backup, and migrates its rows", async () => {
  const harness = await startWithHistory();
  const sql = `ALTER TABLE validators RENAME COLUMN binding TO port;
               CREATE TABLE "ports" AS SELECT port FROM validators;`;
  const getMigrations = (dialect) => [...readMigrations(dialect), { name: "9999_ports", sql, checksum: "" }];
  const later = await createEmptyDatabase();
  await restore(later, await createBackup(harness), { actor, getMigrations });

  const { ports } = await readAllTables(later);
  expect(ports.map(({ port }) => port).sort()).toEqual([harness.v1.port.id, harness.v2.port.id].sort());
  await expect(backUp(later, createBackupPath())).rejects.toThrow("from a newer ipvet");
});

test("both dialects have the same migrations, as a restore from one into the other assumes", () => {
  const getNames = (dialect) => readMigrations(dialect).map(({ name }) => name);
  expect(getNames("sqlite")).toEqual(getNames("postgresql"));
});

test("backup replaces only a backup, only when forced, and only with a complete one", async () => {
  const harness = await startHarness();
  const directory = createTempDirectory();
  const [file, notes] = [join(directory, "a.backup"), join(directory, "notes.txt")];
  await backUp(harness.location, file);
  const first = readFileSync(file);
  writeFileSync(notes, "mine");
  await harness.submit(["10.0.0.0/20"]);

  await expect(backUp(harness.location, file)).rejects.toThrow("pass --force");
  await expect(backUp(harness.location, notes, { force: true })).rejects.toThrow("is not a backup");
  await expect(backUp(harness.location, join(directory, "no/such"))).rejects.toThrow("No backup was written");
  const controller = new AbortController();
  const onProgress = (done) => done > 1000 && controller.abort();
  await expect(
    backUp(harness.location, file, { force: true, signal: controller.signal, onProgress }),
  ).rejects.toThrow("aborted");
  expect(readdirSync(directory)).toEqual(["a.backup", "notes.txt"]);
  expect(readFileSync(file)).toEqual(first);

  await backUp(harness.location, file, { force: true });
  expect((await verifyBackup(file)).header.tables.ip_queue).toBe(4096);
});

test("backup fails with not_found if the database does not exist", async () => {
  const file = createBackupPath();
  await expect(backUp(await createEmptyDatabase(), file)).rejects.toMatchObject({ code: "not_found" });
  expect(existsSync(file)).toBe(false);
});
