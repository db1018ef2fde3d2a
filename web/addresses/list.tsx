import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { hasHostBits, parsePrefixRange } from "../../shared/address.ts";
import { WAIT_MESSAGES } from "../../shared/reasons.ts";
import { api, type Outputs, trpc } from "../api/client.ts";
import { useFormatReason, useSites, useValidators } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { type AddressFilter, parseFilter } from "../search.ts";
import { Page, Panel, Timestamp } from "../ui/layout.tsx";
import { AddressLink, RunLink, RunSelect, SelectFilter } from "../ui/links.tsx";
import { ResultTag, tResult, tState } from "../ui/results.tsx";
import { QueryTable, usePaging } from "../ui/table.tsx";
import { TextFilter } from "../ui/text-filter.tsx";
import { ExportMenu } from "./export-menu.tsx";
import { COUNT_LIMIT, DeleteAll, RecheckAll, type Selection } from "./selection.tsx";

type Entry = Outputs["registry"]["list"]["items"][number];

const toOptions = (agents: { id: string }[] = []) => agents.map(({ id }) => ({ value: id, label: id }));

function Filters({ selection: { source, ...filter } }: { selection: Selection }) {
  const navigate = useNavigate();
  const createSetter = (key: keyof AddressFilter) => (value: string | number | undefined) =>
    void navigate({ to: ".", search: { ...filter, [key]: value }, replace: true });
  const formatReason = useFormatReason();
  const summary = useQuery(trpc.analytics.summary.queryOptions({ run_id: filter.run_id })).data;
  const reasons = [...new Set(summary?.reasons.map(({ reason }) => reason))];
  return (
    <search className="filters">
      <TextFilter
        label={t("prefix")}
        placeholder="203.0.113.0/24"
        errorText={t("prefixHint")}
        validate={(text) => parsePrefixRange(text) && !hasHostBits(text)}
        value={filter.prefix}
        onChange={createSetter("prefix")}
      />
      <SelectFilter
        label={tCommon("result")}
        value={filter.result}
        options={tResult.getOptions()}
        onChange={createSetter("result")}
      />
      {source === "queue" && (
        <SelectFilter
          label={tCommon("state")}
          value={filter.state}
          options={tState.getOptions()}
          onChange={createSetter("state")}
        />
      )}
      <SelectFilter
        label={tCommon("reason")}
        value={filter.reason}
        options={reasons.map((value) => ({ value, label: formatReason(value) }))}
        onChange={createSetter("reason")}
      />
      <RunSelect value={filter.run_id} onChange={createSetter("run_id")} />
      <SelectFilter
        label={t("failedOnFilter")}
        value={filter.validator}
        options={toOptions(useValidators().data?.items)}
        onChange={createSetter("validator")}
      />
      <SelectFilter
        label={t("failedFrom")}
        value={filter.site}
        options={toOptions(useSites().data?.items)}
        onChange={createSetter("site")}
      />
    </search>
  );
}

const isFiltered = ({ source: _, ...filter }: Selection) => Object.values(filter).some(Boolean);

function AddressListPage({ selection }: { selection: Selection }) {
  const { data } = useQuery(trpc.registry.count.queryOptions({ ...selection, stop_at: COUNT_LIMIT }));
  const count = data?.count;
  const bulkProps = { selection, count: count ?? 0 };
  const note = (
    <>
      {t(selection.source)}{" "}
      {count !== undefined && (
        <strong className="numeric">
          {count === COUNT_LIMIT ? t("moreThan", { number: count - 1 }) : t("count", { count })}
        </strong>
      )}{" "}
      {isFiltered(selection) && (
        <Link to="." search={{}}>
          {t("reset")}
        </Link>
      )}
    </>
  );
  const actions = (
    <>
      <RecheckAll {...bulkProps} />
      {selection.source === "queue" && <DeleteAll {...bulkProps} />}
      <ExportMenu selection={selection} />
    </>
  );
  return (
    <Page title={tCommon(selection.source)} note={note} actions={actions}>
      <Filters selection={selection} />
      <Panel>
        <AddressTable selection={selection} />
      </Panel>
    </Page>
  );
}

