import { Tabs } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useNavigate, useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { type Inputs, type Outputs, trpc } from "../api/client.ts";
import { useFormatReason, useRecentRuns } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { formatNumber } from "../i18n/format.ts";
import { defineTexts } from "../i18n/texts.ts";
import { EmptyState, Page, Panel, Timestamp } from "../ui/layout.tsx";
import { AddressLink, RunSelect } from "../ui/links.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { ResultTag } from "../ui/results.tsx";
import { Banner } from "../ui/severity.tsx";
import { QueryTable, usePaging } from "../ui/table.tsx";

type RunPair = Inputs["runs"]["compare"];
type Change = Inputs["runs"]["changes"]["change"];

function ResultCell({ result, reason, finished_at }: Outputs["runs"]["changes"]["items"][number]["before"]) {
  const formatReason = useFormatReason();
  return (
    <>
      <ResultTag result={result} /> <Timestamp muted at={finished_at} />{" "}
      {reason !== "passed" && formatReason(reason)}
    </>
  );
}

function Changes(input: RunPair & { change: Change }) {
  const paging = usePaging(input);
  const query = useQuery(trpc.runs.changes.queryOptions({ ...input, ...paging.input }));
  return (
    <QueryTable
      query={query}
      paging={paging}
      label={tChange(input.change)}
      getKey={({ address }) => address}
      fallback={t("none")}
      columns={[
        { title: tCommon("address"), render: ({ address }) => <AddressLink address={address} /> },
        { title: t("before"), kind: "text", render: ({ before }) => <ResultCell {...before} /> },
        { title: t("after"), kind: "text", render: ({ after }) => <ResultCell {...after} /> },
      ]}
    />
  );
}

function Comparison(pair: RunPair) {
  const [selectedTab, setSelectedTab] = useState<Change>();
  const query = useQuery(trpc.runs.compare.queryOptions(pair));
  return (
    <QueryView query={query}>
      {({ same_checks, ...counts }) => {
        const change = selectedTab ?? tChange.keys.find((tab) => counts[tab] > 0) ?? "broken";
        return (
          <>
            {!same_checks && <Banner severity="warning">{t("otherChecks")}</Banner>}
            <Tabs value={change} onChange={(value) => setSelectedTab(value as Change)}>
              <Tabs.List>
                {tChange.keys.map((tab) => (
                  <Tabs.Tab key={tab} value={tab}>
                    {tChange(tab)} <strong>{formatNumber(counts[tab])}</strong>
                  </Tabs.Tab>
                ))}
              </Tabs.List>
              {tChange.keys.map((tab) => (
                <Tabs.Panel key={tab} value={tab} pt="lg" pb="xs">
                  {tab === change && <Changes {...pair} change={tab} />}
                </Tabs.Panel>
              ))}
            </Tabs>
            <p className="muted small">{t("footnote", counts)}</p>
          </>
        );
      }}
    </QueryView>
  );
}

export function ComparePage() {
  const requested = useSearch({ from: "/runs/compare" });
  const navigate = useNavigate();
  // `after` defaults to the latest run, and `before` to the run preceding `after`.
  const recentRuns = useRecentRuns();
  const runs = recentRuns.data?.items ?? [];
  const after = requested.after ?? runs[0]?.id;
  const before = requested.before ?? runs.find(({ id }) => id < (after ?? 0))?.id;
  const search = { before, after };
  return (
    <Page title={t("title")}>
      <div className="fields">
        {(["before", "after"] as const).map((side) => (
          <RunSelect
            key={side}
            label={t(side)}
            emptyLabel="—"
            value={search[side]}
            onChange={(id) => navigate({ to: "/runs/compare", search: { ...search, [side]: id } })}
          />
        ))}
      </div>
      <Panel>
        {before && after ? (
          <Comparison before={before} after={after} />
        ) : (
          <QueryView query={recentRuns}>{() => <EmptyState>{t("choose")}</EmptyState>}</QueryView>
        )}
      </Panel>
    </Page>
  );
}

const tChange = defineTexts<Change>({
  broken: ["Newly broken", "Сломались"],
  fixed: ["Fixed", "Исправлены"],
  unclear: ["Unclear", "Неясно"],
  unchanged: ["Unchanged", "Без изменений"],
});

const t = defineTexts({
  title: ["Two runs side by side", "Сравнение запусков"],
  before: ["Before", "Было"],
  after: ["After", "Стало"],
  choose: ["Choose two runs.", "Выберите два запуска."],
  none: ["No such addresses.", "Таких адресов нет."],
  otherChecks: [
    "The runs have different checks, so a change may only mean that other things were checked.",
    "В этих запусках разные проверки, поэтому изменение может означать лишь то, что проверяли другое.",
  ],
  footnote: [
    "Unclear means inconclusive or skipped on one side, fit with a check left out, or rechecked in the earlier run since. Finished only before: {{only_before, number}}; only after: {{only_after, number}}.",
    "«Неясно» — адрес не определён или пропущен в одном из запусков, годен без одной из проверок либо позже перепроверен в более раннем. Есть только в первом: {{only_before, number}}; только во втором: {{only_after, number}}.",
  ],
});
