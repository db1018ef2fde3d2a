import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { AppError } from "../../shared/errors.ts";
import { resolvePackagePath } from "../../shared/paths.ts";
import type { DialectName } from "./dialect.ts";

export interface Migration {
  name: string;
  sql: string;
  checksum: string;
}

export type AppliedMigration = Omit<Migration, "sql">;

export function readMigrations(dialect: DialectName): Migration[] {
  const directory = resolvePackagePath(`prisma/${dialect}`);
  return readdirSync(directory)
    .filter((file) => file.endsWith(".sql"))
    .sort()
    .map((file) => {
      const sql = readFileSync(`${directory}/${file}`, "utf8");
      return { name: file.slice(0, -4), sql, checksum: createHash("sha256").update(sql).digest("hex") };
    });
}

export interface Connection {
  execute(sql: string): unknown;
  query<Row>(sql: string): Promise<Row[]>;
}

/** Throws unless every migration in `applied` is in `known`. `label` begins the message, as in "The database". */
export function assertKnownMigrations(label: string, applied: AppliedMigration[], known: Migration[]): void {
  for (const { name, checksum } of applied) {
    const migration = known.find((candidate) => candidate.name === name);
    if (migration?.checksum === checksum) continue;
    const message = migration
      ? `${label} was built with a different migration ${name}. Use the ipvet that made it.`
      : `${label} is from a newer ipvet (it has migration ${name}). Upgrade ipvet, or restore an older backup.`;
    throw new AppError("conflict", message);
  }
}

export const readAppliedMigrations = (connection: Connection): Promise<AppliedMigration[]> =>
  connection.query("SELECT name, checksum FROM migrations ORDER BY name");

/** Applies the pending migrations within the caller's transaction. */
export async function applyMigrations(connection: Connection, known: Migration[]): Promise<void> {
  await connection.execute(
    "CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY, checksum TEXT NOT NULL)",
  );
  const applied = await readAppliedMigrations(connection);
  assertKnownMigrations("The database", applied, known);
  for (const { name, sql, checksum } of known.slice(applied.length))
    await connection.execute(`${sql}\nINSERT INTO migrations VALUES ('${name}', '${checksum}');`);
}

/**
 * Atomic: on failure the caller closes the connection, which rolls back. `beginSql` opens a transaction and
 * takes the write lock, which serializes servers that start concurrently.
 */
export async function migrate(dialect: DialectName, connection: Connection, beginSql: string): Promise<void> {
  await connection.execute(beginSql);
  await applyMigrations(connection, readMigrations(dialect));
  await connection.execute("COMMIT");
}

/** True if one of `migrations` creates `table`. A PostgreSQL schema may also hold other applications' tables. */
export const isOwnTable = (table: string, migrations: Migration[]): boolean =>
  table === "migrations" ||
  migrations.some(({ sql }) =>
    [...sql.matchAll(/(?:CREATE TABLE|RENAME TO) "?(\w+)/g)].some(([, name]) => name === table),
  );
