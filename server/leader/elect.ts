import { setMaxListeners } from "node:events";
import { sleep } from "../../shared/clock.ts";
import { createChildController } from "../../shared/deadline.ts";
import type { Context } from "../context.ts";
import type { Database, Leadership } from "../db/dialect.ts";
import { acquireLeadership, backOffAfterError, type LeaderTask } from "./leader.ts";

const ELECTION_INTERVAL_MS = 1000;

/**
 * Runs `tasks` whenever this server is the leader, until `signal` aborts. The first lock attempt is awaited,
 * so that a second server on one SQLite file fails to start.
 */
export async function startLeaderElection(
  context: Context,
  database: Database,
  tasks: LeaderTask[],
  signal: AbortSignal,
): Promise<{ stopped: Promise<void> }> {
  const runAsLeader = async (leadership: Leadership) => {
    while (!leadership.signal.aborted) {
      // If a server that has lost the lock increments the epoch, the lock holder acquires leadership again.
      const term = createChildController(leadership.signal);
      setMaxListeners(0, term.signal);
      try {
        const leader = await acquireLeadership(context, { ...leadership, signal: term.signal }, term.abort);
        if (database.dialect === "postgresql") context.log.info("Leadership acquired");
        await Promise.all(tasks.map((task) => task(leader)));
      } catch (error) {
        await backOffAfterError({ ...context, ...leadership }, error);
      } finally {
        term.abort();
        term.release();
      }
    }
    if (!signal.aborted) context.log.warn("Leadership lost");
  };

  const runElectionLoop = async (initialLeadership: Leadership | null) => {
    let leadership = initialLeadership;
    while (!signal.aborted) {
      if (leadership) await runAsLeader(leadership);
      await sleep(context.clock, ELECTION_INTERVAL_MS, signal);
      // `Writer` logs database outages, so the error is ignored here.
      leadership = signal.aborted ? null : await database.tryAcquireLeadership(signal).catch(() => null);
    }
  };
  return { stopped: runElectionLoop(await database.tryAcquireLeadership(signal)) };
}
