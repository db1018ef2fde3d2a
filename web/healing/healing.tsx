import { useQuery } from "@tanstack/react-query";
import { HEALING_STATISTIC_LABELS, PRECONDITION_MESSAGES } from "../../shared/healing-reasons.ts";
import { api, type Outputs, trpc } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { formatDuration, formatNumber, formatTime } from "../i18n/format.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { ActionButton } from "../ui/action.tsx";
import { Page, Panel, Stat, Stats } from "../ui/layout.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { Banner, Tag } from "../ui/severity.tsx";
import { Table } from "../ui/table.tsx";
import { Decisions, OpenItems, ReportFault } from "./decisions.tsx";
import { PolicyDescription, tMode, Versions, WorksheetButton } from "./policy.tsx";

type Status = Outputs["healing"]["status"];
type Statistic = keyof Status["figures"]["off"];

function DisabledBanner({ switches: { button, variable, file }, policy }: Status) {
  const reasons = [
    button && t("byButton", { by: button.by, at: formatTime(button.at) }),
    variable && t("byVariable"),
    file && t("byFile"),
  ].filter(Boolean);
  if (reasons.length === 0) return !policy && <Banner severity="neutral">{t("noPolicy")}</Banner>;
  return (
    <Banner severity="warning" title={t("switchedOff")}>
      {reasons.join(" ")}
    </Banner>
  );
}

const CurrentStatus = ({ mode, budget, preconditions, silent_validators }: Status) => (
  <Panel title={t("now")}>
    <Stats>
      <Stat label={t("mode")}>{tMode(mode)}</Stat>
      {budget && (
        <Stat label={t("budget")}>{tCommon("outOf", { value: budget.left, total: budget.max_actions })}</Stat>
      )}
      {budget?.next_action_at && <Stat label={t("nextAction")}>{formatTime(budget.next_action_at)}</Stat>}
    </Stats>
    {silent_validators.length > 0 && (
      <Banner severity="warning">{t("unresponsive", { ids: silent_validators.join(", ") })}</Banner>
    )}
    <Table
      label={t("precondition")}
      rows={preconditions}
      getKey={({ id }) => id}
      columns={[
        {
          title: t("precondition"),
          kind: "text",
          render: ({ id, detail }) => (
            <>
              {PRECONDITION_MESSAGES[id][getLanguage()]}
              {detail && <p className="muted">{detail}</p>}
            </>
          ),
        },
        {
          title: t("satisfied"),
          render: ({ ok }) => <Tag severity={ok ? "success" : "error"}>{t(ok ? "yes" : "no")}</Tag>,
        },
      ]}
    />
  </Panel>
);

/** Hidden in other modes, where 0 would wrongly suggest that no action would have been taken. */
const ENFORCE_ONLY: Statistic[] = ["actions", "verified_recoveries", "failed_recoveries", "escalations"];

const Statistics = ({ figures }: Status) => (
  <Panel title={t("statistics")} note={t("statisticsNote")}>
    <Table
      responsive
      label={t("statistics")}
      rows={Object.keys(HEALING_STATISTIC_LABELS) as Statistic[]}
      getKey={(statistic) => statistic}
      columns={[
        {
          title: t("statistic"),
          kind: "text",
          render: (key) => HEALING_STATISTIC_LABELS[key][getLanguage()],
        },
        ...tMode.keys.map((mode) => ({
          title: tMode(mode),
          kind: "number" as const,
          render(statistic: Statistic) {
            if (mode !== "enforce" && ENFORCE_ONLY.includes(statistic)) return "—";
            const value = figures[mode][statistic];
            const isDuration = value && statistic.endsWith("seconds");
            return isDuration ? formatDuration(value * 1000) : formatNumber(value);
          },
        })),
      ]}
    />
  </Panel>
);

export function HealingPage() {
  // Poll, because budgets and preconditions change over time without a server event.
  const query = useQuery(trpc.healing.status.queryOptions(undefined, { refetchInterval: 5000 }));
  const actions = query.data && (
    <>
      <ReportFault />
      {query.data.switches.button ? (
        <ActionButton label={t("switchOn")} minRole="admin" action={() => api.healing.switchOn.mutate()} />
      ) : (
        <ActionButton
          label={t("switchOff")}
          minRole="operator"
          variant={query.data.policy ? "filled" : "default"}
          color="red"
          action={() => api.healing.switchOff.mutate()}
        />
      )}
    </>
  );
  return (
    <Page title={tCommon("healing")} note={t("note")} actions={actions}>
      <QueryView query={query}>
        {(status) => (
          <>
            <DisabledBanner {...status} />
            <OpenItems />
            {status.policy && (
              <div className="columns">
                <Panel
                  title={t("policy", { version: status.policy.version })}
                  actions={<WorksheetButton version={status.policy.version} size="xs" />}
                >
                  <PolicyDescription version={status.policy} />
                </Panel>
                <CurrentStatus {...status} />
              </div>
            )}
            <Versions activeVersion={status.policy} />
            <div className="columns">
              <Decisions />
              <Statistics {...status} />
            </div>
          </>
        )}
      </QueryView>
    </Page>
  );
}

const t = defineTexts({
  note: [
    "Recovers a validator whose agent has stopped responding, verifies that it works, and stops at set limits.",
    "Восстанавливает замолчавший валидатор, убеждается, что он работает, и вовремя останавливается.",
  ],
  noPolicy: [
    "No policy is in force, so nothing is done. Begin with a version that only observes.",
    "Действующей политики нет, поэтому ничего не делается. Начните с версии в режиме наблюдения.",
  ],
  switchOff: ["Switch off", "Выключить"],
  switchOn: ["Switch on", "Включить"],
  switchedOff: ["Self-healing is switched off.", "Самовосстановление выключено."],
  byButton: ["{{by}} pressed the button at {{at}}.", "Кнопка нажата в {{at}} ({{by}})."],
  byVariable: ["The server has IPVET_HEALING=off.", "На сервере задано IPVET_HEALING=off."],
  byFile: ["The data directory contains the file healing.off.", "В каталоге данных лежит файл healing.off."],
  policy: ["The policy, version {{version}}", "Политика, версия {{version}}"],
  now: ["Now", "Сейчас"],
  mode: ["Mode", "Режим"],
  budget: ["Actions left", "Осталось действий"],
  nextAction: ["Next allowed at", "Следующее не раньше"],
  unresponsive: ["Silent: {{ids}}", "Молчат: {{ids}}"],
  precondition: ["Precondition", "Условие"],
  satisfied: ["Holds", "Выполнено"],
  yes: ["Yes", "Да"],
  no: ["No", "Нет"],
  statistics: ["Does it help?", "Есть ли польза?"],
  statisticsNote: [
    "The same statistics for the time spent in each mode. Only Enforce acts: what Observe would have done is under Decisions.",
    "Одни и те же показатели за время в каждом режиме. Действия выполняются только при исполнении; что было бы сделано при наблюдении, видно в «Решениях».",
  ],
  statistic: ["Figure", "Показатель"],
});
