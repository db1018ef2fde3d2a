import type { Client } from "../../client/index.ts";
import { sleep, systemClock } from "../../shared/clock.ts";
import type { RunView } from "../../shared/contracts/runs.ts";
import { AppError } from "../../shared/errors.ts";

const POLL_MS = 100;

export interface WaitOptions {
  timeoutMs?: number;
  intervalMs?: number;
  signal?: AbortSignal;
}

/** Calls `poll` until it returns a truthy value. The timeout error includes `description`. */
export async function waitFor<Value>(
  description: string,
  poll: () => Promise<Value | false>,
  { timeoutMs = 120_000, intervalMs = POLL_MS, signal }: WaitOptions = {},
): Promise<Value> {
  const deadline = performance.now() + timeoutMs;
  while (!signal?.aborted && performance.now() < deadline) {
    const value = await poll();
    if (value) return value;
    await sleep(systemClock, intervalMs, signal);
  }
  const cause = signal?.aborted ? "Aborted" : `Timed out after ${timeoutMs} ms`;
  throw new AppError("unavailable", `${cause} while waiting for ${description}.`);
}

export function waitForRun(api: Client, id: number, options?: WaitOptions): Promise<RunView> {
  const getFinishedRun = () => api.runs.get.query({ id }).then((run) => run.finished_at !== null && run);
  return waitFor(`run ${id} to finish`, getFinishedRun, options);
}
