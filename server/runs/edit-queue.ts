import type { Selection } from "../../shared/contracts/addresses.ts";
import { AppError } from "../../shared/errors.ts";
import type { Context } from "../context.ts";
import { toRegistryId } from "../db/registry-id.ts";
import { selectChunks } from "../registry/select.ts";
import { RELEASE_TIMEOUT_MS } from "../scheduler/admission.ts";
import { cancelRow } from "../scheduler/cancel.ts";
import { removeControlAddresses } from "../scheduler/enqueue.ts";
import { getEventSubject } from "../scheduler/queue-row.ts";
import type { LiveState } from "../state/live-state.ts";
import { loadQueueRows } from "../state/load-rows.ts";
import type { Tx } from "../state/transaction.ts";
import { createNotInQueueError } from "./queue-views.ts";

export async function moveToFront(tx: Tx, actor: string, address: string): Promise<void> {
  const [row] = (await loadQueueRows(tx, [toRegistryId(address)])).values();
  if (!row) throw createNotInQueueError(address);
  if (row.state !== "queued")
    throw new AppError("conflict", `${address} is not waiting: its state is ${row.state}.`);
  const { front_sequence } = tx.system.update({ front_sequence: tx.system.current.front_sequence - 1 });
  tx.queue.put({ ...row, sequence: front_sequence });
  tx.emitEvent("moved_to_front", { ...getEventSubject(row), actor });
}

/** Returns the row count, and the ids of in-flight rows, which are deleted only after their release. */
async function removeRows(tx: Tx, ids: number[]) {
  const rows = [...(await loadQueueRows(tx, ids)).values()];
  const inFlight = rows.filter((row) => !cancelRow(tx, { ...row, remove: true }));
  removeControlAddresses(tx, ids);
  return { count: rows.length, inFlight: inFlight.map(({ registry_id }) => registry_id) };
}

async function waitForReleases({ writer }: Context, count: number, inFlight: number[]) {
  const countReleasing = (state: LiveState) => inFlight.filter((id) => state.queue.get(id)?.remove).length;
  await writer.waitUntil((state) => countReleasing(state) === 0, RELEASE_TIMEOUT_MS);
  const releasing = await writer.read(countReleasing);
  return { deleted: count - releasing, releasing };
}

/** Keeps the registry entry and its history. */
export async function removeAddress(context: Context, actor: string, address: string) {
  const { count, inFlight } = await context.writer.run(async (tx) => {
    const registry_id = toRegistryId(address);
    const removed = await removeRows(tx, [registry_id]);
    if (removed.count === 0) throw createNotInQueueError(address);
    tx.emitEvent("address_deleted", { registry_id, actor });
    return removed;
  });
  return waitForReleases(context, count, inFlight);
}

export async function removeSelection(context: Context, actor: string, selection: Selection) {
  await context.writer.run((tx) => tx.emitEvent("queue_cleared", { actor }, { filter: selection }));
  let count = 0;
  const inFlight: number[] = [];
  for await (const ids of selectChunks(context.db, selection)) {
    const removed = await context.writer.run((tx) => removeRows(tx, ids));
    count += removed.count;
    inFlight.push(...removed.inFlight);
  }
  return waitForReleases(context, count, inFlight);
}
