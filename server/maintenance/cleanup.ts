/** Deletes expired history. Results, self-check failures and the self-healing record are always kept. */
import { setTimeout as pause } from "node:timers/promises";
import { systemClock } from "../../shared/clock.ts";
import { createLog } from "../../shared/log.ts";
import { DAY_MS } from "../access/tokens.ts";
import type { Context } from "../context.ts";
import { assertDatabaseExists, type DatabaseLocation } from "../db/location.ts";
import { openDatabase } from "../db/open.ts";
import { join, query, raw, type Sql, sql } from "../db/sql.ts";
import { pruneHistory } from "../registry/retention.ts";
import { BULK_CHUNK_SIZE } from "../state/load-rows.ts";
import type { Tx } from "../state/transaction.ts";
import { Writer } from "../state/writer.ts";
import type { OnProgress } from "./backup-file.ts";

/** SQLite's lock is not fair: a waiting server polls every 100 ms, so the pause between chunks must be longer. */
const PAUSE_MS = 110;
const MIN_KEY = -(2 ** 31);

export interface CleanupOptions {
  /** The actor recorded in the audit log. */
  actor: string;
  /** Overrides the setting `history_retention_cycles`. */
  keepCycles?: number | undefined;
  /** At least 1: for a day, a closed attempt is needed to recognize a delayed attachment as ipvet's own. */
  olderThanDays?: number | undefined;
  /** `olderThanDays` applies to the audit log too. */
  audit?: boolean | undefined;
  dryRun?: boolean | undefined;
  onProgress?: OnProgress | undefined;
}

/** One category of rows to delete. Counting and deleting use the same `where`, so a dry run's counts are exact. */
interface CleanupTarget {
  table: string;
  key: string;
  where: Sql;
  remove?(tx: Tx, keys: number[]): Promise<unknown>;
}

const MATCH_NOTHING = sql`1 = 0`;

function buildCleanupTargets(keepCycles: number, cutoffTime: number | null, audit: boolean) {
  const isBeyondRetention = keepCycles
    ? sql`cycles.number <= (SELECT last_cycle FROM ip_registry r
                            WHERE r.registry_id = cycles.registry_id AND r.cycle_id <> cycles.cycle_id) - ${keepCycles}`
    : MATCH_NOTHING;
  const isPrunable = sql`NOT cycles.pruned AND ${isBeyondRetention}`;
  const isOld = (column: string) =>
    cutoffTime === null ? MATCH_NOTHING : sql`${raw(column)} < ${cutoffTime}`;
  const matchCycle = (table: string, condition: Sql) =>
    sql`EXISTS (SELECT 1 FROM cycles WHERE cycles.cycle_id = ${raw(table)}.cycle_id AND (${condition}))`;

  return {
    // Deleted before `cycle_evidence`, whose pruning would delete these events without counting them.
    events: {
      table: "events",
      key: "id",
      where: sql`actor IS NULL AND (${matchCycle("events", isPrunable)} OR (cycle_id IS NULL AND ${isOld("at")}))`,
    },
    audit_events: {
      table: "events",
      key: "id",
      where: audit ? sql`actor IS NOT NULL AND ${isOld("at")}` : MATCH_NOTHING,
    },
    attempts: {
      table: "attempts",
      key: "id",
      where: sql`${isOld("closed_at")} AND (cycle_id IS NULL OR ${matchCycle("attempts", sql`cycles.pruned OR ${isBeyondRetention}`)})`,
    },
    cycle_evidence: {
      table: "cycles",
      key: "cycle_id",
      where: isPrunable,
      async remove(tx: Tx, keys: number[]) {
        const where = { cycle_id: { in: keys } };
        const cycles = await (await tx.read()).cycle.findMany({ where, select: { registry_id: true } });
        const registryIds = cycles.map(({ registry_id }) => registry_id);
        return pruneHistory(tx, registryIds, keepCycles);
      },
    },
  } satisfies Record<string, CleanupTarget>;
}

/** Selects rows through the reader and deletes them through the writer in chunks, so a server can run concurrently. */
export async function cleanUp(
  { db, writer, clock }: Pick<Context, "db" | "writer" | "clock">,
  options: CleanupOptions,
) {
  const { actor, olderThanDays = null, audit = false, dryRun = false, onProgress } = options;
  const keepCycles =
    options.keepCycles ?? (await writer.run((tx) => tx.settings.current.history_retention_cycles));
  const cutoffTime = olderThanDays === null ? null : clock.now() - olderThanDays * DAY_MS;
  const targets = buildCleanupTargets(keepCycles, cutoffTime, audit);

  const countRows = async ({ table, where }: CleanupTarget) =>
    (await query<{ n: number }>(db, sql`SELECT count(*) AS n FROM ${raw(table)} WHERE ${where}`))[0]?.n ?? 0;
  const removed = {
    cycle_evidence: await countRows(targets.cycle_evidence),
    events: await countRows(targets.events),
    attempts: await countRows(targets.attempts),
    audit_events: await countRows(targets.audit_events),
  };
  const report = { keep_cycles: keepCycles, older_than_days: olderThanDays, removed };
  const total = Object.values(removed).reduce((sum, rows) => sum + rows);
  if (dryRun || total === 0) return report;

  // Recorded first, so that an interrupted cleanup is also in the audit log.
  await writer.run((tx) => tx.emitEvent("cleanup_started", { actor }, report));
  let done = 0;
  for (const target of Object.values<CleanupTarget>(targets)) {
    const [table, key] = [raw(target.table), raw(target.key)];
    const deleteRows = async (tx: Tx, keys: number[]) =>
      (await tx.write()).$executeRaw(sql`DELETE FROM ${table} WHERE ${key} IN (${join(keys)})`);
    for (let cursor: number | undefined = MIN_KEY; cursor !== undefined; ) {
      const rows: { id: number }[] = await query(
        db,
        sql`SELECT ${key} AS id FROM ${table} WHERE ${key} > ${cursor} AND ${target.where} ORDER BY ${key} LIMIT ${BULK_CHUNK_SIZE}`,
      );
      const keys = rows.map((row) => row.id);
      cursor = keys.at(-1);
      if (cursor === undefined) break;
      await writer.run((tx) => (target.remove ?? deleteRows)(tx, keys));
      done += keys.length;
      onProgress?.(Math.min(done, total), total);
      await pause(PAUSE_MS);
    }
  }
  onProgress?.(total, total);
  return report;
}

export async function cleanUpAt(location: DatabaseLocation, options: CleanupOptions) {
  assertDatabaseExists(location);
  const database = await openDatabase(location);
  const writer = new Writer(database, systemClock, Math.random, createLog("error"));
  try {
    return await cleanUp({ db: database.reader, writer, clock: systemClock }, options);
  } finally {
    await writer.close();
    await database.close();
  }
}
