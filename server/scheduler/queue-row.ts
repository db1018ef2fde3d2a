import type { LiveState } from "../state/live-state.ts";
import type { QueueRow } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";

export const getEventSubject = ({ registry_id, run_id, cycle_id }: QueueRow) => ({
  registry_id,
  run_id,
  cycle_id,
});

export const isRowCancelled = (state: LiveState, row: QueueRow): boolean =>
  row.remove || state.runs.get(row.run_id)?.state === "cancelled";

/** Assigns the row the highest `sequence` of its run. */
export function moveToEndOfRun(tx: Tx, row: QueueRow): QueueRow {
  const run = tx.runs.require(row.run_id);
  const sequence = Math.max(run.back_sequence, row.sequence) + 1;
  tx.runs.update(run, { back_sequence: sequence });
  return { ...row, sequence };
}
