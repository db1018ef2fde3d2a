import type { QueueRow, Run } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { endAttempt } from "./attempts.ts";
import { CANCELLED_VERDICT, finishCycle } from "./finish-cycle.ts";
import { finishRunIfDone } from "./run-counters.ts";

/** Finishes the cycle as `skipped`. Returns false if the address is in flight and must be released first. */
export function cancelRow(tx: Tx, row: QueueRow): boolean {
  const attempt = tx.attempts.findBy("address", row.registry_id).find(({ purpose }) => purpose === "test");
  if (attempt) {
    tx.queue.put(row);
    endAttempt(tx, attempt, "cancelled");
  } else if (row.state !== "done") {
    finishCycle(tx, row, CANCELLED_VERDICT);
  } else if (row.remove) {
    tx.queue.delete(row);
  }
  return !attempt;
}

/** An import commits several chunks per second, and other submissions may be waiting for it. */
const IMPORT_TIMEOUT_MS = 10_000;

/** The leader then cancels the run's queued rows, one chunk per transaction. */
export function cancelRunAttempts(tx: Tx, run: Run): void {
  const cancelled = tx.runs.update(run, { state: "cancelled", importing_at: null });
  for (const attempt of tx.attempts.getAll())
    if (attempt.run_id === run.id) endAttempt(tx, attempt, "cancelled");
  finishRunIfDone(tx, cancelled);
}

/** Cancels runs whose import has stalled: the client never got the run id, and the list is incomplete. */
export function cancelInterruptedImports(tx: Tx): void {
  for (const run of tx.runs.getAll()) {
    if (run.importing_at === null || tx.now - run.importing_at < IMPORT_TIMEOUT_MS) continue;
    tx.emitEvent("import_interrupted", { run_id: run.id }, { imported: run.total });
    cancelRunAttempts(tx, run);
  }
}
