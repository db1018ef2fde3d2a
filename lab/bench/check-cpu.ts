/** The CPU time of one check in the agent and of one probe in blackbox_exporter, including the request and the report. */
import { type ChildProcess, execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { join } from "node:path";
import { Pool } from "undici";
import { createSelfSignedCertificate } from "../certificate.ts";
import { getFreePort } from "../free-port.ts";
import { type Benchmark, formatRatio, type Measurement } from "./measurement.ts";
import { createTempDirectory, type Defer, launchProgram, readCpuMs, withCleanUp } from "./programs.ts";
import { startAgent, startHttpServer } from "./real-agent.ts";
import { startServerUnderTest, waitUntilReady } from "./server-under-test.ts";

/** The number of concurrent checks in a profile, and of concurrent probes. */
const CONCURRENCY = 20;
const KINDS = ["tcp", "http", "https"] as const;
type Kind = (typeof KINDS)[number];
type RoundRunner = (rounds: number) => Promise<unknown>;
type Targets = Awaited<ReturnType<typeof startTargets>>;

async function startTargets(defer: Defer) {
  const { key, cert } = createSelfSignedCertificate(createTempDirectory(defer), "IP:127.0.0.1");
  const servePage: RequestListener = (_, response) => response.end("ipvet ".repeat(200));
  const port = await startHttpServer(defer, createServer(servePage));
  const httpsServer = createSecureServer({ key: readFileSync(key), cert: readFileSync(cert) }, servePage);
  const https = `https://127.0.0.1:${await startHttpServer(defer, httpsServer)}/`;
  return { cert, port, tcp: `127.0.0.1:${port}`, http: `http://127.0.0.1:${port}/`, https };
}

/** Returns the mean CPU time per round, after a warm-up. */
async function measureRoundCpuMs(child: ChildProcess, rounds: number, run: RoundRunner) {
  await run(rounds / 2);
  const before = readCpuMs(child);
  await run(rounds);
  return (readCpuMs(child) - before) / rounds;
}

async function startBlackbox(defer: Defer, targets: Targets, rounds: number) {
  const config = join(createTempDirectory(defer), "blackbox.yaml");
  const ipv4 = { preferred_ip_protocol: "ip4" };
  const http = { prober: "http", http: ipv4 };
  const modules = { tcp: { prober: "tcp", tcp: ipv4 }, http, https: http };
  writeFileSync(config, JSON.stringify({ modules }));
  const address = `127.0.0.1:${await getFreePort()}`;
  const flags = [`--config.file=${config}`, `--web.listen-address=${address}`];
  const command = ["prometheus-blackbox-exporter", ...flags];
  const exporter = await launchProgram(defer, command, { SSL_CERT_FILE: targets.cert }, "ignore");
  await waitUntilReady(`http://${address}/-/healthy`);
  const pool = new Pool(`http://${address}`);
  defer(() => pool.destroy());

  const runProbe = async (kind: Kind) => {
    const path = `/probe?module=${kind}&target=${targets[kind]}`;
    const { body } = await pool.request({ method: "GET", path });
    if (!(await body.text()).includes("\nprobe_success 1"))
      throw new Error(`blackbox_exporter's ${kind} probe of ${targets[kind]} failed`);
  };
  return async (kind: Kind) => {
    const run = async (count: number) => {
      for (let done = 0; done < count; done++)
        await Promise.all(Array.from({ length: CONCURRENCY }, () => runProbe(kind)));
    };
    return (await measureRoundCpuMs(exporter, rounds, run)) / CONCURRENCY;
  };
}

/** A check's cost is the CPU time that it adds to an attempt without checks. */
async function startIpvet(defer: Defer, targets: Targets, rounds: number, node: string) {
  const server = await startServerUnderTest(defer);
  const agent = await startAgent(defer, server, {
    slots: 1,
    node,
    // A host's own OpenSSL settings may choose a slower key exchange, and the peer does not read them.
    env: { NODE_EXTRA_CA_CERTS: targets.cert, OPENSSL_CONF: "/dev/null" },
  });
  const measureAttemptMs = (profile: string) =>
    measureRoundCpuMs(agent, rounds, async (count) =>
      server.waitUntilPassed(await server.submitRun(count, profile)),
    );

  return async (kind: Kind) => {
    const check =
      kind === "tcp"
        ? { kind, host: "127.0.0.1", port: targets.port }
        : { kind: "http" as const, url: targets[kind] };
    const checks = Array.from({ length: CONCURRENCY }, (_, index) => ({ id: `c${index}`, ...check }));
    await server.api.profiles.put.mutate({ name: kind, checks });
    return ((await measureAttemptMs(kind)) - (await measureAttemptMs("self-check"))) / CONCURRENCY;
  };
}

export const measureCheckCpu: Benchmark = ({ quick }) =>
  withCleanUp(async (defer) => {
    const rounds = quick ? 40 : 200;
    const targets = await startTargets(defer);
    const measureBlackbox = await startBlackbox(defer, targets, rounds);
    const peerMs = {
      tcp: await measureBlackbox("tcp"),
      http: await measureBlackbox("http"),
      https: await measureBlackbox("https"),
    };

    const measurements: Measurement[] = [];
    const nodePaths = [process.execPath, process.env.IPVET_BENCH_NODE].filter((path) => path !== undefined);
    for (const node of nodePaths) {
      const version = execFileSync(node, ["--version"], { encoding: "utf8" }).trim();
      const measureIpvet = await startIpvet(defer, targets, rounds, node);
      for (const kind of KINDS) {
        const ms = await measureIpvet(kind);
        measurements.push({
          name: `CPU for one \`${kind}\` check, Node ${version}`,
          measured: `${ms.toFixed(2)} ms: ${formatRatio(ms / peerMs[kind])}`,
          baseline: `blackbox_exporter ${peerMs[kind].toFixed(2)} ms`,
          ...(kind !== "https" && { target: "at most 0.5×", met: ms <= peerMs[kind] / 2 }),
        });
      }
    }
    return measurements;
  });