/** Queue rows have more fields than registry entries. */
type Row = Entry & Partial<Pick<Outputs["ips"]["get"], "state" | "waiting" | "validator_id">>;

function ReasonCell({ result, reason, waiting, validator_id }: Row) {
  const formatReason = useFormatReason();
  // Omit the reason `passed`, so that other reasons are easy to find.
  if (result) return reason && reason !== "passed" && formatReason(reason);
  return (
    <span className="muted">{waiting ? WAIT_MESSAGES[waiting.reason][getLanguage()] : validator_id}</span>
  );
}

function AddressTable({ selection }: { selection: Selection }) {
  const { source, ...filter } = selection;
  const paging = usePaging(filter);
  const input = { ...filter, ...paging.input };
  const query = useQuery<{ items: Row[]; next_cursor: string | null }>({
    queryKey: ["addresses", source, input],
    queryFn: () => (source === "queue" ? api.ips.list.query(input) : api.registry.list.query(input)),
    placeholderData: keepPreviousData,
  });
  const renderLink = ({ address }: Row) =>
    source === "queue" ? (
      <Link to="/ips/$ip" params={{ ip: address }}>
        <span className="numeric">{address}</span>
      </Link>
    ) : (
      <AddressLink address={address} runId={filter.run_id} />
    );
  return (
    <QueryTable
      query={query}
      paging={paging}
      label={tCommon("addresses")}
      getKey={(row) => row.address}
      fallback={t(isFiltered(selection) ? "noMatch" : "none")}
      columns={[
        { title: tCommon("address"), render: renderLink },
        { title: tCommon("result"), render: (row) => <ResultTag result={row.result} state={row.state} /> },
        { title: tCommon("reason"), render: (row) => <ReasonCell {...row} />, kind: "text", secondary: true },
        { title: t("failedOn"), render: (row) => row.self_check_failed_on.join(", ") },
        { title: tCommon("run"), render: ({ run_id: id }) => id && <RunLink id={id} />, secondary: true },
        {
          title: tCommon("finished"),
          render: (row) => <Timestamp at={row.finished_at} />,
          kind: "number",
          secondary: true,
        },
      ]}
    />
  );
}

export const QueuePage = () => (
  <AddressListPage selection={{ ...parseFilter(useSearch({ from: "/ips" })), source: "queue" }} />
);

export function RegistryPage() {
  const { state: _, ...filter } = parseFilter(useSearch({ from: "/registry" }));
  return <AddressListPage selection={{ ...filter, source: "registry" }} />;
}

const t = defineTexts({
  moreThan: ["More than {{number, number}} addresses.", "Адресов больше {{number, number}}."],
  queue: ["Addresses being worked on, with their latest outcome.", "Адреса в работе и их последний итог."],
  registry: [
    "Every address ever submitted, with its history.",
    "Все когда-либо поданные адреса и их история.",
  ],
  count: {
    en: ["{{count, number}} address.", "{{count, number}} addresses."],
    ru: ["{{count, number}} адрес.", "{{count, number}} адреса.", "{{count, number}} адресов."],
  },
  prefix: ["Address or prefix", "Адрес или префикс"],
  prefixHint: [
    "Write an address alone, or a prefix from its first address: 203.0.113.0/24.",
    "Укажите один адрес или префикс с его первого адреса: 203.0.113.0/24.",
  ],
  failedOn: ["Self-check failed on", "Self-check не прошёл на"],
  failedOnFilter: ["Self-check failed on", "Провал self-check"],
  failedFrom: ["Failed from site", "Отказ с площадки"],
  reset: ["Clear the filters", "Сбросить фильтры"],
  noMatch: ["No address matches these filters.", "Под эти фильтры не подходит ни один адрес."],
  none: ["No addresses yet. Start a run to add some.", "Адресов пока нет. Они появятся с запуском."],
});
