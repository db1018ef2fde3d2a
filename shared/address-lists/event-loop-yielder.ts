import { setImmediate } from "node:timers/promises";

/** An agent's request is delayed by up to one time slice for each of its round trips to PostgreSQL. */
const TIME_SLICE_MS = 4;
const STEPS_PER_CLOCK_READ = 64;

/** Lets a long loop yield to the event loop: `if (yielder.shouldYield()) await yielder.yield()`. */
export class EventLoopYielder {
  #steps = 0;
  #yieldedAt = performance.now();

  /** `steps` is the work done since the last call, where parsing one address is 1. */
  shouldYield(steps = 1): boolean {
    this.#steps += steps;
    if (this.#steps < STEPS_PER_CLOCK_READ) return false;
    this.#steps = 0;
    return performance.now() - this.#yieldedAt > TIME_SLICE_MS;
  }

  async yield(): Promise<void> {
    await setImmediate();
    this.#yieldedAt = performance.now();
  }
}
