/** The peer for the queue: graphile-worker, on the same PostgreSQL. */
import type { StdioOptions } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import pg from "pg";
import { createDatabase } from "../postgres.ts";
import { type Defer, launchProgram } from "./programs.ts";

export const DEFAULT_OPTIONS = { concurrentJobs: 200 };
/** The settings that graphile-worker's performance page uses. */
export const TUNED_OPTIONS = {
  concurrentJobs: 24,
  maxPoolSize: 25,
  localQueue: { size: 500 },
  completeJobBatchDelay: 0,
  failJobBatchDelay: 0,
};

const POLL_INTERVAL_MS = 50;

export async function startGraphile(defer: Defer, serverUrl: string, options: GraphileConfig.WorkerOptions) {
  const url = await createDatabase(serverUrl);
  const script = fileURLToPath(new URL("graphile-process.ts", import.meta.url));
  const command = [process.execPath, ...process.execArgv, script, url, JSON.stringify(options)];
  const stdio: StdioOptions = ["ignore", "ignore", "ignore", "ipc"];
  const worker = await launchProgram(defer, command, { NO_LOG_SUCCESS: "1" }, stdio);
  await once(worker, "message", { signal: AbortSignal.timeout(30_000) });
  const session = new pg.Client(url);
  await session.connect();
  defer(() => session.end());

  return {
    /** Returns jobs per second. Timing starts after the jobs are inserted and the table is analyzed. */
    async measureJobRate(jobCount: number): Promise<number> {
      await session.query("VACUUM");
      await session.query(`
        SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
          SELECT ('noop', '{}', null, null, null, null, null, null)::graphile_worker.job_spec
          FROM generate_series(1, ${jobCount})));
        ANALYZE graphile_worker._private_jobs`);
      const startedAt = performance.now();
      const selectRemainingJob = "SELECT id FROM graphile_worker._private_jobs ORDER BY id DESC LIMIT 1";
      while ((await session.query(selectRemainingJob)).rowCount) await delay(POLL_INTERVAL_MS);
      return (1000 * jobCount) / (performance.now() - startedAt);
    },

    /** Returns the time from `add_job` until the task starts. */
    async measurePickupMs(): Promise<number> {
      const taskStarted = once(worker, "message");
      const addedAt = Number(process.hrtime.bigint());
      await session.query("SELECT graphile_worker.add_job('reportTime')");
      return ((await taskStarted)[0] - addedAt) / 1e6;
    },
  };
}
