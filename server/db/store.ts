/** Untyped table access at any migration version, for backup and restore. */
import { AppError } from "../../shared/errors.ts";
import type { DialectName } from "./dialect.ts";
import type { Connection } from "./migrations.ts";

/** Identical for both dialects: booleans are booleans, and JSON columns are parsed. */
export type Row = Record<string, unknown>;

export const FETCH_SIZE = 250;

/** One open transaction. Closing it without a COMMIT rolls it back. */
export interface Store extends Connection {
  dialect: DialectName;
  listTables(): Promise<string[]>;
  /** `condition` is SQL. */
  readRows(table: string, condition?: string): AsyncIterable<Row[]>;
  /** Executes one statement whose parameters are `$1`, `$2` and so on. */
  run(sql: string, values: (string | null)[]): Promise<unknown>;
  insert(table: string, rows: Row[]): Promise<unknown>;
  /** Advances the id sequences past the inserted rows. */
  resetSequences(): Promise<void>;
  close(): Promise<void>;
}

/**
 * `snapshot` reads a consistent snapshot while servers run. `exclusive` fails if a server runs, and blocks one from
 * starting.
 */
export type StoreMode = "snapshot" | "exclusive";

export const createInUseError = (cause?: unknown): AppError =>
  new AppError("conflict", "An ipvet server is using the database. Stop every server first.", { cause });
