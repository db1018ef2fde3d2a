import { AppError } from "../../shared/errors.ts";
import { cancelRunAttempts } from "../scheduler/cancel.ts";
import { createProgressSamples } from "../scheduler/run-counters.ts";
import type { Run } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";

async function requireOpenRun(tx: Tx, id: number): Promise<Run> {
  const run = tx.runs.get(id);
  if (run && run.state !== "cancelled") return run;
  const endedRun =
    run ?? (await (await tx.read()).run.findUnique({ where: { id }, select: { state: true } }));
  throw endedRun
    ? new AppError("conflict", `Run ${id} is already ${endedRun.state}.`)
    : createRunNotFoundError(id);
}

export const createRunNotFoundError = (id: number) => new AppError("not_found", `There is no run ${id}.`);

/** Attempts in progress run to completion. */
export async function pauseRun(tx: Tx, actor: string, id: number): Promise<void> {
  tx.runs.update(await requireOpenRun(tx, id), { state: "paused" });
  tx.emitEvent("run_paused", { run_id: id, actor });
}

export async function resumeRun(tx: Tx, actor: string, id: number): Promise<void> {
  const run = await requireOpenRun(tx, id);
  if (run.state === "running") return;
  const progress_samples = createProgressSamples(run, tx.now);
  tx.runs.update(run, { state: "running", resumed_at: tx.now, progress_samples });
  tx.emitEvent("run_resumed", { run_id: id, actor });
}

export async function cancelRun(tx: Tx, actor: string, id: number): Promise<void> {
  const run = await requireOpenRun(tx, id);
  tx.emitEvent("run_cancelled", { run_id: id, actor });
  cancelRunAttempts(tx, run);
}
