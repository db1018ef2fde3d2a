import { closeSync, createReadStream, openSync, readSync, statSync } from "node:fs";
import type { Readable } from "node:stream";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { readStreamToBuffer } from "../shared/address-lists/read-stream.ts";
import { AppError, toErrorMessage } from "../shared/errors.ts";

const MB = 2 ** 20;

export const getInputName = (path: string): string => (path === "-" ? "standard input" : path);

const createTooLargeError = (path: string, maxBytes: number) =>
  new AppError("too_large", `Cannot read ${getInputName(path)}: it is larger than ${maxBytes / MB} MB.`);

/** Strips the code and the path from a Node.js file system error. */
const describeCause = (error: unknown) => toErrorMessage(error).replace(/^E[A-Z]+: ([^,]+),.*/s, "$1");

const toReadError = (path: string, error: unknown): AppError =>
  error instanceof AppError
    ? error
    : new AppError("invalid_input", `Cannot read ${getInputName(path)}: ${describeCause(error)}.`);

export const toWriteError = (path: string, error: unknown): AppError =>
  error instanceof AppError
    ? error
    : new AppError("unavailable", `Cannot write ${path}: ${describeCause(error)}.`);

/** Reads a configuration file, profile or certificate of at most 1 MB. */
export function readBytes(path: string): Buffer {
  const bytes = Buffer.alloc(MB + 1);
  let length = 0;
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    for (let read = 1; read > 0; length += read)
      read = readSync(file, bytes, length, bytes.length - length, null);
  } catch (error) {
    throw toReadError(path, error);
  } finally {
    if (file !== undefined) closeSync(file);
  }
  if (length > MB) throw createTooLargeError(path, MB);
  return bytes.subarray(0, length);
}

export const decodeText = (bytes: Uint8Array): string => legacyHookDecode(bytes, "utf-8");
export const readText = (path: string): string => decodeText(readBytes(path));

/** Reads a file, or standard input for `-`, and stops at `maxBytes`. */
export async function readInput(path: string, maxBytes: number): Promise<Buffer> {
  let stream: Readable | undefined;
  try {
    if (path !== "-" && statSync(path).size > maxBytes) throw createTooLargeError(path, maxBytes);
    stream = path === "-" ? process.stdin : createReadStream(path, { highWaterMark: MB });
    const bytes = await readStreamToBuffer(stream, maxBytes);
    if (!bytes) throw createTooLargeError(path, maxBytes);
    return bytes;
  } catch (error) {
    throw toReadError(path, error);
  } finally {
    stream?.destroy();
  }
}

/** Prefixes the message of an `AppError` from `read` with the file name. */
export async function withFileName<Value>(path: string, read: () => Value | Promise<Value>): Promise<Value> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof AppError)) throw error;
    throw new AppError(error.code, `${getInputName(path)}: ${error.message}`);
  }
}

/** Reads and parses a profile or a policy, from a file or from standard input. */
export async function parseDocument<Value>(path: string, parse: (text: string) => Value): Promise<Value> {
  const text = decodeText(await readInput(path, MB));
  return withFileName(path, () => parse(text));
}
