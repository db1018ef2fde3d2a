import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inject, onTestFinished } from "vitest";
import { createDatabase } from "../../lab/postgres.ts";

export function createTempDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "ipvet-test-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** Returns the location of an empty database in the dialect of the current test project. */
export async function createEmptyDatabase() {
  const postgresUrl = inject("postgresUrl");
  return { dataDir: createTempDirectory(), databaseUrl: postgresUrl && (await createDatabase(postgresUrl)) };
}
