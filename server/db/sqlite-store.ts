import Sqlite from "better-sqlite3";
import { AppError } from "../../shared/errors.ts";
import { getSqlitePath } from "./location.ts";
import { ensureSqliteFile, lockDataDir, wrapSqliteConnection } from "./sqlite.ts";
import { writeBatch } from "./sqlite-batch.ts";
import { createInUseError, FETCH_SIZE, type Row, type Store, type StoreMode } from "./store.ts";

const LIST_TABLES = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'";

function acquireServerLock(dataDir: string) {
  ensureSqliteFile(dataDir);
  try {
    return lockDataDir(dataDir);
  } catch (error) {
    throw error instanceof AppError ? createInUseError(error) : error;
  }
}

function parseJsonColumn(text: string, column: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The SyntaxError would quote `text`, which may hold an access key.
    throw new Error(`a value of ${column} is not valid JSON`);
  }
}

function beginTransaction(sqlite: Sqlite.Database, statements: string): Sqlite.Database {
  try {
    return sqlite.exec(statements);
  } catch (error) {
    sqlite.close();
    throw error;
  }
}

function openSqliteSnapshot(file: string): Sqlite.Database {
  const beginRead = "BEGIN; PRAGMA schema_version";
  try {
    return beginTransaction(new Sqlite(file, { readonly: true }), beginRead);
  } catch (error) {
    if (!(error instanceof Sqlite.SqliteError && error.code.startsWith("SQLITE_IOERR_SHM"))) throw error;
    // The disk has no space for the WAL index, so no server has the database open. In exclusive locking mode
    // SQLite builds that index in memory. The exclusive lock needs a file descriptor that is open for writing.
    const statements = `PRAGMA locking_mode = EXCLUSIVE; PRAGMA query_only = ON; ${beginRead}`;
    return beginTransaction(new Sqlite(file, { fileMustExist: true }), statements);
  }
}

export async function openSqliteStore(dataDir: string, mode: StoreMode): Promise<Store> {
  const file = getSqlitePath(dataDir);
  const lock = mode === "exclusive" ? acquireServerLock(dataDir) : null;
  let sqlite: Sqlite.Database;
  try {
    sqlite = lock
      ? beginTransaction(new Sqlite(file), "PRAGMA synchronous = FULL; BEGIN IMMEDIATE")
      : openSqliteSnapshot(file);
  } catch (error) {
    lock?.close();
    throw error;
  }

  const connection = wrapSqliteConnection(sqlite);
  return {
    ...connection,
    dialect: "sqlite",
    listTables: async () => sqlite.prepare<[], string>(LIST_TABLES).pluck().all(),
    async *readRows(table, condition = "true") {
      const statement = sqlite.prepare<[], Row>(`SELECT * FROM "${table}" WHERE ${condition}`);
      const columns = statement.columns();
      let rows: Row[] = [];
      for (const row of statement.iterate()) {
        for (const { name, type } of columns) {
          if (row[name] === null) continue;
          if (type === "BOOLEAN") row[name] = Boolean(row[name]);
          if (type === "JSONB") row[name] = parseJsonColumn(String(row[name]), `${table}.${name}`);
        }
        if (rows.push(row) < FETCH_SIZE) continue;
        yield rows;
        rows = [];
      }
      if (rows.length > 0) yield rows;
    },
    run: async (sql, values) =>
      sqlite.prepare(sql).run(Object.fromEntries(values.map((value, index) => [index + 1, value]))),
    async insert(table, rows) {
      writeBatch((sql) => sqlite.prepare(sql), { table, key: [], mode: "insert", rows });
    },
    // AUTOINCREMENT already continues from the highest inserted id.
    async resetSequences() {},
    async close() {
      sqlite.close();
      lock?.close();
    },
  };
}
