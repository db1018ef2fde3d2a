import { useValidators } from "../api/queries.ts";
import { HeldAddress, type ValidatorSlot } from "../fleet/held-address.tsx";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { EmptyState, Panel } from "../ui/layout.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { Table } from "../ui/table.tsx";

/** Renders a row for every slot, including idle ones, to prevent layout shift. */
export const InFlight = ({ runId }: { runId?: number }) => (
  <Panel title={t("title")}>
    <QueryView query={useValidators()}>
      {({ items }) => {
        const slots = items.flatMap((validator) => validator.slots.map((slot) => ({ validator, slot })));
        const isShown = ({ slot: { attempt } }: ValidatorSlot) =>
          !runId || !attempt || attempt.run_id === runId;
        if (!slots.some((row) => row.slot.attempt && isShown(row)))
          return <EmptyState>{t(runId ? "noneInRun" : "none")}</EmptyState>;
        return (
          <Table
            label={t("title")}
            rows={slots}
            getKey={({ validator, slot }) => `${validator.id}/${slot.fixed_ip}`}
            columns={[
              { title: tCommon("validator"), render: ({ validator }) => validator.id },
              {
                title: tCommon("slot"),
                render: ({ slot }) => <span className="numeric muted">{slot.fixed_ip}</span>,
                secondary: true,
              },
              {
                title: tCommon("address"),
                render: (row) =>
                  isShown(row) ? <HeldAddress {...row} /> : <span className="muted">{t("other")}</span>,
              },
            ]}
          />
        );
      }}
    </QueryView>
  </Panel>
);

const t = defineTexts({
  title: ["Who holds which address", "У кого какой адрес"],
  none: ["No address is attached now.", "Сейчас ни один адрес не привязан."],
  noneInRun: ["No address of this run is attached now.", "Сейчас ни один адрес этого запуска не привязан."],
  other: ["Busy with other work", "Занят другой работой"],
});
