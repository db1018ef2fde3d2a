import { isAddress } from "./address.ts";
import { type Clock, systemClock, withDeadline } from "./clock.ts";
import { createTimeoutError } from "./deadline.ts";
import { describeNetworkError, readUntil, sendHttpGet } from "./dial.ts";
import { hostNetwork, type Network } from "./network.ts";

const MAX_BODY_BYTES = 64;

/** Removes the query, which may contain a key. */
export const redactEchoUrl = (url: string): string => url.replace(/\?.*/, "");

export interface EchoOptions {
  /** The fixed IP to use as the source address. */
  from?: string;
  clock?: Clock;
  network?: Network;
  timeoutMs: number;
  signal?: AbortSignal;
}

/**
 * Returns the source address that the echo reports for a new connection. Accepts only a 200 whose body is
 * just an IPv4 address, as a captcha or error page may contain another one. Throws `URL: cause`.
 */
export async function queryEcho(url: string, options: EchoOptions): Promise<string> {
  const { from, clock = systemClock, network = hostNetwork, timeoutMs } = options;
  try {
    return await withDeadline(clock, timeoutMs, options.signal, (signal) =>
      sendHttpGet(new URL(url), { network, from, signal }, async (response) => {
        if (response.statusCode !== 200) throw new Error(`responded with status ${response.statusCode}`);
        let body = "";
        const error = await readUntil(response, (chunk) => {
          body += chunk.toString("latin1");
          return body.length > MAX_BODY_BYTES;
        });
        if (signal.aborted) throw createTimeoutError();
        if (error) throw error;
        if (body.length > MAX_BODY_BYTES || !isAddress(body.trim()))
          throw new Error("the response body is not a bare IPv4 address");
        return body.trim();
      }),
    );
  } catch (cause) {
    throw new Error(`${redactEchoUrl(url)}: ${describeNetworkError(cause)}`, { cause });
  }
}
