/** What a scenario uses: the harness, the run's addresses, and the scheduling of faults. */
import { getAddressBlock, toAddress, toNumber } from "../../shared/address.ts";
import type { SlotAddress } from "../cloud/network.ts";
import { pickRandom } from "../random.ts";
import type { Harness } from "./harness.ts";
import type { Defect } from "./internet.ts";

export const FULL_SIZE = 8192;
/** The documentation ranges are too small, so addresses come from 198.18.0.0/15, which is reserved for benchmarks. */
const FIRST_ADDRESS = toNumber("198.18.0.0");
const MIN_BLOCKS = 8;
const DEFECTIVE_SHARE = 0.02;
const INJECTIONS_PER_ADDRESS = 0.05;
const MIN_INJECTIONS = 30;
/** A small run's outages are shorter, but long enough to exhaust an address's self-check attempts. */
const MIN_OUTAGE_SCALE = 0.3;

export interface Fault {
  setActive(isActive: boolean): void;
  /** While the fault is active a check may get no response or no confirmation, so `inconclusive` is correct. */
  allowsInconclusive?: boolean;
}

export class ScenarioContext {
  /** In the order of the run. */
  readonly addresses: string[];
  /** The slot of each address that a customer has attached. */
  readonly customerSlots = new Map<string, SlotAddress>();
  /** When `inconclusive` is correct. With a `portId`, only for addresses whose last attempt was on that port. */
  readonly inconclusivePeriods: { from: number; to: number; portId?: string }[] = [];
  private readonly active = new Map<Fault, () => void>();
  private pendingOutages: { doneCount: number; begin(): void }[] = [];

  constructor(
    readonly harness: Harness,
    size: number,
  ) {
    const perBlock = Math.min(256, Math.ceil(size / MIN_BLOCKS));
    this.addresses = Array.from({ length: size }, (_, index) =>
      toAddress(FIRST_ADDRESS + 256 * Math.floor(index / perBlock) + (index % perBlock)),
    );
    harness.cloud.addFloatingIps(this.addresses);

    const createDefects = (): Defect[] => [
      { kind: "blocked_inbound" },
      { kind: "blocked_at_site", site: this.pickItem(harness.sites).id },
      { kind: "blocked_by_target" },
      { kind: "unrouted" },
    ];
    const defective = this.sampleItems(this.addresses, Math.ceil(size * DEFECTIVE_SHARE));
    while (defective.length > 0) {
      for (const defect of createDefects()) {
        const address = defective.pop();
        if (address) harness.internet.defects.set(address, defect);
      }
    }
  }

  drawNumber(min: number, max: number): number {
    return min + this.harness.random() * (max - min);
  }

  pickItem<Item>(items: readonly Item[]): Item {
    return pickRandom(items, this.harness.random);
  }

  /** `count` distinct items. */
  sampleItems<Item>(items: readonly Item[], count: number): Item[] {
    const sampled = new Set<Item>();
    while (sampled.size < Math.min(count, items.length)) sampled.add(this.pickItem(items));
    return [...sampled];
  }

  /** Plants `defect` on the whole /24 at position `share` of the run, from 0 to 1. */
  plantBlock(share: number, defect: Defect): void {
    const block = getAddressBlock(this.addresses[Math.floor(share * this.addresses.length)] ?? "");
    for (const address of this.addresses)
      if (getAddressBlock(address) === block) this.harness.internet.defects.set(address, defect);
  }

  /** Activates `fault` until the run has finished. */
  activateFault(fault: Fault): void {
    const period = { from: this.harness.clock.now(), to: Number.POSITIVE_INFINITY };
    if (fault.allowsInconclusive) this.inconclusivePeriods.push(period);
    fault.setActive(true);
    this.active.set(fault, () => {
      period.to = this.harness.clock.now();
      fault.setActive(false);
      this.active.delete(fault);
    });
  }

  /** The outage begins when `share` of the addresses have a result. */
  scheduleOutage(fault: Fault, minutes: number, share = this.drawNumber(0.2, 0.5)): void {
    const size = this.addresses.length;
    const scale = Math.min(Math.max(size / FULL_SIZE, MIN_OUTAGE_SCALE), 1);
    const begin = () => {
      this.activateFault(fault);
      this.harness.clock.setTimer(minutes * 60_000 * scale, () => this.active.get(fault)?.());
    };
    this.pendingOutages.push({ doneCount: share * size, begin });
  }

  /** A fault that calls `inject` at random intervals with a mean of `seconds`. */
  createPeriodicFault(seconds: number, inject: () => void): Fault {
    let cancel = () => {};
    const scheduleNext = () => {
      cancel = this.harness.clock.setTimer(this.drawNumber(0, 2000 * seconds), () => {
        inject();
        scheduleNext();
      });
    };
    return { setActive: (isActive) => (isActive ? scheduleNext() : cancel()) };
  }

  /** A fault that calls `inject` in proportion to cloud writes, so that injections do not accumulate during a hold. */
  createWriteDrivenFault(inject: () => void): Fault {
    const { clock, cloud, random } = this.harness;
    // An address takes two writes.
    const share = Math.max(INJECTIONS_PER_ADDRESS, MIN_INJECTIONS / this.addresses.length) / 2;
    let active = false;
    cloud.on("write", () => {
      if (active && random() < share) clock.setTimer(this.drawNumber(0, 10_000), () => active && inject());
    });
    return {
      setActive(isActive) {
        active = isActive;
      },
    };
  }

  startDueOutages(doneCount: number): void {
    const due = this.pendingOutages.filter((outage) => outage.doneCount <= doneCount);
    this.pendingOutages = this.pendingOutages.filter((outage) => outage.doneCount > doneCount);
    for (const outage of due) outage.begin();
  }

  stopFaults(): void {
    this.pendingOutages = [];
    for (const stop of this.active.values()) stop();
  }
}
