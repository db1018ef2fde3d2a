import { registryIdToAddress } from "../db/registry-id.ts";
import type { QueueRow } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { qualifyVerdict } from "./earlier-results.ts";
import { getPartitionKey } from "./exclusions.ts";
import { CANCELLED_VERDICT, finishCycle } from "./finish-cycle.ts";
import { getCheckSubject, raiseNotice } from "./notices.ts";
import { isRowCancelled } from "./queue-row.ts";
import { computeVerdict, SITE_DRAINED, sortByProfileOrder } from "./verdict.ts";

export function requeueRow(tx: Tx, row: QueueRow): void {
  if (isRowCancelled(tx, row)) finishCycle(tx, row, CANCELLED_VERDICT);
  else {
    const queue_partition = getPartitionKey(row);
    tx.queue.put({ ...row, state: "queued", queue_partition, waits_for: null, queued_at: tx.now });
  }
}

export function markRowWaiting(tx: Tx, row: QueueRow, waitReason: NonNullable<QueueRow["waits_for"]>): void {
  if (isRowCancelled(tx, row)) finishCycle(tx, row, CANCELLED_VERDICT);
  else tx.queue.put({ ...row, state: "checking", waits_for: waitReason });
}

/** Finishes the cycle with the verdict of the row's checks, or waits for pending server-side checks. */
export function finalizeChecks(tx: Tx, row: QueueRow): void {
  if (row.server_checks_pending) {
    markRowWaiting(tx, row, "desk_checks");
    return;
  }
  const { profile } = tx.runs.require(row.run_id);
  const checks = sortByProfileOrder(row.checks, profile.checks);
  for (const check of checks) {
    const { id, kind, site, status, reason } = check;
    if (status !== "unknown" || reason === SITE_DRAINED) continue;
    const evidence = {
      address: registryIdToAddress(row.registry_id),
      run_id: row.run_id,
      check: id,
      kind,
      site,
      reason,
      ...(reason === "unconfirmed" && { validator_id: row.failed_check_attempt?.validator_id }),
    };
    raiseNotice(tx, "check_unknown", getCheckSubject(check), evidence);
  }
  finishCycle(tx, { ...row, checks }, qualifyVerdict(computeVerdict(checks), row, profile));
}
