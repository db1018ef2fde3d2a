import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";

const STOP_TIMEOUT_MS = 15_000;

export interface Program extends ChildProcess {
  /** Resolves, once its output has been read, with the exit status or the name of the signal that ended it. */
  ended: Promise<number | string | null>;
  /** Sends `signal`, and SIGKILL if the program has not exited after `STOP_TIMEOUT_MS`. */
  stop(signal?: NodeJS.Signals): Program["ended"];
}

/** The program inherits only PATH, so it cannot reach the caller's cloud, database or proxy. */
export function startProgram(
  [file = "", ...args]: string[],
  env: NodeJS.ProcessEnv = {},
  stdio: StdioOptions = ["ignore", "ignore", "inherit"],
): Program {
  const child = spawn(file, args, { env: { PATH: process.env.PATH, ...env }, stdio });
  const ended: Program["ended"] = new Promise((resolve) =>
    child.on("close", (status, signal) => resolve(status ?? signal)),
  );
  function stop(signal?: NodeJS.Signals) {
    child.kill(signal);
    const timer = setTimeout(() => child.kill("SIGKILL"), STOP_TIMEOUT_MS);
    return ended.finally(() => clearTimeout(timer));
  }
  return Object.assign(child, { ended, stop });
}
