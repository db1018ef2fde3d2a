/**
 * Rejects a list with too many rows of addresses in under a second. `ListBuilder` enforces its own limit only after
 * it has parsed a million rows, which takes 3 to 10 seconds for a table.
 */
import { type ListFormat, MAX_RUN_ADDRESSES } from "../contracts/limits.ts";
import { createLimitError } from "./builder.ts";
import { decodeChunks, readFragments } from "./chunks.ts";
import { EventLoopYielder } from "./event-loop-yielder.ts";

/** A longer match may be missed, in which case `ListBuilder` enforces the limit. */
const MAX_MATCH_LENGTH = 2048;

export const ADDRESS_START = String.raw`\d{1,3}\.\d{1,3}\.\d{1,3}\.\d`;
const ADDRESS_PATTERN = /\.\d{1,3}\.\d{1,3}\.\d/g;
/** A line with an address before any comment. */
const LINE_ROW = /[\r\n][^#\r\n]*?\d\.\d{1,3}\.\d{1,3}\.\d/g;
/** An item of an array that is an address, or an object with one. */
const JSON_ROW = new RegExp(String.raw`(?:[[,]\s*|\{[^{}]*?)"${ADDRESS_START}`, "g");

/**
 * Calls `onMatch` with the end offset of each match, including matches that span chunks, without allocating match
 * objects. The patterns are ASCII, so buffers are decoded as Latin-1.
 */
export async function forEachMatch(
  chunks: Iterable<string> | AsyncIterable<Buffer>,
  pattern: RegExp,
  onMatch: (text: string, end: number) => void,
): Promise<void> {
  const search = new RegExp(pattern);
  const yielder = new EventLoopYielder();
  let text = "\n";
  const searchUpTo = (limit: number) => {
    let end = 0;
    for (search.lastIndex = 0; search.test(text) && search.lastIndex <= limit; onMatch(text, end))
      end = search.lastIndex;
    text = text.slice(Math.max(end, limit - MAX_MATCH_LENGTH));
  };
  for await (const chunk of chunks) {
    text += chunk.toString("latin1");
    searchUpTo(text.length - MAX_MATCH_LENGTH);
    if (yielder.shouldYield(chunk.length)) await yielder.yield();
  }
  searchUpTo(text.length);
}

/** Returns a function to call once per row, which throws when the count exceeds `MAX_RUN_ADDRESSES`. */
export function createRowCounter(unit = "rows of addresses"): () => void {
  let rowCount = 0;
  return () => {
    if (++rowCount > MAX_RUN_ADDRESSES)
      throw createLimitError(`${unit}, the maximum for a run`, MAX_RUN_ADDRESSES);
  };
}

/** A comment may continue in the next fragment. */
function* stripComments(file: Uint8Array): Generator<string> {
  let text = "";
  for (const fragment of readFragments(file)) {
    text = (text.endsWith("#") ? `#${fragment}` : fragment).replace(/#[^\n]*/g, "#");
    yield text;
  }
}

/** In free text each address counts as a row, even if several share a line. */
export function checkRowCount(file: Uint8Array, format: ListFormat): Promise<void> {
  if (format === "text")
    return forEachMatch(stripComments(file), ADDRESS_PATTERN, createRowCounter("addresses"));
  return forEachMatch(decodeChunks(file), format === "json" ? JSON_ROW : LINE_ROW, createRowCounter());
}
