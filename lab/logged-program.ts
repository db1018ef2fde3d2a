import { once } from "node:events";
import type { Readable } from "node:stream";
import { type Program, startProgram } from "./program.ts";

/** Includes the directories of `ip` and `nft`, which are not on an unprivileged user's PATH. */
export const SYSTEM_PATH = `${process.env.PATH}:/usr/sbin:/sbin`;

export interface LoggedProgram extends Program {
  /** Returns the standard error output so far. */
  getLog(): string;
  /** Resolves when the log contains `text`, and rejects if the program exits first. */
  waitForLog(text: string): Promise<void>;
}

export function startLoggedProgram(command: string[], env: NodeJS.ProcessEnv = {}): LoggedProgram {
  const program = startProgram(command, { PATH: SYSTEM_PATH, ...env }, ["pipe", "ignore", "pipe"]);
  const stderr = program.stderr as Readable;
  let log = "";
  stderr.setEncoding("utf8").on("data", (text) => {
    log += text;
  });
  return Object.assign(program, {
    getLog: () => log,
    async waitForLog(text: string) {
      while (!log.includes(text)) {
        const isRunning = await Promise.race([once(stderr, "data"), program.ended.then(() => false)]);
        if (!isRunning) throw new Error(`Exited before logging "${text}": ${command.join(" ")}\n${log}`);
      }
    },
  });
}
