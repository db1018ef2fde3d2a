/** The common part of validators and probers: heartbeats, tasks that stop together, and cancellable attempts. */
import type { z } from "zod";
import { isAddress } from "../shared/address.ts";
import { type Clock, sleep, systemClock } from "../shared/clock.ts";
import type { heartbeatOutput } from "../shared/contracts/agent.ts";
import { createChildController } from "../shared/deadline.ts";
import { hostNetwork, type Network } from "../shared/network.ts";
import { VERSION } from "../shared/version.ts";
import { type Client, createClient, RequestRejectedError } from "./client.ts";
import type { AgentOptions, Log } from "./options.ts";

/** Keeps a request that is rejected repeatedly from becoming a busy loop. */
const REJECTION_DELAY_MS = 1000;
const MIN_POLL_MS = 100;
const MAX_HOST_ADDRESSES = 1000;
const CANCELLED_MESSAGE = "the server cancelled the attempt";

export class Agent {
  readonly client: Client;
  readonly clock: Clock;
  readonly network: Network;
  readonly log: Log;
  /** Aborts with `options.signal`, or when a task fails. */
  private readonly controller: ReturnType<typeof createChildController>;
  private readonly tasks = new Set<Promise<void>>();
  /** The abort function of each active attempt, by its token. */
  private readonly attempts = new Map<string, () => void>();
  private failure: unknown;

  constructor(
    private readonly role: "validator" | "prober",
    options: AgentOptions,
  ) {
    this.clock = options.clock ?? systemClock;
    this.client = createClient(options, this.clock);
    this.network = options.network ?? hostNetwork;
    this.log = options.log;
    this.controller = createChildController(options.signal);
  }

  getAttemptTokens(): string[] {
    return [...this.attempts.keys()];
  }

  /** Sends heartbeats until the agent stops, then waits for its tasks. Rejects with the error of a failed task. */
  async run(onHeartbeat: (response: z.infer<typeof heartbeatOutput>) => void): Promise<void> {
    this.spawnTask(async (signal) => {
      while (!signal.aborted) {
        const source = this.client.getLocalAddress();
        const input = {
          role: this.role,
          version: VERSION,
          attempts: this.getAttemptTokens(),
          host_addresses: this.network.listAddresses().slice(0, MAX_HOST_ADDRESSES),
          source_address: source && isAddress(source) ? source : undefined,
        };
        const response = await this.catchRejection({}, this.client.call("heartbeat", input, signal));
        if (!response) continue;
        for (const token of response.abandon) this.attempts.get(token)?.();
        onHeartbeat(response);
        await sleep(this.clock, Math.max(1000 * response.interval_seconds, MIN_POLL_MS), signal);
      }
    });
    while (this.tasks.size > 0) await Promise.all(this.tasks);
    this.controller.release();
    if (this.failure) throw this.failure;
  }

  /** Starts a task whose failure stops the agent. Returns a function that stops only this task. */
  spawnTask(work: (signal: AbortSignal) => Promise<void>): () => void {
    const { signal, abort, release } = createChildController(this.controller.signal);
    const task = work(signal)
      .catch((error) => {
        if (signal.aborted) return;
        this.failure = error;
        this.controller.abort();
      })
      .finally(() => {
        release();
        this.tasks.delete(task);
      });
    this.tasks.add(task);
    return abort;
  }

  /** Runs `work` with the attempt listed in heartbeats, and aborts it if the server cancels the attempt. */
  async trackAttempt(
    { token, address }: { token: string; address: string },
    parent: AbortSignal,
    work: (signal: AbortSignal) => Promise<void>,
  ): Promise<void> {
    const { signal, abort, release } = createChildController(parent);
    this.attempts.set(token, abort);
    try {
      await this.catchRejection({ address }, work(signal));
    } catch (error) {
      if (!signal.aborted) throw error;
      if (!parent.aborted) this.log.info({ address }, CANCELLED_MESSAGE);
    } finally {
      abort();
      release();
      this.attempts.delete(token);
    }
  }

  /** Awaits a long poll, and sleeps if it returns empty at once, as it does while the server shuts down. */
  async throttlePoll<T>(poll: Promise<T>, signal: AbortSignal): Promise<T> {
    const earliestAt = this.clock.monotonicNow() + MIN_POLL_MS;
    const result = await poll;
    if (!result && this.clock.monotonicNow() < earliestAt) await sleep(this.clock, MIN_POLL_MS, signal);
    return result;
  }

  /** Logs a `RequestRejectedError` with `fields`, and returns undefined for it. */
  async catchRejection<T>(fields: Record<string, unknown>, call: Promise<T>): Promise<T | undefined> {
    try {
      return await call;
    } catch (error) {
      if (!(error instanceof RequestRejectedError)) throw error;
      if (error.code === "stale_attempt") this.log.info(fields, CANCELLED_MESSAGE);
      else {
        this.log.warn({ ...fields, code: error.code, cause: error.message }, "the server rejected a request");
        await sleep(this.clock, REJECTION_DELAY_MS, this.controller.signal);
      }
      return undefined;
    }
  }
}
