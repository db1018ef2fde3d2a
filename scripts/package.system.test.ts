import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { compileExternalProject } from "../client/testing/outside-project.ts";
import { getFreePort } from "../lab/free-port.ts";

const runProgram = async (cwd, program, ...args) =>
  (await promisify(execFile)(program, args, { cwd })).stdout;
const project = mkdtempSync(join(tmpdir(), "ipvet-outside-"));
const copy = mkdtempSync(join(tmpdir(), "ipvet-copy-"));
const ipvet = join(project, "node_modules/.bin/ipvet");

beforeAll(async () => {
  // `npm pack` rebuilds dist/, which other tests use, so it runs in a copy.
  const fileList = await runProgram(
    ".",
    "git",
    "ls-files",
    "-z",
    "--cached",
    "--others",
    "--exclude-standard",
  );
  for (const file of fileList.split("\0").filter(existsSync)) cpSync(file, join(copy, file));
  symlinkSync(resolve("node_modules"), join(copy, "node_modules"));
  await runProgram(copy, "npm", "pack");
  const tarball = readdirSync(copy).find((file) => file.endsWith(".tgz"));
  writeFileSync(join(project, "package.json"), JSON.stringify({ allowScripts: { "better-sqlite3": true } }));
  // Where SQLite has to be compiled, most of the time would go into optimising it.
  const install = ["CFLAGS=-O0", "CXXFLAGS=-O0", "npm", "install", "--no-audit", "--prefer-offline"];
  await runProgram(project, "env", ...install, join(copy, tarball));
});

afterAll(() => {
  for (const directory of [project, copy]) rmSync(directory, { recursive: true });
});

test("the installed package runs the demo", async () => {
  const result = JSON.parse(await runProgram(project, ipvet, "demo", "--once", "--json"));
  expect(result).toMatchObject({ simulated: true, run: { state: "done" } });
});

test("the installed package serves the console and the agent", async () => {
  const url = `http://127.0.0.1:${await getFreePort()}`;
  const env = { PATH: process.env.PATH, IPVET_ADMIN_TOKEN: "admin-token-for-the-tests" };
  const server = spawn(ipvet, ["serve", "--port", new URL(url).port], { cwd: project, env, stdio: "ignore" });
  const exited = once(server, "exit");
  onTestFinished(async () => void (server.kill() && (await exited)));
  const fetchPath = (path) =>
    fetch(url + path, { headers: { authorization: `Bearer ${env.IPVET_ADMIN_TOKEN}` } });
  await expect.poll(async () => (await fetchPath("/readyz")).status, { timeout: 60_000 }).toBe(200);

  const [, script] = /<script[^>]* src="([^"]+)"/.exec(await (await fetchPath("/settings")).text());
  for (const path of [script, "/agent/v1/ipvet-agent.cjs"]) {
    const response = await fetchPath(path);
    expect(response.headers.get("content-type")).toContain("javascript");
    expect((await response.text()).length).toBeGreaterThan(1000);
  }
});

test("the installed client compiles and loads", async () => {
  expect(compileExternalProject(project)).toEqual({
    errors: [],
    packages: ["@trpc/client", "@trpc/server", "ipvet"],
  });
  const exported = await runProgram(
    project,
    "node",
    "-e",
    'import("ipvet/client").then((all) => console.log(...Object.keys(all)))',
  );
  expect(exported).toBe("createClient isClientError\n");
});

test("the package imports exactly its declared dependencies", async () => {
  const { metafile } = await build({
    absWorkingDir: copy,
    entryPoints: ["dist/ipvet.js", "dist/client/index.js"],
    bundle: true,
    platform: "node",
    format: "esm",
    packages: "external",
    metafile: true,
    write: false,
    outdir: "unused",
  });
  const imported = Object.values(metafile.inputs)
    .flatMap(({ imports }) => imports)
    .filter(({ external, path }) => external && !isBuiltin(path))
    .map(({ path }) => /^(@[^/]+\/)?[^/]+/.exec(path)[0]);
  const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
  expect([...new Set(imported)].sort()).toEqual(Object.keys(dependencies).sort());
});
