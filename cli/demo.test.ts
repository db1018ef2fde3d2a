import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "../client/index.ts";
import { formatSummary } from "../lab/demo/summary.ts";
import { waitForRun } from "../lab/environment/wait.ts";

function spawnDemo(args, env = {}) {
  const directory = mkdtempSync(join(tmpdir(), "ipvet-demo-test-"));
  const child = spawn(process.execPath, ["dist/ipvet.js", "demo", ...args], {
    env: { TMPDIR: directory, ...env },
  });
  const exited = Promise.all([once(child, "exit"), text(child.stderr)]).then(([[status], stderr]) => ({
    status,
    stderr,
    remainingFiles: readdirSync(directory),
  }));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(directory, { recursive: true });
  });
  const readFirstLine = async () => JSON.parse((await once(createInterface(child.stdout), "line"))[0]);
  return { child, ended: exited, readFirstLine };
}

/** Listens on `port` and counts connections. A port that is already in use is accepted. */
async function occupyPort(port) {
  const listener = { port, calls: 0 };
  const server = createServer((socket) => {
    listener.calls++;
    socket.destroy();
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch(({ code }) =>
    expect(code).toBe("EADDRINUSE"),
  );
  onTestFinished(() => void server.close());
  listener.port = server.address()?.port ?? port;
  return listener;
}

test("--once finds the faulty validator and addresses, and ignores the environment's cloud and database", async () => {
  const mockServer = await occupyPort(0);
  const { child, ended: exited } = spawnDemo(["--once", "--json"], {
    OS_AUTH_URL: `http://127.0.0.1:${mockServer.port}/v3`,
    OS_CLOUD: "production",
    IPVET_DATABASE_URL: `postgresql://127.0.0.1:${mockServer.port}/production`,
  });
  const report = JSON.parse(await text(child.stdout));
  expect(await exited).toEqual({
    status: 0,
    stderr: expect.stringContaining("SIMULATED"),
    remainingFiles: [],
  });
  expect(mockServer.calls).toBe(0);

  const notPassing = report.addresses.filter(({ result }) => result !== "pass");
  expect(notPassing.map(({ address, result, reason }) => `${address} ${result} ${reason}`)).toEqual([
    "198.51.100.13 fail inbound_timeout",
    "198.51.100.17 fail dnsbl_listed",
    "198.51.100.21 fail inbound_timeout",
    "198.51.100.28 partial ptr_missing",
    "203.0.113.12 fail http_status",
    "203.0.113.20 skipped in_use",
  ]);
  expect(report.notices).toMatchObject([{ kind: "validator_self_check", subject: "v3" }]);

  const summary = formatSummary(report);
  expect(summary).toContain("Validator v3 is broken");
  expect(summary).toMatch(/198\.51\.100\.21 +fail +Connections .* timed out\. \(from moscow\)/);
  for (const { explanation } of notPassing) expect(summary).toContain(explanation);
});

test("uses another port if 8080 is in use, runs each built-in profile, and stops on a double SIGINT", async () => {
  await occupyPort(8080);
  const { child, ended: exited, readFirstLine } = spawnDemo(["--json"]);
  const { server, token, login_url, run_id } = await readFirstLine();
  expect(server).toMatch(/^http:\/\/127\.0\.0\.1:(?!8080$)/);

  const api = createClient({ server, token });
  const link = { token: login_url.replace(`${server}/login#token=`, "") };
  expect(await api.auth.redeemLink.mutate(link)).toEqual({ ok: true });

  await api.runs.cancel.mutate({ id: run_id });
  for (const [index, profile] of ["self-check", "general", "mail"].entries()) {
    const { id } = await api.runs.create.mutate({ addresses: [`198.51.100.${100 + index}`], profile });
    expect((await waitForRun(api, id)).results.pass, profile).toBe(1);
  }

  child.kill("SIGINT");
  setTimeout(() => child.kill("SIGINT"), 5);
  const { remainingFiles, stderr } = await exited;
  expect(remainingFiles).toEqual([]);
  expect(stderr).not.toContain('"level"');
});

test("SIGTERM in the middle of the first run stops it cleanly", async () => {
  const { child, ended: exited, readFirstLine } = spawnDemo(["--json", "--port", "0"]);
  await readFirstLine();
  child.kill("SIGTERM");
  expect(await exited).toMatchObject({ status: 0, remainingFiles: [] });
});

test("exits 3 if the requested port is in use", async () => {
  const { port } = await occupyPort(0);
  expect(await spawnDemo(["--port", `${port}`]).ended).toEqual({
    status: 3,
    stderr: expect.stringContaining(`Cannot listen on 127.0.0.1:${port}`),
    remainingFiles: [],
  });
});
