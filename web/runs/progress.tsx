import { Link } from "@tanstack/react-router";
import { RecheckAll } from "../addresses/selection.tsx";
import { api } from "../api/client.ts";
import { useStatus } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { formatDuration, formatNumber, formatPercent, formatTime } from "../i18n/format.ts";
import { defineTexts } from "../i18n/texts.ts";
import { ActionButton, ConfirmButton } from "../ui/action.tsx";
import { ButtonLink, Stat, Stats } from "../ui/layout.tsx";
import type { Run } from "../ui/links.tsx";
import { Bar, RESULTS, ResultTag, toSegments } from "../ui/results.tsx";
import { Banner, type Severity, Tag } from "../ui/severity.tsx";

const STATE_SEVERITY: Record<Run["state"], Severity> = {
  running: "info",
  paused: "warning",
  done: "success",
  cancelled: "neutral",
};

export const isOpen = ({ state }: Run) => state === "running" || state === "paused";

export function RunState({ run: { state } }: { run: Run }) {
  const { hold, doubts = [] } = useStatus().data ?? {};
  const blocker = state === "running" && (hold ? "held" : doubts.length > 0 && "suspectedOutage");
  return <Tag severity={blocker ? "warning" : STATE_SEVERITY[state]}>{t(blocker || state)}</Tag>;
}

export const describeRun = ({ id, profile, created_by, created_at }: Run) =>
  t("summary", { id, profile, by: created_by, at: formatTime(created_at, "minute") });

function describeThroughput({ rate_per_second, expected_finish_at, open_seconds, finished_at }: Run): string {
  const duration = finished_at && formatDuration(open_seconds * 1000);
  const parts = [
    rate_per_second && t("rate", { rate: formatNumber(rate_per_second * 60) }),
    expected_finish_at && t("expected", { at: formatTime(expected_finish_at, "minute") }),
    duration && t("duration", { duration }),
  ];
  return parts.filter(Boolean).join(" · ");
}

export function Progress({ run }: { run: Run }) {
  const fleetLink = (
    <ButtonLink variant="default" size="xs" to="/fleet">
      {tCommon("fleet")}
    </ButtonLink>
  );
  return (
    <>
      <div className="panel-header">
        <p>
          <RunState run={run} /> <strong>{t("progress", { done: run.done, total: run.total })}</strong>{" "}
          <span className="muted">· {formatPercent(run.done, run.total)}</span>
        </p>
        <p className="muted small">{describeThroughput(run)}</p>
      </div>
      <Bar large segments={toSegments(run.results)} total={run.total} />
      <Stats>
        {RESULTS.map((result) => (
          <Stat key={result} label={<ResultTag result={result} />}>
            <Link to="/registry" search={{ run_id: run.id, result }}>
              {formatNumber(run.results[result])}
            </Link>
          </Stat>
        ))}
      </Stats>
      {run.silent_sites.length > 0 && (
        <Banner severity="warning" role="status" actions={fleetLink}>
          {t("offlineSites", { sites: run.silent_sites.join(", ") })}
        </Banner>
      )}
      {run.already_queued > 0 && (
        <Banner severity="warning">{t("alreadyQueued", { number: run.already_queued })}</Banner>
      )}
    </>
  );
}

export function RunControls({ run, size }: { run: Run; size?: "xs" }) {
  const { id, state, results } = run;
  const buttonProps = { minRole: "operator", size } as const;
  return (
    <>
      {state === "running" && (
        <ActionButton {...buttonProps} label={t("pause")} action={() => api.runs.pause.mutate({ id })} />
      )}
      {state === "paused" && (
        <ActionButton {...buttonProps} label={t("resume")} action={() => api.runs.resume.mutate({ id })} />
      )}
      {isOpen(run) && (
        <ConfirmButton
          {...buttonProps}
          label={t("cancel")}
          question={t("cancelQuestion", { id })}
          description={t("cancelEffect", { count: run.total - run.done })}
          action={() => api.runs.cancel.mutate({ id })}
        />
      )}
      {tRecheck.keys
        .filter((result) => results[result] > 0)
        .map((result) => (
          <RecheckAll
            key={result}
            size={size}
            label={tRecheck(result)}
            selection={{ source: "registry", run_id: id, result }}
            count={results[result]}
          />
        ))}
    </>
  );
}

const tRecheck = defineTexts({
  fail: ["Recheck the failed", "Перепроверить негодные"],
  inconclusive: ["Recheck the inconclusive", "Перепроверить неопределённые"],
});

const t = defineTexts({
  running: ["Running", "Идёт"],
  held: ["Queue on hold", "Очередь удержана"],
  suspectedOutage: ["Testing for a shared fault", "Проверка общего сбоя"],
  paused: ["Paused", "На паузе"],
  done: ["Done", "Завершён"],
  cancelled: ["Cancelled", "Отменён"],
  summary: [
    "Run {{id}} · profile {{profile}} · started {{at}} by {{by}}",
    "Запуск {{id}} · профиль {{profile}} · начат {{at}}, {{by}}",
  ],
  progress: ["{{done, number}} of {{total, number}} done", "Готово {{done, number}} из {{total, number}}"],
  rate: ["{{rate}} a minute", "{{rate}} в минуту"],
  expected: ["expected to finish at {{at}}", "завершится около {{at}}"],
  duration: ["took {{duration}}", "занял {{duration}}"],
  alreadyQueued: [
    "Submitted, but not tested here, as another run had them queued: {{number, number}}. Submit them again when that run is over.",
    "Поданы, но здесь не проверялись, так как стояли в очереди другого запуска: {{number, number}}. Подайте их снова, когда он закончится.",
  ],
  offlineSites: [
    "No address can pass while a site is not online: {{sites}}. Pause the run to wait, or drain the site to go on without it.",
    "Ни один адрес не пройдёт, пока нет связи с площадкой: {{sites}}. Приостановите запуск, чтобы дождаться её, или выведите её из работы.",
  ],
  pause: ["Pause", "Приостановить"],
  resume: ["Resume", "Продолжить"],
  cancel: ["Cancel the run", "Отменить запуск"],
  cancelQuestion: ["Cancel run {{id}}?", "Отменить запуск {{id}}?"],
  cancelEffect: {
    en: [
      "{{count, number}} address without a result will be skipped. The results so far stay, and an address that was being rechecked keeps its earlier one.",
      "{{count, number}} addresses without a result will be skipped. The results so far stay, and an address that was being rechecked keeps its earlier one.",
    ],
    ru: [
      "Будет пропущен {{count, number}} адрес без результата. Полученные результаты сохранятся, а у перепроверяемых адресов останутся прежние.",
      "Будут пропущены {{count, number}} адреса без результата. Полученные результаты сохранятся, а у перепроверяемых адресов останутся прежние.",
      "Будет пропущено {{count, number}} адресов без результата. Полученные результаты сохранятся, а у перепроверяемых адресов останутся прежние.",
    ],
  },
});
