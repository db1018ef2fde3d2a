import pLimit from "p-limit";
import type { z } from "zod";
import { type Clock, getBackoffMs, type Random, sleep } from "../../../shared/clock.ts";
import { onAbort, raceWithAbort } from "../../../shared/deadline.ts";
import { type CallOptions, type CallRecord, ProviderError } from "../provider.ts";
import type { CloudConfig, Service } from "./config.ts";
import { type Identity, Keystone, type Token } from "./keystone.ts";
import { RateLimiter } from "./rate-limiter.ts";
import { parseResponse, parseRetryAfterMs, toProviderError } from "./responses.ts";
import { type HttpRequest, type HttpResponse, openTransport, type Transport } from "./transport.ts";

export const READ_TIMEOUT_MS = 15_000;
export const WRITE_TIMEOUT_MS = 30_000;
const MAX_ATTEMPTS = 3;
const FIRST_BACKOFF_MS = 500;
/** If 429 responses last longer, or Retry-After is longer, the cloud is reported as unavailable. */
const MAX_RATE_LIMITED_MS = 30_000;
const MAX_RETRY_AFTER_MS = 3_600_000;
const DEFAULT_CONCURRENCY = 16;

export interface ClientOptions {
  clock: Clock;
  random: Random;
  transport?: Transport;
  onCall?: (call: CallRecord) => void;
}

export interface Call {
  /** A constant name, used as a metric label. */
  operation: string;
  method: HttpRequest["method"];
  /** Relative to the service's endpoint, including any query. */
  path: string;
  headers?: Record<string, string>;
  body?: object;
  /**
   * A write that is safe only directly after a read. The caller acquires its permit before that read,
   * and after a 429 the write is not sent again but fails as `rate_limited`.
   */
  followsRead?: boolean;
}

interface Exchange extends HttpRequest {
  service: Service | "identity";
  operation: string;
  write: boolean;
}

/** Calls one service, with limits on attempts, duration and concurrency. */
export class Session {
  private readonly limit = pLimit(DEFAULT_CONCURRENCY);
  private readonly closing = new AbortController();
  private readonly connection: { transport: Transport; close?(): Promise<void> };
  private readonly keystone: Keystone;
  private readonly headers: Record<string, string>;
  /** Clouds limit reads and writes at different rates. */
  private readonly limiters: Record<"read" | "write", RateLimiter>;

  constructor(
    config: CloudConfig,
    private readonly service: Service,
    private readonly options: ClientOptions,
    serviceHeaders: Record<string, string> = {},
  ) {
    this.limiters = { read: new RateLimiter(options.clock), write: new RateLimiter(options.clock) };
    this.connection = options.transport ? { transport: options.transport } : openTransport(config.tls);
    const headers = {
      "user-agent": "ipvet",
      ...config.headers,
      accept: "application/json",
      "content-type": "application/json",
    };
    this.headers = { ...headers, ...serviceHeaders };
    const login = { service: "identity", operation: "login", write: false, method: "POST", headers } as const;
    const postLogin = (url: string, body: string) => this.exchange({ ...login, url, body });
    this.keystone = new Keystone(config, service, options.clock, postLogin);
  }

  async getIdentity(): Promise<Identity> {
    return (await this.keystone.getToken()).identity;
  }

  setConcurrency(callCount: number): void {
    this.limit.concurrency = callCount;
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.connection.close?.();
  }

  async read<T>(operation: string, path: string, schema: z.ZodType<T>, options?: CallOptions): Promise<T> {
    return parseResponse(operation, await this.call({ operation, method: "GET", path }, options), schema);
  }

  /** Resolves when the cloud's rate limit allows the next write. */
  acquireWritePermit(signal: AbortSignal): Promise<void> {
    return this.acquirePermit("write_permit", this.limiters.write, signal);
  }

