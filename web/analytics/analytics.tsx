import { Group } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { tPhase } from "../addresses/attempts.tsx";
import { STATUS_SEVERITY, tCheck } from "../addresses/checks.tsx";
import { type Outputs, trpc } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { formatDuration, formatNumber, formatTime } from "../i18n/format.ts";
import { defineTexts } from "../i18n/texts.ts";
import { getBlockSize, isFailingBlock, sortByFailures, useBlocks } from "../map/blocks.ts";
import { FailureReasons } from "../runs/failure-reasons.tsx";
import { EmptyState, Page, Panel } from "../ui/layout.tsx";
import { RunSelect } from "../ui/links.tsx";
import { QueryView } from "../ui/query-view.tsx";
import {
  Bar,
  formatSegments,
  Legend,
  RESULTS,
  type ResultCounts,
  Segments,
  ShareBar,
  sumCounts,
  toSegments,
  tResult,
} from "../ui/results.tsx";
import { Table } from "../ui/table.tsx";
import { toBuckets } from "./buckets.ts";
import { SelfCheckByValidator } from "./self-check.tsx";

type Summary = Outputs["analytics"]["summary"];

const MAX_BLOCKS = 10;
const STATUSES = ["pass", "fail", "unknown"] as const;

const mergeCounts = (rows: ResultCounts[]) =>
  Object.fromEntries(
    RESULTS.map((result) => [result, rows.reduce((sum, row) => sum + row[result], 0)]),
  ) as ResultCounts;

function ResultsChart({ hours }: Pick<Summary, "hours">) {
  if (hours.length === 0) return <EmptyState>{t("noData")}</EmptyState>;
  const { widthMs, buckets } = toBuckets(hours);
  const columns = buckets.map(({ start, hours }) => ({
    start,
    time: formatTime(start, "minute"),
    counts: mergeCounts(hours),
  }));
  const maxCount = Math.max(...columns.map(({ counts }) => sumCounts(counts)));
  return (
    <>
      <figure className="muted small">
        <figcaption>{t("scale", { maxCount, width: formatDuration(widthMs) })}</figcaption>
        <div className="chart" role="img" aria-label={formatSegments(toSegments(mergeCounts(hours)))}>
          {columns.map(({ start, time, counts }) => (
            <div key={start} title={`${time} ${formatSegments(toSegments(counts))}`}>
              <Segments segments={toSegments(counts)} total={maxCount} />
            </div>
          ))}
        </div>
        <Group justify="space-between">
          <span>{columns[0]?.time}</span>
          <span>{columns.at(-1)?.time}</span>
        </Group>
      </figure>
      <Legend />
    </>
  );
}

const BlockTable = ({ runId }: { runId?: number }) => (
  <Panel title={t("byBlock")} note={t("worstFirst")}>
    <QueryView query={useBlocks(runId)}>
      {({ blocks }) => (
        <Table
          label={t("byBlock")}
          rows={sortByFailures(blocks).slice(0, MAX_BLOCKS)}
          getKey={({ block }) => block}
          getSeverity={(block) => (isFailingBlock(block) ? "error" : undefined)}
          fallback={t("noData")}
          columns={[
            {
              title: t("block"),
              render: ({ block }) => (
                <Link to="/map" search={{ run_id: runId, block }}>
                  {block}
                </Link>
              ),
            },
            {
              title: tCommon("results"),
              kind: "bar",
              render: (block) => <Bar segments={toSegments(block)} total={getBlockSize(block)} />,
            },
            {
              title: tResult("fail"),
              kind: "number",
              render: (block) => tCommon("outOf", { value: block.fail, total: getBlockSize(block) }),
            },
          ]}
        />
      )}
    </QueryView>
  </Panel>
);

const toStatusSegments = (site: Summary["sites"][number]) =>
  STATUSES.map((key) => ({ severity: STATUS_SEVERITY[key], label: tCheck(key), value: site[key] }));

const SiteTable = ({ sites, runId }: Pick<Summary, "sites"> & { runId?: number }) => (
  <Panel title={t("bySite")} note={t("bySiteNote")}>
    <Table
      label={t("bySite")}
      rows={sites}
      getKey={({ site }) => site}
      fallback={t("noData")}
      columns={[
        {
          title: tCommon("site"),
          render: ({ site }) => (
            <Link to="/registry" search={{ run_id: runId, site }}>
              {site}
            </Link>
          ),
        },
        {
          title: tCommon("results"),
          kind: "bar",
          secondary: true,
          render: (row) => <Bar segments={toStatusSegments(row)} total={row.pass + row.fail + row.unknown} />,
        },
        ...STATUSES.map((status) => ({
          title: tCheck(status),
          kind: "number" as const,
          render: (row: Summary["sites"][number]) => formatNumber(row[status]),
        })),
      ]}
    />
  </Panel>
);

function Phases({ phases }: Pick<Summary, "phases">) {
  const totalMs = phases.reduce((sum, { mean_ms }) => sum + mean_ms, 0);
  return (
    <Panel title={t("phases")}>
      <Table
        label={t("phases")}
        rows={phases}
        getKey={({ phase }) => phase}
        fallback={t("noData")}
        columns={[
          { title: t("phase"), render: ({ phase }) => tPhase(phase) },
          {
            title: t("share"),
            kind: "bar",
            render: (row) => <ShareBar severity="info" value={row.mean_ms} total={totalMs} />,
          },
          { title: t("mean"), kind: "number", render: ({ mean_ms }) => formatDuration(mean_ms) },
        ]}
      />
    </Panel>
  );
}

export function AnalyticsPage() {
  const { run_id } = useSearch({ from: "/analytics" });
  const navigate = useNavigate();
  const selectRun = (id?: number) => navigate({ to: "/analytics", search: { run_id: id } });
  return (
    <Page title={tCommon("analytics")} actions={<RunSelect value={run_id} onChange={selectRun} />}>
      <QueryView query={useQuery(trpc.analytics.summary.queryOptions({ run_id }))}>
        {({ validators, hours, sites, phases }) => (
          <>
            <SelfCheckByValidator rows={validators} runId={run_id} />
            <div className="columns">
              <Panel title={t("overTime")}>
                <ResultsChart hours={hours} />
              </Panel>
              <FailureReasons runId={run_id} />
              <BlockTable runId={run_id} />
              <SiteTable sites={sites} runId={run_id} />
            </div>
            <Phases phases={phases} />
          </>
        )}
      </QueryView>
    </Page>
  );
}

const t = defineTexts({
  noData: ["Nothing to show yet.", "Данных пока нет."],
  overTime: ["Results over time", "Результаты по времени"],
  scale: ["Up to {{maxCount, number}} in {{width}}", "До {{maxCount, number}} за {{width}}"],
  byBlock: ["By /24", "По блокам /24"],
  worstFirst: [
    "The ten with most failures; the map has them all.",
    "Десять блоков с наибольшим числом отказов; остальные — на карте.",
  ],
  block: ["Block", "Блок"],
  bySite: ["By site", "По площадкам"],
  bySiteNote: ["Inbound checks, by where they came from.", "Входящие проверки с каждой площадки."],
  phases: ["Where an attempt's time goes", "На что уходит время попытки"],
  phase: ["Phase", "Этап"],
  share: ["Share", "Доля"],
  mean: ["Mean", "В среднем"],
});
