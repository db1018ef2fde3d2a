import { setImmediate } from "node:timers/promises";
import type { Clock } from "../shared/clock.ts";

const START_TIME = Date.UTC(2030, 0, 1);

interface Timer {
  dueAt: number;
  callback: () => void;
}

/** A clock that advances only when `advance` is called. */
export class VirtualClock implements Clock {
  /** Waits for the work that timers started. Override it if that takes more than one event-loop iteration. */
  waitUntilIdle: () => Promise<unknown> = setImmediate;
  /** Change it to step the wall clock. Timers and `monotonicNow` are not affected. */
  wallClockOffsetMs = 0;
  private time = START_TIME;
  private readonly timers = new Set<Timer>();

  /** Due times are rounded up to `resolutionMs`. A coarse resolution batches timers, which is much faster. */
  constructor(private readonly resolutionMs = 1) {}

  now(): number {
    return this.time + this.wallClockOffsetMs;
  }

  monotonicNow(): number {
    return this.time - START_TIME;
  }

  setTimer(ms: number, callback: () => void): () => void {
    const dueAt = Math.ceil((this.time + Math.max(ms, 0)) / this.resolutionMs) * this.resolutionMs;
    const timer = { dueAt, callback };
    this.timers.add(timer);
    return () => this.timers.delete(timer);
  }

  /** Fires every due timer in order, and calls `afterStep` once the work of each instant has finished. */
  async advance(ms: number, afterStep?: () => void): Promise<void> {
    const end = this.time + ms;
    await this.waitUntilIdle();
    for (let dueAt = this.getNextDueTime(); dueAt <= end; dueAt = this.getNextDueTime()) {
      this.time = Math.max(this.time, dueAt);
      for (const timer of [...this.timers]) {
        if (timer.dueAt <= dueAt && this.timers.delete(timer)) timer.callback();
      }
      await this.waitUntilIdle();
      afterStep?.();
    }
    this.time = end;
  }

  private getNextDueTime(): number {
    let next = Number.POSITIVE_INFINITY;
    for (const { dueAt } of this.timers) next = Math.min(next, dueAt);
    return next;
  }
}
