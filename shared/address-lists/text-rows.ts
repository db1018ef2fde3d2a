/** Splits CSV, bordered and aligned tables into rows. */
import { Readable } from "node:stream";
import Papa, { type ParseResult } from "papaparse";
import { AppError } from "../errors.ts";
import { countLineEnds, readLineChunks } from "./chunks.ts";
import type { Row } from "./grid.ts";

const MAX_ROW_CHARACTERS = 262_144;

function checkRowLength(length: number, line: number): void {
  if (length <= MAX_ROW_CHARACTERS) return;
  throw new AppError(
    "too_large",
    `A row at or below line ${line} is longer than ${MAX_ROW_CHARACTERS.toLocaleString("en")} characters. Look for a quote that is never closed.`,
  );
}

/** Unwraps `="…"`, which Excel uses to keep a value as text. */
const normalizeCell = (cell: string): string => (cell.startsWith('="') ? cell.slice(2, -1) : cell).trim();

export const parseCsv = (text: string, delimiter: string) =>
  Papa.parse<string[]>(text, { delimiter, newline: "\n" });

/** Papa Parse reports a quote error if its input ends in spaces after a closing quote, so every chunk ends a line. */
function* readTerminatedLines(file: Uint8Array): Generator<string> {
  for (const lineChunk of readLineChunks(file)) yield `${lineChunk}\n`;
}

export async function* readCsvRows(file: Uint8Array, delimiter: string): AsyncGenerator<Row[]> {
  let [line, characterCount, cursor] = [1, 0, 0];
  const input = Readable.from(readTerminatedLines(file)).on(
    "data",
    ({ length }) => (characterCount += length),
  );
  const pages = new Readable({ objectMode: true, highWaterMark: 1, read: () => input.resume() });
  Papa.parse(input, {
    delimiter,
    newline: "\n",
    chunk({ data, errors, meta }: ParseResult<string[]>) {
      checkRowLength(characterCount - cursor, line);
      cursor = meta.cursor;
      const rows: Row[] = [];
      for (const cells of data.slice(0, errors[0]?.row)) {
        rows.push({ line, cells: cells.map(normalizeCell) });
        line += 1 + countLineEnds(cells.join(""));
      }
      if (errors.length > 0) {
        const message = `Line ${line} has a quote that is not closed at the end of its cell. Close or double it.`;
        throw new AppError("invalid_input", message);
      }
      if (!pages.push(rows)) input.pause();
    },
    complete: () => pages.push(null),
    error: (error) => pages.destroy(error),
  });
  yield* pages.on("close", () => input.destroy());
}

/** For tables in which every line is a row. */
export function* readLineRows(file: Uint8Array, split: (line: string) => string[]): Generator<Row[]> {
  let line = 1;
  for (const lineChunk of readLineChunks(file)) {
    checkRowLength(lineChunk.length, line);
    yield lineChunk.split("\n").map((content) => ({ line: line++, cells: split(content) }));
  }
}

/** A single column may be typed text, so it is not parsed as CSV: an unbalanced quote would consume the next lines. */
export const parseSingleCell = (line: string): string[] => [
  line
    .trim()
    .replace(/^=?"([^"]*)"$/, "$1")
    .trim(),
];

/** OpenStack's default format, Markdown, and what database shells print. */
export const splitBorderedRow = (line: string): string[] =>
  /^[\s|+:=\u2500-\u257f-]*$/.test(line)
    ? []
    : line
        .replace(/^\s*[|│┃]/, "")
        .split(/[|│┃]/)
        .map((cell) => cell.trim());

export const ALIGNED_CELL = /\S+(?: \S+)*/g;

/** Splits space-aligned columns. Cells may be empty, so each is assigned to the header that starts nearest to it. */
export function createAlignedSplitter(headerLine: string): (line: string) => string[] {
  const starts = [...headerLine.matchAll(ALIGNED_CELL)].map(({ index }) => index);
  return (line) => {
    if (/^[\s=-]*$/.test(line)) return [];
    const matches = [...line.matchAll(ALIGNED_CELL)];
    if (matches.length === starts.length) return matches.map(([text]) => text);
    const cells = starts.map(() => "");
    for (const { 0: text, index } of matches) {
      const distances = starts.map((start) => Math.abs(start - index));
      const columnIndex = distances.indexOf(Math.min(...distances));
      cells[columnIndex] = `${cells[columnIndex]} ${text}`.trim();
    }
    return cells;
  };
}
