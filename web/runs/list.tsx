import { useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { trpc } from "../api/client.ts";
import { useHasRole } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { formatNumber } from "../i18n/format.ts";
import { defineTexts } from "../i18n/texts.ts";
import { ButtonLink, Page, Panel, Timestamp } from "../ui/layout.tsx";
import { type Run, RunLink } from "../ui/links.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { Bar, toSegments, tResult } from "../ui/results.tsx";
import { KEEP_PREVIOUS_PAGE, Pager, Table, usePaging } from "../ui/table.tsx";
import { RunState } from "./progress.tsx";

export const NewRunButton = () =>
  useHasRole("operator") && (
    <ButtonLink to="/runs/new" leftSection={<Plus aria-hidden />}>
      {tCommon("newRun")}
    </ButtonLink>
  );

export const RunsTable = ({ runs }: { runs: Run[] }) => (
  <Table
    label={tCommon("runs")}
    rows={runs}
    getKey={({ id }) => id}
    fallback={t("none")}
    columns={[
      {
        title: tCommon("run"),
        kind: "text",
        render: ({ id, name }) => (
          <>
            {name && <span className="muted numeric">{id} · </span>}
            <RunLink id={id} name={name} />
          </>
        ),
      },
      { title: tCommon("state"), render: (run) => <RunState run={run} /> },
      { title: tCommon("profile"), render: ({ profile }) => profile, secondary: true },
      {
        title: tCommon("results"),
        kind: "bar",
        secondary: true,
        render: ({ results, total }) => <Bar segments={toSegments(results)} total={total} />,
      },
      {
        title: t("done"),
        kind: "number",
        render: ({ done, total }) => tCommon("outOf", { value: done, total }),
      },
      {
        title: tResult("fail"),
        kind: "number",
        secondary: true,
        render: (run) => formatNumber(run.results.fail),
      },
      {
        title: t("started"),
        kind: "number",
        secondary: true,
        render: (run) => <Timestamp at={run.created_at} />,
      },
    ]}
  />
);

export function RunsPage() {
  const paging = usePaging(null);
  const query = useQuery(trpc.runs.list.queryOptions(paging.input, KEEP_PREVIOUS_PAGE));
  const actions = (
    <>
      {(query.data?.items.length ?? 0) > 1 && (
        <ButtonLink variant="default" to="/runs/compare">
          {t("compare")}
        </ButtonLink>
      )}
      <NewRunButton />
    </>
  );
  return (
    <Page title={tCommon("runs")} actions={actions}>
      <Panel>
        <QueryView query={query}>
          {({ items, next_cursor }) => (
            <>
              <RunsTable runs={items} />
              <Pager paging={paging} nextCursor={next_cursor} />
            </>
          )}
        </QueryView>
      </Panel>
    </Page>
  );
}

const t = defineTexts({
  none: ["No runs yet.", "Запусков пока не было."],
  done: ["Done", "Готово"],
  started: ["Started", "Начат"],
  compare: ["Compare two runs", "Сравнить два запуска"],
});
