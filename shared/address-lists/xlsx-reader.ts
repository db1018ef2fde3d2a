/** Streams the rows of a workbook. The readers on npm load a whole sheet, which exceeds the memory limit. */
import { pipeline, type Readable } from "node:stream";
import { promisify } from "node:util";
import { createInflateRaw } from "node:zlib";
import { TextDecoder } from "@exodus/bytes/encoding-lite.js";
import { Parser } from "saxen";
import yauzl, { type Entry, type Options, type ZipFile } from "yauzl";
import { AppError, toErrorMessage } from "../errors.ts";
import type { Row } from "./grid.ts";
import { ADDRESS_START, createRowCounter, forEachMatch } from "./row-count.ts";

const MB = 1024 * 1024;
const MAX_UNCOMPRESSED_BYTES = 1024 * MB;
/** Shared strings are the one part that stays in memory. */
const MAX_STRINGS_BYTES = 64 * MB;
/** Sheets compress about 10 to 50 times; zip bombs, about 1,000 times. */
const MAX_COMPRESSION_RATIO = 200;
const MAX_PARTS = 2000;
const MAX_CELL_CHARACTERS = MB;
const MAX_ROW_CHARACTERS = 4 * MB;
const MAX_COLUMNS = 16_384;
/** With yauzl's default of 16 KB, thread-pool round trips take longer than the decompression. */
const CHUNK_BYTES = 96 * 1024;

const createTooLargeError = (problem: string) =>
  new AppError("too_large", `The workbook ${problem}. Save the addresses as CSV.`);

function createUnreadableError(cause: unknown): AppError {
  if (cause instanceof AppError) return cause;
  const message = `This is not a readable xlsx workbook (${toErrorMessage(cause)}). Save it as xlsx or CSV.`;
  return new AppError("invalid_input", message, { cause });
}

interface XmlHandlers {
  open?(tag: string, attributes: () => Record<string, string>): void;
  /** `text` is the character data immediately before the closing tag. */
  close?(tag: string, text: string): void;
}

const getLocalName = (tag: string): string => tag.slice(tag.indexOf(":") + 1);

class XlsxPackage {
  private constructor(
    private readonly zip: ZipFile,
    private readonly parts: Map<string, Entry>,
  ) {}

  static async open(bytes: Uint8Array): Promise<XlsxPackage> {
    const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    const zip = await promisify<Buffer, Options, ZipFile>(yauzl.fromBuffer)(buffer, { lazyEntries: true });
    if (zip.entryCount > MAX_PARTS) throw createTooLargeError(`has more than ${MAX_PARTS} parts`);
    const parts = new Map<string, Entry>();
    await new Promise((resolve, reject) => {
      zip.on("entry", (entry: Entry) => {
        parts.set(entry.fileName, entry);
        zip.readEntry();
      });
      zip.on("end", resolve).on("error", reject).readEntry();
    });
    // `inflatePart` rejects a part that exceeds its declared size, so the declared sizes can be trusted.
    const uncompressedBytes = [...parts.values()].reduce((sum, part) => sum + part.uncompressedSize, 0);
    if (uncompressedBytes > Math.min(MAX_UNCOMPRESSED_BYTES, MB + bytes.length * MAX_COMPRESSION_RATIO)) {
      throw createTooLargeError(
        `decompresses to ${Math.round(uncompressedBytes / MB)} MB, over the limit of 1 GB or ${MAX_COMPRESSION_RATIO} times its size`,
      );
    }
    return new XlsxPackage(zip, parts);
  }

  getPart(name: string): Entry {
    const part = this.parts.get(name);
    if (!part) throw new Error(`the part ${name} is missing`);
    return part;
  }

