import fc from "fast-check";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../shared/clock.ts";
import { AppError } from "../../shared/errors.ts";
import { openDatabase } from "../db/open.ts";
import { createEmptyDatabase } from "../testing/database.ts";
import { Writer } from "./writer.ts";

async function openWriter(location) {
  const database = await openDatabase(location ?? (await createEmptyDatabase()));
  onTestFinished(() => database.close());
  return {
    db: database.reader,
    writer: new Writer(database, systemClock, Math.random, pino({ level: "silent" })),
  };
}

const addSite = (tx, id, created_at = 1) =>
  tx.probers.put({ id, drained: false, unreachable: false, version: null, created_at, last_seen_at: null });
const getRevision = (tx) => tx.system.current.revision;

test("concurrent commands share one commit, and a command without changes writes nothing", async () => {
  const { writer, db } = await openWriter();
  await Promise.all(
    Array.from({ length: 200 }, (_, index) => writer.run((tx) => addSite(tx, `site${index}`))),
  );
  expect(await db.prober.count()).toBe(200);
  expect([await writer.run(getRevision), await writer.run(getRevision)]).toEqual([1, 1]);
});

test("commands that arrive in consecutive event-loop iterations share one commit", async () => {
  const { writer } = await openWriter();
  const results = [];
  for (let index = 0; index < 20; index++) {
    const nextIteration = new Promise((resolve) => setImmediate(resolve));
    results.push(writer.run((tx) => addSite(tx, `site${index}`)));
    await nextIteration;
  }
  await Promise.all(results);
  expect(await writer.run(getRevision)).toBe(1);
});

test.each([
  [
    "throws an AppError after making a change",
    (tx) => addSite(tx, "bad") && Promise.reject(new AppError("conflict", "no")),
    "conflict",
  ],
  ["throws a TypeError", (tx) => addSite(tx, "bad").no.such, "unavailable"],
  ["writes a row that the database rejects", (tx) => addSite(tx, "bad", null), "unavailable"],
])("a command that %s is rolled back without failing the rest of its batch", async (_, command, code) => {
  const { writer, db } = await openWriter();
  const addValidSite = (id) => writer.run((tx) => addSite(tx, id));
  const outcomes = await Promise.allSettled([addValidSite("a"), writer.run(command), addValidSite("b")]);
  expect(outcomes).toMatchObject([{ status: "fulfilled" }, { reason: { code } }, { status: "fulfilled" }]);
  expect((await db.prober.findMany()).map(({ id }) => id).sort()).toEqual(["a", "b"]);
  expect(await writer.read((state) => state.probers.get("bad"))).toBeUndefined();
});

test("a conditional command runs once, in the commit that makes it due, unless it was cancelled", async () => {
  const { writer, db } = await openWriter();
  const addSiteWhenDue = (id) =>
    writer.runWhenDue(
      (state) => state.probers.get("a"),
      (tx) => addSite(tx, id, tx.probers.size),
    );
  addSiteWhenDue("b");
  addSiteWhenDue("c")();
  await writer.run((tx) => addSite(tx, "a"));
  await writer.run(getRevision);
  expect(await db.prober.findMany({ orderBy: { id: "asc" } })).toMatchObject([
    { id: "a" },
    { id: "b", created_at: 1 },
  ]);
  expect(await writer.run(getRevision)).toBe(1);
});

test("an updated row is stored identically to an inserted row with the same values", async () => {
  const { writer, db } = await openWriter();
  const patch = { unreachable: true, version: "a\0b\ud800 \\u0000 😀", last_seen_at: 1.5e12 };
  const storedRow = await writer.run((tx) => addSite(tx, "changed"));
  await writer.run(
    (tx) => tx.probers.update(storedRow, patch) && tx.probers.put({ ...storedRow, ...patch, id: "inserted" }),
  );
  const [updated, inserted] = await db.prober.findMany({ orderBy: { id: "asc" } });
  expect(inserted.version).toBe("a\uFFFDb\uFFFD \\u0000 😀");
  expect(updated).toEqual({ ...inserted, id: "changed" });
});

test("a change is invisible until it is committed, and the reader connection cannot write", async () => {
  const { writer, db } = await openWriter();
  let revisionInState = null;
  const countInDatabase = await writer.run(async (tx) => {
    addSite(tx, "a");
    await tx.read();
    revisionInState = writer.read(getRevision);
    return db.prober.count();
  });
  expect([countInDatabase, await revisionInState]).toEqual([0, 1]);
  await expect(db.prober.deleteMany()).rejects.toThrow(/read.?only/);
});

test("two writers on one database each see the other's commits", async () => {
  const location = await createEmptyDatabase();
  const writers = [(await openWriter(location)).writer, (await openWriter(location)).writer];
  const incrementNextRun = (tx) => tx.system.update({ next_run: tx.system.current.next_run + 1 }).next_run;
  const runNumbers = [];
  for (let index = 0; index < 6; index++) runNumbers.push(await writers[index % 2].run(incrementNextRun));
  expect(runNumbers).toEqual([2, 3, 4, 5, 6, 7]);
});

test("the cached partition heads match the database after random inserts and deletes", async () => {
  const { writer, db } = await openWriter();
  const defaultRow = {
    ...Object.fromEntries(
      ["run_id", "cycle_id", "cycle_number", "sc_failures", "sc_round_start_attempt"].map((name) => [
        name,
        1,
      ]),
    ),
    ...{
      retry_count: 0,
      last_attempt: 0,
      submitted_at: 0,
      queued_at: 0,
      server_checks_pending: false,
      remove: false,
    },
    ...{
      waits_for: null,
      result: null,
      reason: null,
      failed_check_attempt: null,
      previous: null,
      finished_at: null,
    },
    ...{ state: "queued", failures: [], checks: [] },
  };
  const steps = fc.record({
    partition: fc.constantFrom("a", "b", "c"),
    firstId: fc.nat(900),
    putCount: fc.nat(300),
    takeCount: fc.nat(300),
    stride: fc.constantFrom(-7, 1, 13),
  });

  for (const { partition, firstId, putCount, takeCount, stride } of fc.sample(steps, {
    seed: 7,
    numRuns: 40,
  })) {
    await writer.run((tx) => {
      for (let id = firstId; id < firstId + putCount; id++)
        tx.queue.put({
          ...defaultRow,
          registry_id: id,
          queue_partition: partition,
          sequence: id * stride * 2000 + id,
        });
    });
    const takeHead = (tx) =>
      tx.partitions
        .getHeads()
        .slice(0, 1)
        .map((row) => tx.queue.delete(row) ?? row.sequence);
    const expected = await db.queueRow.findMany({ orderBy: { sequence: "asc" }, take: takeCount });
    const takenSequences = await Promise.all(Array.from({ length: takeCount }, () => writer.run(takeHead)));
    expect(takenSequences.flat()).toEqual(expected.map(({ sequence }) => sequence));
  }
});
