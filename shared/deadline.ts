/**
 * Adding or removing an abort listener is O(n), and hundreds of calls may share a signal, so use a Set. It is
 * stored on the signal: a WeakMap would promote each check's garbage to the old GC generation.
 */
const CALLBACKS = Symbol("callbacks");
type SignalWithCallbacks = AbortSignal & { [CALLBACKS]?: Set<() => void> };

/** Calls `callback` on abort, immediately if already aborted. Returns a function that unsubscribes. */
export function onAbort(signal: SignalWithCallbacks | undefined, callback: () => void): () => void {
  if (signal?.aborted) callback();
  if (!signal || signal.aborted) return () => {};
  signal[CALLBACKS] ??= new Set();
  const callbacks = signal[CALLBACKS];
  if (callbacks.size === 0) signal.addEventListener("abort", invokeCallbacks);
  callbacks.add(callback);
  return () => {
    if (callbacks.delete(callback) && callbacks.size === 0)
      signal.removeEventListener("abort", invokeCallbacks);
  };
}

function invokeCallbacks(this: SignalWithCallbacks): void {
  for (const callback of this[CALLBACKS] ?? []) callback();
}

/** Shared, because `abort()` without a reason creates an exception and captures its stack on every call. */
const ABORT_REASON: unknown = AbortSignal.abort().reason;

/**
 * A controller that also aborts with `parent`, until `release` is called. Replaces `AbortSignal.any`, which
 * on Node 20 leaks every child of a long-lived parent.
 */
export function createChildController(parent: AbortSignal | undefined) {
  const controller = new AbortController();
  const abort = () => controller.abort(ABORT_REASON);
  return { signal: controller.signal, abort, release: onAbort(parent, abort) };
}

export const createTimeoutError = (): Error =>
  Object.assign(new Error("timed out waiting for a response"), { code: "ETIMEDOUT" });

/** Rejects with a timeout error on abort. For an `operation` that is shared or cannot be cancelled. */
export function raceWithAbort<T>(operation: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const release = onAbort(signal, () => reject(createTimeoutError()));
    operation.then(resolve, reject).finally(release);
  });
}
