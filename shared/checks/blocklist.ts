import { isIPv6 } from "node:net";
import { setImmediate } from "node:timers/promises";
import { expandRangeEnd, isAddress, parsePrefixRange, type Range, toNumber } from "../address.ts";
import { createFileLoader, InvalidFileError } from "./file-loader.ts";
import { createCheckSchema, defineCheckKind, defineFailure, defineUnknown } from "./kind.ts";
import { file } from "./options.ts";

const MAX_MEGABYTES = 64;
const LINES_PER_YIELD = 10_000;

interface Blocklist {
  /** Sorted, and no entry is contained in another. */
  entries: { first: number; last: number; line: number }[];
  endsWithLineBreak: boolean;
}

export const blocklist = defineCheckKind({
  runsOn: "server",
  summary: {
    en: "No entry of the configured block list contains the address.",
    ru: "Ни одна запись заданного списка не покрывает адрес.",
  },
  schema: createCheckSchema("blocklist", {
    file: file.describe(
      "A file on the server with one address, prefix or `first-last` range per line. `#` and `;` start comments.",
    ),
  }),
  getTraffic: () => null,
  reasons: {
    blocklist_listed: defineFailure(
      "The address is on a supplied block list.",
      "Адрес входит в заданный чёрный список.",
    ),
    blocklist_unreadable: defineUnknown(
      "The block list's file could not be read.",
      "Не удалось прочитать файл чёрного списка.",
    ),
  },

  async run(check, { address, memo }) {
    const createLoader = () => createFileLoader(check.file, MAX_MEGABYTES, parseList);
    const { value, rejectionReason } = await memo.get(`blocklist ${check.file}`, createLoader)();
    const evidence = { file: check.file, file_refused: rejectionReason };
    if (!value) return { reason: "blocklist_unreadable", evidence };
    const line = findMatchingLine(value, toNumber(address));
    return { reason: line ? "blocklist_listed" : "ok", evidence: { ...evidence, line } };
  },
});

function parseRange(entry: string): Range | null {
  const [from = "", end, extra] = entry.split(/\s*-\s*/);
  if (end === undefined) return parsePrefixRange(entry);
  const to = expandRangeEnd(from, end);
  const valid = extra === undefined && isAddress(from) && isAddress(to) && toNumber(from) <= toNumber(to);
  return valid ? [toNumber(from), toNumber(to)] : null;
}

async function parseList(content: Buffer, previous: Blocklist | undefined): Promise<Blocklist> {
  const text = content.toString();
  if (!text.trim()) throw new InvalidFileError("the file is empty");
  const lines = text.split(/\r\n?|\n/);
  const parsedEntries: Blocklist["entries"] = [];
  for (const [index, line] of lines.entries()) {
    if (index % LINES_PER_YIELD === LINES_PER_YIELD - 1) await setImmediate();
    const entry = line.replace(/[#;].*/, "").trim();
    if (!entry || (entry.includes(":") && isIPv6(entry.replace(/\/\d+$/, "")))) continue;
    const range = parseRange(entry);
    if (!range) throw new InvalidFileError(`line ${index + 1} is not an address, a prefix or a range`);
    parsedEntries.push({ first: range[0], last: range[1], line: index + 1 });
  }

  // Truncation can leave a valid entry (.15 becomes .1, /24 becomes /2); only the missing line break reveals
  // it. A list that never had a final line break is accepted, unless it ends in /1, /2 or /3.
  const lastLine = lines.at(-1) ?? "";
  if ((previous?.endsWithLineBreak && /^[^#;]*\d$/.test(lastLine)) || /^[^#;]*\/[1-3]$/.test(lastLine))
    throw new InvalidFileError(`line ${lines.length} may be truncated: end the file with a line break`);

  const entries: Blocklist["entries"] = [];
  for (const entry of parsedEntries.sort((a, b) => a.first - b.first || b.last - a.last))
    if (entry.last > (entries.at(-1)?.last ?? -1)) entries.push(entry);
  return { entries, endsWithLineBreak: lastLine === "" };
}

function findMatchingLine({ entries }: Blocklist, number: number): number | undefined {
  for (let low = 0, high = entries.length - 1; low <= high; ) {
    const middle = (low + high) >>> 1;
    const entry = entries[middle];
    if (!entry || number < entry.first) high = middle - 1;
    else if (number > entry.last) low = middle + 1;
    else return entry.line;
  }
  return undefined;
}
