import type { Clock } from "../../shared/clock.ts";
import type { System } from "./rows.ts";

/** A smaller difference from the wall clock is left uncorrected. */
const MAX_WALL_CLOCK_DIFFERENCE_MS = 1000;

type StoredTime = Pick<System, "committed_at" | "clock_shift_ms">;

/**
 * The time that the scheduler uses and rows store, in milliseconds since the epoch. It advances with the
 * monotonic clock, so a wall-clock step changes no duration. A step is applied only through `clock_shift_ms`,
 * which is committed together with the same shift of every live timestamp.
 */
export class StateClock {
  /** The state time minus `clock_shift_ms` and the monotonic time. */
  private offsetMs: number | undefined;

  constructor(private readonly clock: Clock) {}

  /** Never less than `committed_at`, which another process may have set from a different wall clock. */
  getTime({ committed_at, clock_shift_ms }: StoredTime): number {
    const baseMs = this.clock.monotonicNow() + clock_shift_ms;
    this.offsetMs = Math.max(this.offsetMs ?? this.clock.now() - baseMs, committed_at - baseMs);
    return baseMs + this.offsetMs;
  }

  /** The shift that makes `time` equal to the wall clock, or 0 if the difference is within the tolerance. */
  getWallClockStepMs(time: number): number {
    const stepMs = this.clock.now() - time;
    return Math.abs(stepMs) > MAX_WALL_CLOCK_DIFFERENCE_MS ? stepMs : 0;
  }
}
