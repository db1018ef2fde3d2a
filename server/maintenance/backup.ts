import { formatIsoTime } from "../../shared/clock.ts";
import { AppError } from "../../shared/errors.ts";
import { VERSION } from "../../shared/version.ts";
import { assertDatabaseExists, type DatabaseLocation } from "../db/location.ts";
import * as schema from "../db/migrations.ts";
import { openStore } from "../db/open.ts";
import type { Store } from "../db/store.ts";
import { countRows, type Header, type OnProgress, writeBackupFile } from "./backup-file.ts";

export interface BackupOptions {
  /** Overwrites an existing backup at the same path. */
  force?: boolean | undefined;
  onProgress?: OnProgress | undefined;
  signal?: AbortSignal | undefined;
}

/** Writes a consistent snapshot. It applies no migration, so a new release can back up before it upgrades. */
export async function backUp(
  location: DatabaseLocation,
  file: string,
  options: BackupOptions = {},
): Promise<Header> {
  assertDatabaseExists(location);
  const store = await openStore(location, "snapshot");
  try {
    const header = await createHeader(store);
    schema.assertKnownMigrations("The database", header.migrations, schema.readMigrations(store.dialect));
    await writeBackup(store, header, file, options);
    return header;
  } finally {
    await store.close();
  }
}

export async function writeBackup(
  store: Store,
  header: Header,
  file: string,
  options: BackupOptions,
): Promise<void> {
  async function* readTables() {
    let done = 0;
    for (const table of Object.keys(header.tables)) {
      for await (const rows of store.readRows(table)) {
        yield { table, rows };
        done += rows.length;
        options.onProgress?.(done, countRows(header));
      }
    }
  }
  const source = readTables();
  // SQLite cannot be closed while a row iterator is open.
  await writeBackupFile(file, header, source, options).finally(() => source.return());
}

export async function createHeader(store: Store): Promise<Header> {
  const tableNames = await store.listTables();
  if (!tableNames.includes("system_state"))
    throw new AppError("not_found", "The database holds no ipvet data.");
  const knownMigrations = schema.readMigrations(store.dialect);
  const migrations = await schema.readAppliedMigrations(store);

  const tables: Header["tables"] = {};
  const isDataTable = (name: string) => name !== "migrations" && schema.isOwnTable(name, knownMigrations);
  for (const table of tableNames.filter(isDataTable).sort()) {
    const [countRow] = await store.query<{ n: number | string }>(`SELECT count(*) AS n FROM "${table}"`);
    tables[table] = Number(countRow?.n);
  }
  const created_at = formatIsoTime(Date.now());
  return { ipvet_version: VERSION, created_at, dialect: store.dialect, migrations, tables };
}
