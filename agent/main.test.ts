import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startTcpServer } from "../shared/checks/testing/servers.ts";
import { neverRespond, startScriptedServer, TOKEN } from "./testing/scripted-server.ts";

const directory = mkdtempSync(join(tmpdir(), "ipvet-agent-"));
const outfile = join(directory, "agent.cjs");
beforeAll(() =>
  build({ entryPoints: ["agent/main.ts"], bundle: true, platform: "node", format: "cjs", outfile }),
);
afterAll(() => rmSync(directory, { recursive: true }));

function spawnAgent(args, env) {
  const child = spawn(process.execPath, [outfile, ...args], { env });
  const exited = Promise.all([once(child, "exit"), text(child.stderr)]).then(([[status], stderr]) => ({
    status,
    stderr,
  }));
  onTestFinished(() => child.kill("SIGKILL"));
  return { child, exited };
}

test.each([
  [["validator"], "IPVET_SERVER"],
  [["validator", "--nonsense"], "unknown option"],
  [["validator", "--server", "http://192.0.2.1"], "--insecure"],
  [["prober", "--echo-port", "http"], "port from 1 to 65535"],
])("%j exits with status 2 and a usage error", async (args, message) => {
  expect(await spawnAgent(args, {}).exited).toEqual({ status: 2, stderr: expect.stringContaining(message) });
});

test("exits with status 3 if the token is rejected or the echo port is in use", async () => {
  const env = { IPVET_SERVER: (await startScriptedServer()).url, IPVET_TOKEN: "revoked" };
  expect(await spawnAgent(["validator"], env).exited).toEqual({
    status: 3,
    stderr: "error: The server rejected this agent's token: unauthorized\n",
  });
  const prober = spawnAgent(
    ["prober", "--echo-host", "127.0.0.1", "--echo-port", `${await startTcpServer()}`],
    env,
  );
  expect(await prober.exited).toEqual({
    status: 3,
    stderr: expect.stringContaining("The echo cannot listen"),
  });
});

test.each([
  ["validator", "claim", "SIGTERM"],
  ["prober", "probe-claim", "SIGINT"],
])("a %s with a pending %s request exits with status 0 on %s", async (command, route, signal) => {
  const server = await startScriptedServer({ [route]: neverRespond });
  const { child, exited } = spawnAgent([command], { IPVET_SERVER: server.url, IPVET_TOKEN: TOKEN });
  await server.waitForRequest(route);
  child.kill(signal);
  expect(await exited).toEqual({ status: 0, stderr: expect.stringContaining('"msg":"stopped"') });
});

test("keeps running when standard error is not writable", async () => {
  const server = await startScriptedServer({ "probe-claim": neverRespond });
  const readOnly = openSync(outfile, "r");
  const env = { IPVET_SERVER: server.url, IPVET_TOKEN: TOKEN };
  const child = spawn(process.execPath, [outfile, "prober"], { env, stdio: ["ignore", "ignore", readOnly] });
  closeSync(readOnly);
  onTestFinished(() => child.kill("SIGKILL"));
  const exited = once(child, "exit");
  await Promise.race([server.waitForRequest("probe-claim"), exited]);
  child.kill("SIGTERM");
  expect(await exited).toEqual([0, null]);
});
