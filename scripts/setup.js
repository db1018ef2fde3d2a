/** Shared by `npm start` and `npm test`. It runs before `npm ci`, so it is plain JavaScript with no dependencies. */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";

const SOURCE_DIRECTORIES = [
  "agent",
  "cli",
  "client",
  "deploy",
  "lab",
  "prisma",
  "scripts",
  "server",
  "shared",
  "web",
];
const BUILT_FILES = ["dist/ipvet.js", "dist/web/index.html"];
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];
const STDERR = 2;

export const printStep = (message) => console.error(`\n== ${message}`);

export function exitWithError(message, status = 3) {
  console.error(`error: ${message}`);
  process.exit(status);
}

export const commandSucceeds = (file, ...args) => spawnSync(file, args, { stdio: "ignore" }).status === 0;

/** Exits this process if the command fails. Its standard output goes to standard error, unless `stdout` is given. */
export async function runCommand([file, ...args], { stdout = STDERR } = {}) {
  // A separate process group, so that a forwarded signal also reaches descendants such as the compiler.
  const child = spawn(file, args, { stdio: ["ignore", stdout, "inherit"], detached: true });
  const forwardSignal = (signal) => {
    process.kill(-child.pid, signal);
    process.exit(128 + constants.signals[signal]);
  };
  for (const signal of SIGNALS) process.on(signal, forwardSignal);
  const [status] = await once(child, "exit").catch((error) =>
    exitWithError(`Cannot run ${file}: ${error.message}`),
  );
  for (const signal of SIGNALS) process.off(signal, forwardSignal);
  if (status !== 0) exitWithError(`\`${[file, ...args].join(" ")}\` failed.`, status ?? 1);
}

const readLockedPackages = (lockFile) =>
  existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, "utf8")).packages : {};

/** True if the installed versions match the lock file. Optional packages may be absent, being for other platforms. */
export function isInstalled(root = ".") {
  const installed = readLockedPackages(join(root, "node_modules/.package-lock.json"));
  return Object.entries(readLockedPackages(join(root, "package-lock.json"))).every(
    ([path, { version, optional }]) =>
      path === "" || (installed[path] ? installed[path].version === version : optional),
  );
}

/** Directories count as sources too: deleting a file changes its directory's modification time. */
export function isBuilt(root = ".") {
  const getModifiedTime = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const builtAt = Math.min(...BUILT_FILES.map(getModifiedTime));
  const sources = SOURCE_DIRECTORIES.filter(getModifiedTime).flatMap((directory) => [
    directory,
    ...readdirSync(join(root, directory), { recursive: true }).map((path) => join(directory, path)),
  ]);
  return ["package.json", "package-lock.json", ...sources].every((path) => getModifiedTime(path) < builtAt);
}

/** False after an install without scripts, or under another major version of Node. */
const canLoadSqlite = () =>
  commandSucceeds(process.execPath, "-e", 'new (require("better-sqlite3"))(":memory:")');

export async function installDependencies() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (!(major > 22 || (major === 22 && minor >= 12) || (major === 20 && minor >= 19)))
    exitWithError(`ipvet needs Node 20.19, 22.12 or later, and this is ${process.versions.node}.`);

  if (!isInstalled() || !canLoadSqlite()) {
    printStep("Installing and building. Where SQLite has to be compiled, this takes a few minutes.");
    await runCommand(["npm", "ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"]);
    if (!canLoadSqlite())
      exitWithError(
        "better-sqlite3 was not built. Let npm run its install script: npm ci --ignore-scripts=false",
      );
  }
}

export async function installAndBuild() {
  await installDependencies();
  if (!isBuilt()) {
    printStep("Building");
    await runCommand(["npm", "run", "--silent", "build"]);
  }
}
