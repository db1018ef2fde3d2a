import { Socket } from "node:net";
import { PrismaPg } from "@prisma/adapter-pg";
import pg from "pg";
import { createTimeoutError } from "../../shared/deadline.ts";
import { type Database, type Db, READ_REVISION, TRANSACTION_LIMITS } from "./dialect.ts";
import { PrismaClient } from "./generated/postgresql/client.ts";
import { journal, RESET_JOURNAL } from "./journal.ts";
import { migrate } from "./migrations.ts";
import { buildBatchParameters, buildBatchStatement } from "./postgresql-batch.ts";
import {
  createPostgresqlConfig,
  openSession,
  SESSION_TIMEOUT_MS,
  TAKE_WRITE_LOCK,
  wrapPostgresqlConnection,
} from "./postgresql-connection.ts";
import { tryAcquireLeadership } from "./postgresql-leadership.ts";
import { CHANNEL, CommitListener } from "./postgresql-listener.ts";

const QUERY_TIMEOUT_MS = 60_000;
const READER_OPTIONS = `-c default_transaction_read_only=on -c statement_timeout=${QUERY_TIMEOUT_MS}`;
/** Each set of tables that a commit writes is another prepared statement, which PostgreSQL keeps in memory. */
const MAX_PREPARED_STATEMENTS = 200;

export async function openPostgresql(url: string): Promise<Database> {
  const setupSession = await openSession(createPostgresqlConfig(url));
  try {
    await migrate("postgresql", wrapPostgresqlConnection(setupSession), `BEGIN; ${TAKE_WRITE_LOCK}`);
    await setupSession.query(`${TAKE_WRITE_LOCK}; ${RESET_JOURNAL}`);
  } finally {
    await setupSession.end();
  }

  const createPool = (max: number, options: string) =>
    new pg.Pool({ ...createPostgresqlConfig(url, options), stream: createSocketWithTimeout, max });
  const createClient = (pool: pg.Pool) =>
    new PrismaClient({ adapter: new PrismaPg(pool, { disposeExternalPool: true }) });
  const writerPool = createPool(1, `-c idle_in_transaction_session_timeout=${SESSION_TIMEOUT_MS}`);
  const writer = createClient(writerPool);
  const readClient = createClient(createPool(5, READER_OPTIONS));
  const $withNestedLoopJoins: Db["$withNestedLoopJoins"] = (callback) =>
    readClient.$transaction(async (db) => {
      await db.$executeRaw`SELECT set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`;
      return callback(db as unknown as Db);
    }, TRANSACTION_LIMITS);
  const reader = readClient.$extends({ client: { $withNestedLoopJoins } });
  const getWriterSession = trackTransactionSession(writerPool);
  const getStatementName = createStatementNamer();
  const listener = new CommitListener(url);

  return {
    dialect: "postgresql",
    reader: reader as unknown as Db,
    transaction: (callback) =>
      writer.$transaction(async (db) => {
        // Two statements, so that the second sees what was committed while the first waited.
        const results: unknown = await getWriterSession().query(`${TAKE_WRITE_LOCK}; ${READ_REVISION}`);
        const [, { rows }] = results as [unknown, pg.QueryResult];
        return callback(db as unknown as Db, Number(rows[0]?.revision));
      }, TRANSACTION_LIMITS),
    async write(_, batches) {
      // One statement, and so one round trip, for all tables.
      const steps = batches.map((batch, index) => `step${index} AS (${buildBatchStatement(batch, index)})`);
      const text = `WITH ${steps.join(", ")} SELECT pg_notify('${CHANNEL}', '${listener.serverId}')`;
      // A delete's plan depends on the table's size, so the statement is not prepared.
      const name = batches.some(({ mode }) => mode === "delete") ? undefined : getStatementName(text);
      await getWriterSession().query({ name, text, values: batches.flatMap(buildBatchParameters) });
    },
    watch: (onCommit, signal) => listener.watch(onCommit, signal),
    getJournal: () => (listener.hasPeers ? journal : null),
    tryAcquireLeadership: (signal) => tryAcquireLeadership(url, signal),
    async close() {
      await Promise.all([reader.$disconnect(), writer.$disconnect()]);
    },
  };
}

/** Destroys the socket on timeout. With pg's `query_timeout`, a dead connection would return to the pool. */
function createSocketWithTimeout(): Socket {
  const socket = new Socket();
  return socket.setTimeout(QUERY_TIMEOUT_MS, () => socket.destroy(createTimeoutError()));
}

/** Returns a getter for the open transaction's connection. Prisma can neither prepare a statement nor send two at once. */
function trackTransactionSession(writerPool: pg.Pool): () => pg.PoolClient {
  let session: pg.PoolClient | undefined;
  writerPool.on("acquire", (client) => {
    session = client;
  });
  writerPool.on("release", () => {
    session = undefined;
  });
  return () => {
    if (!session) throw new Error("Cannot write: no PostgreSQL transaction is open");
    return session;
  };
}

/** Assigns names to statements, so that PostgreSQL plans each once per connection. */
function createStatementNamer(): (text: string) => string | undefined {
  const names = new Map<string, string>();
  return (text) => {
    if (!names.has(text) && names.size < MAX_PREPARED_STATEMENTS) names.set(text, `write${names.size}`);
    return names.get(text);
  };
}
