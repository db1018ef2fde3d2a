import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTerminal } from "./testing/ipvet.ts";

test("backup and cleanup work while the server runs, and the restored copy can be served", async () => {
  const { ipvet, json, serve, write } = createTerminal();
  write("ipvet.yaml", "data_dir: live");
  const server = await serve("--config ipvet.yaml --port 0");
  await ipvet("settings set max_retries=7");

  const backup = await json("backup --config ipvet.yaml first.backup");
  expect(backup).toMatchObject({ status: 0, value: { file: "first.backup", dialect: "sqlite" } });
  expect(await json("cleanup --data-dir live --older-than 1 --dry-run")).toMatchObject({
    status: 0,
    value: { dry_run: true, older_than_days: 1, removed: { events: 0 } },
  });
  expect(await ipvet("restore --data-dir live --force first.backup")).toMatchObject({
    status: 3,
    err: expect.stringContaining("Stop every server first"),
  });
  server.child.kill();
  await server.ended;

  expect((await json("restore --dry-run first.backup")).value).toEqual(backup.value);
  expect((await json("restore --data-dir copy first.backup")).value).toEqual({
    ...backup.value,
    interrupted_attempts: 0,
  });
  await serve("--data-dir copy --port 0");
  expect((await json("settings")).value.max_retries).toBe(7);
});

test("restore --dry-run reports the effects of --force and changes nothing, while the server runs", async () => {
  const { directory, ipvet, json, serve } = createTerminal();
  const server = await serve("--data-dir live --port 0");
  await ipvet("token create leaked --role admin");
  await ipvet("backup --data-dir live first.backup");
  await ipvet("token revoke leaked --yes");
  await ipvet("token create later --role viewer");

  const effects = {
    revocations: [{ type: "api_token", name: "leaked", action: "revoked" }],
    lost_credentials: [{ type: "api_token", name: "later" }],
  };
  expect(await json("restore --data-dir live --dry-run first.backup")).toMatchObject({
    status: 0,
    value: { tables: { events: 1 }, replaced: { tables: { events: 3 }, ...effects } },
  });
  server.child.kill();
  await server.ended;

  const readDatabase = () => readFileSync(join(directory, "live/ipvet.db"));
  const listCopies = () => readdirSync(join(directory, "live")).filter((name) => name.endsWith(".backup"));
  const databaseBefore = readDatabase();
  const preview = await ipvet("restore --data-dir live --force --dry-run first.backup");
  expect(preview.out).toMatch(/api_token +leaked +stays revoked/);
  expect(readDatabase().equals(databaseBefore)).toBe(true);
  expect(listCopies()).toEqual([]);

  const restored = await json("restore --data-dir live --force first.backup");
  const copyFile = expect.stringContaining(`live/${listCopies()[0]}`);
  expect(restored).toMatchObject({
    status: 0,
    err: copyFile,
    value: { replaced: { copy_file: copyFile, ...effects } },
  });
});

test("restore --dry-run verifies a backup whose database is missing, damaged, moved or misconfigured", async () => {
  const { directory, ipvet, write } = createTerminal();
  await ipvet("token create noc --role admin --data-dir live");
  await ipvet("backup --data-dir live first.backup");
  write("damaged/ipvet.db", "not a database".repeat(100));
  write("live/moved-to-postgresql", "");
  for (const [dataDirectory, message, variables] of [
    ["missing", "would replace nothing"],
    ["damaged", "The file is damaged"],
    ["live", "has moved to PostgreSQL"],
    ["live", "must start with postgresql://", { IPVET_DATABASE_URL: "mysql://" }],
  ]) {
    const { status, err } = await ipvet(`restore --dry-run --data-dir ${dataDirectory} first.backup`, {
      with: variables,
    });
    expect({ status, err }).toEqual({ status: 0, err: expect.stringContaining(message) });
    expect(err).toContain("first.backup is valid");
  }
  expect(existsSync(join(directory, "missing"))).toBe(false);
});

test.each([
  ["backup --data-dir mistyped x.backup", "There is no database in"],
  ["cleanup --data-dir mistyped", "There is no database in"],
  ["cleanup --audit", "--audit needs --older-than"],
  ["cleanup --older-than 0", "from 1 to"],
  ["restore missing.backup", "no such file"],
])("ipvet %s exits 2", async (line, expectedError) => {
  expect(await createTerminal().ipvet(line)).toEqual({
    status: 2,
    out: "",
    err: expect.stringContaining(expectedError),
  });
});
