import { expect, test } from "vitest";
import { openDatabase } from "../../server/db/open.ts";
import { getIpRange, startHarness } from "../../server/testing/harness.ts";
import { excludeQueueHead, finishAllAddresses } from "./large-seed.ts";

test("the seed matches the schema, and the server reads it as two finished runs", async () => {
  const harness = await startHarness();
  await harness.submit(getIpRange(1, 200));
  await harness.stop();
  const database = await openDatabase(harness.location);
  await excludeQueueHead(database, "v1", 10);
  await finishAllAddresses(database).finally(() => database.close());
  await harness.start();

  expect((await harness.call("GET /admin/registry?result=fail")).items).toHaveLength(4);
  expect(await harness.call("GET /admin/runs/1/compare/2")).toMatchObject({ broken: 0, unchanged: 200 });
});
