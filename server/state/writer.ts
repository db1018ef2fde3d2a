import type { Logger } from "pino";
import type { Clock, Random } from "../../shared/clock.ts";
import { getSystemErrorCode } from "../../shared/dial.ts";
import { AppError } from "../../shared/errors.ts";
import type { Batch } from "../db/bulk.ts";
import type { Database, Db } from "../db/dialect.ts";
import { type LiveState, type LoadedState, loadLiveState } from "./live-state.ts";
import type { NewEvent } from "./rows.ts";
import { StateClock } from "./state-clock.ts";
import { Transaction, type Tx } from "./transaction.ts";

const MAX_BATCH_SIZE = 500;
/** A SQLite commit blocks this process. PostgreSQL runs concurrently, and would idle while a batch fills. */
const TARGET_BATCH_SIZE = { sqlite: 200, postgresql: 32 };
/** The interval at which `waitUntil` evaluates its selector, in addition to every commit. */
const POLL_INTERVAL_MS = 500;
const DISK_FULL_CODES = /^(53100|SQLITE_FULL)$/;

/** A command is run again if another one in its batch causes a rollback, so it may change only `tx`. */
export type Command<Value> = (tx: Tx) => Value | Promise<Value>;

type TimestampShifter = (tx: Tx, stepMs: number) => Promise<void>;

export interface Commit {
  state: LiveState;
  /** True if this server or another replica changed anything. */
  changed: boolean;
  /** What this server wrote. Both are empty if it only applied another replica's changes. */
  events: readonly NewEvent[];
  savedBatches: readonly Batch[];
}

interface Job {
  command: Command<unknown>;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

interface ConditionalJob extends Job {
  isDue(state: LiveState): unknown;
}

/** Rolls back a transaction after a command failed. `failedJob` is undefined if the command is unknown. */
class RollbackError extends Error {
  constructor(
    override readonly cause: unknown,
    readonly failedJob?: Job,
  ) {
    super("Transaction rolled back because a command failed");
  }
}

/**
 * The only way to change state. Pending commands run in one durable transaction (group commit),
 * and their promises settle after the commit.
 */
export class Writer {
  private state: LoadedState | null = null;
  private pendingJobs: Job[] = [];
  private readonly conditionalJobs = new Set<ConditionalJob>();
  private workLoop: Promise<void> | null = null;
  private inTransaction = false;
  /** True if the last commit of a change failed. */
  isFailing = false;
  /** True if the database was unavailable or full since the last committed change. */
  private hadOutage = false;
  private isClosed = false;
  private areWaitsCancelled = false;
  private readonly stateClock: StateClock;
  private shiftTimestamps: TimestampShifter | null = null;
  private readonly listeners = new Set<(commit: Commit) => void>();

  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
    private readonly random: Random,
    private readonly log: Logger,
  ) {
    this.stateClock = new StateClock(clock);
  }

  run<Value>(command: Command<Value>): Promise<Value> {
    return new Promise<Value>((resolve, reject) => {
      if (this.isClosed) return reject(new AppError("unavailable", "The server is shutting down."));
      this.pendingJobs.push({ command, resolve, reject });
      this.workLoop ??= this.processJobs();
    });
  }

  /**
   * Runs `command` once, at the end of the first transaction in which `isDue` is truthy, to save a commit.
   * Its result and errors are discarded. `isDue` must not throw. Returns a function that cancels it.
   */
  runWhenDue(isDue: ConditionalJob["isDue"], command: Command<unknown>): () => void {
    const conditionalJob = { isDue, command, resolve() {}, reject() {} };
    this.conditionalJobs.add(conditionalJob);
    return () => void this.conditionalJobs.delete(conditionalJob);
  }

  /**
   * Makes the next transaction adopt this server's wall clock if it has been stepped, and call `shiftTimestamps`
   * before any command. Only the leader calls it, so that all replicas use one clock.
   */
  syncWithWallClock(shiftTimestamps: TimestampShifter): void {
    this.shiftTimestamps = shiftTimestamps;
  }

  /** Applies `selector` to the cached state. Unlike `run`, it may miss other replicas' latest commits. */
  async read<Value>(selector: (state: LiveState) => Value): Promise<Value> {
    const state = this.getCommittedState();
    return state ? selector(state) : this.run(selector);
  }

