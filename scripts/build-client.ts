/** Builds `ipvet/client`, with type declarations that import nothing from the server. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";

export async function buildClient(outdir: string): Promise<void> {
  await build({
    entryPoints: ["client/index.ts"],
    bundle: true,
    platform: "node",
    target: "es2023",
    format: "esm",
    packages: "external",
    logLevel: "warning",
    outdir,
  });

  // The compiler inlines every input and output type in the router's declaration. Only the context and the procedures'
  // meta still refer to server types, and a client needs neither.
  const typesDir = mkdtempSync(join(tmpdir(), "ipvet-types-"));
  try {
    const tsc = [
      "node_modules/typescript/bin/tsc",
      "--project",
      "client/tsconfig.json",
      "--outDir",
      typesDir,
    ];
    execFileSync(process.execPath, tsc, { stdio: "inherit" });
    const readDeclaration = (file: string) => readFileSync(join(typesDir, file), "utf8");
    const router = readDeclaration("server/api/router.d.ts").replace(
      /import\("\.\/trpc\.ts"\)\.\w+/g,
      "object",
    );
    const serverImport = /(?:import\(|from )"(?!@trpc\/server")[^"]+"/.exec(router);
    if (serverImport)
      throw new Error(`The router's type needs ${serverImport[0]}, which users of the client do not have.`);
    writeFileSync(join(outdir, "router.d.ts"), `${router}export type AppRouter = typeof appRouter;\n`);
    writeFileSync(
      join(outdir, "index.d.ts"),
      readDeclaration("client/index.d.ts").replace("../server/api/router-type.ts", "./router.js"),
    );
  } finally {
    rmSync(typesDir, { recursive: true });
  }
}
