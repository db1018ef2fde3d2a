/**
 * An address counts as `already_queued` only in a cycle that will test it. So a submission or a recheck waits while
 * one of its addresses is in a run whose import may still fail, or is in flight only to be cancelled or deleted.
 */
import { AppError } from "../../shared/errors.ts";
import type { Context } from "../context.ts";
import { registryIdToAddress } from "../db/registry-id.ts";
import type { LiveState } from "../state/live-state.ts";
import { BULK_CHUNK_SIZE, loadQueueRows } from "../state/load-rows.ts";
import type { Tx } from "../state/transaction.ts";
import type { Command } from "../state/writer.ts";
import { isRowCancelled } from "./queue-row.ts";

/** Addresses per import transaction. Enqueuing costs less per address than other bulk jobs. */
export const IMPORT_CHUNK_SIZE = 2 * BULK_CHUNK_SIZE;
export const RELEASE_TIMEOUT_MS = 20_000;
const IMPORT_TIMEOUT_MS = 50_000;

type RegistryIds = Iterable<number> & ArrayLike<number>;

interface Blocker {
  isPresent(state: LiveState): boolean;
  timeoutMs: number;
  message: string;
}

function findCancelledAddresses(state: LiveState, ids: RegistryIds): Blocker | null {
  const getCancelledIds = (current: LiveState): number[] =>
    current.queue.getAll().flatMap((row) => (isRowCancelled(current, row) ? [row.registry_id] : []));
  const cancelledIds = new Set(getCancelledIds(state));
  const blockedIds = cancelledIds.size > 0 ? Array.from(ids).filter((id) => cancelledIds.has(id)) : [];
  const [firstId] = blockedIds;
  if (firstId === undefined) return null;
  return {
    isPresent: (current) => getCancelledIds(current).some((id) => blockedIds.includes(id)),
    timeoutMs: RELEASE_TIMEOUT_MS,
    message: `${registryIdToAddress(firstId)} was cancelled and is still being released. Retry later, or omit it.`,
  };
}

/** Multi-transaction imports run one at a time, so that they cannot deadlock. */
async function findOpenImport(tx: Tx, ids: RegistryIds): Promise<Blocker | null> {
  const run = tx.runs.getAll().find(({ importing_at }) => importing_at !== null);
  if (!run) return null;
  if (ids.length <= IMPORT_CHUNK_SIZE) {
    const rows = [...(await loadQueueRows(tx, Array.from(ids))).values()];
    if (!rows.some(({ run_id }) => run_id === run.id)) return null;
  }
  return {
    isPresent: (state) => !!state.runs.get(run.id)?.importing_at,
    timeoutMs: IMPORT_TIMEOUT_MS,
    message: `Run ${run.id} is still being imported. Try again when its submission has ended.`,
  };
}

/** Runs `command` in the first transaction in which none of `ids` is blocked. */
export async function runWhenAdmitted<Value>(
  { writer }: Context,
  ids: RegistryIds,
  command: Command<Value>,
): Promise<Value> {
  for (;;) {
    const outcome = await writer.run(
      async (tx) =>
        (await findOpenImport(tx, ids)) ?? findCancelledAddresses(tx, ids) ?? { value: await command(tx) },
    );
    if ("value" in outcome) return outcome.value;
    if (!(await writer.waitUntil((state) => !outcome.isPresent(state), outcome.timeoutMs)))
      throw new AppError("conflict", outcome.message);
  }
}
