import type { Outputs } from "../api/client.ts";
import { formatNumber, formatPercent } from "../i18n/format.ts";
import { defineTexts } from "../i18n/texts.ts";
import { type Severity, SeverityIcon, Tag } from "./severity.tsx";

export type ResultCounts = Outputs["runs"]["get"]["results"];
export type Result = keyof ResultCounts;
export type AddressState = Outputs["ips"]["get"]["state"];

const RESULT_SEVERITY: Record<Result, Severity> = {
  pass: "success",
  partial: "warning",
  fail: "error",
  inconclusive: "unknown",
  skipped: "neutral",
};

export const tResult = defineTexts<Result>({
  pass: ["Pass", "Годен"],
  partial: ["Partial", "С оговоркой"],
  fail: ["Fail", "Не годен"],
  inconclusive: ["Inconclusive", "Не определён"],
  skipped: ["Skipped", "Пропущен"],
});
export const RESULTS = tResult.keys;

export const tState = defineTexts<AddressState>({
  queued: ["Queued", "В очереди"],
  attaching: ["Attaching", "Привязка"],
  self_check: ["Self-check", "Self-check"],
  checking: ["Checking", "Проверка"],
  releasing: ["Releasing", "Освобождение"],
  done: ["Done", "Завершён"],
});

export const getResultSeverity = (result: Result | null): Severity =>
  result ? RESULT_SEVERITY[result] : "info";
export const formatResult = (result: Result | null) => (result ? tResult(result) : t("pending"));
export const sumCounts = (counts: ResultCounts) => RESULTS.reduce((sum, result) => sum + counts[result], 0);

/** Shows `result`, or `state` if there is no result yet. */
export const ResultTag = ({ result, state }: { result: Result | null; state?: AddressState }) => (
  <Tag severity={getResultSeverity(result)}>{!result && state ? tState(state) : formatResult(result)}</Tag>
);

export interface Segment {
  severity: Severity;
  label: string;
  value: number;
}

export const toSegments = (counts: ResultCounts): Segment[] =>
  RESULTS.map((key) => ({ severity: RESULT_SEVERITY[key], label: tResult(key), value: counts[key] }));

export const formatSegments = (segments: Segment[]) =>
  segments.flatMap(({ label, value }) => (value ? `${label}: ${formatNumber(value)}` : [])).join(", ");

/** Flex items, each sized by its `value` as a fraction of `total`. */
export const Segments = ({ segments, total }: { segments: Segment[]; total: number }) =>
  segments
    .filter(({ value }) => value > 0)
    .map(({ severity, label, value }) => {
      const flexBasis = `${(value / total) * 100}%`;
      return <span key={label} className="segment" data-severity={severity} style={{ flexBasis }} />;
    });

export function Bar({ segments, total, large }: { segments: Segment[]; total: number; large?: boolean }) {
  const label = formatSegments(segments) || "0";
  return (
    <div className="bar" data-large={large} role="img" aria-label={label} title={label}>
      <Segments segments={segments} total={total} />
    </div>
  );
}

export const ShareBar = ({ severity, value, total }: Omit<Segment, "label"> & { total: number }) => (
  <Bar segments={[{ severity, label: formatPercent(value, total), value }]} total={total} />
);

export const Legend = ({ results = RESULTS }: { results?: (Result | null)[] }) => (
  <ul className="legend">
    {results.map((result) => (
      <li key={result}>
        <span className="cell" data-severity={getResultSeverity(result)}>
          <SeverityIcon severity={getResultSeverity(result)} />
        </span>
        {formatResult(result)}
      </li>
    ))}
  </ul>
);

const t = defineTexts({ pending: ["No result yet", "Ещё нет результата"] });
