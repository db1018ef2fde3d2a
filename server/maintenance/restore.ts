import { AppError, toErrorMessage } from "../../shared/errors.ts";
import type { DatabaseLocation } from "../db/location.ts";
import * as schema from "../db/migrations.ts";
import { openStore } from "../db/open.ts";
import type { Store } from "../db/store.ts";
import * as access from "./access-records.ts";
import { applyRevocations } from "./apply-revocations.ts";
import { countRows, type Header, type OnProgress, readBatches, readHeader } from "./backup-file.ts";
import { type CopyOptions, copyDatabase } from "./replaced-copy.ts";
import { describeEffects, type RestoreEffects } from "./restore-effects.ts";
import { planRevocations } from "./revocations.ts";

export interface RestoreOptions {
  /** The actor recorded in the audit log. */
  actor: string;
  /** Replaces the data that the database holds, after copying it. */
  force?: boolean | undefined;
  /** The path of that copy, instead of one in the data directory. */
  copyFile?: string | undefined;
  /** Counts the rows that are verified, then copied, then loaded. */
  onProgress?: OnProgress | undefined;
  getMigrations?: typeof schema.readMigrations;
}

export interface RestoreResult extends Header {
  interrupted_attempts: number;
  /** Absent if the database was empty. */
  replaced?: RestoreEffects & { copy_file: string };
}

/** Reads the whole file, and throws unless this release can restore it. */
export async function verifyBackup(
  file: string,
  {
    onProgress,
    getMigrations = schema.readMigrations,
  }: Pick<RestoreOptions, "onProgress" | "getMigrations"> = {},
): Promise<{ header: Header; records: access.AccessRecords }> {
  const header = await readHeader(file);
  const subject = `The backup of ipvet ${header.ipvet_version}`;
  schema.assertKnownMigrations(subject, header.migrations, getMigrations(header.dialect));
  const records = access.createAccessRecords();
  await readBatches(file, header, (batch) => access.addAccessRecords(records, batch), onProgress);
  return { header, records };
}

/** In one transaction: rebuilds the schema at the backup's migration, loads the rows, and applies later migrations. */
export async function restore(
  location: DatabaseLocation,
  file: string,
  options: RestoreOptions,
): Promise<RestoreResult> {
  const { actor, force = false, copyFile, onProgress, getMigrations = schema.readMigrations } = options;
  const { header, records } = await verifyBackup(file, {
    getMigrations,
    onProgress: (done, total) => onProgress?.(done, 2 * total),
  });
  const backupRows = countRows(header);

  const store = await openStore(location, "exclusive");
  try {
    const migrations = getMigrations(store.dialect);
    const tables = await store.listTables();
    assertNoForeignTables(tables, migrations);
    if (tables.length > 0 && !force) {
      throw new AppError(
        "conflict",
        "The database is not empty. Restore into an empty one, or pass --force to replace all that it holds.",
      );
    }
    const replaced =
      tables.length > 0 &&
      (await preserveDatabase(store, {
        dataDir: location.dataDir,
        copyFile,
        onProgress: (done, total) => onProgress?.(backupRows + done, 2 * backupRows + total),
      }));
    const rowsBeforeLoad = backupRows + (replaced ? countRows(replaced.header) : 0);

    for (const table of tables) await store.execute(`DROP TABLE "${table}"`);
    // Both dialects have the same sequence of migrations.
    await schema.applyMigrations(store, migrations.slice(0, header.migrations.length));
    // A migration may have inserted initial rows.
    for (const table of Object.keys(header.tables)) await store.execute(`DELETE FROM "${table}"`);
    await readBatches(
      file,
      header,
      ({ table, rows }) => store.insert(table, rows),
      (done, total) => onProgress?.(rowsBeforeLoad + done, rowsBeforeLoad + total),
    );
    await store.resetSequences();
    await schema.applyMigrations(store, migrations);

    const at = Date.now();
    const result: RestoreResult = { ...header, interrupted_attempts: await interruptAttempts(store, at) };
    if (replaced) {
      const plan = planRevocations(records, replaced.records, at);
      await applyRevocations(store, plan, actor, at);
      result.replaced = { copy_file: replaced.file, ...describeEffects(records, replaced.records, plan, at) };
    }
    const payload = {
      created_at: header.created_at,
      interrupted_attempts: result.interrupted_attempts,
      revocations: result.replaced?.revocations ?? [],
    };
    await store.insert("events", [{ type: "backup_restored", actor, payload, at }]);
    await store.execute("UPDATE system_state SET revision = revision + 1; COMMIT");
    return result;
  } finally {
    await store.close();
  }
}

export function assertNoForeignTables(tables: string[], migrations: schema.Migration[]): void {
  const foreignTables = tables.filter((table) => !schema.isOwnTable(table, migrations));
  if (foreignTables.length === 0) return;
  throw new AppError(
    "conflict",
    `The database has tables that this ipvet does not know (${foreignTables.join(", ")}). Restore into an empty one.`,
  );
}

/** Reads the access records of the database and copies it. A database that cannot be copied is not replaced. */
async function preserveDatabase(store: Store, options: CopyOptions) {
  try {
    return { records: await access.readAccessRecords(store), ...(await copyDatabase(store, options)) };
  } catch (cause) {
    const lines = [
      `Nothing was restored, because the database could not be copied first: ${toErrorMessage(cause)}`,
      "To write the copy elsewhere, pass --copy-to FILE.",
      "If the database is damaged, restore into a new --data-dir or an empty PostgreSQL database instead.",
    ];
    throw new AppError("unavailable", lines.join("\n"), { cause });
  }
}

/**
 * The cloud's state has changed since the backup. An attempt left open would fail a self-check for an address that is
 * no longer attached, or send probers to one that a customer now uses. An interrupted attempt counts as no failure,
 * and its release reads the address's state before detaching. This is `endAttempt` in SQL, so that it is part of the
 * restore's transaction.
 */
async function interruptAttempts(store: Store, now: number): Promise<number> {
  await store.execute(
    `UPDATE ip_queue SET state = 'releasing'
     WHERE registry_id IN (SELECT registry_id FROM attempts WHERE outcome IS NULL AND purpose = 'test')`,
  );
  const interrupted = await store.query(
    `UPDATE attempts SET state = 'releasing', outcome = 'interrupted', detail = 'A backup was restored.',
       pending_sites = '[]', ended_at = ${now}
     WHERE outcome IS NULL RETURNING id`,
  );
  return interrupted.length;
}
