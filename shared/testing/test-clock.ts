import { vi } from "vitest";
import { VirtualClock } from "../../lab/virtual-clock.ts";

/** A virtual clock for code that also does real I/O, and so sets its timers at unpredictable real times. */
export class TestClock extends VirtualClock {
  private readonly pending = new Set<{ ms: number }>();

  override setTimer(ms, callback) {
    const timer = { ms };
    this.pending.add(timer);
    const cancel = super.setTimer(ms, () => this.pending.delete(timer) && callback());
    return () => this.pending.delete(timer) && cancel();
  }

  hasTimer(ms) {
    return [...this.pending].some((timer) => timer.ms === ms);
  }

  waitForTimer(ms) {
    return vi.waitUntil(() => this.hasTimer(ms), { timeout: 15_000, interval: 1 });
  }

  /** Waits until a timer of exactly `ms` is set, and advances the clock by `ms`. */
  async expireTimer(ms) {
    await this.waitForTimer(ms);
    await this.advance(ms);
  }
}
