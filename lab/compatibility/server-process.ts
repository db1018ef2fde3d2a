/** A built `ipvet` as a child process, configured only through its documented flags and variables. */
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { SimulatedCloud } from "../cloud/simulated-cloud.ts";
import { startProgram } from "../program.ts";
import { RestClient } from "./rest-client.ts";

export const CURRENT_ENTRY_POINT = join(import.meta.dirname, "../../dist/ipvet.js");

/** No socket can listen on port 0, so a server that stores this URL sends its echo requests to nobody. */
export const UNREACHABLE_ECHO_URL = "http://127.0.0.1:0/";

export interface Installation {
  /** The path of `dist/ipvet.js`. */
  entryPoint: string;
  dataDir: string;
  databaseUrl?: string | undefined;
}

export interface ServerProcess {
  /** Sends no credential. */
  client: RestClient;
  stop(): Promise<unknown>;
}

/** Runs a command that opens the database itself, and returns its standard output. */
export async function runCommand(installation: Installation, ...commandArguments: string[]): Promise<string> {
  const { entryPoint, dataDir, databaseUrl } = installation;
  const args = [entryPoint, ...commandArguments, "--data-dir", dataDir];
  const env = { IPVET_DATABASE_URL: databaseUrl };
  return (await promisify(execFile)(process.execPath, args, { env })).stdout;
}

/** `cloud` must be listening. `clockOffsetMs` is added to the server's `Date.now()`. */
export async function startServerProcess(
  { entryPoint, dataDir, databaseUrl }: Installation,
  cloud: SimulatedCloud,
  clockOffsetMs = 0,
): Promise<ServerProcess> {
  const cloudsFile = join(dataDir, "clouds.yaml");
  writeFileSync(cloudsFile, cloud.toCloudsYaml());
  const clockModule = `data:text/javascript,const { now } = Date; Date.now = () => now() + ${clockOffsetMs};`;
  const server = startProgram(
    [process.execPath, "--import", clockModule, entryPoint, "serve", "--port", "0", "--data-dir", dataDir],
    { IPVET_DATABASE_URL: databaseUrl, OS_CLIENT_CONFIG_FILE: cloudsFile, OS_CLOUD: "lab" },
    ["ignore", "ignore", "pipe"],
  );
  const serverUrl = await new Promise<string>((resolve, reject) => {
    let log = "";
    server.stderr?.setEncoding("utf8").on("data", (chunk) => {
      log += chunk;
      const url = /"url":"([^"]+)"/.exec(log)?.[1];
      if (url) resolve(url);
    });
    void server.ended.then((status) => reject(new Error(`ipvet serve exited with ${status}:\n${log}`)));
  });
  return { client: new RestClient(serverUrl), stop: () => server.stop() };
}
