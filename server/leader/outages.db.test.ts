import { expect, test, vi } from "vitest";
import { openDatabase } from "../db/open.ts";
import { getIp, startHarness } from "../testing/harness.ts";

test("the lock holder reacquires leadership after another server increments the epoch", async () => {
  const harness = await startHarness();
  harness.errorsExpected = true;
  await harness.context.writer.run((tx) => tx.system.update({ epoch: tx.system.current.epoch + 1 }));
  await harness.wait(3);
  await harness.submit([getIp(1)]);
  await harness.v1.completeAttempt();
  expect(await harness.getRow(getIp(1))).toMatchObject({ result: "pass" });
});

test("time during which the database rejects writes does not count towards a lease", async () => {
  const harness = await startHarness({ settings: { lease_seconds: 20, heartbeat_timeout_seconds: 20 } });
  harness.errorsExpected = true;
  await harness.submit([getIp(1)]);
  await harness.v1.claim();
  const executeSql = async (statement) => {
    const database = await openDatabase(harness.location);
    await database.transaction((db) => db.$executeRawUnsafe(statement));
    await database.close();
  };
  // Every commit that changes anything writes this table.
  const [rejectWritesSql, acceptWritesSql] = harness.location.databaseUrl
    ? [
        "ALTER TABLE system_state ADD CONSTRAINT full_disk CHECK (false) NOT VALID",
        "ALTER TABLE system_state DROP CONSTRAINT full_disk",
      ]
    : [
        "CREATE TRIGGER full_disk BEFORE UPDATE ON system_state BEGIN SELECT RAISE(ABORT, 'full'); END",
        "DROP TRIGGER full_disk",
      ];

  await executeSql(rejectWritesSql);
  expect((await harness.request("POST /agent/v1/heartbeat", {}, harness.v1.token)).status).toBe(503);
  await harness.clock.advance(18_000);
  await executeSql(acceptWritesSql);
  await harness.clock.advance(5000);
  expect(await harness.getRow(getIp(1))).toMatchObject({ state: "self_check", retry_count: 0 });
});

test("a request during a database outage gets an error that names the outage", async () => {
  const harness = await startHarness();
  harness.errorsExpected = true;
  const transactionSpy = vi
    .spyOn(harness.context.writer.database, "transaction")
    .mockRejectedValue(new Error("ECONNREFUSED"));
  for (const route of ["GET /readyz", "GET /admin/status", "GET /admin/doctor"])
    expect((await harness.request(route)).body.error.message).toContain("The database is unavailable");
  transactionSpy.mockRestore();
});

test.each([
  ["a full disk", "53100", "self_check"],
  ["a full disk", "SQLITE_FULL", "self_check"],
  ["a bug", "ERR_INVALID_ARG_TYPE", "queued"],
])(
  "when %s (%s) fails only some writes, the address of a validator without heartbeats has the state %s",
  async (_, code, state) => {
    const harness = await startHarness({ settings: { lease_seconds: 20 } });
    harness.errorsExpected = true;
    await harness.submit([getIp(1)]);
    await harness.v1.claim();
    for (let second = 0; second < 25; second += 5) {
      await harness.context.writer
        .run(() => Promise.reject(Object.assign(new Error(), { code })))
        .catch(() => {});
      await harness.clock.advance(5000);
    }
    expect(await harness.getRow(getIp(1))).toMatchObject({ state });
  },
);
