/** The backup that `restore --force` makes of the database that it is about to replace. */
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { formatIsoTime } from "../../shared/clock.ts";
import { AppError } from "../../shared/errors.ts";
import type { Store } from "../db/store.ts";
import { createHeader, writeBackup } from "./backup.ts";
import type { Header, OnProgress } from "./backup-file.ts";

export interface CopyOptions {
  dataDir: string;
  /** Defaults to `replaced-TIME.backup` in `dataDir`. */
  copyFile: string | undefined;
  onProgress: OnProgress;
}

/** Resolves once the file is durable. It may hold a later release's migrations, which that release can restore. */
export async function copyDatabase(
  store: Store,
  { dataDir, copyFile, onProgress }: CopyOptions,
): Promise<{ file: string; header: Header }> {
  const file = copyFile ?? join(dataDir, `replaced-${formatIsoTime(Date.now()).replace(/[-:]/g, "")}.backup`);
  if (existsSync(file)) throw new AppError("conflict", `${file} exists, and a copy never overwrites a file.`);
  // With PostgreSQL the data directory may not exist.
  if (!copyFile) mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const header = await createHeader(store);
  await writeBackup(store, header, file, { onProgress });
  return { file, header };
}
