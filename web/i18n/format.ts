import { getLanguage } from "./texts.ts";

export const formatNumber = (value: number): string =>
  value.toLocaleString(getLanguage(), { maximumFractionDigits: value < 10 ? 1 : 0 });

export const formatPercent = (count: number, total: number): string =>
  // Round down, so that 100% appears only when `count` equals `total`.
  (total ? Math.floor((100 * count) / total) / 100 : 0).toLocaleString(getLanguage(), { style: "percent" });

const UNITS_MS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

export function formatDuration(ms: number): string {
  const [unit, unitMs] = UNITS_MS.find(([, unitMs]) => ms >= unitMs) ?? ["millisecond", 1];
  return (ms / unitMs).toLocaleString(getLanguage(), {
    style: "unit",
    unit,
    maximumFractionDigits: unitMs > 1 ? 1 : 0,
  });
}

/** Uses the browser's time zone. Omits the date for today and the year for the current year. */
export function formatTime(iso: string, precision: "second" | "minute" = "second"): string {
  const [date, now] = [new Date(iso), new Date()];
  return date.toLocaleString(getLanguage(), {
    ...(date.toDateString() !== now.toDateString() && { day: "numeric", month: "short" }),
    ...(date.getFullYear() !== now.getFullYear() && { year: "numeric" }),
    hour: "2-digit",
    minute: "2-digit",
    ...(precision === "second" && { second: "2-digit" }),
    hourCycle: "h23",
  });
}
