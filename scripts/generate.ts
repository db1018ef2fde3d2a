/** Generates a Prisma client for each database from the one schema. */
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { readSchema } from "./schema.ts";

const POSTGRESQL_SCHEMA_PATH = "prisma/postgresql/schema.prisma";
writeFileSync(POSTGRESQL_SCHEMA_PATH, readSchema("postgresql").replace('"../server/', '"../../server/'));

const prisma = createRequire(import.meta.url).resolve("prisma/build/index.js");
for (const schema of ["prisma/schema.prisma", POSTGRESQL_SCHEMA_PATH]) {
  execFileSync(process.execPath, [prisma, "generate", "--no-hints", "--schema", schema], {
    stdio: ["ignore", "ignore", "inherit"],
    // Prisma would download a schema engine that `generate` never runs; any executable works as a stub.
    env: { ...process.env, PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: "1" },
  });
}
