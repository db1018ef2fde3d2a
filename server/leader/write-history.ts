/**
 * Decides whether an error without a specific cause (a 5xx, a timeout) is due to an address or a slot.
 *
 * Each failure is compared with the other writes since the same subject last failed: if a share `p` of them all
 * failed, the subject had the probability `p` of being one of those. The product over its consecutive failures
 * bounds the probability that it fails only as often as everything else does, at any error rate.
 */

/** The number of recent writes that a failure is compared with. */
const SAMPLE_COUNT = 20;
/** Reached by 5 failures with 20 accepted writes before each, or by 20 failures with 1 before each. */
const MAX_CHANCE_PROBABILITY = 1e-6;
/** An outage is one burst of errors. This many bursts in the samples indicate intermittent errors. */
const MIN_INTERMITTENT_BURSTS = 3;

interface FailureSeries {
  failureCount: number;
  chanceProbability: number;
  /** `totalSampleCount` after its latest failure. */
  lastSampleNumber: number;
}

export interface Attribution {
  /** What the error is attributed to, if anything. */
  cause: "address" | "slot" | null;
  /** The number of consecutive failures on the slot, regardless of cause. */
  slotFailureCount: number;
  isIntermittent: boolean;
}

/** In memory only: a new leader starts without samples, which only delays an attribution. */
export class WriteHistory {
  /** True for a failure. Retries are not sampled, so that failing addresses do not inflate the error rate. */
  private readonly samples: boolean[] = [];
  private totalSampleCount = 0;
  private readonly addresses = new Map<string, FailureSeries>();
  private readonly slots = new Map<string, FailureSeries>();

  /** `slotId` is set only for an attach. */
  recordSuccess(address: string, slotId?: string): void {
    if (!this.addresses.delete(address)) this.addSample(false);
    if (slotId) this.slots.delete(slotId);
  }

  recordFailure(address: string, slotId?: string): Attribution {
    const isRetry = this.addresses.has(address);
    // A repeated failure of an address is not evidence against the slot.
    const isSlotAtFault = slotId !== undefined && this.extendSeries(this.slots, slotId, !isRetry, !isRetry);
    const slot = slotId === undefined ? undefined : this.slots.get(slotId);
    const isSlotKnownBad = (slot?.chanceProbability ?? 1) < MAX_CHANCE_PROBABILITY;
    const isAddressAtFault = this.extendSeries(this.addresses, address, !isSlotKnownBad, !isRetry);
    if (!isRetry) this.addSample(true);

    const burstCount = this.samples.filter((failed, index) => failed && !this.samples[index - 1]).length;
    return {
      cause: isSlotAtFault ? "slot" : isAddressAtFault ? "address" : null,
      slotFailureCount: slot?.failureCount ?? 0,
      isIntermittent: burstCount >= MIN_INTERMITTENT_BURSTS,
    };
  }

  clearAddresses(): void {
    this.addresses.clear();
  }

  /** True if the series is unlikely to be chance, and this failure adds to its evidence. */
  private extendSeries(
    allSeries: Map<string, FailureSeries>,
    key: string,
    isEvidence: boolean,
    isSample: boolean,
  ): boolean {
    const previous = allSeries.get(key);
    const newSampleCount = this.totalSampleCount - (previous?.lastSampleNumber ?? 0);
    const otherSamples = isEvidence && newSampleCount > 0 ? this.samples.slice(-newSampleCount) : [];
    const failureShare = (otherSamples.filter(Boolean).length + 1) / (otherSamples.length + 1);
    const chanceProbability = (previous?.chanceProbability ?? 1) * failureShare;
    allSeries.set(key, {
      failureCount: (previous?.failureCount ?? 0) + 1,
      chanceProbability,
      lastSampleNumber: this.totalSampleCount + Number(isSample),
    });
    return failureShare < 1 && chanceProbability < MAX_CHANCE_PROBABILITY;
  }

  private addSample(failed: boolean): void {
    this.totalSampleCount++;
    if (this.samples.push(failed) > SAMPLE_COUNT) this.samples.shift();
  }
}
