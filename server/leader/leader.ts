import { sleep } from "../../shared/clock.ts";
import { AppError } from "../../shared/errors.ts";
import type { Context } from "../context.ts";
import type { Leadership } from "../db/dialect.ts";
import { resetProgressSamples } from "../scheduler/run-counters.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Command } from "../state/writer.ts";

const RETRY_DELAY_MS = 1000;
/** The timeout of `writer.waitUntil` in loops that have no deadline. */
export const IDLE_TIMEOUT_MS = 3_600_000;

/** The context of the one server that calls the cloud and runs the timers. */
export interface Leader extends Context, Leadership {
  /** Like `writer.run`, but rejects once another server has become the leader. */
  run<Value>(command: Command<Value>): Promise<Value>;
}

/** A task that runs while this server is the leader. It resolves soon after `leader.signal` aborts. */
export type LeaderTask = (leader: Leader) => Promise<unknown>;

/** `onLeadershipLost` is called when a command finds that another server has incremented the epoch. */
export async function acquireLeadership(
  context: Context,
  leadership: Leadership,
  onLeadershipLost: () => void,
): Promise<Leader> {
  const { epoch } = await context.writer.run((tx) => {
    // A server that lost the lock while it was suspended must not fence off the new leader.
    leadership.assertHeld();
    resetProgressSamples(tx);
    return tx.system.update({ epoch: tx.system.current.epoch + 1, up_since: tx.now });
  });
  return {
    ...context,
    ...leadership,
    run: (command) =>
      context.writer.run((tx) => {
        if (tx.system.current.epoch === epoch) return command(tx);
        onLeadershipLost();
        throw new AppError("conflict", `Leadership lost: epoch ${epoch} is no longer current.`);
      }),
  };
}

type LoopContext = Pick<Leader, "log" | "clock" | "signal">;

/** Logs `error` and sleeps for RETRY_DELAY_MS. Database outages are logged by `Writer` instead, once. */
export async function backOffAfterError(leader: LoopContext, error: unknown): Promise<void> {
  const isLogged = error instanceof AppError && error.code === "unavailable";
  if (!isLogged && !leader.signal.aborted)
    leader.log.error({ err: error }, "Leader task failed and will be retried");
  await sleep(leader.clock, RETRY_DELAY_MS, leader.signal);
}

/** Calls `step` in a loop until `leader.signal` aborts, and backs off after an error. */
export async function repeatUntilAborted(leader: LoopContext, step: () => Promise<unknown>) {
  while (!leader.signal.aborted) await step().catch((error) => backOffAfterError(leader, error));
}

/** Keeps one job running for each id from `selectIds`, and restarts it while the id is still selected. */
export async function superviseJobs(
  leader: Leader,
  selectIds: (state: LiveState) => number[],
  runJob: (id: number) => Promise<void>,
): Promise<void> {
  const jobs = new Map<number, Promise<void>>();
  const startJobs = (state: LiveState) => {
    for (const id of selectIds(state)) {
      if (jobs.has(id) || leader.signal.aborted) continue;
      const job = runJob(id)
        .catch((error) => backOffAfterError(leader, error))
        .finally(() => jobs.delete(id));
      jobs.set(id, job);
    }
  };
  // `waitUntil` calls `startJobs` at every commit and poll interval.
  await repeatUntilAborted(leader, () => leader.writer.waitUntil(startJobs, IDLE_TIMEOUT_MS, leader.signal));
  await Promise.all(jobs.values());
}

/** Throws if the provider's credential is for another project than a registered validator. */
export async function assertSameProject({ writer, provider }: Leader): Promise<void> {
  await provider?.assertSameProject(await writer.read((state) => state.validators.getAll()));
}
