import { expect, test } from "vitest";
import { toAddress, toNumber } from "../../shared/address.ts";
import { toRegistryId } from "../db/registry-id.ts";
import { getIp } from "../testing/harness.ts";
import { startHealingHarness } from "./testing/healer.ts";

const corruptDatabase = (harness, change) =>
  harness.context.writer.run(async (tx) => change(await tx.write()));
const updateRow = (address, data) => (db) =>
  db.queueRow.update({ where: { registry_id: toRegistryId(address) }, data });
const listFaults = async (harness) =>
  (await harness.listRecords("faults")).map(({ kind, detail }) => `${kind}: ${detail}`);
const policy = { mode: "observe", silence_seconds: 5 };

test.each([
  [
    "broken_row: 203.0.113.9 has a state that contradicts its result.",
    updateRow(getIp(9), { result: "pass" }),
  ],
  ["broken_row: 203.0.113.9 is unfinished in a run that is not open.", updateRow(getIp(9), { run_id: 7 })],
  [
    "broken_row: 203.0.113.1 can be claimed but is not queued.",
    updateRow(getIp(1), { queue_partition: "1" }),
  ],
  [
    "row_without_lease: 203.0.113.9 is in flight with no open attempt.",
    updateRow(getIp(9), { state: "checking", queue_partition: null }),
  ],
  [
    "lease_without_row: The open attempt on 203.0.113.1 does not match its row.",
    updateRow(getIp(1), { state: "queued" }),
  ],
  [
    "double_lease: Slot one has more than one open attempt.",
    (db) => db.attempt.updateMany({ data: { slot_id: "one" } }),
  ],
])("raises exactly one fault: %s", async (expectedFault, change) => {
  const harness = await startHealingHarness({ policy });
  await harness.v1.claim();
  await harness.v2.claim();
  await harness.wait(6);
  expect(await listFaults(harness)).toEqual([]);
  await corruptDatabase(harness, change);
  await harness.wait(12);
  expect(await listFaults(harness)).toEqual([expectedFault]);
});

test("audits a long queue in batches", async () => {
  const harness = await startHealingHarness({ policy: null, queued: 0 });
  await harness.submit(["198.18.0.0/19"]);
  const address = toAddress(toNumber("198.18.0.0") + 5000);
  await corruptDatabase(harness, updateRow(address, { result: "pass" }));
  await harness.applyPolicy(policy);
  await harness.wait(2);
  expect(await listFaults(harness)).toEqual([]);
  await harness.wait(5);
  expect(await listFaults(harness)).toEqual([expect.stringContaining(address)]);
});

test("reports a changed port server, except for a drained validator or while the cloud API is down", async () => {
  const harness = await startHealingHarness({ policy });
  await harness.call("POST /admin/validators/v2/drain");
  harness.cloud.faults.api = "503";
  await harness.context.writer.run(({ validators }) => {
    for (const id of ["v1", "v2"]) validators.update(validators.require(id), { server_id: "old" });
  });
  await harness.wait(20);
  expect(await listFaults(harness)).toEqual([]);
  harness.cloud.faults.api = null;
  await harness.wait(20);
  expect(await listFaults(harness)).toEqual([
    `port_changed: Port ${harness.v1.port.id} of v1 is on ${harness.v1.port.serverId}, not on old.`,
  ]);
});
