/** Writes results in every export format, as streams that pull a page of rows at a time. See docs/LISTS.md. */

import { Readable } from "node:stream";
import { stringify } from "csv-stringify/sync";
import { toNumber } from "../../shared/address.ts";
import { EventLoopYielder } from "../../shared/address-lists/event-loop-yielder.ts";
import { PrefixAggregator } from "../../shared/address-lists/prefixes.ts";
import type { CheckStatus } from "../../shared/contracts/check-result.ts";
import { type ExportFormat, isPassingResult } from "../../shared/contracts/limits.ts";
import { formatCheckLabel } from "../../shared/reasons.ts";
import { renderHtmlReport } from "./report.ts";
import type { ExportRow, ExportSource } from "./source.ts";
import { type SheetColumn, type SheetValue, writeWorkbook, XLSX_CONTENT_TYPE } from "./xlsx-writer.ts";

export { EXPORT_FORMATS, type ExportFormat } from "../../shared/contracts/limits.ts";
export type { ExportRow, ExportSource } from "./source.ts";

export interface Export {
  contentType: string;
  /** Without the dot. */
  extension: string;
  body: Readable;
}

const NETBOX_DESCRIPTION_CHARACTERS = 200;

const toSingleLine = (text: string): string => text.replace(/\p{Cc}+/gu, " ").trim();

const formatChecks = (row: ExportRow, expectedStatus: CheckStatus): string =>
  row.checks
    .filter(({ status }) => status === expectedStatus)
    .map((check) => `${formatCheckLabel(check)}: ${check.reason}`)
    .join("; ");

const COLUMNS: (SheetColumn & { getValue(row: ExportRow): SheetValue })[] = [
  { header: "address", widthCharacters: 17, getValue: (row) => row.address },
  { header: "result", widthCharacters: 13, getValue: (row) => row.result },
  { header: "reason", widthCharacters: 22, getValue: (row) => row.reason },
  { header: "explanation", widthCharacters: 60, getValue: (row) => toSingleLine(row.explanation) },
  { header: "failed_checks", widthCharacters: 36, getValue: (row) => formatChecks(row, "fail") },
  { header: "unknown_checks", widthCharacters: 36, getValue: (row) => formatChecks(row, "unknown") },
  {
    header: "self_check_failed_on",
    widthCharacters: 22,
    getValue: (row) => row.self_check_failed_on.join(", "),
  },
  { header: "run_id", widthCharacters: 8, getValue: (row) => row.run_id },
  { header: "profile", widthCharacters: 14, getValue: (row) => row.profile },
  { header: "finished_at", widthCharacters: 26, getValue: (row) => row.finished_at },
];

const getCellValues = (row: ExportRow): SheetValue[] => COLUMNS.map(({ getValue }) => getValue(row));
const formatLines = (lines: string[]): string => lines.map((line) => `${line}\n`).join("");

/** Cells with a semicolon or a tab are quoted too, for spreadsheets that split on those. */
const formatCsv = (records: SheetValue[][]): string =>
  stringify(records, { escape_formulas: true, quoted_match: /[;\t\r]/ });

async function* mapPages<T>({ rows }: ExportSource, map: (page: ExportRow[]) => T): AsyncGenerator<T> {
  for await (const page of rows) yield map(page);
}

async function* writeAddresses(source: ExportSource): AsyncGenerator<string> {
  for await (const page of source.addresses) yield formatLines(page);
}

async function* writePrefixes(source: ExportSource): AsyncGenerator<string> {
  const aggregator = new PrefixAggregator();
  for await (const page of source.addresses)
    yield formatLines(page.flatMap((address) => aggregator.add(toNumber(address))));
  yield formatLines(aggregator.flush());
}

async function* writeCsv(source: ExportSource): AsyncGenerator<string> {
  yield formatCsv([COLUMNS.map(({ header }) => header)]);
  yield* mapPages(source, (page) => formatCsv(page.map(getCellValues)));
}

/** NetBox requires a mask and a status: `active` if passing, `deprecated` if failed, else `reserved`. */
function toNetboxRecord({ address, result, explanation }: ExportRow): string[] {
  const inactiveStatus = result === "fail" ? "deprecated" : "reserved";
  const description = `ipvet: ${result ?? "pending"}. ${toSingleLine(explanation)}`;
  return [
    `${address}/32`,
    isPassingResult(result) ? "active" : inactiveStatus,
    description.slice(0, NETBOX_DESCRIPTION_CHARACTERS).trim(),
  ];
}

async function* writeNetbox(source: ExportSource): AsyncGenerator<string> {
  yield formatCsv([["address", "status", "description"]]);
  yield* mapPages(source, (page) => formatCsv(page.map(toNetboxRecord)));
}

async function* writeJson(source: ExportSource): AsyncGenerator<string> {
  let rowCount = 0;
  yield "[";
  yield* mapPages(source, (page) =>
    page.map((row) => `${rowCount++ ? "," : ""}\n${JSON.stringify(row)}`).join(""),
  );
  yield "\n]\n";
}

const createTextWriter =
  (type: string, extension: string, write: (source: ExportSource) => AsyncIterable<string>) =>
  (source: ExportSource): Export => ({
    contentType: `${type}; charset=utf-8`,
    extension,
    body: Readable.from(write(source), { objectMode: false }),
  });

const WRITERS: Record<ExportFormat, (source: ExportSource) => Export> = {
  addresses: createTextWriter("text/plain", "txt", writeAddresses),
  prefixes: createTextWriter("text/plain", "txt", writePrefixes),
  csv: createTextWriter("text/csv", "csv", writeCsv),
  netbox: createTextWriter("text/csv", "csv", writeNetbox),
  json: createTextWriter("application/json", "json", writeJson),
  html: createTextWriter("text/html", "html", renderHtmlReport),
  xlsx(source) {
    const pages = mapPages(source, (page) => page.map(getCellValues));
    return { contentType: XLSX_CONTENT_TYPE, extension: "xlsx", body: writeWorkbook(COLUMNS, pages) };
  },
};

/** Yields to the event loop, which a synchronous database and a fast client would otherwise block. */
async function* insertEventLoopYields(pages: AsyncIterable<ExportRow[]>): AsyncGenerator<ExportRow[]> {
  const yielder = new EventLoopYielder();
  for await (const page of pages) {
    yield page;
    if (yielder.shouldYield(page.length)) await yielder.yield();
  }
}

export const exportResults = (format: ExportFormat, source: ExportSource): Export =>
  WRITERS[format]({ ...source, rows: insertEventLoopYields(source.rows) });
