/** One row of the benchmark's report. */
export interface Measurement {
  name: string;
  measured: string;
  /** The peer's result or the lower bound, as measured in the same run. */
  baseline?: string;
  target?: string;
  /** Omitted if there is no target. */
  met?: boolean;
}

/** `quick` selects small sizes, to test the benchmark itself. */
export type Benchmark = (options: { quick: boolean }) => Promise<Measurement[]>;

export function getPercentile(values: readonly number[], percent: number): number {
  const sorted = [...values].sort((a, b) => a - b);
  return sorted[Math.max(Math.ceil((sorted.length * percent) / 100) - 1, 0)] ?? Number.NaN;
}

export const formatInteger = (value: number): string => Math.round(value).toLocaleString("en");
export const formatRatio = (value: number): string => `${value.toFixed(2)}×`;
