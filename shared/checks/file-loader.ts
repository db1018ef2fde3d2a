import { readFile, stat } from "node:fs/promises";
import { getSystemErrorCode } from "../dial.ts";

/** The message never quotes the file's content, because the path may point to a secret. */
export class InvalidFileError extends Error {}

export interface LoadedFile<T> {
  /** The last version that was accepted. */
  value?: T;
  /** Why the current version was rejected. */
  rejectionReason?: string;
}

/** Returns a function that loads the file's parsed value, rereading the file only when it has changed. */
export function createFileLoader<T>(
  path: string,
  maxMegabytes: number,
  parse: (content: Buffer, previous: T | undefined) => T | Promise<T>,
): () => Promise<LoadedFile<T>> {
  let loaded: LoadedFile<T> = {};
  let loadedVersion = "";
  let refreshing: Promise<LoadedFile<T>> | undefined;

  async function refresh(): Promise<LoadedFile<T>> {
    try {
      const stats = await stat(path);
      const version = `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
      if (version === loadedVersion) return loaded;
      if (!stats.isFile()) throw new InvalidFileError("the path is not a regular file");
      if (stats.size > maxMegabytes * 2 ** 20)
        throw new InvalidFileError(`the file is larger than ${maxMegabytes} MB`);
      const content = await readFile(path);
      loadedVersion = version;
      loaded = { value: await parse(content, loaded.value) };
    } catch (error) {
      const isInvalid = error instanceof InvalidFileError;
      if (!isInvalid) loadedVersion = "";
      const reason = isInvalid ? error.message : `the file cannot be read (${getSystemErrorCode(error)})`;
      loaded = { value: loaded.value, rejectionReason: reason };
    }
    return loaded;
  }

  return () => {
    refreshing ??= refresh().finally(() => {
      refreshing = undefined;
    });
    return refreshing;
  };
}
