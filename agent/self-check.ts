/** The self-check: queries the echoes for the source address of a slot's traffic. */
import { sanitizeText } from "../shared/checks/kind.ts";
import type { Clock } from "../shared/clock.ts";
import { createChildController, onAbort } from "../shared/deadline.ts";
import { queryEcho, redactEchoUrl } from "../shared/echo.ts";
import { toErrorMessage } from "../shared/errors.ts";
import type { Network } from "../shared/network.ts";

const QUERY_TIMEOUT_MS = 5000;
const MAX_DETAIL_CHARACTERS = 2000;

/** Traffic usually switches within five seconds of the attach, and a longer interval then delays the whole run. */
const getIntervalMs = (elapsedMs: number) => (elapsedMs < 5000 ? 100 : elapsedMs < 10_000 ? 250 : 1000);

export interface EchoResult {
  address: string | null;
  /** The URL of the echo that returned `address`. */
  echo?: string;
  /** Why no response was accepted. */
  detail?: string;
}

export interface EchoPollOptions {
  /** In order of preference. */
  urls: string[];
  from: string;
  clock: Clock;
  network: Network;
  timeoutMs: number;
  signal: AbortSignal;
  /** Without it, any address is accepted. */
  expectedAddress?: string;
}

/**
 * Polls until an echo returns `expectedAddress` or `timeoutMs` has elapsed. A query never waits for the previous
 * one, which hangs if the source address switched while it was in flight.
 */
export function pollEchoes(options: EchoPollOptions): Promise<EchoResult> {
  const { urls, from, clock, network, timeoutMs, expectedAddress } = options;
  if (urls.length === 0) return Promise.resolve({ address: null, detail: "no echo is configured" });
  const { signal, abort, release } = createChildController(options.signal);
  const queryOptions = { from, clock, network, timeoutMs: QUERY_TIMEOUT_MS, signal };
  const startedAt = clock.monotonicNow();
  const echoes = urls.map((url) => ({ url, pendingCount: 0, cause: "", lastSentMs: -1 }));
  let latest: { address: string; echo: string; sentMs: number } | undefined;
  let accepted: EchoResult | undefined;
  let cancelNextQuery: () => void;

  async function sendQuery() {
    // The echo with the fewest pending queries, so that an unresponsive one does not get every other query.
    const echo = echoes.reduce((best, other) =>
      (other.pendingCount - best.pendingCount || other.lastSentMs - best.lastSentMs) < 0 ? other : best,
    );
    const sentMs = clock.monotonicNow() - startedAt;
    cancelNextQuery = clock.setTimer(getIntervalMs(sentMs), sendQuery);
    echo.lastSentMs = sentMs;
    echo.pendingCount++;
    try {
      const address = await queryEcho(echo.url, queryOptions);
      echo.cause = "";
      if (!latest || sentMs > latest.sentMs) latest = { address, echo: echo.url, sentMs };
      if (address === (expectedAddress ?? address)) {
        accepted = { address, echo: echo.url };
        abort();
      }
    } catch (error) {
      echo.cause = sanitizeText(toErrorMessage(error));
    }
    echo.pendingCount--;
  }

  function getTimeoutResult(): EchoResult {
    const details = echoes.flatMap(
      ({ url, pendingCount, cause }) => cause || (pendingCount ? `${redactEchoUrl(url)}: no response` : []),
    );
    // A response followed by many timeouts predates the switch to an unrouted address. Reporting it would
    // attribute the failure to this validator.
    const current =
      latest && timeoutMs - latest.sentMs <= Math.max(QUERY_TIMEOUT_MS, timeoutMs / 2) ? latest : undefined;
    const suffix = current ? "" : " at first, then no echo responded";
    if (latest) details.unshift(`${redactEchoUrl(latest.echo)} saw ${latest.address}${suffix}`);
    const detail = sanitizeText(details.join("; "), MAX_DETAIL_CHARACTERS);
    return { address: current?.address ?? null, echo: current?.echo, detail };
  }

  return new Promise((resolve) => {
    const cancelTimeout = clock.setTimer(timeoutMs, abort);
    sendQuery();
    onAbort(signal, () => {
      cancelTimeout();
      cancelNextQuery();
      release();
      resolve(accepted ?? getTimeoutResult());
    });
  });
}
