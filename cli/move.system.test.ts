import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startPostgres } from "../lab/postgres.ts";
import { createTerminal } from "./testing/ipvet.ts";

test("after a migration to PostgreSQL, commands reject the old SQLite database", async () => {
  const { ipvet, serve, directory } = createTerminal();
  const postgres = await startPostgres({ durable: false });
  onTestFinished(postgres.remove);
  const moved = { IPVET_DATABASE_URL: postgres.url };
  await ipvet("token create noc --role admin --data-dir live");
  await ipvet("backup --data-dir live move.backup");
  expect((await ipvet("restore --data-dir live move.backup", { with: moved })).status).toBe(0);
  await serve("--data-dir live --port 0", moved);

  for (const line of ["backup old.backup", "cleanup", "token list", "serve --port 0"]) {
    expect(await ipvet(`${line} --data-dir live`)).toMatchObject({
      status: 2,
      err: expect.stringContaining("has moved to PostgreSQL"),
    });
  }
  expect((await ipvet("backup --data-dir live new.backup", { with: moved })).err).toContain("of PostgreSQL");
  await ipvet("token create later --role viewer");
  await ipvet("backup --data-dir live --force new.backup", { with: moved });
  rmSync(join(directory, "live/moved-to-postgresql"));
  expect((await ipvet("restore --data-dir live --force new.backup")).status).toBe(0);
  expect((await ipvet("token list --data-dir live")).out).toMatch(/noc.*later/s);
});
