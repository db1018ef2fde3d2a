/** Data goes to standard output and messages to standard error, both without control characters. */
import { pipeline } from "node:stream/promises";
import { styleText } from "node:util";

type Cell = string | number | boolean | null | undefined;
/** A paragraph or table rows. Falsy and empty blocks are omitted. */
export type Block = string | Cell[][] | false | null | undefined;

/** Each colour, followed by the other cell values that are printed in it. */
const COLOURS = [
  ["green", "pass"],
  ["yellow", "partial", "inconclusive", "unknown"],
  ["red", "fail", "unreachable"],
] as const;

const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}]/gu;
const UNPRINTABLE_BUT_LINE_END = new RegExp(`(?!\\n)${UNPRINTABLE.source}`, "gu");

const toSingleLine = (text: string) => text.replace(UNPRINTABLE, " ");
export const toPrintable = (text: string) => text.replace(UNPRINTABLE_BUT_LINE_END, " ");

function colorize(cell: string): string {
  const { stdout } = process;
  if (!stdout.isTTY || !stdout.hasColors()) return cell;
  const [colour] = COLOURS.find((words) => words.some((word) => word === cell.trim())) ?? [];
  return colour ? styleText(colour, cell) : cell;
}

function formatColumns(rows: Cell[][]): string {
  const cells = rows.map((row) => row.map((cell) => toSingleLine(String(cell ?? "-"))));
  const widths: number[] = [];
  for (const row of cells) {
    // The last cell may be long text, so it does not count towards the column width.
    for (const [index, cell] of row.slice(0, -1).entries())
      widths[index] = Math.max(widths[index] ?? 0, cell.length);
  }
  const formatRow = (row: string[]) =>
    row.map((cell, index) => colorize(cell.padEnd(widths[index] ?? 0))).join("  ");
  return cells.map((row) => formatRow(row).trimEnd()).join("\n");
}

/** Also escapes C1 and bidirectional control characters, which `JSON.stringify` does not. */
const toJson = (value: unknown): string => JSON.stringify(value).replace(UNPRINTABLE, escapeCharacter);
const escapeCharacter = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Prints the value with `--json`, and otherwise the blocks. */
export function print({ json }: { json?: boolean }, value: unknown, ...blocks: Block[]): void {
  const sections = json
    ? [toJson(value)]
    : blocks.map((block) => (Array.isArray(block) ? formatColumns(block) : toPrintable(block || "")));
  const text = sections.filter(Boolean).join("\n\n");
  if (text) process.stdout.write(`${text}\n`);
}

export function printMessage(message: string): void {
  process.stderr.write(`${toPrintable(message)}\n`);
}

/** Prints `value` with `--json`, and `message` to standard error. */
export function printOutcome(flags: { json?: boolean }, value: unknown, message: string): void {
  print(flags, value);
  printMessage(message);
}

/** Returns the header and rows, or false if `items` is empty. */
export const createTable = <Row>(
  headers: string,
  items: readonly Row[],
  toCells: (row: Row) => Cell[],
): Block => items.length > 0 && [headers.split(" "), ...items.map(toCells)];

/** EPIPE, as when `head` exits early, is not an error and keeps the current exit status. */
export function handleClosedPipes(): void {
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE") process.exit();
    printMessage(`error: Cannot write the output: ${error.message}`);
    process.exit(3);
  });
}

/** Only the token goes to standard output, so that it can be redirected to a file. */
export function printToken(flags: { json?: boolean }, issued: { token: string }, advice: string): void {
  print(flags, issued, issued.token);
  printMessage(`The token is shown only this once. ${advice}`);
}

/** Streams the array, because a million rows exceed the maximum string length. */
export async function printJsonArray(items: unknown[]): Promise<void> {
  function* generateChunks() {
    yield "[";
    for (const [index, item] of items.entries()) yield `${index ? "," : ""}\n${toJson(item)}`;
    yield "\n]\n";
  }
  await pipeline(generateChunks, process.stdout, { end: false });
}
