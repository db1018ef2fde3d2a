import { readFileSync } from "node:fs";
import type { DialectName } from "../server/db/dialect.ts";

export function readSchema(dialect: DialectName): string {
  const schema = readFileSync("prisma/schema.prisma", "utf8");
  if (dialect === "sqlite") return schema;
  // PostgreSQL's `jsonb` would reorder the keys of evidence, which people read.
  return schema
    .replace(/(provider = "|generated\/)sqlite/g, `$1${dialect}`)
    .replace(/ Json\??$/gm, "$& @db.Json");
}
