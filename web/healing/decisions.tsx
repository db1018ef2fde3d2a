/** Self-healing decisions, and the escalations, faults and defects that need an operator. */
import { Group, NativeSelect, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import * as reasons from "../../shared/healing-reasons.ts";
import { api, type Inputs, MAX_PAGE, type Outputs, trpc } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { FormButton } from "../ui/action.tsx";
import type { GetField } from "../ui/dialog.tsx";
import { Evidence } from "../ui/evidence.tsx";
import { EmptyState, Panel, Timestamp } from "../ui/layout.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { Banner, type Severity, Tag, TimelineItem } from "../ui/severity.tsx";
import { KEEP_PREVIOUS_PAGE, Pager, usePaging } from "../ui/table.tsx";
import { tAction } from "./policy.tsx";

type Decision = Outputs["healing"]["decisions"]["list"]["items"][number];

const OPEN_FILTER = { ...MAX_PAGE, open: true };

interface ItemProps {
  severity: Severity;
  title: string;
  at: string;
  detail?: string | null;
  closeLabel: string;
  closeItem(note: string | undefined): Promise<unknown>;
  children: ReactNode;
}

function OpenItem({ severity, title, at, detail, closeLabel, closeItem, children }: ItemProps) {
  const submit = (getField: GetField) => closeItem(getField("note").trim() || undefined);
  const labels = { title, label: closeLabel, submitLabel: closeLabel };
  const action = (
    <FormButton {...labels} minRole="operator" size="xs" onSubmit={submit}>
      <p>{children}</p>
      <TextInput name="note" label={t("note")} maxLength={500} data-autofocus />
    </FormButton>
  );
  return (
    <Banner severity={severity} title={`${title}.`} actions={action}>
      {children}
      <p className="muted small">
        <Timestamp at={at} />
        {detail && ` · ${detail}`}
      </p>
    </Banner>
  );
}

export function OpenItems() {
  const escalations = useQuery(trpc.healing.escalations.list.queryOptions(OPEN_FILTER));
  const faults = useQuery(trpc.healing.faults.list.queryOptions(OPEN_FILTER));
  const defects = useQuery(trpc.healing.defects.list.queryOptions(OPEN_FILTER));
  return (
    <>
      <QueryView query={escalations} noSkeleton>
        {({ items }) =>
          items.map(({ id, reason, detail, owner, validator_id, blocking, raised_at }) => (
            <OpenItem
              key={id}
              severity="error"
              title={[t("escalation"), validator_id].filter(Boolean).join(": ")}
              at={raised_at}
              detail={[owner && t("owner", { owner }), detail].filter(Boolean).join(" · ")}
              closeLabel={t("acknowledge")}
              closeItem={(note) => api.healing.escalations.acknowledge.mutate({ id, note })}
            >
              {reasons.HEALING_MESSAGES[reason][getLanguage()]} {blocking && t("blocking")}
            </OpenItem>
          ))
        }
      </QueryView>
      <QueryView query={faults} noSkeleton>
        {({ items }) =>
          items.map(({ id, kind, detail, raised_at }) => (
            <OpenItem
              key={id}
              severity="error"
              title={t("reported")}
              at={raised_at}
              detail={detail}
              closeLabel={t("clear")}
              closeItem={(note) => api.healing.faults.clear.mutate({ id, note })}
            >
              {reasons.FAULT_MESSAGES[kind][getLanguage()]}
            </OpenItem>
          ))
        }
      </QueryView>
      <QueryView query={defects} noSkeleton>
        {({ items }) =>
          items.map(({ id, validator_id, decision_ids, last_at }) => (
            <OpenItem
              key={id}
              severity="warning"
              title={t("defect", { validator_id })}
              at={last_at}
              closeLabel={t("closeDefect")}
              closeItem={(note) => api.healing.defects.close.mutate({ id, note })}
            >
              {t("defectText", { actions: decision_ids.length })}
            </OpenItem>
          ))
        }
      </QueryView>
    </>
  );
}

const raiseFault = (getField: GetField) =>
  api.healing.faults.raise.mutate({
    kind: getField("kind") as Inputs["healing"]["faults"]["raise"]["kind"],
    detail: getField("detail"),
  });

export const ReportFault = () => (
  <FormButton label={t("report")} submitLabel={t("report")} minRole="operator" onSubmit={raiseFault}>
    <p>{t("reportEffect")}</p>
    <NativeSelect
      name="kind"
      label={t("kind")}
      data={(["reported", "suspected_intrusion"] as const).map((value) => ({ value, label: t(value) }))}
    />
    <TextInput name="detail" label={t("detail")} maxLength={500} required />
  </FormButton>
);

function getDecisionSeverity({ kind, outcome }: Decision): Severity {
  if (kind === "escalate" || outcome === "failed") return "error";
  if (outcome === "verified") return "success";
  return outcome && outcome !== "abandoned" ? "info" : "neutral";
}

function DecisionItem({ decision }: { decision: Decision }) {
  const { kind, reason, validator_id, action, outcome, outcome_reason } = decision;
  const { policy_version, detail, server_id, request_id } = decision;
  const titleParts = [reasons.DECISION_LABELS[kind][getLanguage()], action && tAction(action), validator_id];
  return (
    <TimelineItem severity={getDecisionSeverity(decision)}>
      <Group gap="xs">
        <strong>{titleParts.filter(Boolean).join(" · ")}</strong>
        {decision.mode === "observe" && <Tag severity="neutral">{t("observed")}</Tag>}
        <Timestamp muted at={decision.at} />
      </Group>
      <p>
        {reasons.HEALING_MESSAGES[reason][getLanguage()]}{" "}
        {outcome && reasons.RECOVERY_OUTCOME_MESSAGES[outcome][getLanguage()]}{" "}
        {outcome_reason && reasons.HEALING_MESSAGES[outcome_reason][getLanguage()]}
      </p>
      <details>
        <summary className="muted small">{tCommon("evidence")}</summary>
        <Evidence data={{ policy_version, detail, ...decision.evidence, server_id, request_id }} />
      </details>
    </TimelineItem>
  );
}

export function Decisions() {
  const paging = usePaging(null, 10);
  const query = useQuery(trpc.healing.decisions.list.queryOptions(paging.input, KEEP_PREVIOUS_PAGE));
  return (
    <Panel title={t("decisions")}>
      <QueryView query={query}>
        {({ items, next_cursor }) =>
          items.length === 0 ? (
            <EmptyState>{t("noDecisions")}</EmptyState>
          ) : (
            <>
              <ol className="timeline">
                {items.map((decision) => (
                  <DecisionItem key={decision.id} decision={decision} />
                ))}
              </ol>
              <Pager paging={paging} nextCursor={next_cursor} />
            </>
          )
        }
      </QueryView>
    </Panel>
  );
}

const t = defineTexts({
  note: ["Note for the record", "Комментарий для журнала"],
  escalation: ["Escalation", "Эскалация"],
  owner: ["Owner: {{owner}}", "Ответственный: {{owner}}"],
  blocking: [
    "Nothing more is tried until this is acknowledged.",
    "Пока эскалация не принята, новых действий не будет.",
  ],
  acknowledge: ["Acknowledge", "Принять"],
  reported: ["Integrity fault", "Нарушение целостности"],
  suspected_intrusion: ["Suspected intrusion", "Подозрение на вторжение"],
  clear: ["Clear", "Снять"],
  defect: ["Defect: {{validator_id}}", "Дефект: {{validator_id}}"],
  defectText: [
    "A recovery does not fix the cause, so this stays open until a person closes it. Actions so far: {{actions}}.",
    "Восстановление не устраняет причину, поэтому дефект закрывает человек. Действий по нему: {{actions}}.",
  ],
  closeDefect: ["Close the defect", "Закрыть дефект"],
  report: ["Report a fault", "Сообщить о нарушении"],
  reportEffect: [
    "Self-healing does nothing until a person clears it.",
    "Самовосстановление остановится, пока нарушение не снимет человек.",
  ],
  kind: ["Kind", "Вид"],
  detail: ["What you saw", "Что вы заметили"],
  decisions: ["Decisions", "Решения"],
  noDecisions: ["There has been nothing to decide.", "Решать пока было нечего."],
  observed: ["Observed only", "Только наблюдение"],
});
