import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";

/** A temporary directory that is removed after the test file. `createTempDirectory` lasts one test. */
export function createSuiteDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "ipvet-test-"));
  afterAll(() => rmSync(directory, { recursive: true, force: true }));
  return {
    directory,
    write(name: string, text: string) {
      const path = join(directory, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
      return path;
    },
  };
}