  /** Returns the state synchronously, possibly with uncommitted changes that may be rolled back. */
  peekState(): Pick<LiveState, "tokens" | "users" | "settings"> | undefined {
    return this.state?.tables;
  }

  /** True if other replicas may have committed changes that this server has not applied yet. */
  get hasPeers(): boolean {
    return this.database.getJournal() !== null;
  }

  /** Resolves with the first truthy result of `selector`, or with null on timeout or abort. */
  waitUntil<Value>(
    selector: (state: LiveState) => Value | null | undefined | false,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<Value | null> {
    return new Promise((resolve, reject) => {
      const deadline = this.clock.monotonicNow() + timeoutMs;
      let cancelTimer = () => {};
      const finishWait = (settlePromise: () => void) => {
        cancelTimer();
        this.listeners.delete(listener);
        signal?.removeEventListener("abort", cancelWait);
        settlePromise();
      };
      const cancelWait = () => finishWait(() => resolve(null));
      const listener = (commit: Commit) => evaluateSelector(commit.state);
      const evaluateSelector = (state: LiveState | null) => {
        try {
          const value = state && selector(state);
          if (value) finishWait(() => resolve(value));
        } catch (error) {
          finishWait(() => reject(error));
        }
      };
      const pollSelector = () => {
        const remainingMs = deadline - this.clock.monotonicNow();
        cancelTimer = this.clock.setTimer(Math.min(remainingMs, POLL_INTERVAL_MS), pollSelector);
        evaluateSelector(this.getCommittedState());
        if (remainingMs <= 0 || this.areWaitsCancelled) cancelWait();
      };
      if (signal?.aborted) return resolve(null);
      this.listeners.add(listener);
      signal?.addEventListener("abort", cancelWait);
      pollSelector();
    });
  }

  /** `listener` must read the state synchronously, because it changes after the listener returns. */
  onCommit(listener: (commit: Commit) => void, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.listeners.add(listener);
    signal.addEventListener("abort", () => this.listeners.delete(listener));
  }

  /** Resolves when no command is pending or running. Null if the writer is idle. */
  get pendingWork(): Promise<void> | null {
    return this.workLoop;
  }

  /** Makes every current and future `waitUntil` resolve at its next poll. Abort the leader tasks first. */
  cancelWaits(): void {
    this.areWaitsCancelled = true;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.workLoop;
  }

  private getCommittedState(): LiveState | null {
    if (!this.state || this.inTransaction) return null;
    this.state.view.now = this.stateClock.getTime(this.state.tables.system.current);
    return this.state.view;
  }

  private async processJobs(): Promise<void> {
    do {
      await this.collectJobs();
      await this.commitBatch(this.pendingJobs.splice(0, MAX_BATCH_SIZE));
    } while (this.pendingJobs.length > 0);
    this.workLoop = null;
  }

  /**
   * Lets newly arrived requests join the batch. Node accepts one connection per event-loop iteration and
   * agents open one per call, so yielding only once would give each call its own commit.
   */
  private async collectJobs(): Promise<void> {
    const targetSize = TARGET_BATCH_SIZE[this.database.dialect];
    let previousCount: number;
    do {
      previousCount = this.pendingJobs.length;
      await new Promise((resolve) => setImmediate(resolve));
    } while (this.pendingJobs.length > previousCount && this.pendingJobs.length < targetSize);
  }

  private async commitBatch(jobs: Job[]): Promise<void> {
    let result: Awaited<ReturnType<Writer["runJobs"]>>;
    this.inTransaction = true;
    try {
      result = await this.database.transaction((db, revision) => this.runJobs(db, revision, jobs));
    } catch (error) {
      this.state = null;
      return await this.handleFailedBatch(jobs, error);
    } finally {
      this.inTransaction = false;
    }

    if (this.isFailing && result.changed) this.log.info("The database accepts writes again");
    if (result.changed) this.isFailing = this.hadOutage = false;
    const state = this.getCommittedState();
    const { events, savedBatches } = result.transaction;
    const changed = result.changed || result.reloaded;
    if (state) for (const listener of [...this.listeners]) listener({ state, changed, events, savedBatches });
    for (const respond of result.responders) respond();
  }

  private async runJobs(db: Db, revision: number, jobs: Job[]) {
    const currentState = this.state?.tables.system.current.revision === revision ? this.state : null;
    const state = currentState ?? (await this.syncState(db, revision));
    this.state = state;
    const { system } = state.tables;
    const time = this.stateClock.getTime(system.current);
    const { shiftTimestamps } = this;
    this.shiftTimestamps = null;
    const stepMs = shiftTimestamps ? this.stateClock.getWallClockStepMs(time) : 0;
    const transaction = new Transaction(state, this.database, db, time + stepMs, this.random);

    const responders: (() => void)[] = [];
    const initialChangeCount = transaction.changeCount;
    try {
      if (stepMs !== 0) {
        await shiftTimestamps?.(transaction.tx, stepMs);
        system.update({ clock_shift_ms: system.current.clock_shift_ms + stepMs });
        transaction.tx.emitEvent("clock_stepped", {}, { seconds: Math.round(stepMs / 1000) });
      }
      for (const job of this.iterateJobs(jobs, transaction.tx)) {
        const previousChangeCount = transaction.changeCount;
        try {
          const value = await job.command(transaction.tx);
          responders.push(() => job.resolve(value));
        } catch (error) {
          if (!(error instanceof AppError)) throw error;
          if (transaction.changeCount !== previousChangeCount) throw new RollbackError(error, job);
          responders.push(() => job.reject(error));
        }
        if (state.partitions.needsRefill) await transaction.refillPartitions();
      }
      // Restart the lease timeouts here: a full disk rejects only some writes, so the leader may not detect it.
      if (this.hadOutage && transaction.changeCount !== initialChangeCount)
        transaction.tx.system.update({ up_since: transaction.tx.now });
      return { transaction, responders, reloaded: !currentState, changed: await transaction.finish() };
    } catch (error) {
      throw error instanceof RollbackError ? error : new RollbackError(error);
    }
  }

  /** Yields `jobs`, then each conditional job that is due, appending it to `jobs` for a possible retry. */
  private *iterateJobs(jobs: Job[], state: LiveState): Generator<Job> {
    yield* jobs;
    for (const conditionalJob of this.conditionalJobs) {
      if (!conditionalJob.isDue(state)) continue;
      this.conditionalJobs.delete(conditionalJob);
      jobs.push(conditionalJob);
      yield conditionalJob;
    }
  }

  /** Applies the other replicas' commits from the journal, or reloads the state if they are unavailable. */
  private async syncState(db: Db, revision: number): Promise<LoadedState> {
    const { state } = this;
    if (!state) return loadLiveState(db);
    const cachedRevision = state.tables.system.current.revision;
    const commits = await this.database.getJournal()?.readChangeSets(db, cachedRevision, revision);
    if (!commits) return loadLiveState(db);
    for (const changeSet of commits)
      for (const [name, table] of Object.entries(state.tables))
        if (name in changeSet) table.applyChangeSet(changeSet[name]);
    await state.partitions.refill(db);
    return state;
  }

  /** Retries the batch without the failed command. A failed COMMIT may have succeeded, so is not retried. */
  private async handleFailedBatch(jobs: Job[], error: unknown): Promise<void> {
    if (error instanceof RollbackError && error.failedJob) {
      error.failedJob.reject(error.cause);
      return this.commitBatch(jobs.filter((job) => job !== error.failedJob));
    }
    if (error instanceof RollbackError && jobs.length > 1) {
      const middleIndex = Math.ceil(jobs.length / 2);
      await this.commitBatch(jobs.slice(0, middleIndex));
      return this.commitBatch(jobs.slice(middleIndex));
    }
    const cause = error instanceof RollbackError ? error.cause : error;
    if (!this.isFailing) this.log.error({ err: cause }, "Database transaction failed");
    this.isFailing = true;
    const isOutage = !(error instanceof RollbackError) || DISK_FULL_CODES.test(getSystemErrorCode(cause));
    this.hadOutage ||= isOutage;
    // Reads can also fail here, so the message must not mention a write.
    const message = isOutage
      ? "The database is unavailable or its disk is full; see the server log. Retry when it is fixed."
      : "The transaction failed; see the server log for the cause.";
    for (const job of jobs) job.reject(new AppError("unavailable", message, { cause }));
  }
}
