import { formatIsoTime, formatIsoTimeOrNull } from "../../shared/clock.ts";
import type { QueueItem } from "../../shared/contracts/addresses.ts";
import { AppError } from "../../shared/errors.ts";
import { WAIT_MESSAGES } from "../../shared/reasons.ts";
import type { Context } from "../context.ts";
import { registryIdToAddress, toRegistryId } from "../db/registry-id.ts";
import { getAllWorkingSlots } from "../fleet/working.ts";
import { loadCycleChecks, loadFailedValidators, toVerdictView } from "../registry/views.ts";
import { getExcludedValidators } from "../scheduler/exclusions.ts";
import { getWaitReason } from "../scheduler/wait-reason.ts";
import { findQueueRows } from "../state/load-rows.ts";

export async function loadQueueItems({ db, writer }: Context, ids: number[]): Promise<QueueItem[]> {
  const rowsById = await findQueueRows(db, ids);
  const rows = ids.flatMap((id) => rowsById.get(id) ?? []);
  const getFailedValidators = await loadFailedValidators(db, ids);
  const finishedCycleIds = rows.filter(({ state }) => state === "done").map(({ cycle_id }) => cycle_id);
  const checks = await loadCycleChecks(db, finishedCycleIds);

  return writer.read((state) => {
    const workingSlots = getAllWorkingSlots(state);
    return rows.map((row) => {
      const { registry_id } = row;
      const isDone = row.state === "done";
      const waiting = getWaitReason(state, row, workingSlots);
      const attempt = isDone || waiting ? undefined : state.attempts.findBy("address", registry_id)[0];
      return {
        ...row,
        ...toVerdictView(row),
        address: registryIdToAddress(registry_id),
        self_check_failed_on: getFailedValidators(registry_id, row.run_id),
        excluded_validators: isDone ? [] : getExcludedValidators(row),
        validator_id: attempt?.validator_id ?? null,
        waiting: waiting && { reason: waiting, explanation: WAIT_MESSAGES[waiting].en },
        checks: checks.get(row.cycle_id) ?? row.checks,
        submitted_at: formatIsoTime(row.submitted_at),
        finished_at: formatIsoTimeOrNull(row.finished_at),
      };
    });
  });
}

export const createNotInQueueError = (address: string) =>
  new AppError("not_found", `${address} is not in the queue.`);

export async function loadQueueItem(context: Context, address: string): Promise<QueueItem> {
  const [item] = await loadQueueItems(context, [toRegistryId(address)]);
  if (!item) throw createNotInQueueError(address);
  return item;
}
