/** Built servers on a simulated cloud: one on SQLite, or three on PostgreSQL behind nginx. */
import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { type Client, createClient } from "../../client/index.ts";
import type { DatabaseLocation } from "../../server/db/location.ts";
import { createPostgresqlConfig, openSession } from "../../server/db/postgresql-connection.ts";
import type { Settings } from "../../shared/contracts/settings.ts";
import { resolvePackagePath } from "../../shared/paths.ts";
import { type Handler, listenOnLoopback } from "../cloud/listener.ts";
import type { SimulatedCloud } from "../cloud/simulated-cloud.ts";
import { waitFor } from "../environment/wait.ts";
import { getFreePort } from "../free-port.ts";
import { type Postgres, startPostgres } from "../postgres.ts";
import { ChildProgram } from "./child-program.ts";
import { type Nginx, startNginx } from "./nginx.ts";

export const TOPOLOGIES = ["sqlite", "replicas"] as const;
export type Topology = (typeof TOPOLOGIES)[number];

const READY_TIMEOUT_MS = 5000;
/** The second key of each advisory lock. */
const LOCKS = { write: 1, leader: 2 };

export interface ClusterOptions {
  form: Topology;
  cloud: SimulatedCloud;
  settings: Partial<Settings>;
  /** For configuration files and logs. */
  directory: string;
  /** For the database. */
  disk: string;
}

export type Replica = ChildProgram & { url: string };

/** Each server reaches the cloud through its own port, so that the sender of every request is known. */
interface CloudCalls {
  /** Emitted before the cloud handles the request. */
  call: [from: Replica, request: Parameters<Handler>[0]];
  written: [by: Replica];
}

export class Cluster extends EventEmitter<CloudCalls> {
  readonly token = randomUUID();
  readonly servers: Replica[] = [];
  postgres: Postgres | undefined;
  nginx: Nginx | undefined;
  private readonly closers: (() => unknown)[] = [];

  constructor(private readonly options: ClusterOptions) {
    super();
  }

  /** The URL for agents and operators. */
  get url(): string {
    return (this.nginx ?? this.servers[0])?.url ?? "";
  }

  get api(): Client {
    return createClient({ server: this.url, token: this.token });
  }

  get database(): DatabaseLocation {
    return { dataDir: join(this.options.disk, "data"), databaseUrl: this.postgres?.url };
  }

  /** The replicas start at the same moment, on an empty database. */
  async start(): Promise<void> {
    const { form, disk, directory } = this.options;
    if (form === "replicas") {
      this.postgres = await startPostgres({ parent: disk });
      this.closers.push(this.postgres.remove);
    }
    for (const name of form === "replicas" ? ["a", "b", "c"] : ["a"]) await this.addServer(`server-${name}`);
    for (const server of this.servers) server.start();
    await this.waitUntilReady();
    if (form === "replicas") {
      const ports = this.servers.map(({ url }) => Number(new URL(url).port));
      this.nginx = await startNginx(directory, ports);
      this.closers.push(this.nginx.close);
    }
  }

  /** Resolves when /readyz succeeds on every server and through the proxy. */
  async waitUntilReady(): Promise<void> {
    for (const { url } of [...this.servers, this]) {
      await waitFor(`${url} to be ready`, () => {
        const [crash] = this.servers.flatMap(({ crashes }) => crashes);
        if (crash) throw new Error(crash);
        return fetch(`${url}/readyz`, { signal: AbortSignal.timeout(READY_TIMEOUT_MS) }).then(
          ({ ok }) => ok,
          () => false,
        );
      });
    }
  }

  /** The servers that hold the lock or wait for it, according to PostgreSQL. */
  async listLocks(lock: keyof typeof LOCKS): Promise<{ server: Replica; granted: boolean }[]> {
    if (!this.postgres) return this.servers.map((server) => ({ server, granted: true }));
    const session = await openSession(createPostgresqlConfig(this.postgres.url));
    const { rows } = await session
      .query<{ application_name: string; granted: boolean }>(
        `SELECT application_name, granted FROM pg_locks JOIN pg_stat_activity USING (pid)
         WHERE locktype = 'advisory' AND objid = ${LOCKS[lock]}`,
      )
      .finally(() => session.end());
    return rows.flatMap(({ application_name, granted }) =>
      this.servers.filter(({ name }) => name === application_name).map((server) => ({ server, granted })),
    );
  }

  waitForLeader(previous?: Replica): Promise<Replica> {
    return waitFor("a server to acquire leadership", async () => {
      const [holder] = await this.listLocks("leader");
      return !!holder && holder.server !== previous && holder.server;
    });
  }

  async close(): Promise<void> {
    for (const closer of this.closers.splice(0).reverse()) await closer();
  }

  private async addServer(name: string): Promise<void> {
    const { cloud, directory, settings } = this.options;
    const cloudProxy = await listenOnLoopback((request, respond) => {
      this.emit("call", server, request);
      cloud.handle(request, (response) => {
        const isApplied = request.method === "PUT" && "status" in response && response.status === 200;
        if (isApplied) this.emit("written", server);
        respond(response);
      });
    });

    const port = await getFreePort();
    const getPath = (extension: string) => join(directory, `${name}.${extension}`);
    const { dataDir, databaseUrl } = this.database;
    const config = { port, data_dir: dataDir, trusted_proxies: ["127.0.0.1"], orchestrator: settings };
    writeFileSync(getPath("yaml"), stringify(config));
    const cloudOrigin = new URL(cloud.getConfig().authUrl).origin;
    writeFileSync(getPath("clouds.yaml"), cloud.toCloudsYaml().replaceAll(cloudOrigin, cloudProxy.origin));
    const child = new ChildProgram({
      name,
      args: [resolvePackagePath("dist/ipvet.js"), "serve", "--config", getPath("yaml")],
      env: {
        IPVET_ADMIN_TOKEN: this.token,
        OS_CLOUD: "lab",
        OS_CLIENT_CONFIG_FILE: getPath("clouds.yaml"),
        ...(databaseUrl && { IPVET_DATABASE_URL: `${databaseUrl}?application_name=${name}` }),
      },
      logFile: getPath("log"),
    });
    const server: Replica = Object.assign(child, { url: `http://127.0.0.1:${port}` });
    this.servers.push(server);
    this.closers.push(cloudProxy.close, () => server.kill());
  }
}
