/** SQLite reports most filesystem faults as "disk I/O error" or "unable to open database file". */
import { accessSync, constants, statfsSync } from "node:fs";
import { toErrorMessage } from "../../shared/errors.ts";

/** The size of `ipvet.db-shm`, which SQLite allocates before it reads a database in WAL mode. */
const WAL_INDEX_BYTES = 32 * 1024;

/** Returns a sentence on why the database in `directory` failed to open with `code`, or undefined if no cause is found. */
export function diagnoseSqliteError(code: string, directory: string): string | undefined {
  if (/^SQLITE_(CORRUPT|NOTADB)/.test(code))
    return "The file is damaged: restore a backup into a new data directory.";
  try {
    accessSync(directory, constants.W_OK);
    const { bavail, bsize, files, ffree } = statfsSync(directory);
    // A filesystem that allocates inodes on demand reports 0 for both counts.
    if (files > 0 && ffree === 0) return "Its filesystem has no free inodes: delete a few files there.";
    if (bavail * bsize < WAL_INDEX_BYTES) return "Its filesystem is full: free some space there.";
    return undefined;
  } catch (error) {
    return `Its directory is not writable (${toErrorMessage(error)}).`;
  }
}
