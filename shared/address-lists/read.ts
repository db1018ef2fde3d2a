/** The address list parser that the CLI, the console and the API share. See docs/LISTS.md. */
import { MAX_LIST_BYTES } from "../contracts/limits.ts";
import { AppError } from "../errors.ts";
import type { AddressList } from "./address-list.ts";
import { ListBuilder } from "./builder.ts";
import { readLines } from "./chunks.ts";
import { detectFormat } from "./detect-format.ts";
import { readGridCells } from "./grid.ts";
import { checkRowCount } from "./row-count.ts";
import { NoColumnError, readTable } from "./table.ts";

export { type AddressList, formatRanges, iterateAddresses, iterateInSpreadOrder } from "./address-list.ts";

export interface ReadOptions {
  /** The address column of a table, by header or by number. */
  column?: string | undefined;
}

const ZIP_SIGNATURE = Buffer.from("PK\x03\x04");

/** Reads a file of any supported format. An invalid entry is reported in `rejected`; an invalid file throws `AppError`. */
export async function readList(input: Uint8Array | string, options: ReadOptions = {}): Promise<AddressList> {
  const file = typeof input === "string" ? Buffer.from(input) : input;
  if (file.length > MAX_LIST_BYTES) {
    throw new AppError(
      "too_large",
      `The list is larger than ${MAX_LIST_BYTES / 2 ** 20} MB. Keep only its address column, or split it up.`,
    );
  }
  const isWorkbook = ZIP_SIGNATURE.equals(file.subarray(0, ZIP_SIGNATURE.length));
  return (isWorkbook ? readWorkbook : readText)(file, options.column);
}

/** Reads lines of free text. A rejection's `line` is the 1-based index in `texts`. */
export async function readTexts(texts: Iterable<string>): Promise<AddressList> {
  const builder = new ListBuilder();
  let line = 0;
  for (const text of texts) {
    const pendingYield = builder.addText(++line, text, "prefix");
    if (pendingYield) await pendingYield;
  }
  return builder.finish("text", null);
}

/** Concatenates `lists`. An exclusion in one applies to all. The format and column are those of the first. */
export async function mergeLists(lists: AddressList[]): Promise<AddressList> {
  const builder = new ListBuilder();
  for (const list of lists) await builder.addList(list);
  return builder.finish(lists[0]?.format ?? "text", lists[0]?.column ?? null);
}

/** The JSON, YAML and xlsx parsers are imported lazily, since loading them takes as long as counting a million rows. */
async function readText(file: Uint8Array, requestedColumn: string | undefined): Promise<AddressList> {
  const detected = detectFormat(file, requestedColumn !== undefined);
  await checkRowCount(file, detected.format);
  if (detected.format === "text") return readTexts(readLines(file));
  const readerName = detected.format === "json" ? "readJsonCells" : "readYamlCells";
  const cells =
    "rows" in detected ? readGridCells(detected.rows) : (await import("./documents.ts"))[readerName](file);
  const builder = new ListBuilder();
  return builder.finish(detected.format, await readTable(builder, cells, requestedColumn));
}

/** Reads every sheet that has an address column, since a maximum-size run exceeds one sheet's row limit. */
async function readWorkbook(bytes: Uint8Array, requestedColumn: string | undefined): Promise<AddressList> {
  const { openSheets } = await import("./xlsx-reader.ts");
  const builder = new ListBuilder();
  let column: string | null = null;
  let firstError: NoColumnError | undefined;
  for (const rows of await openSheets(bytes)) {
    try {
      const sheetColumn = await readTable(builder, readGridCells(rows), requestedColumn);
      column ??= sheetColumn;
    } catch (error) {
      if (!(error instanceof NoColumnError)) throw error;
      firstError ??= error;
    }
  }
  if (column === null && firstError) throw firstError;
  return builder.finish("xlsx", column);
}
