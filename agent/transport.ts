import { promises as dns, type LookupAddress } from "node:dns";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import type { LookupFunction } from "node:net";
import { getSecureContext, readUntil } from "../shared/dial.ts";
import { VERSION } from "../shared/version.ts";

/** A keep-alive probe on a connection whose NAT entry is gone triggers a reset, which ends the wait. */
const KEEP_ALIVE_MS = 1000;
const MAX_RESPONSE_BYTES = 4 * 1024 * 1024;
const LOOKUP_TTL_MS = 5000;

export interface ServerResponse {
  status: number;
  body: string;
  retryAfterMs?: number;
  /** The source address of the connection. */
  localAddress?: string;
}

/** Sends one POST. It has no timeout and no retry: the client owns both, and always calls `close`. */
export type Transport = (
  path: string,
  body: string,
  onConnect: () => void,
) => { response: Promise<ServerResponse>; close(): void };

/**
 * Opens a new connection for each request. The agent's own traffic may use the address under test as its
 * source, so any connection can be reset, or hang, whenever the address of any slot changes.
 */
export function createHttpTransport(server: string, token: string): Transport {
  const isSecure = server.startsWith("https:");
  const createRequest = isSecure ? httpsRequest : httpRequest;
  const options = {
    method: "POST",
    agent: false,
    lookup: createCachingLookup(),
    headers: {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      "user-agent": `ipvet/${VERSION}`,
    },
    ...(isSecure && { secureContext: getSecureContext() }),
  };

  return (path, body, onConnect) => {
    const request = createRequest(server + path, options);
    request.on("socket", (socket) =>
      socket.once("connect", () => {
        socket.setKeepAlive(true, KEEP_ALIVE_MS);
        onConnect();
      }),
    );
    const response = new Promise<ServerResponse>((resolve, reject) => {
      request.on("response", (message) => resolve(readResponse(message))).on("error", reject);
    });
    request.end(body);
    return { response, close: () => request.destroy() };
  };
}

async function readResponse(message: IncomingMessage): Promise<ServerResponse> {
  const { localAddress } = message.socket;
  const chunks: Buffer[] = [];
  let byteCount = 0;
  const error = await readUntil(message, (chunk) => {
    chunks.push(chunk);
    byteCount += chunk.length;
    return byteCount > MAX_RESPONSE_BYTES;
  });
  if (error) throw error;
  return {
    status: message.statusCode ?? 0,
    body: Buffer.concat(chunks).toString(),
    retryAfterMs: 1000 * Number(message.headers["retry-after"]) || 0,
    localAddress,
  };
}

/**
 * Returns the last successful result while the next lookup is in flight. Lookups hang while the source address
 * is unrouted, and one for each request would block Node's thread pool long after that address is detached.
 */
function createCachingLookup(): LookupFunction {
  let cached: LookupAddress[] | undefined;
  let pending: Promise<LookupAddress[]> | undefined;
  let requestedAt = 0;

  return (hostname, { all }, callback) => {
    if (!pending && (!cached || performance.now() - requestedAt > LOOKUP_TTL_MS)) {
      requestedAt = performance.now();
      pending = dns.lookup(hostname, { all: true });
      pending
        .then((addresses) => {
          cached = addresses;
        })
        .catch(() => {})
        .finally(() => {
          pending = undefined;
        });
    }
    Promise.resolve(cached ?? pending ?? []).then(
      (addresses) => callback(null, all ? addresses : (addresses[0]?.address ?? ""), addresses[0]?.family),
      (error) => callback(error, ""),
    );
  };
}
