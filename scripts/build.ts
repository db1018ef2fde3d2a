/** Builds dist/: the command, the one-file agent, the typed client and the console. */
import "./generate.ts";
import { rmSync } from "node:fs";
import { build } from "esbuild";
import { build as buildConsole } from "vite";
import { buildClient } from "./build-client.ts";

const outdir = "dist";
const nodeOptions = {
  bundle: true,
  platform: "node",
  target: "node20.19",
  logLevel: "warning",
} as const;
rmSync(outdir, { recursive: true, force: true });

// Split, so that an agent or a client command does not load the server.
await build({
  ...nodeOptions,
  entryPoints: { ipvet: "cli/main.ts" },
  format: "esm",
  splitting: true,
  packages: "external",
  outdir,
});
await build({
  ...nodeOptions,
  entryPoints: ["agent/main.ts"],
  format: "cjs",
  outfile: `${outdir}/ipvet-agent.cjs`,
});
await buildClient(`${outdir}/client`);
await buildConsole({
  configFile: "web/vite.config.ts",
  logLevel: "warn",
  build: { outDir: `../${outdir}/web` },
});
