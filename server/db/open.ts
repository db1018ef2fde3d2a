import Sqlite from "better-sqlite3";
import { AppError, toErrorMessage } from "../../shared/errors.ts";
import type { Database } from "./dialect.ts";
import { type DatabaseLocation, describeDatabase } from "./location.ts";
import { openPostgresql } from "./postgresql.ts";
import { openPostgresqlStore } from "./postgresql-store.ts";
import { openSqlite } from "./sqlite.ts";
import { diagnoseSqliteError } from "./sqlite-diagnosis.ts";
import { openSqliteStore } from "./sqlite-store.ts";
import type { Store, StoreMode } from "./store.ts";

/** Opens the database and applies pending migrations. */
export const openDatabase = (location: DatabaseLocation): Promise<Database> =>
  openByDialect(location, openSqlite, openPostgresql);

export const openStore = (location: DatabaseLocation, mode: StoreMode): Promise<Store> =>
  openByDialect(
    location,
    (dataDir) => openSqliteStore(dataDir, mode),
    (url) => openPostgresqlStore(url, mode),
  );

/** Calls the function for the location's dialect, and adds the location and a diagnosis to its errors. */
async function openByDialect<Opened>(
  { dataDir, databaseUrl }: DatabaseLocation,
  openSqliteAt: (dataDir: string) => Promise<Opened>,
  openPostgresqlAt: (url: string) => Promise<Opened>,
): Promise<Opened> {
  if (databaseUrl && !/^postgres(ql)?:\/\//.test(databaseUrl)) {
    const message = "IPVET_DATABASE_URL must start with postgresql://. Unset it to use SQLite.";
    throw new AppError("invalid_input", message);
  }
  try {
    return await (databaseUrl ? openPostgresqlAt(databaseUrl) : openSqliteAt(dataDir));
  } catch (cause) {
    if (cause instanceof AppError) throw cause;
    const description = describeDatabase({ dataDir, databaseUrl });
    const diagnosis = cause instanceof Sqlite.SqliteError && diagnoseSqliteError(cause.code, dataDir);
    const message = `Cannot open ${description}: ${toErrorMessage(cause)}`;
    throw new AppError("unavailable", diagnosis ? `${message}. ${diagnosis}` : message, { cause });
  }
}
