import type { Clock, Random } from "../../shared/clock.ts";

/** A fixed duration in ms, or its minimum and maximum. */
export type Delay = number | readonly [number, number];

export interface Delays {
  readMs: Delay;
  attachMs: Delay;
  detachMs: Delay;
  /** From an attach until traffic egresses by the address. */
  switchOnMs: Delay;
  /** From a detach until it no longer does. */
  switchOffMs: Delay;
  /** From a routing change until `status` is updated, which increments the revision. */
  statusMs: Delay;
  rebootMs: Delay;
  rebuildMs: Delay;
}

/** As seen on Neutron 21 with its L3 agent. Nova's two times are plausible values, not measurements. */
export const REAL_DELAYS: Delays = {
  readMs: 25,
  attachMs: 360,
  detachMs: 220,
  switchOnMs: [1500, 4300],
  switchOffMs: [3000, 8000],
  statusMs: [200, 1300],
  rebootMs: 20_000,
  rebuildMs: 60_000,
};

/** Samples the cloud's delays and tracks its timers, so that `stop` can cancel them. */
export class DelayScheduler {
  private readonly cancels = new Set<() => void>();

  constructor(
    readonly clock: Clock,
    private readonly random: Random,
    private readonly delays: Partial<Delays>,
  ) {}

  sampleDelay(name: keyof Delays): number {
    const delay = this.delays[name] ?? 0;
    return typeof delay === "number" ? delay : Math.round(delay[0] + this.random() * (delay[1] - delay[0]));
  }

  /** With no delay the callback runs synchronously, so the clock need not advance. */
  after(ms: number, callback: () => void): void {
    if (ms <= 0) return void callback();
    const cancel = this.clock.setTimer(ms, () => {
      this.cancels.delete(cancel);
      callback();
    });
    this.cancels.add(cancel);
  }

  stop(): void {
    for (const cancel of this.cancels) cancel();
    this.cancels.clear();
  }
}
