/** The real orchestrator as a process that can be killed at any point and restarted on the same database. */

import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import type { Context } from "../../server/context.ts";
import type { Database } from "../../server/db/dialect.ts";
import { openDatabase } from "../../server/db/open.ts";
import { type Orchestrator, type OrchestratorOptions, startOrchestrator } from "../../server/orchestrator.ts";
import { createProvider } from "../../server/providers/factory.ts";
import type { Transport } from "../../server/providers/openstack/transport.ts";
import type { Clock } from "../../shared/clock.ts";
import type { SimulatedCloud } from "../cloud/simulated-cloud.ts";

export type Request<Value> = (context: Context) => Promise<Value>;

export const CRASH_POINTS = [
  "before_commit",
  "after_commit",
  "before_cloud_write",
  "during_cloud_write",
  "after_cloud_write",
] as const;
export type CrashPoint = (typeof CRASH_POINTS)[number];

export interface ProcessOptions extends Omit<OrchestratorOptions, "database" | "provider"> {
  dataDir: string;
  cloud: SimulatedCloud;
}

const hangForever = () => new Promise<never>(() => {});
const createNotRunningError = () => new Error("The server process is not running.");

/**
 * One run of the process, from start to crash. Its code is not notified of the crash: its timers and I/O never
 * complete.
 */
class ServerInstance {
  isKilled = false;
  orchestrator: Orchestrator | undefined;
  /** Each rejects one pending request at the crash. */
  readonly pendingRequests = new Set<() => void>();
  private readonly lock = new AbortController();
  private transaction: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly database: Database,
    private readonly onCrashPoint: (point: CrashPoint) => void,
    private readonly host: { databaseDown: boolean; wallClockOffsetMs: number },
  ) {}

  async start({ cloud, clock: outerClock, ...options }: ProcessOptions): Promise<void> {
    const clock: Clock = {
      now: () => outerClock.now() + this.host.wallClockOffsetMs,
      monotonicNow: () => outerClock.monotonicNow(),
      setTimer: (ms, callback) => outerClock.setTimer(ms, () => this.isKilled || callback()),
    };
    const client = { clock, random: options.random, transport: this.wrapTransport(cloud.transport) };
    const config = { cloud: cloud.getConfig(), loadNamedCloud: () => cloud.getConfig("healer") };
    const provider = createProvider(config, client);
    this.orchestrator = await startOrchestrator({
      ...options,
      clock,
      database: this.wrapDatabase(),
      provider,
    });
  }

  /** Settles like `work`, unless a crash rejects it first. */
  rejectIfKilled<Value>(work: Promise<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      const rejectRequest = () => reject(createNotRunningError());
      if (this.isKilled) rejectRequest();
      this.pendingRequests.add(rejectRequest);
      work.then(resolve, reject).finally(() => this.pendingRequests.delete(rejectRequest));
    });
  }

  /** Resolves when the database is closed. */
  async kill(): Promise<void> {
    this.isKilled = true;
    for (const rejectRequest of this.pendingRequests) rejectRequest();
    await this.transaction;
    this.lock.abort();
    await this.database.close();
  }

  private passCrashPoint(point: CrashPoint): boolean {
    if (!this.isKilled) this.onCrashPoint(point);
    return !this.isKilled;
  }

  private wrapTransport(transport: Transport): Transport {
    return async (request) => {
      const isAliveAfter = (point: CrashPoint) =>
        request.method === "PUT" ? this.passCrashPoint(point) : !this.isKilled;
      if (!isAliveAfter("before_cloud_write")) return hangForever();
      const response = transport(request);
      isAliveAfter("during_cloud_write");
      await response.catch(() => {});
      return isAliveAfter("after_cloud_write") ? response : hangForever();
    };
  }

  private wrapDatabase(): Database {
    const { database } = this;
    return {
      ...database,
      // A crash releases the leader lock without notifying the leader.
      tryAcquireLeadership: async (signal) =>
        (await database.tryAcquireLeadership(this.lock.signal)) && { signal, assertHeld() {} },
      transaction: async (work) => {
        if (this.isKilled) return hangForever();
        if (this.host.databaseDown) throw new Error("The database is down");
        const committed = database.transaction(async (db, revision) => {
          const value = await work(db, revision);
          if (!this.passCrashPoint("before_commit")) throw new Error("Killed before the commit");
          return value;
        });
        this.transaction = committed.catch(() => {});
        await this.transaction;
        return this.passCrashPoint("after_commit") ? committed : hangForever();
      },
    };
  }
}

export class ServerProcess {
  crashes = 0;
  /** While it is set, every transaction fails. */
  databaseDown = false;
  /** Change it to step the wall clock of the server's host alone. */
  wallClockOffsetMs = 0;
  private instance: ServerInstance | undefined;
  private scheduledCrash: { point: CrashPoint; downMs: number } | undefined;
  /** A start or a kill takes real time, during which the virtual clock must not advance. */
  private transition: Promise<unknown> = Promise.resolve();

  constructor(private readonly options: ProcessOptions) {}

  start(): Promise<unknown> {
    this.transition = this.transition.then(async () => {
      const database = await openDatabase(this.options);
      const instance = new ServerInstance(database, (point) => this.onCrashPoint(point), this);
      this.instance = instance;
      await instance.rejectIfKilled(instance.start(this.options)).catch((error) => {
        if (!instance.isKilled) throw error;
      });
    });
    return this.transition;
  }

  kill(): Promise<unknown> {
    const killed = this.instance?.kill();
    this.instance = undefined;
    this.transition = Promise.all([this.transition, killed]);
    return this.transition;
  }

  /** Kills the server when it next reaches `point`, and restarts it `downMs` later. */
  scheduleCrash(point: CrashPoint, downMs: number): void {
    this.scheduledCrash = { point, downMs };
  }

  /** Rejects if the server is not running, or is killed before `request` resolves. */
  handleRequest<Value>(request: Request<Value>): Promise<Value> {
    const { instance } = this;
    if (!instance?.orchestrator) return Promise.reject(createNotRunningError());
    return instance.rejectIfKilled(request(instance.orchestrator.context));
  }

  /** For `VirtualClock.waitUntilIdle`. */
  readonly waitUntilIdle = async (): Promise<void> => {
    for (;;) {
      const { transition } = this;
      await transition;
      await yieldToEventLoop();
      const busy = this.instance?.orchestrator?.context.writer.pendingWork;
      if (busy) await this.instance?.rejectIfKilled(busy).catch(() => {});
      else if (transition === this.transition) return;
    }
  };

  private onCrashPoint(point: CrashPoint): void {
    if (this.scheduledCrash?.point !== point) return;
    this.options.clock.setTimer(this.scheduledCrash.downMs, () => this.start());
    this.scheduledCrash = undefined;
    this.crashes++;
    this.kill();
  }
}