  /** Resolves with a 2xx response. A write is retried only after 401 or 429, which mean that it was not begun. */
  async call(call: Call, options: CallOptions = {}): Promise<HttpResponse> {
    const { clock, random } = this.options;
    const write = call.method !== "GET";
    const startedAt = clock.monotonicNow();
    let renewed = false;
    for (let failureCount = 0; ; ) {
      try {
        const response = await this.sendWithPermit(call, options);
        if (response.status < 300) return response;
        if (response.status === 401 && !renewed) {
          renewed = true;
          continue;
        }
        throw toProviderError(call.operation, response, write);
      } catch (error) {
        if (!(error instanceof ProviderError) || this.isAborted(options.signal)) throw error;
        const elapsedMs = clock.monotonicNow() - startedAt;
        if (elapsedMs > (options.retryTimeoutMs ?? Number.POSITIVE_INFINITY)) throw error;

        if (error.failure === "rate_limited") {
          const { read, write: writeLimiter } = this.limiters;
          if (Math.max(read.getOutageMs(), write ? writeLimiter.getOutageMs() : 0) > MAX_RATE_LIMITED_MS)
            throw new ProviderError("unavailable", error.message, error.details);
          if (call.followsRead) throw error;
          continue;
        }
        // A read that timed out is not retried, so that a hanging cloud is reported after one timeout.
        const isTransient = !write && (error.details.status ?? 500) >= 500 && elapsedMs < READ_TIMEOUT_MS;
        if (!isTransient || ++failureCount >= MAX_ATTEMPTS) throw error;
      }
      await this.pause(getBackoffMs(failureCount, FIRST_BACKOFF_MS, READ_TIMEOUT_MS, random), options);
    }
  }

  /** An abort ends the wait at once, but the call keeps its position, so that a signal affects only one call. */
  private async acquirePermit(operation: string, limiter: RateLimiter, signal?: AbortSignal): Promise<void> {
    if (limiter.getPauseMs() > MAX_RATE_LIMITED_MS) throw createRetryAfterError(operation, limiter);
    const permit = limiter.acquirePermit(this.closing.signal);
    if (!signal) await permit;
    else await raceWithAbort(permit, signal).catch(() => Promise.reject(createNotSentError(operation)));
  }

  private isAborted(signal: AbortSignal | undefined): boolean {
    return this.closing.signal.aborted || signal?.aborted === true;
  }

  private pause(ms: number, { signal }: CallOptions): Promise<void> {
    const closing = this.closing.signal;
    return sleep(this.options.clock, ms, signal ? AbortSignal.any([closing, signal]) : closing);
  }

  /** An abort ends the wait for a permit or a token immediately. After sending, `exchange` handles it. */
  private sendWithPermit(call: Call, options: CallOptions): Promise<HttpResponse> {
    const { signal, beforeSend } = options;
    return new Promise((resolve, reject) => {
      const rejectNotSent = () => reject(createNotSentError(call.operation));
      if (this.isAborted(signal)) return rejectNotSent();
      const release = onAbort(signal, rejectNotSent);
      const sendWithToken = async (): Promise<HttpResponse> => {
        let token: Token;
        try {
          const limiter = this.limiters[call.method === "GET" ? "read" : "write"];
          if (!call.followsRead) await this.acquirePermit(call.operation, limiter, signal);
          else if (limiter.getPauseMs() > 0) throw createRetryAfterError(call.operation, limiter);
          if (!this.isAborted(signal)) token = await this.keystone.getToken();
          else throw createNotSentError(call.operation);
        } finally {
          release();
        }
        if (this.isAborted(signal)) throw createNotSentError(call.operation);
        if (call.method !== "GET") beforeSend?.();
        return this.send(call, token, signal);
      };
      (options.bypassesQueue ? sendWithToken() : this.limit(sendWithToken)).then(resolve, reject);
    });
  }

  private async send(call: Call, token: Token, signal: AbortSignal | undefined): Promise<HttpResponse> {
    const request = {
      service: this.service,
      operation: call.operation,
      write: call.method !== "GET",
      method: call.method,
      url: token.endpoint + call.path,
      headers: Object.assign({}, this.headers, call.headers, { "x-auth-token": token.value }),
      body: call.body && JSON.stringify(call.body),
    };
    const response = await this.exchange(request, signal);
    if (response.status === 401) this.keystone.discard(token);
    return response;
  }

