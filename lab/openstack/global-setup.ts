/** Provides the directory of the lab that the system tests share. The first `createLabProject` starts the lab. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { TestProject } from "vitest/node";
import { resolvePackagePath } from "../../shared/paths.ts";

declare module "vitest" {
  interface ProvidedContext {
    labDirectory: string;
  }
}

export default function setUpLab(project: TestProject): (() => Promise<void>) | undefined {
  // The caller owns this lab, which keeps running for the next test run.
  const persistentDirectory = process.env.OPENSTACK_LAB_DIRECTORY;
  if (persistentDirectory) return void project.provide("labDirectory", resolve(persistentDirectory));

  const directory = mkdtempSync(join(tmpdir(), "ipvet-lab-"));
  project.provide("labDirectory", directory);
  // Removes the lab when its standard input closes, which also happens if this process is killed.
  const script = 'cat; "$0" down "$1" && rm -rf "$1"';
  const cleanup = spawn("sh", ["-c", script, resolvePackagePath("lab/openstack-lab"), directory], {
    detached: true,
    stdio: ["pipe", "ignore", "inherit"],
  });
  const exited = once(cleanup, "exit");
  return async () => {
    cleanup.stdin.end();
    const [status] = await exited;
    if (status !== 0) throw new Error(`Removing the lab in ${directory} failed with status ${status}.`);
  };
}
