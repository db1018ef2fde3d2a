/** Large bodies are read one at a time, so one that arrives slowly would block all the others. */
import type { Readable } from "node:stream";
import type { Clock } from "../../shared/clock.ts";
import { AppError } from "../../shared/errors.ts";

const MIN_KB_PER_SECOND = 32;
const WINDOW_SECONDS = 20;
const MIN_BYTES_PER_WINDOW = MIN_KB_PER_SECOND * 1024 * WINDOW_SECONDS;

const createRateError = (byteCount: number): AppError =>
  new AppError(
    "upload_too_slow",
    `The upload is too slow: ${byteCount.toLocaleString("en")} bytes arrived in ${WINDOW_SECONDS} s, and the minimum rate is ${MIN_KB_PER_SECOND} KB/s. Send the list over a faster connection, or in smaller parts.`,
  );

/**
 * Settles like `body`, which is being read from `stream`, unless fewer than MIN_BYTES_PER_WINDOW arrive in a window.
 * Each window is counted separately, so a fast start does not permit a slow remainder.
 */
export function requireMinimumRate(stream: Readable, clock: Clock, body: Promise<Buffer>): Promise<Buffer> {
  let byteCount = 0;
  let cancelTimer: (() => void) | undefined;
  const countBytes = (chunk: Buffer) => {
    byteCount += chunk.length;
  };
  stream.on("data", countBytes);
  const rateViolation = new Promise<never>((_, reject) => {
    function startWindow(): void {
      byteCount = 0;
      cancelTimer = clock.setTimer(WINDOW_SECONDS * 1000, () =>
        byteCount < MIN_BYTES_PER_WINDOW ? reject(createRateError(byteCount)) : startWindow(),
      );
    }
    startWindow();
  });
  return Promise.race([body, rateViolation]).finally(() => {
    cancelTimer?.();
    stream.off("data", countBytes);
  });
}
