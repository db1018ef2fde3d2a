import { Group } from "@mantine/core";
import type { Outputs } from "../api/client.ts";
import { useFormatReason } from "../api/queries.ts";
import { formatDuration } from "../i18n/format.ts";
import { defineTexts } from "../i18n/texts.ts";
import { Evidence } from "../ui/evidence.tsx";
import { type Severity, Tag } from "../ui/severity.tsx";

type CheckResult = Outputs["profiles"]["tryCheck"];

export const STATUS_SEVERITY: Record<CheckResult["status"], Severity> = {
  pass: "success",
  fail: "error",
  unknown: "unknown",
};

export const tCheck = defineTexts({
  pass: ["Passed", "Пройдена"],
  fail: ["Failed", "Не пройдена"],
  unknown: ["Unknown", "Неизвестно"],
  required: ["required", "обязательная"],
  advisory: ["advisory", "рекомендательная"],
  from: ["from {{site}}", "с площадки {{site}}"],
});

export const getCheckTitle = ({ id, site }: CheckResult) => (site ? `${id} ${tCheck("from", { site })}` : id);

export function CheckOutcome({ check }: { check: CheckResult }) {
  const formatReason = useFormatReason();
  const { kind, level, status, reason, duration_ms, evidence } = check;
  const details = [kind, tCheck(level), duration_ms !== null && formatDuration(duration_ms)];
  return (
    <div>
      <Group gap="2px 10px" mb={4}>
        <Tag severity={STATUS_SEVERITY[status]}>{tCheck(status)}</Tag>
        <strong>{getCheckTitle(check)}</strong>
        <span className="muted small">{details.filter(Boolean).join(" · ")}</span>
      </Group>
      {status !== "pass" && <p>{formatReason(reason)}</p>}
      <Evidence data={evidence} />
    </div>
  );
}

/** Lists non-passing checks first. */
export const Checks = ({ checks }: { checks: CheckResult[] }) => (
  <div className="rows">
    {checks
      .toSorted((a, b) => Number(a.status === "pass") - Number(b.status === "pass"))
      .map((check) => (
        <CheckOutcome key={`${check.id}/${check.site}`} check={check} />
      ))}
  </div>
);
