/** Runs programs in nat-lab's network from a process that is not in it. */
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { SYSTEM_PATH as PATH, startLoggedProgram } from "../logged-program.ts";
import type { Program } from "../program.ts";

const NAT_LAB = fileURLToPath(new URL("../nat-lab", import.meta.url));

type Env = Record<string, string>;

export async function startNamespaces() {
  // `cat` keeps the namespaces for as long as this process lives.
  const holder = startLoggedProgram([NAT_LAB, "run", "sh", "-c", "echo built >&2; exec cat"]);
  await holder.waitForLog("built");
  const flags = [`--target=${holder.pid}`, "--user", "--mount", "--net", "--preserve-credentials", "--wd"];
  const toArgs = (host: string, command: string[]) => [...flags, "ip", "netns", "exec", host, ...command];
  const runNsenter = async (args: string[]) =>
    (await promisify(execFile)("nsenter", args, { env: { PATH } })).stdout;
  const programs: Program[] = [];

  return {
    addHost: (name: string, fixedIps: string[]) => runNsenter([...flags, NAT_LAB, "add", name, ...fixedIps]),
    /** Resolves with its standard output. */
    run: (host: string, ...command: string[]) => runNsenter(toArgs(host, command)),
    start(host: string, command: string[], env?: Env) {
      const program = startLoggedProgram(["nsenter", ...toArgs(host, command)], env);
      programs.push(program);
      return program;
    },
    async close() {
      await Promise.all([...programs, holder].map((program) => program.stop()));
    },
  };
}
