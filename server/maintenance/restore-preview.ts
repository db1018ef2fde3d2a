/** `restore --dry-run`: it reads a snapshot, so it works while a server runs. */
import { existsSync } from "node:fs";
import { toErrorMessage } from "../../shared/errors.ts";
import { type DatabaseLocation, getSqlitePath } from "../db/location.ts";
import { readMigrations } from "../db/migrations.ts";
import { openStore } from "../db/open.ts";
import { type AccessRecords, readAccessRecords } from "./access-records.ts";
import { createHeader } from "./backup.ts";
import type { Header } from "./backup-file.ts";
import { assertNoForeignTables } from "./restore.ts";
import { describeEffects, type RestoreEffects } from "./restore-effects.ts";
import { planRevocations } from "./revocations.ts";

/** Empty if there is no database to replace. Of a damaged one, it holds what could be read before `error`. */
export interface RestorePreview {
  replaced?: RestoreEffects & { tables?: Header["tables"] };
  error?: string;
}

/** Never rejects: a backup can be verified while its database is damaged or unreachable. */
export async function previewRestore(
  location: DatabaseLocation,
  backup: AccessRecords,
): Promise<RestorePreview> {
  const preview: RestorePreview = {};
  if (!location.databaseUrl && !existsSync(getSqlitePath(location.dataDir))) return preview;
  try {
    const store = await openStore(location, "snapshot");
    try {
      const tables = await store.listTables();
      if (tables.length === 0) return preview;
      assertNoForeignTables(tables, readMigrations(store.dialect));
      const records = await readAccessRecords(store);
      const now = Date.now();
      preview.replaced = describeEffects(backup, records, planRevocations(backup, records, now), now);
      preview.replaced.tables = (await createHeader(store)).tables;
    } finally {
      await store.close();
    }
  } catch (error) {
    preview.error = toErrorMessage(error);
  }
  return preview;
}
