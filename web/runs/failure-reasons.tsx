import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { trpc } from "../api/client.ts";
import { useFormatReason } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { formatNumber } from "../i18n/format.ts";
import { defineTexts } from "../i18n/texts.ts";
import { Panel } from "../ui/layout.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { ResultTag } from "../ui/results.tsx";
import { Table } from "../ui/table.tsx";

/** Counts of non-passing addresses by reason, for `runId` or for the whole registry. */
export function FailureReasons({ runId }: { runId?: number }) {
  const query = useQuery(trpc.analytics.summary.queryOptions({ run_id: runId }));
  const formatReason = useFormatReason();
  return (
    <Panel title={t("title")}>
      <QueryView query={query}>
        {({ reasons }) => (
          <Table
            label={t("title")}
            rows={reasons.filter(({ result }) => result !== "pass")}
            getKey={({ result, reason }) => `${result}/${reason}`}
            fallback={t("none")}
            columns={[
              { title: tCommon("result"), render: ({ result }) => <ResultTag result={result} /> },
              {
                title: tCommon("reason"),
                kind: "text",
                render: ({ result, reason }) => (
                  <Link to="/registry" search={{ run_id: runId, result, reason }}>
                    {formatReason(reason)}
                  </Link>
                ),
              },
              {
                title: tCommon("addresses"),
                kind: "number",
                render: ({ count }) => <strong>{formatNumber(count)}</strong>,
              },
            ]}
          />
        )}
      </QueryView>
    </Panel>
  );
}

const t = defineTexts({
  title: ["Why addresses did not pass", "Почему адреса не прошли"],
  none: ["No address so far.", "Пока таких адресов нет."],
});