  private updateRateLimit({ write, service }: Exchange, response: HttpResponse, sentAt: number): void {
    const limiter = this.limiters[write ? "write" : "read"];
    if (response.status !== 429) {
      if (service !== "identity") limiter.recordAcceptance();
      return;
    }
    const pauseMs = Math.min(parseRetryAfterMs(response, this.options.clock.now()), MAX_RETRY_AFTER_MS);
    limiter.recordRejection(sentAt, pauseMs);
    // `Retry-After` applies to both reads and writes.
    for (const pausedLimiter of Object.values(this.limiters)) pausedLimiter.pause(pauseMs);
  }

  /** Sends one request, which ends on its response, its timeout, `signal` or `close`. */
  private exchange(exchange: Exchange, signal?: AbortSignal): Promise<HttpResponse> {
    const { service, operation, write, method, url, headers, body } = exchange;
    const { clock, onCall } = this.options;
    const startedAt = clock.monotonicNow();
    return new Promise((resolve, reject) => {
      if (this.isAborted(signal)) return reject(createNotSentError(operation));
      let isFinished = false;
      let abortRequest = () => {};
      const finish = (result: HttpResponse | ProviderError) => {
        if (isFinished) return;
        isFinished = true;
        cancelTimeout();
        for (const release of releases) release();
        if (result instanceof ProviderError) reject(result);
        else {
          this.updateRateLimit(exchange, result, startedAt);
          resolve(result);
        }
        const ms = clock.monotonicNow() - startedAt;
        onCall?.({ service, operation, outcome: getOutcome(result, write), ms });
      };
      const failRequest = (reason: string) => {
        const message = `${operation}: ${getHost(url)} ${reason}`;
        finish(new ProviderError(write ? "timeout" : "unavailable", message));
        abortRequest();
      };
      const stop = () => failRequest("had not responded when the call was aborted");
      const timeoutMs = write ? WRITE_TIMEOUT_MS : READ_TIMEOUT_MS;
      const onTimeout = () => failRequest(`timed out after ${timeoutMs / 1000} s`);
      const cancelTimeout = clock.setTimer(timeoutMs, onTimeout);
      const releases = [onAbort(signal, stop), onAbort(this.closing.signal, stop)];
      this.connection
        .transport({ method, url, headers, body }, (abort) => {
          abortRequest = abort;
          if (isFinished) abortRequest();
        })
        .then(finish, (cause) => finish(createConnectionError(operation, url, cause)));
    });
  }
}

const getHost = (url: string): string => (URL.canParse(url) ? new URL(url).host : url);

const createNotSentError = (operation: string) =>
  new ProviderError("unavailable", `${operation}: aborted before it was sent`);

function createRetryAfterError(operation: string, limiter: RateLimiter): ProviderError {
  const seconds = Math.ceil(limiter.getPauseMs() / 1000);
  const message = `${operation}: not sent, because the cloud returned 429 and its Retry-After ends in ${seconds} s`;
  return new ProviderError("rate_limited", message, { status: 429 });
}

const CA_ADVICE = ". If the cloud has a private CA, name its certificate in cacert or OS_CACERT.";

function createConnectionError(operation: string, url: string, cause: NodeJS.ErrnoException): ProviderError {
  const untrusted = /CERT|SIGNATURE/.test(cause.code ?? "");
  const advice = untrusted ? CA_ADVICE : "";
  // A connection refused at several addresses gives an AggregateError, which has only a code.
  const message = `${operation}: the connection to ${getHost(url)} failed: ${cause.message || cause.code}${advice}`;
  return new ProviderError("unavailable", message, {}, { cause });
}

function getOutcome(result: HttpResponse | ProviderError, write: boolean): CallRecord["outcome"] {
  if (result instanceof ProviderError) return result.failure;
  return result.status < 300 ? "ok" : toProviderError("", result, write).failure;
}
