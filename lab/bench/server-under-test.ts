/** The built `ipvet serve` as its own process, on the simulated cloud. */
import type { ChildProcess } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Client, createClient } from "../../client/index.ts";
import { toAddress, toNumber } from "../../shared/address.ts";
import type { Settings } from "../../shared/contracts/settings.ts";
import { resolvePackagePath } from "../../shared/paths.ts";
import type { SimulatedCloudOptions } from "../cloud/simulated-cloud.ts";
import { type Infrastructure, startInfrastructure } from "../environment/infrastructure.ts";
import { waitFor, waitForRun } from "../environment/wait.ts";
import { getFreePort } from "../free-port.ts";
import { readUnitNodeOptions } from "../node-options.ts";
import { createTempDirectory, type Defer, launchProgram } from "./programs.ts";

/** RFC 2544 keeps 198.18.0.0/15 for benchmarks. No packet is sent to it. */
const FIRST_ADDRESS = toNumber("198.18.0.0");
const RUN_TIMEOUT_MS = 30 * 60_000;

export interface ServerOptions {
  /** If unset, the server uses SQLite. */
  databaseUrl?: string | undefined;
  cloud?: Partial<SimulatedCloudOptions>;
  settings?: Partial<Settings>;
}

export interface ServerUnderTest extends Infrastructure {
  serverProcess: ChildProcess;
  url: string;
  dataDir: string;
  /** The admin token that `api` uses. */
  token: string;
  api: Client;
  /** Adds floating IPs to the cloud, and returns their range. */
  allocateAddresses(count: number): string;
  /** Submits new addresses, and returns the run's id. */
  submitRun(count: number, profile: string): Promise<number>;
  /** Waits for the run to finish, and throws unless every address passed. Returns its duration in milliseconds. */
  waitUntilPassed(runId: number): Promise<number>;
}

export async function startServerUnderTest(
  defer: Defer,
  options: ServerOptions = {},
): Promise<ServerUnderTest> {
  const infrastructure = await startInfrastructure(options.cloud);
  defer(infrastructure.close);
  const directory = createTempDirectory(defer);
  const port = await getFreePort();
  const orchestrator = { echo_urls: [infrastructure.external.echoUrl], ...options.settings };
  const [config, clouds] = [join(directory, "ipvet.yaml"), join(directory, "clouds.yaml")];
  writeFileSync(config, JSON.stringify({ port, data_dir: directory, log_level: "warn", orchestrator }));
  writeFileSync(clouds, infrastructure.cloud.toCloudsYaml());

  const token = crypto.randomUUID();
  const flags = process.env.IPVET_BENCH_PROFILE ? ["--cpu-prof"] : [];
  const serverProcess = await launchProgram(
    defer,
    [process.execPath, ...flags, resolvePackagePath("dist/ipvet.js"), "serve", "--config", config],
    {
      IPVET_ADMIN_TOKEN: token,
      IPVET_DATABASE_URL: options.databaseUrl,
      OS_CLIENT_CONFIG_FILE: clouds,
      OS_CLOUD: "lab",
      NODE_OPTIONS: readUnitNodeOptions("ipvet"),
    },
  );
  const url = `http://127.0.0.1:${port}`;
  await waitUntilReady(`${url}/readyz`);
  const api = createClient({ server: url, token });

  let nextAddress = FIRST_ADDRESS;
  function allocateAddresses(count: number): string {
    const addresses = Array.from({ length: count }, () => toAddress(nextAddress++));
    infrastructure.cloud.addFloatingIps(addresses);
    return `${addresses[0]}-${addresses.at(-1)}`;
  }

  return {
    ...infrastructure,
    serverProcess,
    url,
    dataDir: directory,
    token,
    api,
    allocateAddresses,
    submitRun: async (count, profile) =>
      (await api.runs.create.mutate({ addresses: [allocateAddresses(count)], profile })).id,
    async waitUntilPassed(runId) {
      const run = await waitForRun(api, runId, { timeoutMs: RUN_TIMEOUT_MS });
      if (run.results.pass !== run.total)
        throw new Error(`Not every address of run ${runId} passed: ${JSON.stringify(run.results)}`);
      return Date.parse(run.finished_at ?? "") - Date.parse(run.created_at);
    },
  };
}

export const waitUntilReady = (url: string): Promise<boolean> =>
  waitFor(
    `a 2xx response from ${url}`,
    () =>
      fetch(url).then(
        ({ ok }) => ok,
        () => false,
      ),
    { timeoutMs: 30_000 },
  );
