/** A body's size does not bound the cost of parsing it: 32 MB of `{},` allocate a gigabyte of objects. */
import { StringDecoder } from "node:string_decoder";
import { JSONParser, TokenType } from "@streamparser/json";
import { EventLoopYielder } from "../../shared/address-lists/event-loop-yielder.ts";
import { MAX_RUN_ADDRESSES } from "../../shared/contracts/limits.ts";
import { AppError } from "../../shared/errors.ts";

const MAX_DEPTH = 64;
/** Each key or value can cause one validation issue, which costs far more than parsing it. */
const MAX_VALUES = 20_000;
const MAX_TOKEN_MB = 16;
const CHUNK_BYTES = 16_384;

const createLimitError = (limit: number, unit: string): AppError =>
  new AppError("too_large", `The body may hold at most ${limit.toLocaleString("en")} ${unit}.`);

/**
 * Parses `json` in chunks, yielding to the event loop between them, and throws at the first limit that it exceeds.
 * With `isList`, strings in the top-level array `addresses` count against `MAX_RUN_ADDRESSES`, not `MAX_VALUES`.
 */
export async function parseJsonWithinLimits(json: Buffer, isList: boolean): Promise<unknown> {
  // Without these buffers, the parser takes over 400 MB for one string or number of 16 MB.
  const bufferSize = Math.min(json.length, CHUNK_BYTES);
  const parser = new JSONParser({ stringBufferSize: bufferSize, numberBufferSize: bufferSize });
  let body: unknown;
  const valueUnit = isList ? "values besides its addresses, which must be texts" : "values";
  let [depth, valueCount, addressCount, tokenBytes] = [0, 0, 0, 0];
  parser.onToken = ({ token }) => {
    tokenBytes = 0;
    if (token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) depth++;
    if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) depth--;
    if (depth > MAX_DEPTH) throw createLimitError(MAX_DEPTH, "levels of nesting");
  };
  parser.onValue = ({ key, value, stack }) => {
    const isAddressItem = isList && stack.at(-1)?.key === "addresses" && stack.length === 2;
    // The parser concatenates escaped lone surrogates one by one. Reading the string makes V8 flatten that rope.
    if (typeof value === "string") value.isWellFormed();
    if (stack.length === 0) body = value;
    else if (typeof key === "string") valueCount += 2;
    else if (isAddressItem && typeof value === "string") addressCount++;
    else valueCount++;
    if (addressCount > MAX_RUN_ADDRESSES)
      throw createLimitError(MAX_RUN_ADDRESSES, "addresses, the maximum for a run");
    if (valueCount > MAX_VALUES) throw createLimitError(MAX_VALUES, valueUnit);
  };

  // The decoder replaces invalid UTF-8 with U+FFFD, where the parser would throw.
  const decoder = new StringDecoder();
  const yielder = new EventLoopYielder();
  try {
    for (let offset = 0; offset < json.length; offset += CHUNK_BYTES) {
      if (tokenBytes > MAX_TOKEN_MB * 2 ** 20)
        throw createLimitError(MAX_TOKEN_MB, "MB in one text. A larger list can be previewed as a file");
      tokenBytes += CHUNK_BYTES;
      parser.write(decoder.write(json.subarray(offset, offset + CHUNK_BYTES)));
      if (yielder.shouldYield(CHUNK_BYTES)) await yielder.yield();
    }
    if (!parser.isEnded) parser.end();
  } catch (cause) {
    if (cause instanceof AppError) throw cause;
    throw new AppError("invalid_input", "The body is not valid JSON.", { cause });
  }
  return body;
}
