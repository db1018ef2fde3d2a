import { RESULTS, type Result } from "../../shared/contracts/common.ts";
import type { Run } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";

type Samples = Run["progress_samples"];

const SAMPLE_INTERVAL_MS = 10_000;
const SAMPLE_WINDOW_MS = 120_000;

export const createResultCounts = (): Record<Result, number> => ({
  pass: 0,
  partial: 0,
  fail: 0,
  inconclusive: 0,
  skipped: 0,
});

export const getDoneCount = (run: Pick<Run, "results">): number =>
  RESULTS.reduce((sum, result) => sum + run.results[result], 0);

/** Older samples would include time in which the run made no progress. */
const getRecentSamples = ({ progress_samples }: Pick<Run, "progress_samples">, now: number) =>
  progress_samples.filter(([sampledAt]) => now - sampledAt <= SAMPLE_WINDOW_MS);

/** The initial samples of a run that resumes. */
export const createProgressSamples = (run: Run, now: number): Samples => [[now, getDoneCount(run)]];

/** Called after a hold or server downtime. */
export function resetProgressSamples(tx: Tx): void {
  for (const run of tx.runs.getAll())
    tx.runs.update(run, { progress_samples: createProgressSamples(run, tx.now) });
}

export function appendProgressSample(run: Pick<Run, "progress_samples" | "results">, now: number): Samples {
  const [sampledAt = 0] = run.progress_samples.at(-1) ?? [];
  if (now - sampledAt < SAMPLE_INTERVAL_MS) return run.progress_samples;
  return [...getRecentSamples(run, now), [now, getDoneCount(run)]];
}

export const getOpenSeconds = (run: Run, now: number): number =>
  ((run.finished_at ?? now) - run.created_at - run.closed_ms) / 1000;

/** The average over SAMPLE_WINDOW_MS for an open run, or over the whole duration for a finished run. */
export function getRatePerSecond(run: Run, now: number): number | null {
  if (run.state === "paused" || run.state === "cancelled") return null;
  const [startTime, startCount] = getRecentSamples(run, now)[0] ?? [now, 0];
  const [finishedCount, seconds] =
    run.finished_at === null
      ? [getDoneCount(run) - startCount, (now - startTime) / 1000]
      : [getDoneCount(run), getOpenSeconds(run, now)];
  return finishedCount > 0 && seconds > 0 ? finishedCount / seconds : null;
}

export function finishRunIfDone(tx: Tx, run: Run): void {
  if (run.importing_at !== null || getDoneCount(run) < run.total) return;
  // A client may stop the server once the run is finished, so its control addresses are released first.
  if (tx.attempts.findBy("purpose", "witness").some(({ run_id }) => run_id === run.id)) return;
  if (tx.attempts.findBy("purpose", "doubt").some(({ address }) => run.controls.includes(address))) return;
  const state = run.state === "cancelled" && !run.was_done ? "cancelled" : "done";
  tx.runs.update(run, { state, finished_at: tx.now, controls: [], check_records: {} });
  const { id, name, total, results } = run;
  tx.emitEvent("run_finished", { run_id: id }, { name, state, total, results });
}
