/** The options that `serve` shares with the commands that open its database directly. */
import { existsSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parseConfig } from "../server/config.ts";
import { type DatabaseLocation, getSqlitePath } from "../server/db/location.ts";
import { AppError, toErrorMessage } from "../shared/errors.ts";
import { parseYaml } from "../shared/yaml.ts";
import { readText } from "./files.ts";

export interface ConfigFlags {
  config?: string;
  dataDir?: string;
}

const getMarkerPath = (dataDir: string) => join(dataDir, "moved-to-postgresql");

/**
 * Marks the SQLite database as obsolete. Otherwise a shell without IPVET_DATABASE_URL (cron, sudo)
 * would back up, change or serve it.
 */
export function markIfMoved({ dataDir, databaseUrl }: DatabaseLocation): void {
  if (databaseUrl && existsSync(getSqlitePath(dataDir)) && !existsSync(getMarkerPath(dataDir)))
    writeFileSync(getMarkerPath(dataDir), "Delete this file to use the SQLite database again.\n");
}

export function loadConfig(flags: ConfigFlags) {
  const config = readConfig(flags);
  const markerPath = getMarkerPath(config.dataDir);
  if (config.databaseUrl || !existsSync(markerPath)) return config;
  throw new AppError(
    "invalid_input",
    `The server of ${config.dataDir} has moved to PostgreSQL. Set IPVET_DATABASE_URL as it is set for the server or, to use the old SQLite database again, delete ${markerPath}.`,
  );
}

/** Paths in the file are relative to its directory. A flag overrides the file. */
function readConfig({ config: file, dataDir }: ConfigFlags) {
  const document = file ? parseYaml(readText(file), file) : {};
  const resolvePath = (path: string) => resolve(file ? dirname(file) : ".", path);
  try {
    const config = parseConfig(document, (message) => console.error(`warning: ${message}`));
    return {
      ...config,
      tls: config.tls && { cert: resolvePath(config.tls.cert), key: resolvePath(config.tls.key) },
      dataDir: dataDir ? resolve(dataDir) : resolvePath(config.data_dir),
      databaseUrl: process.env.IPVET_DATABASE_URL || undefined,
    };
  } catch (error) {
    throw new AppError("invalid_input", `${file}: ${toErrorMessage(error)}`);
  }
}
