/** Opens all check and echo connections: IPv4 only, no reuse, no proxy, and no link-local targets. */
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { connect as connectTls, createSecureContext, type SecureContext } from "node:tls";
import { isAddress, isLinkLocal } from "./address.ts";
import { createTimeoutError, onAbort, raceWithAbort } from "./deadline.ts";
import { toErrorMessage } from "./errors.ts";
import type { Network } from "./network.ts";
import { VERSION } from "./version.ts";

export interface Route {
  network: Network;
  /** The fixed IP to use as the source address. */
  from?: string;
  /** When it aborts, open sockets fail with ETIMEDOUT. */
  signal: AbortSignal;
}

/** A failure that has no distinct system error code. */
export class DialError extends Error {
  constructor(
    readonly reason: "name_not_resolved" | "link_local_refused" | "tls_failed",
    message: string,
  ) {
    super(message);
  }
}

export const getSystemErrorCode = (error: unknown): string =>
  error instanceof Error && "code" in error ? String(error.code) : "";

/** Some network errors have only a code. */
export const describeNetworkError = (error: unknown): string =>
  toErrorMessage(error) || getSystemErrorCode(error);

export async function resolveTarget(host: string, { network, signal }: Route): Promise<string> {
  const addresses = isAddress(host)
    ? [host]
    : await raceWithAbort(network.resolve(host), signal).catch((error) => {
        const cause = getSystemErrorCode(error) || describeNetworkError(error);
        throw new DialError("name_not_resolved", `${host} did not resolve: ${cause}`);
      });
  const [address] = addresses;
  if (!address) throw new DialError("name_not_resolved", `${host} has no IPv4 address`);
  if (addresses.some(isLinkLocal)) throw new DialError("link_local_refused", `${host} is link-local`);
  return address;
}

function waitForSocketEvent(socket: Socket, event: string, signal: AbortSignal): Promise<Socket> {
  return new Promise((resolve, reject) => {
    // Keep the error listener, so that a late reset is never an unhandled event.
    socket.on("error", reject).once(event, () => resolve(socket));
    const release = onAbort(signal, () => socket.destroy(createTimeoutError()));
    socket.once("close", release);
  });
}

/** A connected socket, which the caller must destroy. */
export async function dialTcp(host: string, port: number, route: Route): Promise<Socket> {
  const address = await resolveTarget(host, route);
  const socket = route.network.connect({ address, port, from: route.from });
  return waitForSocketEvent(socket, "connect", route.signal);
}

const MAX_SECURE_CONTEXTS = 64;
const secureContexts = new Map<string | undefined, SecureContext>();

/** Creating a context costs more than the handshake, so contexts are cached by `caPem`. */
export function getSecureContext(caPem?: string): SecureContext {
  if (secureContexts.size > MAX_SECURE_CONTEXTS) secureContexts.clear();
  const context = secureContexts.get(caPem) ?? createSecureContext({ ca: caPem });
  secureContexts.set(caPem, context);
  return context;
}

async function dialUrl({ protocol, hostname, port }: URL, route: Route, caPem?: string): Promise<Socket> {
  if (protocol === "http:") return dialTcp(hostname, Number(port || 80), route);
  const secureContext = getSecureContext(caPem);
  const socket = await dialTcp(hostname, Number(port || 443), route);
  // RFC 6066, section 3: SNI allows neither an address nor a trailing dot.
  const servername = isAddress(hostname) ? undefined : hostname.replace(/\.$/, "");
  const tlsSocket = connectTls({ socket, host: hostname, servername, secureContext });
  return waitForSocketEvent(tlsSocket, "secureConnect", route.signal).catch((error) => {
    socket.destroy();
    throw new DialError("tls_failed", describeNetworkError(error));
  });
}

/** Node's own limit, 16 KB, is less than some sites send in cookies and policies. */
const MAX_HEADER_BYTES = 256 * 1024;
/** Without `accept-encoding` a server may use any compression (RFC 9110, 12.5.3). */
const HEADERS = Object.entries({
  "user-agent": `ipvet/${VERSION}`,
  accept: "*/*",
  "accept-encoding": "identity",
  connection: "close",
}).flat();

/** Sends a GET, and closes the connection when `readResponse` settles. */
export async function sendHttpGet<T>(
  url: URL,
  route: Route,
  readResponse: (response: IncomingMessage) => Promise<T>,
  caPem?: string,
): Promise<T> {
  const socket = await dialUrl(url, route, caPem);
  const headers = ["host", url.host, ...HEADERS];
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const path = url.pathname + url.search;
      const options = { createConnection: () => socket, path, headers, maxHeaderSize: MAX_HEADER_BYTES };
      request(options, resolve).on("upgrade", resolve).on("error", reject).end();
    });
    // Runs before Node's own listener, to avoid its `shutdown` system call.
    response.prependListener("end", () => socket.destroy());
    return await readResponse(response);
  } finally {
    socket.destroy();
  }
}

/** Calls `onChunk` until it returns true or the stream ends. Resolves with the stream's error, if any. */
export function readUntil(stream: Readable, onChunk: (chunk: Buffer) => boolean): Promise<Error | undefined> {
  return new Promise((resolve) => {
    if (stream.destroyed) return resolve(stream.errored ?? undefined);
    const onData = (chunk: Buffer) => {
      if (!onChunk(chunk)) return;
      stream.off("data", onData);
      resolve(undefined);
    };
    stream.on("data", onData).on("end", resolve).on("error", resolve);
  });
}
