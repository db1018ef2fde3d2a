import pLimit from "p-limit";
import { type Clock, sleep, systemClock } from "../clock.ts";
import type { CheckReport } from "../contracts/check-result.ts";
import { createChildController } from "../deadline.ts";
import { hostNetwork, type Network } from "../network.ts";
import { type Check, runCheck } from "./index.ts";
import { Memo } from "./memo.ts";

/** More concurrent queries overflow a resolver's socket buffer, and each dropped one causes a timeout. */
const MAX_IN_FLIGHT = 64;
/** Timers are imprecise, so a permit that is up to this late is still used. */
const CATCH_UP_MS = 20;

export interface ServerCheckRunner {
  /** Never throws. Waiting for the resolver's rate limit does not count towards the check's timeout. */
  run(check: Check, address: string, signal?: AbortSignal): Promise<CheckReport>;
  /** Aborts pending and running checks, which end as `unknown`. */
  close(): void;
}

/** Runs server-side checks, which share resolvers, rate limits, loaded files and zone health. */
export function createServerCheckRunner(
  network: Network = hostNetwork,
  clock: Clock = systemClock,
): ServerCheckRunner {
  const memo = new Memo();
  const abortCallbacks = new Set<() => void>();
  let closed = false;

  async function startCheck(check: Check, address: string, parent?: AbortSignal, waitForPermit?: Waiter) {
    const { signal, abort, release } = createChildController(parent);
    if (closed) abort();
    abortCallbacks.add(abort);
    if (!signal.aborted) await waitForPermit?.(signal);
    const report = await runCheck(check, { clock, network, address, memo, signal });
    abortCallbacks.delete(abort);
    release();
    return report;
  }

  return {
    run(check, address, signal) {
      if (!("rate_per_second" in check)) return startCheck(check, address, signal);
      const limiter = memo.get(`limiter ${check.resolver?.replace(/:53$/, "")}`, () => createLimiter(clock));
      return limiter.limit(startCheck, check, address, signal, limiter.createWaiter(check.rate_per_second));
    },
    close() {
      closed = true;
      for (const abort of abortCallbacks) abort();
      memo.close();
    },
  };
}

type Waiter = (signal: AbortSignal) => Promise<void>;

/** Limits the concurrency and the rate of checks for one resolver. */
function createLimiter(clock: Clock) {
  let nextPermitAt = 0;
  const createWaiter =
    (ratePerSecond: number): Waiter =>
    async (signal) => {
      const now = clock.monotonicNow();
      const permitAt = Math.max(nextPermitAt, now - CATCH_UP_MS);
      nextPermitAt = permitAt + 1000 / ratePerSecond;
      if (permitAt > now) await sleep(clock, permitAt - now, signal);
    };
  return { limit: pLimit(MAX_IN_FLIGHT), createWaiter };
}
