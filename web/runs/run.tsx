import { useQuery } from "@tanstack/react-query";
import { useParams } from "@tanstack/react-router";
import { ExportMenu } from "../addresses/export-menu.tsx";
import { trpc } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { CheckList } from "../profiles/check-list.tsx";
import { ButtonLink, Page, Panel } from "../ui/layout.tsx";
import { getRunTitle } from "../ui/links.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { FailureReasons } from "./failure-reasons.tsx";
import { InFlight } from "./in-flight.tsx";
import { describeRun, isOpen, Progress, RunControls } from "./progress.tsx";

const RunProfile = ({ id }: { id: number }) => (
  <Panel title={t("profile")} note={t("profileNote")}>
    <QueryView query={useQuery(trpc.runs.profile.queryOptions({ id }))}>
      {({ checks }) => <CheckList checks={checks} />}
    </QueryView>
  </Panel>
);

export function RunPage() {
  const { id } = useParams({ from: "/runs/$id" });
  const query = useQuery(trpc.runs.get.queryOptions({ id }));
  const search = { run_id: id };
  const linkProps = { variant: "default", size: "xs", search } as const;
  const title = getRunTitle(query.data ?? { id, name: null });
  const actions = query.data && (
    <>
      <RunControls run={query.data} />
      <ExportMenu selection={{ source: "registry", ...search }} />
    </>
  );
  return (
    <Page title={title} note={query.data && describeRun(query.data)} actions={actions}>
      <QueryView query={query}>
        {(run) => (
          <>
            <Panel>
              <Progress run={run} />
              <div className="links">
                <ButtonLink {...linkProps} to={isOpen(run) ? "/ips" : "/registry"}>
                  {tCommon("addresses")}
                </ButtonLink>
                <ButtonLink {...linkProps} to="/map">
                  {tCommon("map")}
                </ButtonLink>
                <ButtonLink {...linkProps} to="/analytics">
                  {tCommon("analytics")}
                </ButtonLink>
                <ButtonLink variant="default" size="xs" to="/runs/compare" search={{ after: id }}>
                  {t("compare")}
                </ButtonLink>
              </div>
            </Panel>
            <div className="columns">
              <FailureReasons runId={id} />
              {isOpen(run) && <InFlight runId={id} />}
            </div>
            <RunProfile id={id} />
          </>
        )}
      </QueryView>
    </Page>
  );
}

const t = defineTexts({
  compare: ["Compare", "Сравнить"],
  profile: ["What is checked", "Что проверяется"],
  profileNote: ["The run's own copy of its profile.", "Копия профиля, с которой начат запуск."],
});
