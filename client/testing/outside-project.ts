import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { readExamples } from "../../scripts/docs/testing/examples.ts";

/** Compiles only if each of these is an exact type: `any` would leave the expected errors unused. */
const TYPES = `
import type { TRPCClient } from "@trpc/client";
import { type AppRouter, createClient, type Inputs, type Outputs } from "ipvet/client";

const client: TRPCClient<AppRouter> = createClient({ server: "https://ipvet.example.org", token: "" });
export const state: "running" | "paused" | "done" | "cancelled" = (await client.runs.get.query({ id: 1 })).state;
export const claim: Inputs["agent"]["claim"] = { wait_seconds: 5 };
// @ts-expect-error
await client.runs.get.query({ id: "1" });
// @ts-expect-error
await client.settings.update.mutate({ no_such_setting: 1 });
// @ts-expect-error
export const result: Outputs["registry"]["get"]["result"] = "fine";
`;

/** Compiles the example of docs/API.md to example.mjs, as strictly as a project can, and lists the packages read. */
export function compileExternalProject(directory) {
  const [example] = readExamples("docs/API.md", "ts");
  const compilerOptions = {
    strict: true,
    exactOptionalPropertyTypes: true,
    noUncheckedIndexedAccess: true,
    skipLibCheck: false,
    module: "nodenext",
    target: "esnext",
    types: [],
    preserveSymlinks: true,
  };
  writeFileSync(join(directory, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  writeFileSync(join(directory, "example.mts"), example);
  writeFileSync(join(directory, "types.mts"), TYPES);
  writeFileSync(
    join(directory, "process.d.ts"),
    "declare const process: { env: Record<string, string | undefined> };",
  );

  const tsc = [resolve("node_modules/typescript/bin/tsc"), "--listFiles"];
  const { stdout } = spawnSync(process.execPath, tsc, { cwd: directory, encoding: "utf8" });
  const lines = stdout.split("\n");
  const packages = lines.flatMap((line) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(line)?.[1] ?? []);
  return {
    errors: lines.filter((line) => line.includes("error TS")),
    packages: [...new Set(packages)].filter((name) => !name.includes("typescript")).sort(),
  };
}
