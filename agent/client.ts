/** Requests to /agent/v1. Every route is idempotent, so each request is retried until the server responds. */
import { z } from "zod";
import { sanitizeText } from "../shared/checks/kind.ts";
import { type Clock, getBackoffMs, sleep } from "../shared/clock.ts";
import * as agent from "../shared/contracts/agent.ts";
import { onAbort } from "../shared/deadline.ts";
import { describeNetworkError } from "../shared/dial.ts";
import { AppError, describeIssues } from "../shared/errors.ts";
import { type Check, checkSchema } from "../shared/profile.ts";
import { parseServerUrl } from "../shared/server-url.ts";
import type { AgentOptions } from "./options.ts";
import { createHttpTransport, type ServerResponse } from "./transport.ts";

/** Long enough for one SYN retransmission. */
const CONNECT_TIMEOUT_MS = 2500;
/** The response timeout is added to a long poll's `wait_seconds`, and doubles each time it expires. */
const MIN_RESPONSE_TIMEOUT_MS = 2000;
const MAX_RESPONSE_TIMEOUT_MS = 32_000;
const MAX_RETRY_AFTER_MS = 60_000;
/** A reset at an address change is routine, so fewer consecutive failures are not logged. */
const MIN_FAILURES_TO_LOG = 3;

/** All attempts of a run have the same checks, so the last parsed list is cached. */
let checkCache = { text: "", checks: [] as Check[] };

/** Omits a check that this agent cannot parse, which makes it `unknown`; the rest of the attempt still runs. */
function parseChecks(received: unknown[]): Check[] {
  const text = JSON.stringify(received);
  if (text !== checkCache.text)
    checkCache = { text, checks: received.flatMap((check) => checkSchema.safeParse(check).data ?? []) };
  return checkCache.checks;
}
const supportedChecks = { checks: z.array(z.unknown()).transform(parseChecks) };
const claimOutput = z.object({ attempt: agent.claimedAttempt.extend(supportedChecks).nullable() });
const probeClaimOutput = z.object({ attempt: agent.claimedProbe.extend(supportedChecks).nullable() });

const ROUTES = {
  heartbeat: { input: agent.heartbeatInput, output: agent.heartbeatOutput },
  claim: { input: agent.claimInput, output: claimOutput },
  "self-check": { input: agent.selfCheckInput, output: agent.selfCheckOutput },
  "inbound-wait": { input: agent.inboundWaitInput, output: agent.inboundWaitOutput },
  result: { input: agent.resultInput, output: agent.acceptedOutput },
  "probe-claim": { input: agent.probeClaimInput, output: probeClaimOutput },
  "probe-result": { input: agent.probeResultInput, output: agent.acceptedOutput },
};
type Route = keyof typeof ROUTES;
type Input<R extends Route> = z.input<(typeof ROUTES)[R]["input"]>;
type Output<R extends Route> = z.output<(typeof ROUTES)[R]["output"]>;

const errorBody = z.object({ error: z.object({ code: z.string(), message: z.string() }) });

/** The server rejected the request with a 4xx status, so a retry would fail too. */
export class RequestRejectedError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

class ResponseTimeoutError extends Error {}
const createConnectTimeoutError = () => new Error(`connect timed out after ${CONNECT_TIMEOUT_MS} ms`);

export interface Client {
  /** Rejects with a `RequestRejectedError`, with an `AppError` if the token is invalid, or when `signal` aborts. */
  call<R extends Route>(route: R, input: Input<R>, signal: AbortSignal): Promise<Output<R>>;
  /** The source address of the last request that got a response. */
  getLocalAddress(): string | undefined;
}

export function createClient(options: AgentOptions, clock: Clock): Client {
  const { server, log, random = Math.random } = options;
  const transport =
    options.transport ?? createHttpTransport(parseServerUrl(server, options.insecure), options.token);
  let localAddress: string | undefined;
  let loggedCause: string | undefined;

  function sendRequest(route: Route, input: object, timeoutMs: number, signal: AbortSignal) {
    const path = `/agent/v1/${route}`;
    let cleanUp: (() => void) | undefined;
    return new Promise<ServerResponse>((resolve, reject) => {
      const startTimeout = (ms: number, createError: () => Error) =>
        clock.setTimer(ms, () => reject(createError()));
      let cancelTimeout = startTimeout(CONNECT_TIMEOUT_MS, createConnectTimeoutError);
      const { response, close } = transport(path, JSON.stringify(input), () => {
        cancelTimeout();
        cancelTimeout = startTimeout(timeoutMs, () => new ResponseTimeoutError("response timed out"));
      });
      response.then(resolve, reject);
      const release = onAbort(signal, () => reject(signal.reason));
      cleanUp = () => {
        cancelTimeout();
        release();
        close();
      };
    }).finally(cleanUp);
  }

  async function call<R extends Route>(route: R, input: Input<R>, signal: AbortSignal): Promise<Output<R>> {
    const waitMs = "wait_seconds" in input ? 1000 * Number(input.wait_seconds) : 0;
    let timeoutMs = MIN_RESPONSE_TIMEOUT_MS;
    for (let failureCount = 1; ; failureCount++) {
      signal.throwIfAborted();
      let response: ServerResponse | undefined;
      try {
        response = await sendRequest(route, input, waitMs + timeoutMs, signal);
        localAddress = response.localAddress;
        const output = parseResponse(route, response, "token" in input);
        if (loggedCause) log.info({ server }, "the server is responding again");
        loggedCause = undefined;
        return output;
      } catch (error) {
        if (error instanceof RequestRejectedError || error instanceof AppError || signal.aborted) throw error;
        if (error instanceof ResponseTimeoutError)
          timeoutMs = Math.min(2 * timeoutMs, MAX_RESPONSE_TIMEOUT_MS);
        // The cause omits the route and its timeout, so that one outage is logged once.
        const cause = sanitizeText(describeNetworkError(error));
        if (failureCount >= MIN_FAILURES_TO_LOG && cause !== loggedCause) {
          log.warn({ server, route, cause }, "a request to the server failed; retrying");
          loggedCause = cause;
        }
      }
      const retryAfterMs = Math.min(response?.retryAfterMs ?? 0, MAX_RETRY_AFTER_MS);
      await sleep(clock, Math.max(retryAfterMs, getBackoffMs(failureCount, 50, 2000, random)), signal);
    }
  }

  return { call, getLocalAddress: () => localAddress };
}

function parseResponse<R extends Route>(route: R, response: ServerResponse, hasAttempt: boolean): Output<R> {
  const { status, body } = response;
  const json = parseJson(body);
  if (status >= 200 && status < 300) {
    const output = ROUTES[route].output.safeParse(json);
    if (!output.success) throw new Error(`not an ipvet server's response (${describeIssues(output.error)})`);
    return output.data as Output<R>;
  }
  // An error in any other format comes from a proxy, and does not invalidate the token or the attempt.
  const error = errorBody.safeParse(json).data?.error;
  if (!error) throw new Error(`status ${status}, not from an ipvet server`);
  const message = sanitizeText(error.message);
  if (status === 401 || (status === 403 && !hasAttempt))
    throw new AppError("unauthorized", `The server rejected this agent's token: ${message}`);
  if (status >= 500 || status === 429) throw new Error(`status ${status}: ${message}`);
  throw new RequestRejectedError(error.code, message);
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
