import { setMaxListeners } from "node:events";
import { sleep, systemClock } from "../../shared/clock.ts";
import { AppError } from "../../shared/errors.ts";
import type { Leadership } from "./dialect.ts";
import {
  openPingSession,
  PING_INTERVAL_MS,
  PING_TIMEOUT_MS,
  SESSION_TIMEOUT_MS,
  TRY_LEADER_LOCK,
  withSession,
} from "./postgresql-connection.ts";

/** Leadership is a session-level advisory lock, held by a dedicated connection and confirmed by pings. */
export async function tryAcquireLeadership(url: string, stopSignal: AbortSignal): Promise<Leadership | null> {
  const session = await openPingSession(url, `-c idle_session_timeout=${SESSION_TIMEOUT_MS}`);
  let confirmedAt = performance.now();
  const result = await session.query<{ taken: boolean }>(TRY_LEADER_LOCK).catch(() => null);
  if (!result?.rows[0]?.taken) {
    await session.end();
    return null;
  }

  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const onLeadershipLost = () =>
    controller.abort(new AppError("conflict", "This server is no longer the leader."));
  session.on("error", onLeadershipLost);
  stopSignal.addEventListener("abort", onLeadershipLost, { signal: controller.signal });
  withSession(session, stopSignal, async () => {
    while (!controller.signal.aborted) {
      const sentAt = performance.now();
      await session.query("SELECT 1");
      confirmedAt = sentAt;
      await sleep(systemClock, PING_INTERVAL_MS, controller.signal);
    }
  }).catch(onLeadershipLost);

  return {
    signal: controller.signal,
    assertHeld() {
      if (performance.now() - confirmedAt > PING_TIMEOUT_MS) onLeadershipLost();
      controller.signal.throwIfAborted();
    },
  };
}
