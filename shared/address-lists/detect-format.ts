/** Detects a list's format from its first lines. File extensions are unreliable, and standard input has none. */
import { isAddress } from "../address.ts";
import { readLines } from "./chunks.ts";
import { containsAddress, startsLikeAddress, stripComment } from "./entry.ts";
import type { Row } from "./grid.ts";
import { getHeaderRank, hasFixedIpHeader, isOtherColumn, isSingleColumnHeader } from "./headers.ts";
import type { Pages } from "./table.ts";
import * as textRows from "./text-rows.ts";

export type DetectedFormat =
  { format: "text" | "json" | "yaml" } | { format: "csv" | "table"; rows: Pages<Row> };

const HEAD_BYTES = 65_536;
const HEAD_LINES = 300;
/** The number of lines searched for a header in a file with no valid address. */
const TITLE_LINES = 10;
const DELIMITERS = ["\t", ";", ",", "|"];
const OPENSTACK_VALUE = /^(?:None|[\da-f]{32}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/;
const YAML_LINE = /^\s{0,80}(?:- |["']?[\p{L}_][\p{L}\d _"'-]{0,80}:(?: |$))/u;

const splitOnWhitespace = (line: string): string[] => line.trim().split(/\s+/);
const isComment = (line: string): boolean =>
  /^\s*(?:#(?![,;\t])|\/\/)/.test(line) && !hasFixedIpHeader(line.split(/[,;\t]/));
/** A letter in a Windows code page decodes to U+FFFD. */
const isWord = (cell: string): boolean => /[\p{L}\uFFFD]/u.test(cell) && !/\w[.:]+\w/.test(cell);

/** `hasColumns` is true if the caller named a column. Rows that hold only addresses are then read as a table. */
export function detectFormat(file: Uint8Array, hasColumns: boolean): DetectedFormat {
  const head = [...readLines(file.subarray(0, HEAD_BYTES))]
    .filter((line) => line.trim() && !isComment(line))
    .slice(0, HEAD_LINES);
  const firstAddressIndex = head.findIndex((line) => containsAddress(line));
  const linesAbove = firstAddressIndex < 0 ? head.slice(0, TITLE_LINES) : head.slice(0, firstAddressIndex);
  const body = head.slice(linesAbove.length);

  // Python and Ansible print single quotes, which are valid in YAML but not in JSON.
  if (/^\s*[[{]/.test(head[0] ?? "")) return { format: /^[\s[{]*'/.test(head.join("")) ? "yaml" : "json" };
  if (head.some((line) => /^\s*[|│┃].*[|│┃]\s*$|^-+\+[-+]+$/.test(line)) && !YAML_LINE.test(head[0] ?? ""))
    return { format: "table", rows: textRows.readLineRows(file, textRows.splitBorderedRow) };
  if (isYaml(head)) return { format: "yaml" };

  const headers = inferOpenstackHeaders(head);
  if (headers) return { format: "table", rows: readOpenstackValueRows(file, headers) };

  const delimiter = findDelimiter(linesAbove, body, hasColumns);
  if (delimiter) return { format: "csv", rows: textRows.readCsvRows(file, delimiter) };

  const alignedHeader = linesAbove.findLast((line) => {
    const cells = line.match(textRows.ALIGNED_CELL) ?? [];
    return cells.length > 1 && cells.some(isSingleColumnHeader);
  });
  const splitAligned = alignedHeader && textRows.createAlignedSplitter(alignedHeader);
  if (splitAligned) return { format: "table", rows: textRows.readLineRows(file, splitAligned) };

  const width = splitOnWhitespace(body[0] ?? "").length;
  if (linesAbove.map(splitOnWhitespace).some((cells) => cells.length === width && hasFixedIpHeader(cells)))
    return { format: "table", rows: textRows.readLineRows(file, splitOnWhitespace) };

  if (linesAbove.some(isSingleColumnHeader))
    return { format: "csv", rows: textRows.readLineRows(file, textRows.parseSingleCell) };
  return { format: "text" };
}

function isYaml(head: string[]): boolean {
  const lines = head.filter((line) => !/^(?:---|%YAML)/.test(line));
  const isYamlLine = (line: string) =>
    YAML_LINE.test(line) || /^[\s\]}]|^\.\.\.|^-$/.test(line) || line === lines.at(-1);
  return YAML_LINE.test(lines[0] ?? "") && lines.every((line) => isYamlLine(line) && !/^[\d!]/.test(line));
}

/**
 * `openstack floating ip list -f value` prints no headers, but is recognizable by its ids and `None`. The floating IP
 * is the first address column without `None`; the fixed IP follows it.
 */
function inferOpenstackHeaders(head: string[]): string[] | undefined {
  const rows = head.map((line) => splitOnWhitespace(stripComment(line)));
  const isValue = (cell = "") => isAddress(cell) || OPENSTACK_VALUE.test(cell);
  if (!rows.every((row) => isValue(row[0])) || !rows.flat().some((cell) => OPENSTACK_VALUE.test(cell)))
    return undefined;
  const columns = (rows[0] ?? []).map((_, index) => rows.map((row) => row[index] ?? ""));
  const floatingIpIndex = columns.findIndex((cells) => cells.some(isAddress) && !cells.includes("None"));
  return columns.map((cells, index) => {
    if (index === floatingIpIndex) return "Floating IP Address";
    return cells.some(isAddress) ? "Fixed IP Address" : "";
  });
}

function* readOpenstackValueRows(file: Uint8Array, headers: string[]): Generator<Row[]> {
  yield [{ line: 0, cells: headers }];
  yield* textRows.readLineRows(file, splitOnWhitespace);
}

/** Free text uses the same delimiters, so a table must have a header or a column of values other than addresses. */
function findDelimiter(linesAbove: string[], body: string[], hasColumns: boolean): string | undefined {
  const scores = DELIMITERS.map((delimiter) => {
    const parseLines = (lines: string[]) =>
      textRows.parseCsv(lines.join("\n"), delimiter).data.map((cells) => cells.map((cell) => cell.trim()));
    const rows = parseLines(body).filter((cells) => cells.some(containsAddress));
    const width = rows[0]?.length ?? 0;
    const headers = parseLines(linesAbove).filter((cells) => cells.length > 1 && cells.some(isWord));
    const addressHeaderRow = headers.findLast((cells) => cells.some((cell) => getHeaderRank(cell) > 0));
    if (addressHeaderRow) return 2000 + addressHeaderRow.length;
    if (width < 2) return 0;
    const hasOnlyAddresses = rows.flat().every((cell) => !cell || startsLikeAddress(cell));
    const isHeaderRow = (cells: string[]) =>
      (cells.length >= width || cells.filter(isWord).length > 1) &&
      !(hasOnlyAddresses && isProse(cells, rows[0] ?? []));
    if (headers.some(isHeaderRow)) return 1000 + width;
    return hasColumns || isHeaderlessTable(parseLines(body.map(stripComment)), delimiter) ? width : 0;
  });
  const maxScore = Math.max(...scores);
  return maxScore > 0 ? DELIMITERS[scores.indexOf(maxScore)] : undefined;
}

/** True for a line such as "Hi team," or "Hello, please test these:", whose comma is not a delimiter. */
const isProse = (cells: string[], row: string[]): boolean =>
  !cells.some(isOtherColumn) && (/[:.!?]$/.test(cells.at(-1) ?? "") || (!cells.at(-1) && !!row.at(-1)));

function isHeaderlessTable(rows: string[][], delimiter: string): boolean {
  const addressRows = rows.filter((cells) => cells.some(startsLikeAddress));
  if (addressRows.length < (delimiter === "\t" ? 1 : 2)) return false;
  // An invalid address must not count as another column's value, or it would be dropped silently.
  const isOtherValue = (cell = "") =>
    cell !== "" && !startsLikeAddress(cell) && !/^\d+\.\d+\.\d{1,3}$|::/.test(cell);
  return (addressRows[0] ?? []).some((_, index) => {
    const column = addressRows.map((cells) => cells[index]);
    return column.every((cell) => cell === "" || isOtherValue(cell)) && column.some(isOtherValue);
  });
}
