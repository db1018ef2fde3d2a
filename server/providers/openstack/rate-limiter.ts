import pLimit from "p-limit";
import { type Clock, sleep } from "../../../shared/clock.ts";

const FIRST_INTERVAL_MS = 50;
/** For a 429 without `Retry-After`. With the header, its value bounds the interval. */
const MAX_INTERVAL_MS = 10_000;
/** Below this the calls are no longer spaced. */
const MIN_INTERVAL_MS = 2;
/** About 35 accepted calls undo one doubling, so about 3 % of calls probe the limit and get 429. */
const INTERVAL_DECAY = 0.98;
/** The interval also shrinks with time, so that an old rate limit does not slow a later run. */
const INTERVAL_HALF_LIFE_MS = 60_000;

/** Adapts the call rate: each 429 halves it, and each accepted call increases it slightly. */
export class RateLimiter {
  private readonly queue = pLimit(1);
  private intervalMs = 0;
  private permittedAt = Number.NEGATIVE_INFINITY;
  private loweredAt = Number.NEGATIVE_INFINITY;
  private resumeAt = Number.NEGATIVE_INFINITY;
  private rejectedSince: number | null = null;

  constructor(private readonly clock: Clock) {}

  /** The time that is left of the latest `Retry-After`. */
  getPauseMs(): number {
    return Math.max(this.resumeAt - this.clock.monotonicNow(), 0);
  }

  /** The time from the first of the current consecutive 429 responses to the end of the pause. */
  getOutageMs(): number {
    const now = this.clock.monotonicNow();
    return now - (this.rejectedSince ?? now) + this.getPauseMs();
  }

  /** Resolves, in the order of the calls, when the next call may be sent or the signal has aborted. */
  acquirePermit(signal: AbortSignal): Promise<void> {
    const getWaitMs = (): number =>
      Math.max(this.permittedAt + this.getIntervalMs(), this.resumeAt) - this.clock.monotonicNow();
    return this.queue(async () => {
      while (getWaitMs() > 0 && !signal.aborted) await sleep(this.clock, getWaitMs(), signal);
      this.permittedAt = this.clock.monotonicNow();
    });
  }

  pause(durationMs: number): void {
    this.resumeAt = Math.max(this.resumeAt, this.clock.monotonicNow() + durationMs);
  }

  recordAcceptance(): void {
    this.rejectedSince = null;
    this.intervalMs = this.intervalMs < MIN_INTERVAL_MS ? 0 : this.intervalMs * INTERVAL_DECAY;
  }

  recordRejection(sentAt: number, retryAfterMs: number): void {
    const now = this.clock.monotonicNow();
    this.rejectedSince ??= now;
    // Calls that were in flight together were sent at one rate, so they lower it once.
    if (sentAt <= this.loweredAt) return;
    const maxIntervalMs = retryAfterMs > 0 ? retryAfterMs : MAX_INTERVAL_MS;
    this.intervalMs = Math.min(Math.max(2 * this.getIntervalMs(), FIRST_INTERVAL_MS), maxIntervalMs);
    this.loweredAt = now;
  }

  private getIntervalMs(): number {
    const ageMs = this.clock.monotonicNow() - this.loweredAt;
    return Math.round(this.intervalMs * 2 ** (-ageMs / INTERVAL_HALF_LIFE_MS));
  }
}
