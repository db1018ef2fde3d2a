import { expect, test } from "vitest";
import { startHarness } from "../server/testing/harness.ts";
import { createTerminal } from "./testing/ipvet.ts";

const { ipvet } = createTerminal();

test("a token created in the database is valid immediately on the running server", async () => {
  const harness = await startHarness({ validators: 0 });
  const { dataDir, databaseUrl } = harness.location;
  const args = [
    "token",
    "create",
    "noc",
    "--role",
    "viewer",
    ...(databaseUrl ? [] : ["--data-dir", dataDir]),
  ];
  const { out } = await ipvet(args, { with: { IPVET_DATABASE_URL: databaseUrl } });
  expect(out).toMatch(/^ipvet_\S+\n$/);
  expect((await harness.request("GET /admin/status", undefined, out.trim())).status).toBe(200);
});
