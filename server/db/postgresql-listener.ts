import { randomUUID } from "node:crypto";
import { sleep, systemClock } from "../../shared/clock.ts";
import * as connection from "./postgresql-connection.ts";

export const CHANNEL = "ipvet";

/** PostgreSQL's own timeouts miss a writer that hangs while it sends a statement or receives rows. */
const TERMINATE_STALLED_WRITER = `
  SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE datname = current_database() AND usename = current_user AND wait_event_type = 'Client'
    AND state <> 'idle' AND state_change < now() - interval '${connection.SESSION_TIMEOUT_MS} ms'
    AND pid IN (SELECT pid FROM pg_locks WHERE classid = ${connection.LOCK_SPACE} AND objid = 1 AND granted)`;

/** Listens on `CHANNEL`. A payload is `serverId` for a commit, followed by `hello` or `welcome` for peer discovery. */
export class CommitListener {
  readonly serverId = randomUUID();
  hasPeers = false;

  constructor(private readonly url: string) {}

  async watch(onCommit: () => void, signal: AbortSignal): Promise<void> {
    const pause = () => sleep(systemClock, connection.PING_INTERVAL_MS, signal);
    // The error is dropped because the writer reports an unavailable database.
    while (!signal.aborted) await this.listen(onCommit, signal).catch(pause);
  }

  private async listen(onCommit: () => void, signal: AbortSignal): Promise<void> {
    const session = await connection.openPingSession(this.url);
    const sendMessage = (message: string) =>
      session.query(`NOTIFY ${CHANNEL}, '${this.serverId} ${message}'`);
    session.on("notification", ({ payload = "" }) => {
      const [senderId, message] = payload.split(" ");
      if (senderId === this.serverId) return;
      if (message) this.hasPeers = true;
      if (message === "hello") sendMessage("welcome").catch(() => {});
      onCommit();
    });
    await connection.withSession(session, signal, async () => {
      await session.query(`LISTEN ${CHANNEL}`);
      await sendMessage("hello");
      onCommit();
      // The query also detects a half-open connection, which would never deliver a notification.
      for (; !signal.aborted; await sleep(systemClock, connection.PING_INTERVAL_MS, signal)) {
        await session.query(TERMINATE_STALLED_WRITER);
        // The last attempt to catch up may have failed.
        if (this.hasPeers) onCommit();
      }
    });
  }
}
