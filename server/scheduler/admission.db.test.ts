import { expect, test, vi } from "vitest";
import { startHarness } from "../testing/harness.ts";

const RANGE = ["198.18.0.0-198.18.21.23"];
const ADDRESS_COUNT = 5400;

/** Leaves run 1 with one of its three chunks imported, as a crash or a database restart does. */
async function interruptImport(harness) {
  const { writer } = harness.context;
  const run = writer.run.bind(writer);
  const spy = vi
    .spyOn(writer, "run")
    .mockImplementation((command) =>
      command.name === "importChunk" ? Promise.reject(new Error("connection lost")) : run(command),
    );
  harness.errorsExpected = true;
  expect(
    (await harness.request("POST /admin/runs", { addresses: RANGE, profile: "self-check" })).status,
  ).toBe(503);
  spy.mockRestore();
  expect(await harness.call("GET /admin/runs/1")).toMatchObject({ state: "running", total: 1800 });
}

test.each([
  ["the same list", RANGE, ADDRESS_COUNT],
  ["one of its addresses", ["198.18.0.1"], 1],
])("after an interrupted import, resubmitting %s accepts every address", async (_, addresses, count) => {
  const harness = await startHarness();
  await interruptImport(harness);
  await harness.stop();
  await harness.start();
  const submission = harness.request("POST /admin/runs", { addresses, profile: "self-check" });
  await harness.wait(11);
  expect((await submission).body).toEqual({ id: 2, accepted: count, already_queued: 0 });
  await harness.wait(1);
  expect((await harness.call("GET /admin/runs/1")).state).toBe("cancelled");
  expect(await harness.getRow("198.18.0.1")).toMatchObject({ run_id: 2, state: "queued" });
});

test("a recheck does not count an address of an interrupted import as already queued", async () => {
  const harness = await startHarness();
  await interruptImport(harness);
  const recheck = harness.request("POST /admin/ips/198.18.0.1/recheck");
  await harness.wait(11);
  expect((await recheck).body.error.message).toContain("Run 1 is still being cancelled");
});

test("a short list of other addresses does not wait for an import", async () => {
  const harness = await startHarness();
  await interruptImport(harness);
  expect(await harness.submit(["203.0.113.1"])).toMatchObject({ accepted: 1 });
});

test("of two concurrent imports of one list, one gets all addresses", async () => {
  const harness = await startHarness();
  const responses = await Promise.all([
    harness.submit(RANGE),
    harness.submit(RANGE, "self-check", { order: "spread" }),
  ]);
  expect(responses.map(({ accepted }) => accepted).sort()).toEqual([0, ADDRESS_COUNT]);
});
