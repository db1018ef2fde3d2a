/** The built command on a tmpfs that is filled completely, in a mount namespace that ends with the command. */
import { spawnSync } from "node:child_process";
import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTempDirectory } from "../server/testing/database.ts";
import { createTerminal } from "./testing/ipvet.ts";

const ENTRY_POINT = join(import.meta.dirname, "../dist/ipvet.js");

/** The setting `max_retries` is 7 in the data directory `source`. After SIGKILL that commit is only in the WAL. */
async function createDatabase(signal) {
  const shell = createTerminal();
  const server = await shell.serve("--data-dir source --port 0");
  await shell.ipvet("settings set max_retries=7");
  server.child.kill(signal);
  await server.ended;
  return shell;
}

/** Copies `source` to a 4 MB tmpfs, runs `fault` and the command, and copies the database files to `afterwards`. */
function runOnSmallDisk(directory, fault, commandLine) {
  const mountPoint = createTempDirectory();
  mkdirSync(join(directory, "afterwards"), { recursive: true });
  const script = `
    mount -t tmpfs -o size=4m,nr_inodes=16 ipvet "$DISK" || exit 99
    cp source/* "$DISK" && rm -f "$DISK/ipvet.db-shm" || exit 99
    { ${fault}; } 2>/dev/null
    "$@" --data-dir "$DISK"; status=$?
    cp "$DISK"/ipvet.db* afterwards; exit $status`;
  const command = [process.execPath, ENTRY_POINT, ...commandLine.split(" ")];
  return spawnSync("unshare", ["--map-root-user", "--mount", "sh", "-c", script, "sh", ...command], {
    cwd: directory,
    env: { PATH: process.env.PATH, DISK: mountPoint },
    encoding: "utf8",
    timeout: 60_000,
  });
}

const FILL_BLOCKS = 'head -c 5M /dev/zero >"$DISK/filler"';
const FILL_INODES = 'for index in $(seq 16); do touch "$DISK/filler$index"; done';
const REMOUNT_READ_ONLY = 'mount -o remount,bind,ro "$DISK"';

test.each([
  ["SIGTERM", false],
  ["SIGKILL", true],
])("backup from a full disk includes every commit after the server ended by %s", async (signal, hasWal) => {
  const { directory, ipvet, json, serve } = await createDatabase(signal);
  const walBytes = statSync(join(directory, "source/ipvet.db-wal"), { throwIfNoEntry: false })?.size ?? 0;
  expect(walBytes > 0).toBe(hasWal);

  expect(runOnSmallDisk(directory, FILL_BLOCKS, "backup full.backup")).toMatchObject({ status: 0 });
  await ipvet("restore --data-dir restored full.backup");
  for (const dataDirectory of ["restored", "afterwards"]) {
    await serve(`--data-dir ${dataDirectory} --port 0`);
    expect((await json("settings")).value.max_retries, dataDirectory).toBe(7);
  }
});

test("restore --force changes nothing when the disk has no space for the copy", async () => {
  const { directory, ipvet, json, serve } = await createDatabase("SIGTERM");
  await ipvet("token create other --role admin --data-dir other");
  await ipvet("backup --data-dir other other.backup");
  // The 32 KB that are freed hold SQLite's WAL index and no more.
  const fault = `${FILL_BLOCKS}; truncate -s -32K "$DISK/filler"`;
  expect(runOnSmallDisk(directory, fault, "restore --force other.backup")).toMatchObject({
    status: 3,
    stderr: expect.stringMatching(/Nothing was restored.*no space left.*--copy-to/s),
  });
  await serve("--data-dir afterwards --port 0");
  expect((await json("settings")).value.max_retries).toBe(7);
});

test.each([
  ["backup none.backup", "has no free inodes", FILL_INODES],
  ["backup none.backup", "read-only file system", REMOUNT_READ_ONLY],
  ["serve --port 0", "filesystem is full", FILL_BLOCKS],
  ["cleanup", "filesystem is full", FILL_BLOCKS],
])("ipvet %s names the cause: %s", async (commandLine, cause, fault) => {
  const { directory } = await createDatabase("SIGTERM");
  expect(runOnSmallDisk(directory, fault, commandLine)).toMatchObject({
    status: 3,
    stderr: expect.stringContaining(cause),
  });
});
