import { expect, test } from "vitest";
import { DAY_MS } from "../access/tokens.ts";
import { getIp } from "../testing/harness.ts";
import { cleanUp, cleanUpAt } from "./cleanup.ts";
import { readAllTables, startWithHistory } from "./testing/history.ts";

const actor = "local:test";
const NONE = { cycle_evidence: 0, events: 0, attempts: 0, audit_events: 0 };
const backdateHistory = (harness, days) =>
  harness.context.writer.run(async (tx) => {
    const db = await tx.write();
    await db.event.updateMany({ data: { at: { decrement: days * DAY_MS } } });
    await db.attempt.updateMany({ data: { closed_at: { decrement: days * DAY_MS } } });
  });

test("cleanup deletes nothing by default", async () => {
  const harness = await startWithHistory();
  expect((await cleanUp(harness.context, { actor })).removed).toEqual(NONE);
});

test("a dry run counts the rows that cleanup deletes, and results, failures and the audit log are kept", async () => {
  const harness = await startWithHistory();
  const options = { actor, keepCycles: 1, olderThanDays: 1 };
  await backdateHistory(harness, 2);
  const before = await readAllTables(harness.location);
  const planned = await cleanUp(harness.context, { ...options, dryRun: true });
  expect(await readAllTables(harness.location)).toEqual(before);

  expect(await cleanUp(harness.context, options)).toEqual(planned);
  const after = await readAllTables(harness.location);
  const getAuditEvents = ({ events }) => events.filter((event) => event.actor);
  expect(planned.removed).toEqual({
    ...NONE,
    cycle_evidence: 2,
    attempts: 4,
    events: before.events.length - after.events.length + 1,
  });
  expect(getAuditEvents(after)).toEqual([
    ...getAuditEvents(before),
    expect.objectContaining({ type: "cleanup_started", payload: planned }),
  ]);
  expect(after.cycles.map(({ checks }) => checks.length)).toEqual([0, 1, 0, 1]);
  expect(after.attempts.map(({ cycle_id }) => cycle_id)).toEqual(
    [2, 4, 4].map((cycleNumber) => after.cycles[cycleNumber - 1].cycle_id),
  );
  expect(after.ip_self_check_failures).toHaveLength(3);
  const getOtherTables = ({ events, attempts, cycles, system_state, ...tables }) => tables;
  expect(getOtherTables(after)).toEqual(getOtherTables(before));
  expect(await harness.call(`GET /admin/registry/${getIp(1)}`)).toMatchObject({
    result: "pass",
    self_check_failed_on: ["v1"],
  });
  expect((await cleanUp(harness.context, options)).removed).toEqual(NONE);
});

test("cleanup keeps recent rows and open attempts, and deletes the audit log only with the audit option", async () => {
  const harness = await startWithHistory();
  await harness.submit([getIp(3)]);
  const open = await harness.v1.claim();
  const options = { actor, olderThanDays: 30, audit: true };
  await backdateHistory(harness, 29);
  expect((await cleanUp(harness.context, options)).removed).toEqual(NONE);

  await backdateHistory(harness, 2);
  await cleanUp(harness.context, options);
  const { items } = await harness.call("GET /admin/events?audit=true");
  expect(items.map(({ type }) => type)).toEqual(["cleanup_started"]);
  expect(await harness.v1.reportSelfCheck(open, open.address)).toEqual({ proceed: true });
});

test("cleanup deletes in chunks on its own connection while the server runs", async () => {
  const harness = await startWithHistory();
  await harness.context.writer.run((tx) => {
    for (let count = 0; count < 2000; count++)
      tx.emitEvent("validator_online", { cycle_id: 1, registry_id: 0 });
  });
  const steps = [];
  const { removed } = await cleanUpAt(harness.location, {
    actor,
    keepCycles: 2,
    onProgress: (done) => steps.push(done),
  });
  expect(steps.slice(0, 3)).toEqual([900, 1800, removed.events]);
  await harness.submit([getIp(3)]);
  await harness.v1.completeAttempt();
  expect(await harness.listEvents("validator_online")).toHaveLength(2);
});
