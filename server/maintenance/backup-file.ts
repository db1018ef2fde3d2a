/**
 * A backup is gzipped JSON Lines: a header, then `{table, rows}` for each batch of rows. gzip's checksum detects
 * corruption, and the header's row counts detect missing rows.
 */
import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, lstatSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { z } from "zod";
import { AppError, toErrorMessage } from "../../shared/errors.ts";

/** These names are interpolated into SQL. */
const identifier = z.string().regex(/^\w+$/);

/** Later releases must still read old headers, so a new field has to be optional. */
const headerSchema = z.object({
  ipvet_version: z.string(),
  created_at: z.iso.datetime(),
  dialect: z.enum(["sqlite", "postgresql"]),
  migrations: z.array(z.object({ name: identifier, checksum: z.string() })).min(1),
  /** The row count of each table. */
  tables: z.record(identifier, z.int()),
});
export type Header = z.infer<typeof headerSchema>;

const batchSchema = z.object({ table: identifier, rows: z.array(z.record(identifier, z.unknown())).min(1) });
export type TableRows = z.infer<typeof batchSchema>;

/** Receives the number of rows processed and the total. */
export type OnProgress = (done: number, total: number) => void;

export const countRows = ({ tables }: Header): number =>
  Object.values(tables).reduce((sum, count) => sum + count, 0);

/** Even with `force`, only a backup or an empty file is replaced, so that a wrong path cannot overwrite the database. */
async function assertReplaceable(file: string, force: boolean): Promise<void> {
  const stats = lstatSync(file, { throwIfNoEntry: false });
  if (!stats) return;
  if (!stats.isFile() || (stats.size > 0 && !(await readHeader(file).catch(() => null))))
    throw new AppError("invalid_input", `${file} exists and is not a backup. Name a new file.`);
  if (!force)
    throw new AppError("conflict", `${file} exists. Name a new file, or pass --force to replace it.`);
}

/** Writes a temporary file, and renames it to `file` only when it is complete and flushed. */
export async function writeBackupFile(
  file: string,
  header: Header,
  batches: AsyncIterable<TableRows>,
  { force = false, signal }: { force?: boolean | undefined; signal?: AbortSignal | undefined },
): Promise<void> {
  async function* serializeLines() {
    yield `${JSON.stringify(header)}\n`;
    for await (const batch of batches) yield `${JSON.stringify(batch)}\n`;
  }
  const temporaryFile = `${file}.${randomUUID().slice(0, 8)}.partial`;
  await assertReplaceable(file, force);
  try {
    const output = createWriteStream(temporaryFile, { flags: "wx", mode: 0o600, flush: true });
    await pipeline(serializeLines(), createGzip(), output, { signal });
    // Another process may have created `file` during the write.
    await assertReplaceable(file, force);
    await rename(temporaryFile, file);
  } catch (cause) {
    await rm(temporaryFile, { force: true });
    if (cause instanceof AppError) throw cause;
    const message = `No backup was written to ${file}: ${toErrorMessage(cause)}`;
    throw new AppError("unavailable", message, { cause });
  }
  const directory = await open(dirname(file));
  await directory.sync().finally(() => directory.close());
}

const createUnreadableError = (file: string, reason: string) =>
  new AppError("invalid_input", `Cannot read ${file} as an ipvet backup: ${reason}`);

async function* readLines(file: string): AsyncGenerator<unknown> {
  const input = createGunzip();
  const source = createReadStream(file).on("error", (error) => input.destroy(error));
  try {
    // Not node:readline, which reads a thousand lines ahead of a slow database.
    let partialLine = "";
    for await (const text of source.pipe(input).setEncoding("utf8")) {
      const [first, ...otherLines] = (text as string).split("\n");
      const lines = [partialLine + first, ...otherLines];
      partialLine = lines.pop() ?? "";
      for (const line of lines) yield JSON.parse(line);
    }
  } catch (error) {
    // A syntax error would quote the file, which holds secrets.
    const reason = error instanceof SyntaxError ? "a line is not JSON" : toErrorMessage(error);
    throw createUnreadableError(file, reason);
  } finally {
    source.destroy();
    input.destroy();
  }
}

export async function readHeader(file: string): Promise<Header> {
  for await (const line of readLines(file)) {
    const { data } = headerSchema.safeParse(line);
    if (data) return data;
    break;
  }
  throw createUnreadableError(file, "it has no header");
}

/** Calls `onBatch` for every batch, and rejects if the file is incomplete. */
export async function readBatches(
  file: string,
  header: Header,
  onBatch: (batch: TableRows) => unknown,
  onProgress?: OnProgress,
): Promise<void> {
  const rowCounts = new Map<string, number>();
  let done = 0;
  const lines = readLines(file);
  await lines.next();
  for await (const line of lines) {
    const { data: batch } = batchSchema.safeParse(line);
    if (!batch || !Object.hasOwn(header.tables, batch.table))
      throw createUnreadableError(file, "a line is not a row batch of a table in the header");
    await onBatch(batch);
    rowCounts.set(batch.table, (rowCounts.get(batch.table) ?? 0) + batch.rows.length);
    done += batch.rows.length;
    onProgress?.(done, countRows(header));
  }
  for (const [table, expected] of Object.entries(header.tables)) {
    const rows = rowCounts.get(table) ?? 0;
    if (rows !== expected)
      throw createUnreadableError(file, `it has ${rows} of the ${expected} rows of ${table}`);
  }
}
