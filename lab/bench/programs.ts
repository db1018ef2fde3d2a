/** Programs under measurement run as separate processes, whose CPU time and memory are read from /proc. */
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startProgram } from "../program.ts";

/** Registers a cleanup step. */
export type Defer = (step: () => unknown) => void;

/** The pending cleanup steps, most recent first. */
const deferred: (() => unknown)[] = [];

export async function cleanUp(keepCount = 0): Promise<void> {
  while (deferred.length > keepCount) await deferred.shift()?.();
}

/** Runs the deferred steps when `callback` settles. Calls may nest, but not overlap. */
export async function withCleanUp<Value>(callback: (defer: Defer) => Promise<Value>): Promise<Value> {
  const outerCount = deferred.length;
  try {
    return await callback((step) => deferred.unshift(step));
  } finally {
    await cleanUp(outerCount);
  }
}

export function createTempDirectory(defer: Defer): string {
  const directory = mkdtempSync(join(tmpdir(), "ipvet-bench-"));
  defer(() => rmSync(directory, { recursive: true }));
  return directory;
}

export async function launchProgram(defer: Defer, ...args: Parameters<typeof startProgram>) {
  const program = startProgram(...args);
  await once(program, "spawn");
  defer(program.stop);
  return program;
}

/** User and system time of all its threads. */
export function readCpuMs({ pid }: ChildProcess): number {
  const readNanoseconds = (thread: string) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + readNanoseconds(thread), 0) / 1e6;
}

/** `VmRSS` is the resident size now, and `VmHWM` its peak. */
export function readMemoryMb({ pid }: ChildProcess, field: "VmRSS" | "VmHWM"): number {
  const [, kilobytes] = readFileSync(`/proc/${pid}/status`, "utf8").split(`${field}:`);
  return (Number.parseInt(kilobytes ?? "", 10) * 1024) / 1e6;
}
