/** Enqueues addresses for a submission or a recheck. */
import type { EnqueueCounts } from "../../shared/contracts/runs.ts";
import { AppError } from "../../shared/errors.ts";
import { hasServerChecks, needsValidator } from "../../shared/profile.ts";
import { registryIdToAddress } from "../db/registry-id.ts";
import { buildIdCondition, createIdFilter, query, sql } from "../db/sql.ts";
import * as counters from "../registry/aggregate-counters.ts";
import { indexByRegistryId, loadQueueRows } from "../state/load-rows.ts";
import { type Cycle, castRows, type QueueRow, type RegistryEntry, type Run } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { cancelRow } from "./cancel.ts";
import { createResetCounters, getPartitionKey } from "./exclusions.ts";
import { isRowCancelled } from "./queue-row.ts";
import { getDoneCount } from "./run-counters.ts";

async function loadEntries(tx: Tx, ids: readonly number[]): Promise<Map<number, RegistryEntry>> {
  const where = { registry_id: createIdFilter(ids) };
  const entries = await (await tx.read()).registryEntry.findMany({ where });
  return indexByRegistryId(castRows<RegistryEntry>(entries));
}

/** Most lists contain only new addresses, and then this query replaces two others. */
async function isAnyRegistered(tx: Tx, ids: readonly number[]): Promise<boolean> {
  const statement = sql`SELECT registry_id FROM ip_registry WHERE ${buildIdCondition("registry_id", ids)} LIMIT 1`;
  return (await query(await tx.read(), statement)).length > 0;
}

/** Returns the ids without an open cycle. Queued rows keep their `sequence` and have their counters reset. */
async function filterEnqueueableIds(tx: Tx, ids: readonly number[]): Promise<number[]> {
  const rows = await loadQueueRows(tx, ids);
  return ids.filter((id) => {
    const row = rows.get(id);
    // A row in a cancelled run would never be tested.
    if (row && isRowCancelled(tx, row)) return cancelRow(tx, row);
    if (row?.state === "queued" && row.queue_partition !== null) {
      const resetRow = { ...row, ...createResetCounters(row.last_attempt) };
      tx.queue.put({ ...resetRow, queue_partition: getPartitionKey(resetRow) });
    }
    return !row || row.state === "done";
  });
}

function openCycle(
  tx: Tx,
  run: Run,
  registry_id: number,
  entry: RegistryEntry | undefined,
  { cycle_id, sequence, replaced }: Pick<QueueRow, "cycle_id" | "sequence" | "replaced">,
): void {
  const lastAttempt = entry?.last_attempt ?? 0;
  const { result, reason, failed_checks, verified } = entry ?? {};
  const row: QueueRow = {
    registry_id,
    run_id: run.id,
    cycle_id,
    cycle_number: (entry?.last_cycle ?? 0) + 1,
    sequence,
    state: "queued",
    queue_partition: null,
    waits_for: null,
    result: null,
    reason: null,
    ...createResetCounters(lastAttempt),
    last_attempt: lastAttempt,
    checks: [],
    server_checks_pending: hasServerChecks(run.profile),
    failed_check_attempt: null,
    previous:
      result && reason ? { result, reason, failed_checks: failed_checks ?? [], verified: !!verified } : null,
    replaced,
    remove: false,
    submitted_at: tx.now,
    queued_at: tx.now,
    finished_at: null,
  };
  const queuedRow = needsValidator(run.profile) ? { ...row, queue_partition: getPartitionKey(row) } : row;
  if (entry) tx.queue.put(queuedRow);
  else tx.queue.add(queuedRow);
}

/** An address that is retested or deleted is no longer a valid control address. */
export function removeControlAddresses(tx: Tx, ids: readonly number[]): void {
  for (const run of tx.runs.getAll().filter(({ controls }) => controls.length > 0)) {
    const addresses = new Set(ids.map(registryIdToAddress));
    const controls = run.controls.filter((address) => !addresses.has(address));
    if (controls.length < run.controls.length) tx.runs.update(run, { controls });
  }
}

