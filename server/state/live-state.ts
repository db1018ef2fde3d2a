/**
 * The live state is the small, active part of the database, cached in memory so that scheduling needs no
 * query: the fleet, the open runs and attempts, and the head of the queue.
 */
import { DEFAULT_SETTINGS, type Settings } from "../../shared/contracts/settings.ts";
import type { Db } from "../db/dialect.ts";
import { loadHealingTables } from "./healing-tables.ts";
import { QueuePartitions } from "./queue-partitions.ts";
import type * as records from "./rows.ts";
import { castRows } from "./rows.ts";
import { Cell, type ReadonlyTable, Table } from "./table.ts";

const IN_FLIGHT_STATES = ["attaching", "self_check", "checking", "releasing"];

export async function loadLiveState(db: Db) {
  const partitions = await QueuePartitions.load(db);
  const orderById = { orderBy: { id: "asc" } } as const;
  const storedSettings = (await db.setting.findMany()).map(({ key, value }) => [key, JSON.parse(value)]);
  const liveRows = await db.queueRow.findMany({
    where: { state: { in: IN_FLIGHT_STATES }, OR: [{ waits_for: null }, { waits_for: "witness" }] },
  });

  const tables = {
    system: new Cell((await db.system.findFirstOrThrow()) as records.System, (row) => ({
      table: "system_state",
      key: ["id"],
      mode: "upsert",
      rows: [row],
    })),
    settings: new Cell<Settings>(
      { ...DEFAULT_SETTINGS, ...Object.fromEntries(storedSettings) },
      (settings, saved) => ({
        table: "settings",
        key: ["key"],
        mode: "upsert",
        rows: Object.entries(settings)
          .filter(([key, value]) => value !== saved[key as keyof Settings])
          .map(([key, value]) => ({ key, value: JSON.stringify(value) })),
      }),
    ),
    profiles: new Table<records.StoredProfile>(
      { name: "profiles", key: "name" },
      castRows(await db.profile.findMany()),
    ),
    validators: new Table<records.Validator>(
      { name: "validators", key: "id" },
      castRows(await db.validator.findMany(orderById)),
    ),
    slots: new Table<records.Slot, "validator">(
      { name: "slots", key: "id", indexes: { validator: (slot) => slot.validator_id } },
      await db.slot.findMany(orderById),
    ),
    probers: new Table<records.Prober>({ name: "probers", key: "id" }, await db.prober.findMany(orderById)),
    /** Unfinished runs. */
    runs: new Table<records.Run>(
      { name: "runs", key: "id", isLive: (run) => run.finished_at === null },
      castRows(await db.run.findMany({ where: { finished_at: null }, ...orderById })),
    ),
    /** The rows that have an open attempt or wait for a confirmation. */
    queue: new Table<records.QueueRow, "witness">(
      {
        name: "ip_queue",
        key: "registry_id",
        isLive: (row) => IN_FLIGHT_STATES.includes(row.state) && row.waits_for !== "desk_checks",
        indexes: {
          witness: (row) => (row.waits_for === "witness" && row.failed_check_attempt?.slot_id) || null,
        },
        onChange: (id, row) => partitions.trackRow(Number(id), row),
      },
      castRows(liveRows),
    ),
    /** Open attempts. An attempt reserves its address and its slot until it is closed. */
    attempts: new Table<records.Attempt, "slot" | "address" | "validator" | "purpose">(
      {
        name: "attempts",
        key: "id",
        isLive: (attempt) => attempt.closed_at === null,
        indexes: {
          slot: (attempt) => attempt.slot_id,
          address: (attempt) => attempt.registry_id,
          validator: (attempt) => attempt.validator_id,
          purpose: (attempt) => attempt.purpose,
        },
      },
      castRows(await db.attempt.findMany({ where: { closed_at: null }, ...orderById })),
    ),
    suspectedOutages: new Table<records.SuspectedOutage>(
      { name: "doubts", key: "kind" },
      castRows(await db.suspectedOutage.findMany()),
    ),
    notices: new Table<records.Notice>(
      { name: "notices", key: "id" },
      castRows(await db.notice.findMany(orderById)),
    ),
    users: new Table<records.User>({ name: "users", key: "name" }, castRows(await db.user.findMany())),
    tokens: new Table<records.Token, "hash">(
      { name: "tokens", key: "id", indexes: { hash: (token) => token.hash } },
      castRows(await db.token.findMany()),
    ),
    ...(await loadHealingTables(db)),
  };
  // All reads share this object, because a copy per read would cost more than most selectors do.
  const view = { ...tables, partitions, now: 0 };
  return { tables, partitions, view };
}

export type LoadedState = Awaited<ReturnType<typeof loadLiveState>>;
export type Tables = LoadedState["tables"];

/** A read-only view of the live state. */
export type LiveState = {
  readonly [Name in keyof Tables]: Tables[Name] extends Table<infer Row, infer Index>
    ? ReadonlyTable<Row, Index>
    : Tables[Name] extends Cell<infer Value>
      ? { readonly current: Value }
      : never;
} & { readonly partitions: Pick<QueuePartitions, "getHeads">; readonly now: number };
