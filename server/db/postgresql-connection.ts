import pg from "pg";
import type { Connection } from "./migrations.ts";

export const LOCK_SPACE = 0x69707674;
export const TAKE_WRITE_LOCK = `SELECT pg_advisory_xact_lock(${LOCK_SPACE}, 1)`;
export const TRY_LEADER_LOCK = `SELECT pg_try_advisory_lock(${LOCK_SPACE}, 2) AS taken`;

/** PostgreSQL terminates a lock-holding session that is unresponsive for this long, which releases its locks. */
export const SESSION_TIMEOUT_MS = 10_000;
export const PING_INTERVAL_MS = 1000;
/** Shorter than `SESSION_TIMEOUT_MS`, so that a leader stops writing to the cloud before another can take over. */
export const PING_TIMEOUT_MS = SESSION_TIMEOUT_MS / 2;
/** With READ COMMITTED, a writer sees what was committed while it waited for the write lock. */
const OPTIONS = "-c jit=off -c synchronous_commit=on -c default_transaction_isolation=read\\ committed";

/** Appends `options` to those in `url`. pg would otherwise let the URL's options replace them. */
export function createPostgresqlConfig(url: string, options = ""): pg.ClientConfig {
  const [urlOptions = ""] = /(?<=[?&])options=[^&]*/.exec(url) ?? [];
  return {
    connectionString: url.replace(urlOptions, ""),
    options: `${new URLSearchParams(urlOptions).get("options") ?? ""} ${OPTIONS} ${options}`,
    application_name: "ipvet",
    connectionTimeoutMillis: 5000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 5000,
  };
}

export const wrapPostgresqlConnection = (session: pg.Client): Connection => ({
  execute: (sql) => session.query(sql),
  query: async (sql) => (await session.query(sql)).rows,
});

/** Opens a session whose queries fail after `PING_TIMEOUT_MS`. */
export const openPingSession = (url: string, options?: string): Promise<pg.Client> =>
  openSession({ ...createPostgresqlConfig(url, options), query_timeout: PING_TIMEOUT_MS });

export async function openSession(config: pg.ClientConfig): Promise<pg.Client> {
  const session = new pg.Client(config);
  // A broken session fails its next query. Without a listener, its error event would crash the process.
  session.on("error", () => {});
  await session.connect();
  return session;
}

/** Ends `session` when `callback` settles, or without calling it if `signal` is already aborted. */
export async function withSession(
  session: pg.Client,
  signal: AbortSignal,
  callback: () => Promise<void>,
): Promise<void> {
  try {
    signal.throwIfAborted();
    await callback();
  } finally {
    await session.end();
  }
}
