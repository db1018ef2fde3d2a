/**
 * Usage: tsx lab/compatibility/generate-fixtures.ts RELEASE_CHECKOUT OUTPUT_DIRECTORY
 * Runs a built release on each dialect, and saves its database, its backup and a manifest of their content.
 */
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { systemClock } from "../../shared/clock.ts";
import { SimulatedCloud } from "../cloud/simulated-cloud.ts";
import { createDatabase, startPostgres } from "../postgres.ts";
import { populateServer } from "./populate-server.ts";
import { runCommand, startServerProcess } from "./server-process.ts";

async function generateFixture(entryPoint: string, outputDirectory: string, databaseUrl?: string) {
  mkdirSync(outputDirectory, { recursive: true });
  const installation = { entryPoint, databaseUrl, dataDir: mkdtempSync(join(tmpdir(), "ipvet-fixture-")) };
  const tokenOutput = await runCommand(installation, "token", "create", "automation", "--role", "admin");
  const cloud = new SimulatedCloud({ clock: systemClock, random: Math.random });
  await cloud.listen();
  const server = await startServerProcess(installation, cloud);
  try {
    const manifest = await populateServer(server.client, tokenOutput.trim(), cloud);
    writeFileSync(join(outputDirectory, "manifest.json"), `${JSON.stringify(manifest, null, 1)}\n`);
    await runCommand(installation, "backup", join(outputDirectory, "ipvet.backup"));
    await server.stop();
    if (databaseUrl)
      execFileSync("pg_dump", ["--no-owner", "--file", join(outputDirectory, "dump.sql"), databaseUrl]);
    else copyFileSync(join(installation.dataDir, "ipvet.db"), join(outputDirectory, "ipvet.db"));
  } finally {
    await server.stop();
    await cloud.close();
    rmSync(installation.dataDir, { recursive: true });
  }
}

const [releaseCheckout, outputDirectory] = process.argv.slice(2);
if (!releaseCheckout || !outputDirectory || existsSync(outputDirectory))
  throw new Error("Usage: generate-fixtures.ts RELEASE_CHECKOUT OUTPUT_DIRECTORY, which must not exist");
const entryPoint = resolve(releaseCheckout, "dist/ipvet.js");
await generateFixture(entryPoint, join(outputDirectory, "sqlite"));
const postgres = await startPostgres({ durable: false });
try {
  await generateFixture(entryPoint, join(outputDirectory, "postgresql"), await createDatabase(postgres.url));
} finally {
  await postgres.remove();
}
