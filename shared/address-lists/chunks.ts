/** Decodes a list in chunks. Decoded at once, a file with one non-Latin letter would take twice its size again. */
import { stripVTControlCharacters } from "node:util";
import { getBOMEncoding, TextDecoder } from "@exodus/bytes/encoding-lite.js";
import { AppError } from "../errors.ts";

export const CHUNK_BYTES = 16_384;
/** Enough for `MAX_RUN_ADDRESSES` on one line, with a comma and a space after each. */
const MAX_LINE_CHARACTERS = 20_000_000;

export function* decodeChunks(file: Uint8Array): Generator<string> {
  const decoder = new TextDecoder(getBOMEncoding(file) ?? "utf-8");
  for (let offset = 0; offset < file.length; offset += CHUNK_BYTES) {
    const end = offset + CHUNK_BYTES;
    const chunk = decoder.decode(file.subarray(offset, end), { stream: end < file.length });
    if (chunk.includes("\0")) {
      throw new AppError(
        "invalid_input",
        "This is neither text nor an xlsx workbook. Save it as xlsx without a password, or as CSV in UTF-8.",
      );
    }
    yield chunk;
  }
}

/** Normalizes line endings, and strips the ANSI escapes and Markdown fences of text copied from a terminal or chat. */
function normalizeText(text: string): string {
  const lines = text.replace(/\r\n?/g, "\n");
  const stripped = lines.includes("\x1b") ? stripVTControlCharacters(lines) : lines;
  return stripped.includes("```") ? stripped.replace(/^```\w*$/gm, "") : stripped;
}

/** Yields complete lines, or part of a line that is longer than a chunk, with every line ending normalized to `\n`. */
export function* readFragments(file: Uint8Array): Generator<string> {
  let remainder = "";
  for (const chunk of decodeChunks(file)) {
    const text = remainder + chunk;
    // A trailing `\r` may be the first half of `\r\n`.
    const complete = text.endsWith("\r") ? text.slice(0, -1) : text;
    const end = Math.max(complete.lastIndexOf("\n"), complete.lastIndexOf("\r")) + 1 || complete.length;
    yield normalizeText(text.slice(0, end));
    remainder = text.slice(end);
  }
  if (remainder) yield normalizeText(remainder);
}

/** Yields chunks of complete lines, each without its final line ending. */
export function* readLineChunks(file: Uint8Array): Generator<string> {
  let lineChunk = "";
  for (const fragment of readFragments(file)) {
    lineChunk += fragment;
    if (lineChunk.length > MAX_LINE_CHARACTERS) {
      throw new AppError(
        "too_large",
        `A line is longer than ${MAX_LINE_CHARACTERS.toLocaleString("en")} characters. Split it into several lines.`,
      );
    }
    // An empty chunk would be mistaken for zero lines.
    if (lineChunk.length === 1 || !fragment.endsWith("\n")) continue;
    yield lineChunk.slice(0, -1);
    lineChunk = "";
  }
  if (lineChunk) yield lineChunk;
}

export function* readLines(file: Uint8Array): Generator<string> {
  for (const lineChunk of readLineChunks(file)) yield* lineChunk.split("\n");
}

export function countLineEnds(text: string): number {
  let count = 0;
  for (let offset = text.indexOf("\n"); offset >= 0; offset = text.indexOf("\n", offset + 1)) count++;
  return count;
}
