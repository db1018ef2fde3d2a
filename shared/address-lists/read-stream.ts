import type { Readable } from "node:stream";

/**
 * Returns the bytes of `stream`, or null as soon as they exceed `capacity`, leaving the stream open. Concatenating
 * chunks would hold every byte twice, while the unwritten end of one buffer is never resident.
 */
export function readStreamToBuffer(stream: Readable, capacity: number): Promise<Buffer | null> {
  const bytes = Buffer.allocUnsafe(capacity);
  let length = 0;
  // For a small request body, async iteration costs twice as much as parsing the JSON.
  return new Promise((resolve, reject) => {
    const onData = (chunk: Buffer) => {
      if (length + chunk.length <= capacity) length += chunk.copy(bytes, length);
      else settle(() => resolve(null));
    };
    const onEnd = () => settle(() => resolve(bytes.subarray(0, length)));
    const createCloseError = () => new Error(`The stream closed before its end, after ${length} bytes`);
    const onClose = () => settle(() => reject(stream.errored ?? createCloseError()));
    const settle = (callback: () => void) => {
      stream.off("data", onData).off("end", onEnd).off("close", onClose).pause();
      callback();
    };
    if (stream.destroyed) onClose();
    else stream.on("data", onData).on("end", onEnd).on("close", onClose).on("error", reject);
  });
}
