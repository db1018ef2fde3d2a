import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { type Outputs, trpc } from "../api/client.ts";
import { useRecentRuns, useStatus } from "../api/queries.ts";
import { Notices } from "../fleet/notices.tsx";
import { tCommon } from "../i18n/common.ts";
import { formatNumber } from "../i18n/format.ts";
import { defineTexts } from "../i18n/texts.ts";
import { FailureReasons } from "../runs/failure-reasons.tsx";
import { InFlight } from "../runs/in-flight.tsx";
import { NewRunButton, RunsTable } from "../runs/list.tsx";
import { describeRun, isOpen, Progress, RunControls } from "../runs/progress.tsx";
import { Page, Panel, Stat, Stats } from "../ui/layout.tsx";
import { RunLink } from "../ui/links.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { Banner } from "../ui/severity.tsx";
import { Onboarding } from "./onboarding.tsx";

type StatusProps = { status: Outputs["status"]["get"] };

const MAX_OTHER_RUNS = 5;

const StatusSummary = ({ status: { addresses, validators, sites } }: StatusProps) => (
  <Panel>
    <Stats>
      <Stat label={t("waiting")}>
        <Link to="/ips" search={{ state: "queued" }}>
          {formatNumber(addresses.waiting)}
        </Link>
      </Stat>
      <Stat label={t("inFlight")}>{formatNumber(addresses.in_flight)}</Stat>
      <Stat label={t("validators")}>
        <Link to="/fleet">{tCommon("outOf", { value: validators.working, total: validators.total })}</Link>
      </Stat>
      <Stat label={t("sites")}>
        <Link to="/fleet">{tCommon("outOf", { value: sites.online, total: sites.total })}</Link>
      </Stat>
    </Stats>
  </Panel>
);

function HealingAlert() {
  const openCounts = useQuery(trpc.healing.status.queryOptions()).data?.open;
  if (!openCounts?.escalations && !openCounts?.faults) return null;
  return (
    <Banner severity="error" title={t("escalated")}>
      <Link to="/healing">{tCommon("healing")}</Link>
    </Banner>
  );
}

const RunOverview = ({ status }: StatusProps) => (
  <QueryView query={useRecentRuns()}>
    {({ items }) => {
      // The scheduler processes the oldest open run first.
      const run = items.findLast(({ state }) => state === "running") ?? items.find(isOpen) ?? items[0];
      if (!run) return <Onboarding status={status} />;
      const otherRuns = items.filter((other) => other !== run).slice(0, MAX_OTHER_RUNS);
      return (
        <>
          <StatusSummary status={status} />
          <Panel
            title={<RunLink id={run.id} name={run.name} />}
            note={describeRun(run)}
            actions={<RunControls run={run} size="xs" />}
          >
            <Progress run={run} />
          </Panel>
          <div className="columns">
            <FailureReasons runId={run.id} />
            {status.open_runs > 0 && <InFlight />}
          </div>
          {otherRuns.length > 0 && (
            <Panel title={t("others")}>
              <RunsTable runs={otherRuns} />
            </Panel>
          )}
        </>
      );
    }}
  </QueryView>
);

export const OverviewPage = () => (
  <Page title={tCommon("overview")} actions={<NewRunButton />}>
    <HealingAlert />
    <Notices />
    <QueryView query={useStatus()}>{(status) => <RunOverview status={status} />}</QueryView>
  </Page>
);

const t = defineTexts({
  waiting: ["Addresses waiting", "Адресов в очереди"],
  inFlight: ["In flight", "В работе"],
  validators: ["Validators working", "Валидаторов в строю"],
  sites: ["Sites online", "Площадок на связи"],
  others: ["Other runs", "Другие запуски"],
  escalated: [
    "An escalation or an integrity fault waits for a person.",
    "Эскалация или нарушение целостности ждёт решения человека.",
  ],
});
