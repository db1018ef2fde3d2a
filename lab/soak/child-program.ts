import { EventEmitter, once } from "node:events";
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { type Program, startProgram } from "../program.ts";

const MEMORY_PROBE = new URL("memory-probe.js", import.meta.url).href;
const PROBE_TIMEOUT_MS = 60_000;

export interface MemoryUsage {
  liveBytes: number;
  peakResidentBytes: number;
}

export type LogLine = { msg?: string } & Record<string, unknown>;

export interface ChildProgramOptions {
  name: string;
  /** Node's arguments. */
  args: string[];
  env: Record<string, string>;
  logFile: string;
}

/** One of ipvet's built programs, which can be killed, paused and restarted. */
export class ChildProgram extends EventEmitter<{ line: [LogLine]; memory: [MemoryUsage] }> {
  readonly name: string;
  startCount = 0;
  /** One message for each exit that `kill` did not cause. */
  readonly crashes: string[] = [];
  private process: Program | undefined;
  private closed: Promise<unknown> = Promise.resolve();

  constructor(private readonly options: ChildProgramOptions) {
    super();
    this.name = options.name;
  }

  get running(): boolean {
    return this.process !== undefined;
  }

  start(): void {
    if (this.process) return;
    const { args, env, logFile } = this.options;
    const command = [process.execPath, "--expose-gc", "--import", MEMORY_PROBE, ...args];
    const child = startProgram(command, env, ["ignore", "ignore", "pipe"]);
    this.process = child;
    this.startCount++;
    createInterface({ input: child.stderr as Readable }).on("line", (text) => {
      appendFileSync(logFile, `${text}\n`);
      // SIGKILL may truncate a line, and a crash prints plain text.
      const line: LogLine = text.startsWith('{"') && text.endsWith("}") ? JSON.parse(text) : { msg: text };
      if (line.memory) this.emit("memory", line.memory as MemoryUsage);
      else this.emit("line", line);
    });
    this.closed = child.ended.then((status) => {
      if (this.process !== child) return;
      this.process = undefined;
      this.crashes.push(`${this.name} exited unexpectedly with status ${status}`);
    });
  }

  /** Resolves when all of its log output has been read. */
  async kill(): Promise<void> {
    this.process?.kill("SIGKILL");
    this.process = undefined;
    await this.closed;
  }

  pause(): void {
    this.process?.kill("SIGSTOP");
  }

  resume(): void {
    this.process?.kill("SIGCONT");
  }

  async getMemoryUsage(): Promise<MemoryUsage> {
    this.process?.kill("SIGUSR2");
    const [memory] = await once(this, "memory", { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
    return memory;
  }
}
