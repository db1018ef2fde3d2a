import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import { PrismaBetterSqlite3 } from "@prisma/adapter-better-sqlite3";
import Sqlite from "better-sqlite3";
import { AppError } from "../../shared/errors.ts";
import { type Database, READ_REVISION, TRANSACTION_LIMITS } from "./dialect.ts";
import { PrismaClient } from "./generated/sqlite/client.ts";
import { getSqlitePath } from "./location.ts";
import { type Connection, migrate } from "./migrations.ts";
import { writeBatch } from "./sqlite-batch.ts";

const WRITER_SETTINGS = [
  // In WAL mode the driver's default, NORMAL, can lose the last commits on power loss. On macOS, so can a plain fsync.
  "synchronous = FULL",
  "fullfsync = ON",
  // A checkpoint blocks its commit, and most commits rewrite the same few pages, so fewer checkpoints cost less.
  "wal_autocheckpoint = 4000",
  // The WAL grows while a backup reads, and is otherwise never truncated.
  `journal_size_limit = ${64 * 2 ** 20}`,
];

class DurableAdapter extends PrismaBetterSqlite3 {
  private client: Sqlite.Database | undefined;
  private statements = new Map<string, Sqlite.Statement>();

  /** Returns a cached prepared statement for the open transaction. Prisma would prepare it on every call. */
  getStatement(sql: string): Sqlite.Statement {
    const statement = this.statements.get(sql) ?? this.client?.prepare(sql);
    if (!statement?.database.inTransaction) throw new Error(`No SQLite transaction is open for: ${sql}`);
    this.statements.set(sql, statement);
    return statement;
  }

  override async connect() {
    const connection = await super.connect();
    // `client` is private. Through the adapter's public API, which caches no statement, an import takes 3 times the CPU.
    this.client = Reflect.get(connection, "client");
    this.statements = new Map();
    for (const setting of WRITER_SETTINGS) await connection.executeScript(`PRAGMA ${setting}`);
    return connection;
  }
}

export const wrapSqliteConnection = (sqlite: Sqlite.Database): Connection => ({
  execute: (sql) => sqlite.exec(sql),
  query: async <Row>(sql: string) => sqlite.prepare<[], Row>(sql).all(),
});

export function ensureSqliteFile(dataDir: string): string {
  const file = getSqlitePath(dataDir);
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  // SQLite creates its journal files with the mode of this file.
  if (!existsSync(file)) closeSync(openSync(file, "a", 0o600));
  return file;
}

export async function openSqlite(dataDir: string): Promise<Database> {
  const file = ensureSqliteFile(dataDir);
  const setupConnection = new Sqlite(file);
  try {
    if (setupConnection.pragma("journal_mode = WAL", { simple: true }) !== "wal")
      throw new Error("SQLite cannot set journal_mode to WAL. Use a data directory on a local disk.");
    await migrate("sqlite", wrapSqliteConnection(setupConnection), "BEGIN IMMEDIATE");
  } finally {
    setupConnection.close();
  }

  // The adapter runs every query of a client inside its open transaction, so the writer has its own client.
  const adapter = new DurableAdapter({ url: file });
  const writer = new PrismaClient({ adapter });
  const reader = new PrismaClient({ adapter: new PrismaBetterSqlite3({ url: file, readonly: true }) });

  return {
    dialect: "sqlite",
    reader,
    async transaction(callback) {
      try {
        return await writer.$transaction(async (db) => {
          // A no-op write acquires the write lock, which a command such as `ipvet user` may hold.
          adapter.getStatement("DELETE FROM migrations WHERE false").run();
          return callback(db, Number(adapter.getStatement(READ_REVISION).pluck().get()));
        }, TRANSACTION_LIMITS);
      } catch (error) {
        // After a failed BEGIN or COMMIT the adapter may not release its mutex. It reconnects on next use.
        await writer.$disconnect();
        throw error;
      }
    },
    async write(_, batches) {
      for (const batch of batches) writeBatch((sql) => adapter.getStatement(sql), batch);
    },
    // SQLite has no replicas. The leader's next tick detects what an administration command wrote.
    watch() {},
    getJournal: () => null,
    async tryAcquireLeadership(signal) {
      const lock = lockDataDir(dataDir);
      signal.addEventListener("abort", () => lock.close());
      return {
        signal,
        assertHeld() {
          if (signal.aborted) throw new AppError("unavailable", "The server is shutting down.");
        },
      };
    },
    async close() {
      await reader.$disconnect();
      await writer.$disconnect();
    },
  };
}

/** Takes an exclusive lock on a second database file, which the operating system releases when the process exits. */
export function lockDataDir(dataDir: string): { close(): void } {
  const lock = new Sqlite(join(dataDir, "server.lock"), { timeout: 0 });
  try {
    return lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
  } catch (cause) {
    lock.close();
    const message = `Another ipvet server is using ${dataDir}. Replicas need PostgreSQL.`;
    throw new AppError("conflict", message, { cause });
  }
}