  async *inflatePart(name: string): AsyncGenerator<Buffer> {
    const part = this.getPart(name);
    if (!part.canDecodeFileData())
      throw new Error(
        `${name} is encrypted, or uses the unsupported compression method ${part.compressionMethod}`,
      );
    const compressed: Readable = await this.zip.openReadStreamPromise(part, { decodeFileData: false });
    const stream = part.compressionMethod
      ? pipeline(compressed, createInflateRaw({ chunkSize: CHUNK_BYTES }), () => {})
      : compressed;
    let remainingBytes = part.uncompressedSize;
    for await (const chunk of stream) {
      remainingBytes -= chunk.length;
      if (remainingBytes < 0) break;
      yield chunk;
    }
    if (remainingBytes !== 0)
      throw new Error(`${name} does not have its declared size of ${part.uncompressedSize} bytes`);
  }

  /** Parses the part `name` with `handlers`, yielding after each chunk. */
  async *scanPart(name: string, handlers: XmlHandlers): AsyncGenerator<void> {
    let text = "";
    let bytesSinceTag = 0;
    const parser = new Parser();
    parser.on("openTag", (tag, attributes) => {
      [text, bytesSinceTag] = ["", 0];
      handlers.open?.(getLocalName(tag), attributes);
    });
    parser.on("text", (value, decode) => {
      text += decode(value);
    });
    parser.on("closeTag", (tag) => handlers.close?.(getLocalName(tag), text));
    const decoder = new TextDecoder("utf-8", { fatal: true });
    for await (const chunk of this.inflatePart(name)) {
      bytesSinceTag += chunk.length;
      parser.write(decoder.decode(chunk, { stream: true }));
      if (bytesSinceTag > MAX_CELL_CHARACTERS) throw createTooLargeError("has a cell of over 1 MB");
      yield;
    }
    parser.end();
  }

  async readPart(name: string, handlers: XmlHandlers): Promise<void> {
    for await (const _ of this.scanPart(name, handlers));
  }

  async findElements(name: string, tagName: string): Promise<Record<string, string>[]> {
    const elements: Record<string, string>[] = [];
    await this.readPart(name, {
      open(tag, attributes) {
        if (tag === tagName && elements.push(attributes()) > MAX_PARTS)
          throw createTooLargeError(`has more than ${MAX_PARTS} parts`);
      },
    });
    return elements;
  }
}

type RowPages = AsyncIterable<Row[]>;
type SharedStrings = (index: number) => string;

/** Stores the strings in one buffer: as JavaScript strings, millions of short ones would take twice the part's size. */
async function loadSharedStrings(workbook: XlsxPackage, part: Entry): Promise<SharedStrings> {
  const bytes = Buffer.allocUnsafe(part.uncompressedSize);
  // End offsets are stored from the end of the same buffer. Each takes fewer bytes than the string's XML tags did.
  const getTableOffset = (index: number) => bytes.length - 4 * (index + 1);
  const getEndOffset = (index: number) => (index < 0 ? 0 : bytes.readUInt32LE(getTableOffset(index)));
  let count = 0;
  let length = 0;
  await workbook.readPart(part.fileName, {
    close(tag, text) {
      if (tag === "t") length += bytes.write(text, length);
      else if (tag === "si") bytes.writeUInt32LE(length, getTableOffset(count++));
    },
  });
  return (index) =>
    index < count ? bytes.toString("utf8", getEndOffset(index - 1), getEndOffset(index)) : "";
}

/** The start of a shared string, and of an address if it begins with one. */
const STRING_TOKEN = new RegExp(String.raw`<(?:\w+:)?si\b(?:><(?:\w+:)?t\b[^>]*>${ADDRESS_START})?`, "g");
/** Matches the end of a row, a shared-string index with the `<` after it, or an inline address. */
const CELL_TOKEN = new RegExp(String.raw`row>|t="s"[^>]*><(?:\w+:)?v>\d+<|>${ADDRESS_START}`, "g");

function parseNumberBefore(text: string, end: number): number {
  let number = 0;
  for (let offset = end - 1, unit = 1; text[offset] !== ">"; offset--, unit *= 10)
    number += unit * (text.charCodeAt(offset) - 48);
  return number;
}

