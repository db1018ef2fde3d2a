/** Gives a test file its own project in the shared OVN lab. docs/TESTING.md has an example. */
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { inject } from "vitest";
import { parse, stringify } from "yaml";
import { type CloudConfig, loadCloudConfig } from "../../server/providers/openstack/config.ts";
import { resolvePackagePath } from "../../shared/paths.ts";
import { type LoggedProgram, SYSTEM_PATH, startLoggedProgram } from "../logged-program.ts";
import { type ApiClient, logIn } from "./api-client.ts";
import type { AccessRule } from "./documented-access-rules.ts";
import type { Inventory } from "./inventory.ts";

/** The address of the namespace `outside`, which validators reach through their router. */
export const OUTSIDE_ADDRESS = "198.51.100.1";

const LAB_SCRIPT = resolvePackagePath("lab/openstack-lab");

export interface LabProjectOptions {
  validatorCount?: number;
  /** For each validator. */
  fixedIpCount?: number;
  addressCount?: number;
  /** A TCP port that the validators' security group allows inbound. */
  admittedPort?: number;
  /** Starts the second Neutron API, at `inventory.new_defaults_network_url`. */
  hasNewDefaults?: boolean;
}

export interface CredentialOptions {
  roles?: string[];
  accessRules?: AccessRule[];
  /** More keys for the clouds.yaml entry, such as `network_endpoint_override`. */
  cloudOptions?: object;
}

export interface DnsCall {
  operation: "create" | "delete";
  dns_domain: string;
  dns_name: string;
  addresses: string[];
}

export interface ServerActionRequest {
  server_id: string;
  body: object;
  status: number;
  request_id: string;
}

export interface LabProject {
  inventory: Inventory;
  /** Holds this project's files, and is removed with the lab. */
  directory: string;
  /** Has the entries `lab`, `lab-appcred` and `lab-admin`. */
  cloudsFile: string;
  member: ApiClient;
  admin: ApiClient;
  getCloudConfig(name: string): CloudConfig;
  /** Creates a credential of the member, adds it to `cloudsFile`, and resolves with the entry's name. */
  addApplicationCredential(options?: CredentialOptions): Promise<string>;
  /** Resolves with the standard output. `namespace` is `outside` or a validator's. */
  runProgram(namespace: string, command: string[], env?: NodeJS.ProcessEnv): Promise<string>;
  startProgram(namespace: string, command: string[], env?: NodeJS.ProcessEnv): LoggedProgram;
  /** Neutron's calls to its external DNS driver for `address`, oldest first. */
  readDnsCalls(address: string): DnsCall[];
  /** The action requests that Nova has received for the server, oldest first. */
  readServerActions(serverId: string): ServerActionRequest[];
  /** Makes the server's reboots, rebuilds and migrations block or fail. Returns a function that removes the fault. */
  injectHypervisorFault(serverId: string, fault: "block" | "fail"): () => void;
  /** Stops the programs of `startProgram`. */
  close(): Promise<void>;
}

function readLog<Row>(name: string): Row[] {
  const path = join(inject("labDirectory"), `log/${name}.jsonl`);
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

export async function createLabProject(options: LabProjectOptions = {}): Promise<LabProject> {
  const { validatorCount = 2, fixedIpCount = 1, addressCount = 5, admittedPort = 0 } = options;
  const labDirectory = inject("labDirectory");
  const domain = `test-${randomBytes(4).toString("hex")}`;
  await promisify(execFile)(LAB_SCRIPT, [
    ...["up", labDirectory, "--ovn", "--domain", domain, "--admit", `${admittedPort}`],
    ...["--validators", `${validatorCount}`, "--fixed-ips", `${fixedIpCount}`],
    ...["--addresses", `${addressCount}`],
    ...(options.hasNewDefaults ? ["--new-defaults"] : []),
  ]);

  const directory = join(labDirectory, "domains", domain);
  const cloudsFile = join(directory, "clouds.yaml");
  const inventory: Inventory = JSON.parse(readFileSync(join(directory, "inventory.json"), "utf8"));
  const getCloudConfig = (name: string) =>
    loadCloudConfig({ OS_CLIENT_CONFIG_FILE: cloudsFile }, name) as CloudConfig;
  const member = await logIn(inventory, getCloudConfig("lab").credential);
  const programs: LoggedProgram[] = [];
  // The parent-death signal stops the program even if the test process is killed.
  const getExecArguments = (namespace: string, command: string[]) =>
    ["exec", labDirectory, namespace, "setpriv", "--pdeathsig", "KILL"].concat(command);

  return {
    inventory,
    directory,
    cloudsFile,
    member,
    admin: await logIn(inventory, getCloudConfig("lab-admin").credential),
    getCloudConfig,

    async addApplicationCredential({ roles = ["member"], accessRules, cloudOptions } = {}) {
      const name = `credential-${randomBytes(4).toString("hex")}`;
      const route = `POST /users/${inventory.user_id}/application_credentials`;
      const request = { name, roles: roles.map((name) => ({ name })), access_rules: accessRules };
      const { id, secret } = (await member.callIdentity(route, { application_credential: request }))
        .application_credential;
      const { clouds } = parse(readFileSync(cloudsFile, "utf8"));
      const auth = {
        auth_url: inventory.auth_url,
        application_credential_id: id,
        application_credential_secret: secret,
      };
      clouds[name] = { ...clouds["lab-appcred"], auth, ...cloudOptions };
      writeFileSync(cloudsFile, stringify({ clouds }));
      return name;
    },

    async runProgram(namespace, command, env) {
      const args = getExecArguments(namespace, command);
      return (await promisify(execFile)(LAB_SCRIPT, args, { env: { PATH: SYSTEM_PATH, ...env } })).stdout;
    },

    startProgram(namespace, command, env) {
      const program = startLoggedProgram([LAB_SCRIPT, ...getExecArguments(namespace, command)], env);
      programs.push(program);
      return program;
    },

    readDnsCalls: (address) =>
      readLog<DnsCall>("dns-calls").filter(({ addresses }) => addresses.includes(address)),

    readServerActions: (serverId) =>
      readLog<ServerActionRequest>("server-actions").filter(({ server_id }) => server_id === serverId),

    injectHypervisorFault(serverId, fault) {
      const path = join(labDirectory, "hypervisor", `${serverId}.${fault}`);
      writeFileSync(path, "");
      return () => rmSync(path, { force: true });
    },

    async close() {
      await Promise.all(programs.map((program) => program.stop()));
    },
  };
}
