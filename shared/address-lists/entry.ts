/** The grammar of free text: addresses, prefixes and ranges, `!` and `#`. */
import type { Range } from "../address.ts";
import { expandRangeEnd, getEnclosingRange, isAddress, parseAddressUntil, toNumber } from "../address.ts";
import { MAX_RUN_ADDRESSES } from "../contracts/limits.ts";
import type { RejectionCode } from "../contracts/rejections.ts";

/**
 * What `a.b.c.d/n` means. `prefix`: free text, where host bits make it ambiguous. `either`: a table,
 * where host bits make it one host. `host`: an IPAM's address column, where even 203.0.113.4/31 is one.
 */
export type MaskInterpretation = "prefix" | "either" | "host";

const MAX_ENTRY_CHARACTERS = 300;
const DASH = "[-\\u2010-\\u2015\\u2212]";
const WORD = `[^\\s,;|"'“”‘’«»]{1,${MAX_ENTRY_CHARACTERS}}`;
/** Whitespace separates entries, except after `!` and around a range's dash or a prefix's slash. */
const ENTRY = new RegExp(
  `(?:!\\s{1,8})?${WORD}(?:(?:\\s{1,8}(?:${DASH}|/)\\s{0,8}|(?<=${DASH}|/)\\s{1,8})${WORD})?`,
  "g",
);
/** The bullets, item numbers and quote markers of a list pasted from an email or chat. */
const BULLET = String.raw`(?:(?:[-*>•·–]|\d{1,3}[.)])\s{1,8}){0,3}`;
const LINE_START = new RegExp(String.raw`^\s{0,40}${BULLET}`);
const ADDRESS_START = new RegExp(
  String.raw`^[\s\p{Cf}"'!]{0,40}${BULLET}\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)`,
  "u",
);
const DASHES = new RegExp(DASH, "g");
const INVISIBLE = /[\s\p{Cf}]/gu;

const UNUSABLE_RANGES: { code: RejectionCode; range: Range }[] = [
  { code: "reserved", range: [0, toNumber("0.255.255.255")] },
  { code: "link_local", range: [toNumber("169.254.0.0"), toNumber("169.254.255.255")] },
  { code: "multicast", range: [toNumber("224.0.0.0"), toNumber("239.255.255.255")] },
  { code: "reserved", range: [toNumber("240.0.0.0"), toNumber("255.255.255.255")] },
];

/** True for a single entry that needs no normalization, which is the common case. */
export const isPlainEntry = (text: string): boolean => /^\d[\d./-]{0,40}$/.test(text);

export const stripComment = (line: string): string => line.split("#", 1)[0] ?? "";

/** True if `text` starts with four dot-separated numbers, even if they are not a valid address. */
export const startsLikeAddress = (text: string): boolean => ADDRESS_START.test(text);

export const containsAddress = (text: string): boolean => /\d\.\d{1,3}\.\d{1,3}\.\d/.test(text);

/** Splits a line into entries. A word consumes the rest of the line, so "was 198.51.100.7" yields no address. */
export function* splitEntries(line: string): Generator<string> {
  const text = stripComment(line);
  // `matchAll` would copy the pattern for each line.
  for (let offset = LINE_START.exec(text)?.[0].length ?? 0; ; ) {
    ENTRY.lastIndex = offset;
    const match = ENTRY.exec(text);
    if (!match) return;
    offset = ENTRY.lastIndex;
    const { 0: entry, index } = match;
    if (isPlainEntry(entry)) {
      yield entry;
    } else if (/^[^\p{N}.]*$/u.test(entry) && /\p{L}/u.test(entry)) {
      yield text.slice(index, index + MAX_ENTRY_CHARACTERS).trimEnd();
      return;
    } else if (!/^\p{Cf}+$/u.test(entry)) {
      yield entry;
    }
  }
}

/** Parses `entry`, given without its `!`, into a range, or returns the rejection code. */
export function parseEntry(entry: string, mask: MaskInterpretation): Range | RejectionCode {
  const range =
    parseRange(entry, mask) ??
    parseRange(normalizeEntry(entry), mask) ??
    diagnoseEntry(normalizeEntry(entry));
  if (typeof range === "string") return range;
  if (range[1] - range[0] >= MAX_RUN_ADDRESSES) return "range_too_large";
  for (const { code, range: unusable } of UNUSABLE_RANGES) {
    if (range[0] <= unusable[1] && range[1] >= unusable[0]) return code;
  }
  return range;
}

/** Normalizes Unicode forms and dashes, and strips invisible characters and a trailing period. */
const normalizeEntry = (entry: string): string =>
  entry
    .normalize("NFKC")
    .replace(INVISIBLE, "")
    .replace(DASHES, "-")
    .replace(/(?<=\d)\.$/, "");

/** Returns null if `text` does not have the syntax of an address, a prefix or a range. */
function parseRange(text: string, mask: MaskInterpretation): Range | RejectionCode | null {
  const slashIndex = text.indexOf("/");
  const separatorIndex = slashIndex < 0 ? text.indexOf("-") : slashIndex;
  const first = parseAddressUntil(text, separatorIndex < 0 ? text.length : separatorIndex);
  if (Number.isNaN(first)) return null;
  if (separatorIndex < 0) return [first, first];
  if (slashIndex < 0) {
    const last = toNumber(expandRangeEnd(text.slice(0, separatorIndex), text.slice(separatorIndex + 1)));
    if (Number.isNaN(last)) return null;
    return last < first ? "reversed_range" : [first, last];
  }
  const prefix = getEnclosingRange(first, text.slice(separatorIndex + 1));
  if (!prefix) return null;
  if (mask !== "host" && prefix[0] === first) return prefix;
  return mask === "prefix" ? "ambiguous_prefix" : [first, first];
}

/** Returns the rejection code for the first invalid component of `text`. */
function diagnoseEntry(text: string): RejectionCode {
  const [, start = text, separator, end = ""] = /^([\d.]+)([-/])([\d.]+)$/.exec(text) ?? [];
  if (!isAddress(start)) return diagnoseAddress(start);
  return separator === "/" ? "prefix_length" : diagnoseAddress(expandRangeEnd(start, end));
}

function diagnoseAddress(text: string): RejectionCode {
  if (text.includes("\uFFFD")) return "not_utf8";
  if (/^\d+(?:\.\d+){3}$/.test(text)) return /(?:^|\.)0\d/.test(text) ? "padded_octet" : "octet_too_big";
  if (/^\d+(?:[.,]\d+)?(?:e\+?\d+)?$|^\d{1,3}(?:,\d{3})+$/i.test(text)) return "spreadsheet_number";
  if (/^\d[\d.]*\d$/.test(text) && !text.includes("..")) return "octet_count";
  if (/^\[?[\da-f]{0,4}:[\da-f]{0,4}:/i.test(text)) return "ipv6";
  if (/^(?:[\p{L}\d-]+\.)+\p{L}{2,}\.?$|^localhost$/iu.test(text)) return "host_name";
  return "not_an_address";
}
