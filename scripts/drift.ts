/** Compares the schema with what the migrations build, with no download and no database server. */
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { PrismaBetterSqlite3 } from "@prisma/adapter-better-sqlite3";
import { bindMigrationAwareSqlAdapterFactory } from "@prisma/driver-adapter-utils";
import type { SchemaEngine } from "@prisma/schema-engine-wasm";
import * as bindings from "@prisma/schema-engine-wasm/schema_engine_bg";
import Sqlite from "better-sqlite3";
import { PrismaPGlite } from "pglite-prisma-adapter";
import type { DialectName } from "../server/db/dialect.ts";
import { readMigrations } from "../server/db/migrations.ts";
import { readSchema } from "./schema.ts";
import { removeIndexPredicates, tuneMigration } from "./tune-migration.ts";

// The package's own entry imports the .wasm file as a module, which Node 20 cannot do.
const engineDirectory = dirname(createRequire(import.meta.url).resolve("@prisma/schema-engine-wasm"));
const { exports } = new WebAssembly.Instance(
  new WebAssembly.Module(readFileSync(join(engineDirectory, "schema_engine_bg.wasm"))),
  { "./schema_engine_bg.js": bindings as WebAssembly.ModuleImports },
);
const engines = bindings as unknown as {
  SchemaEngine: typeof SchemaEngine;
  __wbg_set_wasm(wasm: unknown): void;
};
engines.__wbg_set_wasm(exports);
(exports.__wbindgen_start as () => void)();

/** Returns the SQL that would bring the migrated database to the schema, or "" if they match. */
export async function diffSchema(dialect: DialectName, content = readSchema(dialect)): Promise<string> {
  const script = readMigrations(dialect)
    .map(({ sql }) => removeIndexPredicates(sql))
    .join("\n");
  const directory = mkdtempSync(join(tmpdir(), "ipvet-drift-"));
  const file = join(directory, "scratch.db");
  const postgresql = dialect === "postgresql" ? new PGlite() : null;
  try {
    if (postgresql) await postgresql.exec(script);
    else new Sqlite(file).exec(script).close();
    const adapter = postgresql ? new PrismaPGlite(postgresql) : new PrismaBetterSqlite3({ url: file });
    const engine = await engines.SchemaEngine.new(
      { datamodels: [["schema.prisma", content]] },
      () => {},
      bindMigrationAwareSqlAdapterFactory(adapter),
    );
    const files = [{ path: "schema.prisma", content }];
    const { exitCode, stdout } = await engine.diff({
      from: { tag: "schemaDatasource", files, configDir: directory },
      to: { tag: "schemaDatamodel", files },
      script: true,
      exitCode: true,
      filters: { externalTables: [], externalEnums: [] },
    });
    return exitCode === 0 ? "" : tuneMigration(stdout ?? "");
  } finally {
    if (postgresql && !postgresql.closed) await postgresql.close();
    rmSync(directory, { recursive: true });
  }
}
