import { Group } from "@mantine/core";
import { useState } from "react";
import { NOTICE_MESSAGES } from "../../shared/reasons.ts";
import { api, type Outputs } from "../api/client.ts";
import { useStatus } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { ConfirmButton, DialogButton } from "../ui/action.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { formatValue, Snippet } from "../ui/evidence.tsx";
import { SmallButton } from "../ui/layout.tsx";
import { Banner } from "../ui/severity.tsx";

type Notice = Outputs["status"]["get"]["notices"][number];

const MAX_NOTICES = 2;

const getNoticeTitle = ({ kind, subject, count }: Notice) =>
  `${t(kind, { subject })}, ${t("cases", { count })}.`;

/** Plain text with times in UTC, to paste into a ticket. */
export function formatNotice(notice: Notice): string {
  const cases = notice.evidence.map((entry) =>
    Object.entries(entry)
      .map(([key, value]) => `${key}: ${formatValue(value) || "-"}`)
      .join("\n"),
  );
  return [`${getNoticeTitle(notice)}\n${notice.first_at} – ${notice.last_at}`, ...cases].join("\n\n");
}

export const EvidenceButton = ({ text }: { text: string }) => (
  <DialogButton label={tCommon("evidence")} minRole="viewer" size="compact-xs">
    {(close) => (
      <Dialog wide title={t("evidence")} onClose={close}>
        <Snippet text={text} />
      </Dialog>
    )}
  </DialogButton>
);

function NoticeBanner({ notice }: { notice: Notice }) {
  const actions = (
    <Group gap="xs">
      <EvidenceButton text={formatNotice(notice)} />
      <ConfirmButton
        label={t("dismiss")}
        minRole="operator"
        size="compact-xs"
        question={t("question")}
        description={`${getNoticeTitle(notice)} ${t("effect")}`}
        action={() => api.status.dismissNotice.mutate({ id: notice.id })}
      />
    </Group>
  );
  return (
    <Banner severity="warning" title={getNoticeTitle(notice)} actions={actions}>
      {NOTICE_MESSAGES[notice.kind][getLanguage()]}
    </Banner>
  );
}

/** Sorted by `count`, descending. Collapsed to MAX_NOTICES, because one fault can raise many notices. */
export function Notices() {
  const [expanded, setExpanded] = useState(false);
  const notices = useStatus().data?.notices.toSorted((a, b) => b.count - a.count) ?? [];
  const hiddenCount = expanded ? 0 : notices.length - MAX_NOTICES;
  return (
    <>
      {notices.slice(0, expanded ? undefined : MAX_NOTICES).map((notice) => (
        <NoticeBanner key={notice.id} notice={notice} />
      ))}
      {hiddenCount > 0 && (
        <Group>
          <SmallButton onClick={() => setExpanded(true)}>{t("more", { count: hiddenCount })}</SmallButton>
        </Group>
      )}
    </>
  );
}

const t = defineTexts({
  validator_self_check: ["Self-check on {{subject}}", "Self-check на {{subject}}"],
  validator_check: ["Checks on {{subject}}", "Проверки на {{subject}}"],
  check_never_passed: ["Advisory check {{subject}}", "Рекомендательная проверка {{subject}}"],
  check_unknown: ["Check {{subject}}", "Проверка {{subject}}"],
  overlapping_write: ["Overlapping writes", "Одновременная запись"],
  cloud_errors: ["Cloud errors", "Ошибки облака"],
  cases: {
    en: ["{{count, number}} case", "{{count, number}} cases"],
    ru: ["{{count, number}} случай", "{{count, number}} случая", "{{count, number}} случаев"],
  },
  more: {
    en: ["{{count}} more notice", "{{count}} more notices"],
    ru: ["Ещё {{count}} замечание", "Ещё {{count}} замечания", "Ещё {{count}} замечаний"],
  },
  evidence: ["Evidence for the cloud team", "Данные для команды облака"],
  dismiss: ["Dismiss", "Убрать"],
  question: ["Dismiss this notice?", "Убрать замечание?"],
  effect: [
    "Its evidence is deleted too. A new case raises it again.",
    "Его данные будут удалены. При новом случае оно появится снова.",
  ],
});
