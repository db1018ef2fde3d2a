/** A temporary PostgreSQL server on loopback, from Debian's package, for tests and benchmarks. */
import { execFile, execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { getFreePort } from "./free-port.ts";

const INSTALL_DIRECTORY = "/usr/lib/postgresql";
const INITDB_FLAGS = ["--auth=trust", "--username=ipvet", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"];

export interface Postgres {
  url: string;
  start(): Promise<void>;
  /** `immediate` simulates a crash. */
  stop(mode?: "fast" | "immediate"): Promise<void>;
  /** Stops it and deletes its data. */
  remove(): Promise<void>;
}

export async function startPostgres({ durable = true, parent = tmpdir() } = {}): Promise<Postgres> {
  const binDirectory = `${INSTALL_DIRECTORY}/${Math.max(...readdirSync(INSTALL_DIRECTORY).map(Number))}/bin`;
  const directory = mkdtempSync(join(parent, "ipvet-postgres-"));
  // PostgreSQL does not run as root.
  const getPostgresId = (flag: string) => Number(execFileSync("id", [flag, "postgres"]));
  const owner = process.getuid?.() === 0 ? { uid: getPostgresId("-u"), gid: getPostgresId("-g") } : undefined;
  if (owner) chownSync(directory, owner.uid, owner.gid);
  const options = { ...owner, cwd: directory };
  const runProgram = async (program: string, ...args: string[]) => {
    await promisify(execFile)(`${binDirectory}/${program}`, ["-D", "data", ...args], options);
  };

  const port = await getFreePort();
  const serverFlags = `-h 127.0.0.1 -p ${port} -k '' -c fsync=${durable} -c max_connections=200`;
  const start = () => runProgram("pg_ctl", "-w", "-l", "log", "-o", serverFlags, "start");
  const stop = (mode = "fast") => runProgram("pg_ctl", "-w", "-m", mode, "stop");
  await runProgram("initdb", ...INITDB_FLAGS);
  await start();

  return {
    url: `postgresql://ipvet@127.0.0.1:${port}/postgres`,
    start,
    stop,
    async remove() {
      // It may have been stopped already.
      await stop("immediate").catch(() => {});
      rmSync(directory, { recursive: true });
    },
  };
}

/** Creates an empty database on the server at `serverUrl`, and returns its URL. */
export async function createDatabase(serverUrl: string): Promise<string> {
  const name = `ipvet_${randomUUID().replaceAll("-", "")}`;
  const client = new pg.Client(serverUrl);
  await client.connect();
  await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
  return new URL(name, serverUrl).href;
}
