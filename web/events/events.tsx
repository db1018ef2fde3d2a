import { useQuery } from "@tanstack/react-query";
import { useNavigate, useSearch } from "@tanstack/react-router";
import { isAddress } from "../../shared/address.ts";
import { trpc } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { parseEventFilter } from "../search.ts";
import { formatPairs } from "../ui/evidence.tsx";
import { Page, Panel, Timestamp } from "../ui/layout.tsx";
import { SelectFilter } from "../ui/links.tsx";
import { KEEP_PREVIOUS_PAGE, QueryTable, usePaging } from "../ui/table.tsx";
import { TextFilter } from "../ui/text-filter.tsx";
import { tEvent } from "./event-names.ts";
import { EventSubject } from "./event-subject.tsx";

export function EventsPage() {
  const filter = parseEventFilter(useSearch({ from: "/events" }));
  const navigate = useNavigate();
  const updateFilter = (change: typeof filter) =>
    navigate({ to: "/events", search: { ...filter, ...change }, replace: true });
  const paging = usePaging(filter);
  const input = { ...filter, ...paging.input, order: "desc" as const };
  const query = useQuery(trpc.events.list.queryOptions(input, KEEP_PREVIOUS_PAGE));
  return (
    <Page title={tCommon("events")} note={t("note")}>
      <search className="fields">
        <SelectFilter
          label={t("log")}
          emptyLabel={t("everything")}
          value={filter.audit ? "audit" : undefined}
          options={[{ value: "audit", label: t("audit") }]}
          onChange={(value) => updateFilter({ audit: !!value || undefined })}
        />
        <SelectFilter
          label={t("event")}
          value={filter.type}
          options={tEvent.getOptions()}
          onChange={(type) => updateFilter({ type })}
        />
        <TextFilter
          label={tCommon("address")}
          placeholder="203.0.113.5"
          errorText={t("addressHint")}
          validate={isAddress}
          value={filter.address}
          onChange={(address) => updateFilter({ address })}
        />
      </search>
      <Panel>
        <QueryTable
          query={query}
          paging={paging}
          responsive
          label={tCommon("events")}
          getKey={({ id }) => id}
          fallback={t("none")}
          columns={[
            { title: tCommon("time"), render: ({ at }) => <Timestamp at={at} /> },
            { title: t("event"), render: ({ type }) => <span title={type}>{tEvent.tOrKey(type)}</span> },
            { title: t("subject"), render: (event) => <EventSubject event={event} /> },
            { title: t("actor"), render: ({ actor }) => actor && <span className="muted">{actor}</span> },
            {
              title: t("details"),
              kind: "text",
              secondary: true,
              render: ({ payload }) => <code className="muted">{formatPairs(payload)}</code>,
            },
          ]}
        />
      </Panel>
    </Page>
  );
}

const t = defineTexts({
  note: [
    "What happened and who did it, newest first.",
    "Что произошло и кто это сделал; новые записи сверху.",
  ],
  log: ["Log", "Журнал"],
  everything: ["Everything", "Всё подряд"],
  audit: ["Audit: changes by people and tokens", "Аудит: действия людей и токенов"],
  event: ["Event", "Событие"],
  subject: ["About", "Объект"],
  actor: ["By", "Кто"],
  details: ["Details", "Подробности"],
  addressHint: ["Write it as 203.0.113.5.", "Например, 203.0.113.5."],
  none: ["No such events.", "Таких событий нет."],
});
