import type { Selection } from "../../shared/contracts/addresses.ts";
import type { EnqueueCounts } from "../../shared/contracts/runs.ts";
import { AppError } from "../../shared/errors.ts";
import type { Context } from "../context.ts";
import { toRegistryId } from "../db/registry-id.ts";
import { selectChunks } from "../registry/select.ts";
import { createNeverSubmittedError } from "../registry/views.ts";
import { runWhenAdmitted } from "../scheduler/admission.ts";
import { enqueueRechecks } from "../scheduler/enqueue.ts";
import { findRun } from "./views.ts";

export async function recheckAddress(
  context: Context,
  actor: string,
  address: string,
): Promise<EnqueueCounts> {
  const registry_id = toRegistryId(address);
  return runWhenAdmitted(context, [registry_id], async (tx) => {
    if (!(await (await tx.read()).registryEntry.count({ where: { registry_id } })))
      throw createNeverSubmittedError(address);
    const counts = await enqueueRechecks(tx, [registry_id]);
    tx.emitEvent("recheck", { registry_id, actor }, counts);
    return counts;
  });
}

export async function recheckSelection(
  context: Context,
  actor: string,
  selection: Selection,
): Promise<EnqueueCounts> {
  if (selection.run_id) await findRun(context, selection.run_id);
  const total = { accepted: 0, already_queued: 0 };
  try {
    for await (const ids of selectChunks(context.db, selection)) {
      const isFirst = total.accepted + total.already_queued === 0;
      const { accepted, already_queued } = await runWhenAdmitted(context, ids, (tx) => {
        if (isFirst) tx.emitEvent("recheck", { actor }, { filter: selection });
        return enqueueRechecks(tx, ids, selection.run_id);
      });
      total.accepted += accepted;
      total.already_queued += already_queued;
    }
  } catch (cause) {
    // Report the partial progress; the original error alone would imply that nothing changed.
    if (total.accepted === 0 || !(cause instanceof AppError)) throw cause;
    const progress = `Stopped after ${total.accepted.toLocaleString("en")} addresses, which are queued again.`;
    throw new AppError(cause.code, `${progress} ${cause.message}`, { cause });
  }
  return total;
}
