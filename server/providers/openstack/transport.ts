import { Agent } from "undici";
import type { CloudConfig } from "./config.ts";

export interface HttpRequest {
  method: "GET" | "POST" | "PUT";
  url: string;
  /** Names are in lower case, as in the response. */
  headers: Record<string, string>;
  body?: string | undefined;
}

export interface HttpResponse {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: string;
}

/**
 * Sends one request and buffers the response. No retries or redirects; rejects if the connection fails.
 * `onStart` receives a function that aborts the request, just before the first byte is sent.
 */
export type Transport = (
  request: HttpRequest,
  onStart?: (abort: () => void) => void,
) => Promise<HttpResponse>;

/** Shorter than any call's timeout, so that a write which never got a connection is known not to have been sent. */
const CONNECT_TIMEOUT_MS = 8_000;
const MAX_RESPONSE_BYTES = 256 * 2 ** 20;
const utf8 = new TextDecoder();

export function openTransport(tls: CloudConfig["tls"]): { transport: Transport; close(): Promise<void> } {
  const { verify, ...certificates } = tls;
  const agent = new Agent({
    connect: { ...certificates, rejectUnauthorized: verify, timeout: CONNECT_TIMEOUT_MS },
    maxResponseSize: MAX_RESPONSE_BYTES,
    // The caller applies timeouts with its own clock.
    headersTimeout: 0,
    bodyTimeout: 0,
  });
  return {
    // `agent.request` would make a stream and need an AbortSignal for each call, which doubles its cost.
    transport: ({ url, method, headers, body }, onStart) =>
      new Promise((resolve, reject) => {
        const { origin, pathname, search } = new URL(url);
        const response: HttpResponse = { status: 0, headers: {}, body: "" };
        const chunks: Buffer[] = [];
        agent.dispatch(
          { origin, path: pathname + search, method, headers, body },
          {
            onRequestStart: (call) => onStart?.(() => call.abort(new Error("The request was aborted"))),
            onResponseStart(_, status, responseHeaders) {
              response.status = status;
              response.headers = responseHeaders;
            },
            onResponseData: (_, chunk) => chunks.push(chunk),
            onResponseEnd() {
              response.body = utf8.decode(Buffer.concat(chunks));
              resolve(response);
            },
            onResponseError: (_, error) => reject(error),
          },
        );
      }),
    close: () => agent.destroy(),
  };
}
