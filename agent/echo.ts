import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { AppError, toErrorMessage } from "../shared/errors.ts";

const REQUEST_TIMEOUT_MS = 5000;
const MAX_CONNECTIONS = 4096;
const HEADERS = { "content-type": "text/plain", "cache-control": "no-store", connection: "close" };

export interface Echo {
  port: number;
  close(): Promise<void>;
}

/** Responds to any request with its source address. It is public, so it ignores headers and closes each connection. */
export async function startEcho({ port, host = "0.0.0.0" }: { port: number; host?: string }): Promise<Echo> {
  const limits = {
    requestTimeout: REQUEST_TIMEOUT_MS,
    headersTimeout: REQUEST_TIMEOUT_MS,
    connectionsCheckingInterval: 1000,
  };
  const server = createServer(limits, (request, response) => {
    response.writeHead(200, HEADERS);
    response.end(`${request.socket.remoteAddress?.replace(/^::ffff:/, "")}\n`);
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.setTimeout(REQUEST_TIMEOUT_MS).listen({ port, host }), "listening").catch((cause) => {
    const message = `The echo cannot listen on ${host}:${port}: ${toErrorMessage(cause)}`;
    throw new AppError("unavailable", message, { cause });
  });
  // A failed accept loses one connection; an unhandled error event would terminate the process.
  server.on("error", () => {});

  return {
    port: (server.address() as AddressInfo).port,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