/** Counts the rows that hold an address in the raw XML. A token's last character identifies its type. */
async function checkRowCount(workbook: XlsxPackage, sheets: string[], strings?: Entry): Promise<void> {
  const isAddress = new Uint8Array(Math.ceil((strings?.uncompressedSize ?? 0) / "<si/>".length));
  let index = 0;
  if (strings) {
    await forEachMatch(workbook.inflatePart(strings.fileName), STRING_TOKEN, (text, end) => {
      isAddress[index++] = text[end - 1] === "i" ? 0 : 1;
    });
  }
  const countRow = createRowCounter();
  let hasAddress = false;
  for (const sheet of sheets) {
    await forEachMatch(workbook.inflatePart(sheet), CELL_TOKEN, (text, end) => {
      if (text[end - 1] === ">") {
        if (hasAddress) countRow();
        hasAddress = false;
      } else {
        hasAddress ||= text[end - 1] !== "<" || isAddress[parseNumberBefore(text, end - 1)] === 1;
      }
    });
  }
}

/** Returns the 0-based column index of a cell reference such as `AB7`. */
function parseColumnIndex(reference: string): number {
  let number = 0;
  for (let offset = 0; reference.charCodeAt(offset) >= 65; offset++)
    number = number * 26 + reference.charCodeAt(offset) - 64;
  return Math.min(number, MAX_COLUMNS) - 1;
}

async function* readSheetRows(workbook: XlsxPackage, name: string, strings: SharedStrings): RowPages {
  const rows: Row[] = [];
  let row: Row = { line: 0, cells: [] };
  let columnIndex = -1;
  let isShared = false;
  let value = "";
  let characterCount = 0;
  const handlers: XmlHandlers = {
    open(tag, attributes) {
      if (tag === "row") {
        row = { line: Number(attributes().r) || row.line + 1, cells: [] };
        [columnIndex, characterCount] = [-1, 0];
      } else if (tag === "c") {
        const { r, t } = attributes();
        [columnIndex, isShared, value] = [r ? parseColumnIndex(r) : columnIndex + 1, t === "s", ""];
      }
    },
    close(tag, text) {
      if (tag === "v") value = isShared ? strings(Number(text)) : text;
      else if (tag === "t") value += text;
      else if (tag === "c" && value) row.cells[columnIndex] = value.replaceAll("_x000D_", "").trim();
      else if (tag === "row") rows.push(row);
      if (tag === "c") characterCount += value.length;
      if (characterCount + value.length > MAX_ROW_CHARACTERS)
        throw createTooLargeError("has a row of over 4 MB");
    },
  };
  try {
    for await (const _ of workbook.scanPart(name, handlers)) yield rows.splice(0);
  } catch (error) {
    throw createUnreadableError(error);
  }
}

/** Returns a row stream for each visible sheet. */
export async function openSheets(bytes: Uint8Array): Promise<RowPages[]> {
  try {
    const workbook = await XlsxPackage.open(bytes);
    const sheets = await workbook.findElements("xl/workbook.xml", "sheet");
    const relationships = await workbook.findElements("xl/_rels/workbook.xml.rels", "Relationship");
    const getPartName = ({ Target = "" }) => (Target.startsWith("/") ? Target.slice(1) : `xl/${Target}`);
    const stringsRelationship = relationships.find(({ Type }) => Type?.endsWith("/sharedStrings"));
    const stringsPart = stringsRelationship && workbook.getPart(getPartName(stringsRelationship));
    if (stringsPart && stringsPart.uncompressedSize > MAX_STRINGS_BYTES)
      throw createTooLargeError(`holds over ${MAX_STRINGS_BYTES / MB} MB of text`);
    const visibleIds = sheets
      .filter(({ state = "visible" }) => state === "visible")
      .map((sheet) => Object.entries(sheet).find(([key]) => key.endsWith(":id"))?.[1]);
    const visible = visibleIds.flatMap((id) => relationships.filter(({ Id }) => Id === id));
    const parts = [...new Set(visible.map(getPartName))];
    await checkRowCount(workbook, parts, stringsPart);
    const strings = stringsPart ? await loadSharedStrings(workbook, stringsPart) : () => "";
    return parts.map((part) => readSheetRows(workbook, part, strings));
  } catch (error) {
    throw createUnreadableError(error);
  }
}
