import { createChildController, onAbort } from "./deadline.ts";

/** An injected clock, so that tests and the simulation can use virtual time. */
export interface Clock {
  /** The wall clock, in milliseconds since the epoch. It can be stepped, so it is not for durations. */
  now(): number;
  /** Milliseconds since an arbitrary origin, for durations within this process. */
  monotonicNow(): number;
  /** Calls back once after `ms`. Returns a function that cancels the call. */
  setTimer(ms: number, callback: () => void): () => void;
}

/** Like `Math.random`. */
export type Random = () => number;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonicNow: () => Math.round(performance.now()),
  setTimer(ms, callback) {
    const timer = setTimeout(callback, Math.max(ms, 0));
    return () => clearTimeout(timer);
  },
};

/** Resolves after `ms`, or as soon as the signal aborts. It never rejects. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finishSleep = () => {
      cancel();
      removeListener();
      resolve();
    };
    const cancel = clock.setTimer(ms, finishSleep);
    const removeListener = onAbort(signal, finishSleep);
  });
}

/** Runs `operation` with a signal that aborts after `timeoutMs`, or with `parent`. */
export async function withDeadline<T>(
  clock: Clock,
  timeoutMs: number,
  parent: AbortSignal | undefined,
  operation: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const child = createChildController(parent);
  const cancelTimeout = clock.setTimer(timeoutMs, child.abort);
  try {
    return await operation(child.signal);
  } finally {
    cancelTimeout();
    child.release();
  }
}

/** Exponential backoff for consecutive `failures`, from `firstMs` to `maxMs`, minus up to 25% jitter. */
export function getBackoffMs(failures: number, firstMs: number, maxMs: number, random: Random): number {
  return Math.round(Math.min(firstMs * 2 ** (failures - 1), maxMs) * (1 - random() / 4));
}

export const formatIsoTime = (ms: number): string => new Date(ms).toISOString();
export const formatIsoTimeOrNull = (ms: number | null): string | null =>
  ms === null ? null : formatIsoTime(ms);
