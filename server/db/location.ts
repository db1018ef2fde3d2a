import { existsSync } from "node:fs";
import { join } from "node:path";
import { AppError } from "../../shared/errors.ts";

export interface DatabaseLocation {
  dataDir: string;
  /** If unset, the database is SQLite in `dataDir`. */
  databaseUrl?: string | undefined;
}

export const getSqlitePath = (dataDir: string): string => join(dataDir, "ipvet.db");

/** Describes the database for messages, without the URL, which may hold a password. */
export const describeDatabase = ({ dataDir, databaseUrl }: DatabaseLocation): string =>
  databaseUrl ? "PostgreSQL" : `the database in ${dataDir}`;

/** Prevents a mistyped `dataDir` from being treated as an empty database. */
export function assertDatabaseExists({ dataDir, databaseUrl }: DatabaseLocation): void {
  if (databaseUrl || existsSync(getSqlitePath(dataDir))) return;
  throw new AppError(
    "not_found",
    `There is no database in ${dataDir}. Give the server's --config, --data-dir or IPVET_DATABASE_URL.`,
  );
}
