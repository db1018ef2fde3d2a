import { Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Navigate } from "@tanstack/react-router";
import { type Outputs, trpc } from "../api/client.ts";
import { useHasRole } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { formatTime } from "../i18n/format.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { InlineCodeText } from "../ui/inline-code.tsx";
import { Page, Panel } from "../ui/layout.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { Banner, type Severity, Tag } from "../ui/severity.tsx";

type Report = Outputs["doctor"]["run"];
type Diagnostic = Report["lines"][number];

const SEVERITY: Record<Diagnostic["level"], Severity> = { red: "error", yellow: "warning", green: "success" };

function Diagnostics(props: Pick<Report, "lines"> & Pick<Diagnostic, "level">) {
  const lines = props.lines.filter(({ level }) => level === props.level);
  if (lines.length === 0) return null;
  return (
    <Panel title={t(props.level)}>
      <ul className="rows">
        {lines.map(({ level, area, code, subject, finding, remedy }) => (
          <li key={`${code}/${subject}/${finding.en}`} className="diagnostic">
            <span>
              <Tag severity={SEVERITY[level]}>{tArea(area)}</Tag>
            </span>
            <div>
              <p>
                {subject && !finding[getLanguage()].includes(subject) && <strong>{subject}: </strong>}
                <InlineCodeText text={finding[getLanguage()]} />
              </p>
              {remedy && (
                <p className="muted">
                  <InlineCodeText text={remedy[getLanguage()]} />
                </p>
              )}
            </div>
          </li>
        ))}
      </ul>
    </Panel>
  );
}

export function DoctorPage() {
  const canRun = useHasRole("operator");
  // The query calls the cloud API, so it runs only on mount and on request.
  const options = { meta: { refreshRate: "never" }, refetchOnWindowFocus: false, gcTime: 0 };
  const query = useQuery(trpc.doctor.run.queryOptions(undefined, { ...options, enabled: canRun }));
  if (!canRun) return <Navigate to="/" replace />;
  const rerunButton = (
    <Button variant="default" loading={query.isFetching} onClick={() => query.refetch()}>
      {t("rerun")}
    </Button>
  );
  return (
    <Page title={tCommon("doctor")} note={t("note")} actions={rerunButton}>
      <QueryView query={query}>
        {({ level, checked_at, lines }) => (
          <>
            <Banner severity={SEVERITY[level]} role="status" title={t(`${level}Summary`)}>
              {t("checked", { at: formatTime(checked_at) })}
            </Banner>
            {(["red", "yellow", "green"] as const).map((panelLevel) => (
              <Diagnostics key={panelLevel} level={panelLevel} lines={lines} />
            ))}
          </>
        )}
      </QueryView>
    </Page>
  );
}

const tArea = defineTexts<Diagnostic["area"]>({
  cloud: ["Cloud", "Облако"],
  validator: ["Validator", "Валидатор"],
  echo: ["Echo", "Echo-сервис"],
  site: ["Site", "Площадка"],
  profile: ["Profile", "Профиль"],
  control: ["Control", "Контроль"],
  queue: ["Queue", "Очередь"],
  healing: ["Self-healing", "Самовосстановление"],
});

const t = defineTexts({
  note: [
    "Checks the credential, ports, routes, echoes, sites and zones, and changes nothing.",
    "Проверяет учётные данные, порты, маршруты, echo-сервисы, площадки и зоны, ничего не меняя.",
  ],
  rerun: ["Check again", "Проверить снова"],
  checked: ["Checked at {{at}}.", "Проверено в {{at}}."],
  redSummary: ["Some problems block or degrade testing.", "Есть неполадки, которые мешают работе."],
  yellowSummary: ["It works, but could work better.", "Всё работает, но есть что улучшить."],
  greenSummary: ["All is well.", "Всё в порядке."],
  red: ["To mend", "Нужно исправить"],
  yellow: ["Worth a look", "Стоит посмотреть"],
  green: ["In order", "В порядке"],
});