export async function enqueueAddresses(
  tx: Tx,
  runId: number,
  ids: readonly number[],
  firstSequence: number,
): Promise<EnqueueCounts> {
  const hasRegistered = await isAnyRegistered(tx, ids);
  const acceptedIds = hasRegistered ? await filterEnqueueableIds(tx, ids) : ids;
  const entries = hasRegistered ? await loadEntries(tx, acceptedIds) : new Map<number, RegistryEntry>();
  const run = tx.runs.require(runId);
  const newIds = acceptedIds.filter((id) => !entries.has(id));
  const newEntries = newIds.map((registry_id) => ({
    registry_id,
    address: registryIdToAddress(registry_id),
  }));
  tx.insertHistory("ip_registry", ...newEntries);
  counters.updatePendingCounters(tx, counters.WHOLE_REGISTRY, newIds);
  counters.updatePendingCounters(tx, runId, acceptedIds);

  const { next_cycle } = tx.system.current;
  tx.system.update({ next_cycle: next_cycle + acceptedIds.length });
  for (const [index, id] of acceptedIds.entries()) {
    const fields = { cycle_id: next_cycle + index, sequence: firstSequence + index, replaced: null };
    openCycle(tx, run, id, entries.get(id), fields);
  }
  tx.runs.update(run, {
    total: run.total + acceptedIds.length,
    already_queued: run.already_queued + ids.length - acceptedIds.length,
    server_checks_pending:
      run.server_checks_pending + (hasServerChecks(run.profile) ? acceptedIds.length : 0),
  });
  removeControlAddresses(tx, acceptedIds);
  return { accepted: acceptedIds.length, already_queued: ids.length - acceptedIds.length };
}

/**
 * Opens a new cycle for each finished address, in `runId` or else in the run of its latest result.
 * A finished run is reopened.
 */
export async function enqueueRechecks(
  tx: Tx,
  ids: readonly number[],
  runId?: number,
): Promise<EnqueueCounts> {
  const finishedIds = await filterEnqueueableIds(tx, ids);
  const entries = await loadEntries(tx, finishedIds);
  const db = await tx.read();
  const where = { registry_id: createIdFilter(finishedIds), superseded: false };
  const cycles = castRows<Cycle>(await db.cycle.findMany({ where, omit: { checks: true } }));
  const latestCycles = cycles
    .filter(({ registry_id, run_id }) => run_id === (runId ?? entries.get(registry_id)?.run_id))
    .sort((a, b) => a.registry_id - b.registry_id);

  for (const id of new Set(latestCycles.map(({ run_id }) => run_id))) {
    const run = tx.runs.get(id);
    if (run?.state === "cancelled")
      throw new AppError("conflict", `Run ${id} is still being cancelled. Try again when it has ended.`);
    if (run) continue;
    const [finishedRun] = castRows<Run>([await db.run.findUniqueOrThrow({ where: { id } })]);
    if (finishedRun)
      tx.runs.put({
        ...finishedRun,
        state: "running",
        was_done: finishedRun.state === "done",
        closed_ms: finishedRun.closed_ms + tx.now - (finishedRun.finished_at ?? tx.now),
        finished_at: null,
        resumed_at: tx.now,
      });
  }

  for (const cycle of latestCycles) {
    const { registry_id, result, reason } = cycle;
    const run = tx.runs.require(cycle.run_id);
    const { next_cycle: cycle_id, next_sequence: sequence } = tx.system.current;
    tx.system.update({ next_cycle: cycle_id + 1, next_sequence: sequence + 1 });
    counters.updateAddressCounters(tx, run.id, registryIdToAddress(registry_id), cycle, -1);
    counters.updatePendingCounters(tx, run.id, [registry_id]);
    const replaced = { cycle_id: cycle.cycle_id, result, reason };
    openCycle(tx, run, registry_id, entries.get(registry_id), { cycle_id, sequence, replaced });
    const results = { ...run.results, [result]: run.results[result] - 1 };
    tx.runs.update(run, {
      results,
      server_checks_pending: run.server_checks_pending + Number(hasServerChecks(run.profile)),
      back_sequence: sequence,
      progress_samples: [[tx.now, getDoneCount({ results })]],
    });
  }
  removeControlAddresses(tx, finishedIds);
  const supersededFilter = { cycle_id: { in: latestCycles.map(({ cycle_id }) => cycle_id) } };
  await (await tx.write()).cycle.updateMany({ where: supersededFilter, data: { superseded: true } });
  return { accepted: latestCycles.length, already_queued: ids.length - finishedIds.length };
}
