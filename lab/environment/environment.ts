/** The whole system in one process: the real server and real agents, over real sockets, on the simulated cloud. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Logger } from "pino";
import { type Client, createClient } from "../../client/index.ts";
import { createApiToken } from "../../server/access/tokens.ts";
import { issueFirstAdminLink } from "../../server/access/users.ts";
import { type Server, type ServerOptions, startServer } from "../../server/server.ts";
import type { Settings } from "../../shared/contracts/settings.ts";
import { createLog } from "../../shared/log.ts";
import type { SimulatedCloudOptions } from "../cloud/simulated-cloud.ts";
import { LOOPBACK } from "../loopback.ts";
import { Fleet } from "./fleet.ts";
import { type Infrastructure, startInfrastructure } from "./infrastructure.ts";

export interface TestEnvironmentOptions {
  /** Defaults to a free port. */
  port?: number;
  cloud?: Partial<SimulatedCloudOptions>;
  /** `echo_urls` is set already. */
  settings?: Partial<Settings>;
  server?: Partial<ServerOptions>;
  log?: Logger;
}

/** It starts with no floating IP and no agent. */
export interface TestEnvironment extends Infrastructure {
  server: Server;
  /** The admin token that `api` uses. */
  token: string;
  api: Client;
  fleet: Fleet;
  dataDir: string;
  /** Creates a one-time link that logs in as the admin. */
  createLoginLink(): Promise<string>;
}

export async function startTestEnvironment(options: TestEnvironmentOptions = {}): Promise<TestEnvironment> {
  const { port = 0, log = createLog("error") } = options;
  const dataDir = mkdtempSync(join(tmpdir(), "ipvet-environment-"));
  const closers: (() => unknown)[] = [() => rmSync(dataDir, { recursive: true, force: true })];
  const close = async () => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };

  try {
    const infrastructure = await startInfrastructure(options.cloud);
    closers.push(infrastructure.close);
    const server = await startServer({
      host: LOOPBACK,
      port,
      dataDir,
      cloud: infrastructure.cloud.getConfig(),
      loadNamedCloud: (name) => (name === "healer" ? infrastructure.cloud.getConfig(name) : null),
      network: infrastructure.dataPlane.serverNetwork,
      initialSettings: { echo_urls: [infrastructure.external.echoUrl], ...options.settings },
      log,
      ...options.server,
    });
    closers.push(server.close);

    const { writer } = server.context;
    const { token } = await writer.run((tx) => createApiToken(tx, "lab", { name: "lab", role: "admin" }));
    const api = createClient({ server: server.url, token });
    const fleet = new Fleet(infrastructure, { url: server.url, api }, log);
    closers.push(() => fleet.close());
    const createLoginLink = async () => `${server.url}/login#token=${await writer.run(issueFirstAdminLink)}`;
    return { ...infrastructure, server, token, api, fleet, dataDir, createLoginLink, close };
  } catch (error) {
    await close();
    throw error;
  }
}
