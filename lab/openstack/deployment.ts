/** Runs the built ipvet on a lab project: the server and one prober in `outside`, and an agent in each validator. */
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { DiscoveredValidator } from "../../shared/contracts/fleet.ts";
import type { Settings } from "../../shared/contracts/settings.ts";
import { resolvePackagePath } from "../../shared/paths.ts";
import { createSelfSignedCertificate } from "../certificate.ts";
import { getFreePort } from "../free-port.ts";
import type { LoggedProgram } from "../logged-program.ts";
import type { ApiCall } from "./api-client.ts";
import { readDocumentedAccessRules } from "./documented-access-rules.ts";
import { type LabProject, OUTSIDE_ADDRESS } from "./fixture.ts";

const IPVET = [process.execPath, resolvePackagePath("dist/ipvet.js")];
const ADMIN_TOKEN = "admin-token-for-the-openstack-lab";

type Env = NodeJS.ProcessEnv;

export interface Deployment {
  /** The output of `ipvet fleet register`. */
  registrations: DiscoveredValidator[];
  /** Calls the REST API as an admin. */
  callApi: ApiCall;
  /** Runs an `ipvet` command as an admin, and resolves with its standard output. */
  runCommand(...args: string[]): Promise<string>;
  startAgent(validatorName: string): Promise<void>;
  /** Ends the agent as a power loss would. */
  killAgent(validatorName: string): Promise<void>;
  /** Returns the standard error output of every program. */
  getLogs(): string;
}

/** The server's credential has the documented access rules. `lab.close` stops the programs. */
export async function deployIpvet(lab: LabProject, settings: Partial<Settings> = {}): Promise<Deployment> {
  const directory = mkdtempSync(join(lab.directory, "ipvet-"));
  const tls = createSelfSignedCertificate(directory, `IP:${OUTSIDE_ADDRESS}`);
  const [port, echoPort] = await Promise.all([getFreePort(), getFreePort()]);
  const serverUrl = `https://${OUTSIDE_ADDRESS}:${port}`;
  const programs = new Map<string, LoggedProgram>();

  const getClientEnv = (token: string) => ({
    IPVET_SERVER: serverUrl,
    IPVET_TOKEN: token,
    NODE_EXTRA_CA_CERTS: tls.cert,
  });
  const runCommand = (...args: string[]) =>
    lab.runProgram("outside", [...IPVET, ...args], getClientEnv(ADMIN_TOKEN));

  const callApi: ApiCall = async (route, body) => {
    const [method = "", path] = route.split(" ");
    const curl = ["curl", "-sS", "--fail-with-body", "--max-time", "120", "--cacert", tls.cert, "-X", method];
    const json = body ? ["--json", JSON.stringify(body)] : [];
    const request = [...curl, "-H", `authorization: Bearer ${ADMIN_TOKEN}`, ...json, serverUrl + path];
    const response = await lab.runProgram("outside", request).catch((cause) => {
      throw new Error(`${route} failed: ${cause.stderr}${cause.stdout}`, { cause });
    });
    return JSON.parse(response);
  };

  async function startIpvet(name: string, namespace: string, args: string[], env: Env): Promise<void> {
    const program = lab.startProgram(namespace, [...IPVET, ...args], env);
    programs.set(name, program);
    await program.waitForLog(args[0] === "serve" ? "Listening" : "connected");
  }

  const configFile = join(directory, "ipvet.yaml");
  const config = {
    host: OUTSIDE_ADDRESS,
    port,
    tls,
    cloud: await lab.addApplicationCredential({ accessRules: readDocumentedAccessRules("For the server") }),
    orchestrator: { echo_urls: [`http://${OUTSIDE_ADDRESS}:${echoPort}/`], ...settings },
  };
  writeFileSync(configFile, JSON.stringify(config));
  await startIpvet("server", "outside", ["serve", "--config", configFile], {
    OS_CLIENT_CONFIG_FILE: lab.cloudsFile,
    IPVET_ADMIN_TOKEN: ADMIN_TOKEN,
  });

  const site = await callApi("POST /admin/probers", { id: "site" });
  const registrations: DiscoveredValidator[] = JSON.parse(
    await runCommand("fleet", "register", "--name", "validator-*", "--ca-file", tls.cert, "--json"),
  ).validators;

  async function startAgent(name: string): Promise<void> {
    const namespace = lab.inventory.validators.find((validator) => validator.name === name)?.namespace;
    const token = registrations.find(({ id }) => id === name)?.token;
    if (!namespace || !token) throw new Error(`Validator ${name} is not registered.`);
    await startIpvet(name, namespace, ["validator"], getClientEnv(token));
  }

  await Promise.all([
    startIpvet("prober", "outside", ["prober", "--echo-port", `${echoPort}`], getClientEnv(site.token)),
    ...registrations.map(({ id }) => startAgent(id)),
  ]);

  return {
    registrations,
    callApi,
    runCommand,
    startAgent,
    killAgent: async (name) => void (await programs.get(name)?.stop("SIGKILL")),
    getLogs: () => [...programs].map(([name, program]) => `--- ${name}\n${program.getLog()}`).join("\n"),
  };
}
