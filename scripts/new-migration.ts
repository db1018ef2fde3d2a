/** `npm run migration -- NAME` writes, for both databases, the migration that the schema now needs. */
import { writeFileSync } from "node:fs";
import { readMigrations } from "../server/db/migrations.ts";
import { diffSchema } from "./drift.ts";

const [name = ""] = process.argv.slice(2);
if (!/^\w+$/.test(name)) throw new Error("usage: npm run migration -- NAME");

for (const dialect of ["sqlite", "postgresql"] as const) {
  const sql = await diffSchema(dialect);
  const file = `prisma/${dialect}/${String(readMigrations(dialect).length + 1).padStart(4, "0")}_${name}.sql`;
  if (sql) writeFileSync(file, sql.replace(/^-- \w+\n/gm, ""));
  console.error(sql ? `Wrote ${file}` : `The ${dialect} migrations already match the schema`);
}
