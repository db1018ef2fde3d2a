/** Aggregates any number of rows into the bounded statistics of the HTML report. */

import { getAddressBlock, toNumber } from "../../shared/address.ts";
import { PrefixAggregator } from "../../shared/address-lists/prefixes.ts";
import { RESULTS } from "../../shared/contracts/common.ts";
import { isPassingResult } from "../../shared/contracts/limits.ts";
import type { ExportRow } from "./source.ts";

export const OUTCOMES = [...RESULTS, "pending"] as const;
export type Outcome = (typeof OUTCOMES)[number];
export type OutcomeCounts = Record<Outcome, number>;
type BlockCounts = { block: string; counts: OutcomeCounts };

const createEmptyCounts = (): OutcomeCounts => ({
  pass: 0,
  partial: 0,
  fail: 0,
  inconclusive: 0,
  skipped: 0,
  pending: 0,
});

/** Keeps the first items and counts them all. */
export class CappedList<Item> {
  readonly items: Item[] = [];
  total = 0;

  constructor(private readonly limit: number) {}

  add(item: Item): void {
    if (this.total++ < this.limit) this.items.push(item);
  }
}

export interface ReasonGroup {
  outcome: Outcome;
  reason: string;
  count: number;
  /** Explanations vary by address, so the group shows one example. */
  example: ExportRow;
}

export async function summarizeRows(pages: AsyncIterable<ExportRow[]>) {
  const totals = createEmptyCounts();
  const reasons = new Map<string, ReasonGroup>();
  const blocks = new CappedList<BlockCounts>(4096);
  const passingPrefixes = new CappedList<string>(5000);
  const partial = new CappedList<ExportRow>(1000);
  const failing = new CappedList<ExportRow>(1000);
  const aggregator = new PrefixAggregator();
  let current: BlockCounts = { block: "", counts: createEmptyCounts() };

  for await (const page of pages) {
    for (const row of page) {
      const outcome = row.result ?? "pending";
      const block = getAddressBlock(row.address);
      if (block !== current.block) {
        current = { block, counts: createEmptyCounts() };
        blocks.add(current);
      }
      totals[outcome]++;
      current.counts[outcome]++;
      if (row.reason && row.reason !== "passed") {
        const key = `${outcome} ${row.reason}`;
        const group = reasons.get(key) ?? { outcome, reason: row.reason, count: 0, example: row };
        group.count++;
        reasons.set(key, group);
      }
      if (outcome === "partial") partial.add(row);
      if (isPassingResult(outcome)) {
        for (const prefix of aggregator.add(toNumber(row.address))) passingPrefixes.add(prefix);
      } else if (outcome === "fail" || outcome === "inconclusive") {
        failing.add(row);
      }
    }
  }
  for (const prefix of aggregator.flush()) passingPrefixes.add(prefix);
  const sortedReasons = [...reasons.values()].sort((a, b) => b.count - a.count);
  return { totals, reasons: sortedReasons, blocks, passingPrefixes, partial, failing };
}
