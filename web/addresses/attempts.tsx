import type { Outputs } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { formatDuration } from "../i18n/format.ts";
import { defineTexts } from "../i18n/texts.ts";
import { DescriptionList, Timestamp } from "../ui/layout.tsx";
import { tState } from "../ui/results.tsx";
import { type Severity, TimelineItem } from "../ui/severity.tsx";
import { Checks, STATUS_SEVERITY } from "./checks.tsx";

export type Cycle = Outputs["registry"]["get"]["cycles"][number];
type Attempt = Cycle["attempts"][number];

const NEUTRAL_OUTCOMES = ["in_use", "not_in_cloud", "cancelled", "interrupted", "network_unreachable"];

function getAttemptSeverity({ outcome, checks }: Attempt): Severity {
  if (!outcome) return "info";
  if (outcome !== "checked") return NEUTRAL_OUTCOMES.includes(outcome) ? "neutral" : "warning";
  const statuses = checks.map(({ status }) => status);
  const worstStatus = (["fail", "unknown"] as const).find((status) => statuses.includes(status));
  return STATUS_SEVERITY[worstStatus ?? "pass"];
}

function summarizeAttempt({ outcome, state, checks, seen_address }: Attempt): string {
  if (!outcome) return state === "closed" ? "" : tState(state);
  if (outcome === "self_check_failed" || outcome === "self_check_ceiling")
    return `${tOutcome(outcome)} ${seen_address ? t("seenAddress", { seen_address }) : t("noEchoResponse")}`;
  const failedIds = new Set(checks.filter(({ status }) => status === "fail").map(({ id }) => id));
  return `${tOutcome(outcome)} ${failedIds.size ? t("failedChecks", { ids: [...failedIds].join(", ") }) : ""}`;
}

const formatElapsed = (from: string | null, to: string | null) =>
  from && to && formatDuration(Date.parse(to) - Date.parse(from));

export const Attempts = ({ attempts }: { attempts: Attempt[] }) => (
  <ol className="timeline">
    {attempts.map((attempt) => (
      <TimelineItem key={attempt.id} severity={getAttemptSeverity(attempt)}>
        <p>
          <strong>{t("title", { validator: attempt.validator_id })}</strong>{" "}
          <Timestamp muted at={attempt.started_at} />
        </p>
        <p>{summarizeAttempt(attempt)}</p>
        <details>
          <summary className="muted small">{tCommon("evidence")}</summary>
          <div className="rows">
            <DescriptionList
              items={[
                [t("number"), attempt.number && t("numbered", { number: attempt.number })],
                [t("detail"), attempt.detail],
                [tCommon("slot"), attempt.fixed_ip],
                [t("floatingIp"), attempt.floating_ip_id],
                [t("requests"), attempt.request_ids.join(", ")],
                [tPhase("attach"), formatElapsed(attempt.started_at, attempt.attached_at)],
                [tPhase("self_check"), formatElapsed(attempt.attached_at, attempt.self_checked_at)],
                [tPhase("checks"), formatElapsed(attempt.self_checked_at, attempt.ended_at)],
                [tPhase("release"), formatElapsed(attempt.ended_at, attempt.closed_at)],
              ]}
            />
            {attempt.checks.length > 0 && <Checks checks={attempt.checks} />}
          </div>
        </details>
      </TimelineItem>
    ))}
  </ol>
);

export const tPhase = defineTexts<Outputs["analytics"]["summary"]["phases"][number]["phase"]>({
  attach: ["Attach", "Привязка"],
  self_check: ["Self-check", "Self-check"],
  checks: ["Checks", "Проверки"],
  release: ["Release", "Освобождение"],
});

const tOutcome = defineTexts<NonNullable<Attempt["outcome"]>>({
  checked: [
    "Traffic left by the address, and the checks ran.",
    "Трафик вышел с этого адреса, проверки выполнены.",
  ],
  self_check_failed: ["The self-check failed.", "Self-check провалился."],
  self_check_ceiling: [
    "The self-check failed, which reached the ceiling.",
    "Self-check провалился, достигнут потолок.",
  ],
  attach_error: ["The cloud did not attach the address.", "Облако не привязало адрес."],
  lease_expired: ["The lease expired.", "Истёк срок аренды."],
  validator_lost: ["The validator was lost.", "Связь с валидатором потеряна."],
  interrupted: ["It was interrupted, and counts against nothing.", "Попытка прервана и не засчитана."],
  cloud_error: [
    "The cloud failed the attach, which does not count against the address.",
    "Привязка завершилась ошибкой облака; адресу она не засчитана.",
  ],
  network_unreachable: [
    "This validator's router does not reach the address's external network.",
    "Маршрутизатору этого валидатора недоступна внешняя сеть адреса.",
  ],
  in_use: ["Someone else uses the address.", "Адрес кем-то используется."],
  not_in_cloud: ["The cloud has no such floating IP.", "В облаке нет такого плавающего IP."],
  cancelled: ["It was cancelled.", "Попытка отменена."],
});

const t = defineTexts({
  title: ["Attempt on {{validator}}", "Попытка на {{validator}}"],
  number: ["Number", "Номер"],
  numbered: [
    "{{number}}, counted over all of this address's cycles",
    "{{number}}, по счёту за все циклы этого адреса",
  ],
  seenAddress: ["The echo saw {{seen_address}}.", "Echo-сервис увидел {{seen_address}}."],
  noEchoResponse: ["No echo answered.", "Ни один echo-сервис не ответил."],
  failedChecks: ["Failed: {{ids}}.", "Не пройдены: {{ids}}."],
  detail: ["Detail", "Подробности"],
  floatingIp: ["Floating IP id", "ID плавающего IP"],
  requests: ["Cloud requests", "Запросы к облаку"],
});
