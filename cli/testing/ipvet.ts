/** Runs the built command as a child process, in a temporary directory and with only the test's environment. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { createSuiteDirectory } from "../../server/testing/suite-directory.ts";

const COMMAND = join(import.meta.dirname, "../../dist/ipvet.js");

export const ADMIN_TOKEN = "admin-token-for-the-tests";

export function createTerminal() {
  const { directory, write } = createSuiteDirectory();
  const env: Record<string, string> = { HOME: directory };

  function start(line: string | string[], { input = "", with: extraEnv = {} } = {}) {
    const args = typeof line === "string" ? line.split(" ") : line;
    const child = spawn(process.execPath, [COMMAND, ...args], {
      cwd: directory,
      env: { ...env, ...extraEnv },
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const output = { out: "", err: "" };
    child.stdout.setEncoding("utf8").on("data", (text) => (output.out += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (output.err += text));
    child.stdin.on("error", () => {});
    if (input !== null) child.stdin.end(input);
    const ended = once(child, "close").then(([status]) => ({ status, ...output }));
    /** Resolves when standard error matches `pattern`. */
    const waitForStderr = (pattern: RegExp) =>
      vi.waitUntil(() => pattern.exec(output.err), { timeout: 40_000 });
    return { child, ended, waitForStderr };
  }

  const ipvet = (line, options?) => start(line, options).ended;

  async function json(line: string, options?) {
    const ended = await ipvet(`${line} --json`, options);
    if (!ended.out) throw new Error(`ipvet ${line} printed nothing: ${ended.err}`);
    return { ...ended, value: JSON.parse(ended.out) };
  }

  async function serve(flags: string, extraEnv = {}) {
    const server = start(`serve ${flags}`, { with: { IPVET_ADMIN_TOKEN: ADMIN_TOKEN, ...extraEnv } });
    const [, url] = await server.waitForStderr(/"url":"([^"]+)"/);
    Object.assign(env, { IPVET_SERVER: url, IPVET_TOKEN: ADMIN_TOKEN });
    return { ...server, url };
  }

  return { directory, write, env, start, ipvet, json, serve };
}
