/** Delivers webhook messages in the background, without blocking callers or logging URLs. */
import { randomUUID } from "node:crypto";
import { Agent, request } from "undici";
import { getBackoffMs, sleep } from "../../shared/clock.ts";
import { createChildController } from "../../shared/deadline.ts";
import type { Context } from "../context.ts";
import type { Writer } from "../state/writer.ts";
import { WEBHOOK_EVENT_TYPES, type Webhook } from "./config.ts";
import { buildWebhookBody, buildWebhookHeaders, type WebhookMessage } from "./messages.ts";

const MAX_QUEUE_LENGTH = 100;
const MAX_DELIVERY_ATTEMPTS = 8;
const TIMEOUT_MS = 10_000;
const FIRST_RETRY_MS = 1000;
const MAX_RETRY_MS = 60_000;

export interface Notifier {
  notify(message: WebhookMessage): void;
  /** Drops undelivered messages immediately. */
  close(): Promise<void>;
}

type Dependencies = Pick<Context, "clock" | "random" | "log">;

const isUrgent = ({ type }: WebhookMessage) => type === "escalation_raised";

/** One webhook's FIFO queue, except that escalations are sent first and dropped last. */
class Outbox {
  private readonly queue: WebhookMessage[] = [];
  private drainPromise: Promise<void> | null = null;
  private readonly closeController = new AbortController();
  private readonly agent = new Agent();

  constructor(
    private readonly webhook: Webhook,
    private readonly dependencies: Dependencies,
  ) {}

  add(message: WebhookMessage): void {
    if (this.closeController.signal.aborted || this.webhook.events?.includes(message.type) === false) return;
    const { queue } = this;
    queue.splice(isUrgent(message) ? queue.findLastIndex(isUrgent) + 1 : queue.length, 0, message);
    for (const dropped of queue.splice(MAX_QUEUE_LENGTH))
      this.logFailure(dropped, `the queue is full (${MAX_QUEUE_LENGTH} messages)`);
    this.drainPromise ??= this.drainQueue();
  }

  async close(): Promise<void> {
    this.closeController.abort();
    await Promise.all([this.agent.destroy(), this.drainPromise]);
  }

  private async drainQueue(): Promise<void> {
    for (let message = this.queue.shift(); message; message = this.queue.shift()) {
      const cause = await this.deliverMessage(message);
      if (cause) this.logFailure(message, cause);
    }
    this.drainPromise = null;
  }

  /** Resolves with the failure cause, or null on success. */
  private async deliverMessage(message: WebhookMessage): Promise<string | null> {
    const { clock, random } = this.dependencies;
    const { signal } = this.closeController;
    const body = buildWebhookBody(this.webhook, randomUUID(), message);
    for (let attempt = 1; !signal.aborted; attempt++) {
      const outcome = await this.postBody(body);
      if (typeof outcome === "number" && outcome < 300) return null;
      const isRetryable = typeof outcome === "string" || outcome >= 500 || outcome === 408 || outcome === 429;
      if (!isRetryable || attempt === MAX_DELIVERY_ATTEMPTS)
        return typeof outcome === "number" ? `HTTP status ${outcome}` : outcome;
      await sleep(clock, getBackoffMs(attempt, FIRST_RETRY_MS, MAX_RETRY_MS, random), signal);
    }
    return "the server is stopping";
  }

  /** Returns the HTTP status or the error code; never the error message, which may contain the URL. */
  private async postBody(body: string): Promise<number | string> {
    const { clock } = this.dependencies;
    const { signal, abort, release } = createChildController(this.closeController.signal);
    const cancelTimeout = clock.setTimer(TIMEOUT_MS, abort);
    try {
      const headers = buildWebhookHeaders(this.webhook, body, clock.now());
      const { url } = this.webhook;
      const response = await request(url, { method: "POST", headers, body, signal, dispatcher: this.agent });
      await response.body.dump();
      return response.statusCode;
    } catch (error) {
      return signal.aborted
        ? `POST timed out after ${TIMEOUT_MS / 1000} s`
        : String((error as NodeJS.ErrnoException).code ?? "no response");
    } finally {
      cancelTimeout();
      release();
    }
  }

  private logFailure({ type }: WebhookMessage, cause: string): void {
    this.dependencies.log.warn({ type, cause }, "Webhook delivery failed");
  }
}

export function createNotifier(webhooks: Webhook[], { clock, random, log }: Dependencies): Notifier {
  const outboxes = webhooks.map(
    (webhook, index) => new Outbox(webhook, { clock, random, log: log.child({ webhook: index }) }),
  );
  return {
    notify(message) {
      for (const outbox of outboxes) outbox.add(message);
    },
    async close() {
      await Promise.all(outboxes.map((outbox) => outbox.close()));
    },
  };
}

/** Each server notifies only of its own commits, so replicas send no duplicates. */
export function notifyOfCommits(writer: Writer, notify: Notifier["notify"], signal: AbortSignal): void {
  writer.onCommit(({ events }) => {
    for (const { type, at, run_id, payload } of events) {
      const notifiedType = WEBHOOK_EVENT_TYPES.find((candidate) => candidate === type);
      if (notifiedType) notify({ type: notifiedType, at, run_id, payload });
    }
  }, signal);
}
