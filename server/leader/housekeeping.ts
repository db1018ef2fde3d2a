/** Bulk jobs that resume after a restart. Each processes one chunk per transaction. */
import { MIN_REGISTRY_ID } from "../db/registry-id.ts";
import { pruneHistory } from "../registry/retention.ts";
import { cancelRow } from "../scheduler/cancel.ts";
import type { LiveState } from "../state/live-state.ts";
import { BULK_CHUNK_SIZE } from "../state/load-rows.ts";
import { type Cycle, castRows, type QueueRow } from "../state/rows.ts";
import { IDLE_TIMEOUT_MS, type LeaderTask, repeatUntilAborted, superviseJobs } from "./leader.ts";

export const finishCancelledRuns: LeaderTask = (leader) =>
  superviseJobs(
    leader,
    (state) => state.runs.getAll().flatMap(({ id, state }) => (state === "cancelled" ? [id] : [])),
    async (runId) => {
      const isCancelled = (state: LiveState) => state.runs.get(runId)?.state === "cancelled";
      let cursor: number | undefined = MIN_REGISTRY_ID;
      while (cursor !== undefined && !leader.signal.aborted) {
        const where = { run_id: runId, registry_id: { gt: cursor } };
        cursor = await leader.run(async (tx): Promise<number | undefined> => {
          if (!isCancelled(tx)) return undefined;
          const db = await tx.read();
          const rows = castRows<QueueRow>(
            await db.queueRow.findMany({ where, orderBy: { registry_id: "asc" }, take: BULK_CHUNK_SIZE }),
          );
          for (const row of rows) cancelRow(tx, row);
          return rows.at(-1)?.registry_id;
        });
      }
      // In-flight addresses finish when they are released.
      await leader.writer.waitUntil((state) => !isCancelled(state), IDLE_TIMEOUT_MS, leader.signal);
    },
  );

/** Prunes an address's history when its cycle ends, and all history at start-up or on a setting change. */
export const enforceRetention: LeaderTask = (leader) => {
  const { writer, signal } = leader;
  const pendingIds = new Set<number>();
  let appliedLimit = 0;

  writer.onCommit(({ state, savedBatches }) => {
    const limit = state.settings.current.history_retention_cycles;
    for (const { rows } of limit > 0 ? savedBatches.filter(({ table }) => table === "cycles") : []) {
      for (const cycle of castRows<Cycle>(rows)) if (cycle.number > limit) pendingIds.add(cycle.registry_id);
    }
  }, signal);

  const getSettingsIfDue = ({ settings }: LiveState) =>
    (settings.current.history_retention_cycles !== appliedLimit || pendingIds.size > 0) && settings.current;

  return repeatUntilAborted(leader, async () => {
    const limit = (await writer.waitUntil(getSettingsIfDue, IDLE_TIMEOUT_MS, signal))
      ?.history_retention_cycles;
    if (limit === undefined) return;
    const ids = [...pendingIds].slice(0, BULK_CHUNK_SIZE);
    await leader.run((tx) => pruneHistory(tx, ids));
    for (const id of ids) pendingIds.delete(id);

    let cursor: number | undefined = limit > 0 && limit !== appliedLimit ? MIN_REGISTRY_ID : undefined;
    while (cursor !== undefined && !signal.aborted) {
      const entries: { registry_id: number; last_cycle: number }[] = await leader.db.registryEntry.findMany({
        where: { registry_id: { gt: cursor } },
        select: { registry_id: true, last_cycle: true },
        orderBy: { registry_id: "asc" },
        take: BULK_CHUNK_SIZE,
      });
      const idsToPrune = entries.filter((row) => row.last_cycle > limit).map((row) => row.registry_id);
      await leader.run((tx) => pruneHistory(tx, idsToPrune));
      cursor = entries.at(-1)?.registry_id;
    }
    appliedLimit = limit;
  });
};
