import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createEmptyDatabase, createTempDirectory } from "../testing/database.ts";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";
import { openDatabase } from "./open.ts";

test("migrating a populated database twice more changes nothing", async () => {
  const harness = await startHarness({ validators: 2, settings: { self_check_max_attempts: 9 } });
  await harness.submit(getIpRange(1, 2));
  await harness.v1.failSelfCheck();
  await harness.v2.completeAttempt();
  const readContents = () =>
    Promise.all(
      ["config/orchestrator", "ips", `registry/${getIp(1)}`].map((path) =>
        harness.call(`GET /admin/${path}`),
      ),
    );
  const before = await readContents();
  for (const _ of [1, 2]) {
    await harness.stop();
    await harness.start();
    expect(await readContents()).toEqual(before);
  }
});

test.each([
  ["INSERT INTO migrations VALUES ('9999_future', 'x')", /from a newer ipvet/],
  ["UPDATE migrations SET checksum = 'x'", /different migration/],
])("a database with an unknown or modified migration is rejected: %s", async (change, message) => {
  const location = await createEmptyDatabase();
  const database = await openDatabase(location);
  await database.transaction((db) => db.$executeRawUnsafe(change));
  await database.close();
  await expect(openDatabase(location)).rejects.toThrow(message);
});

test("commits are synchronous", async () => {
  const database = await openDatabase(await createEmptyDatabase());
  const [statement, expected] =
    database.dialect === "sqlite" ? ["PRAGMA synchronous", 2n] : ["SHOW synchronous_commit", "on"];
  const [row] = await database.transaction((db) => db.$queryRawUnsafe(statement));
  await database.close();
  expect(Object.values(row)).toEqual([expected]);
});

test("the data directory and the database file are accessible only to their owner", async () => {
  const dataDir = join(createTempDirectory(), "data");
  await (await openDatabase({ dataDir })).close();
  expect([dataDir, join(dataDir, "ipvet.db")].map((path) => statSync(path).mode & 0o077)).toEqual([0, 0]);
});
