import { Button, Menu } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Download, Square, SquareCheck } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import type { Caveat } from "../../shared/contracts/addresses.ts";
import * as limits from "../../shared/contracts/limits.ts";
import { CAVEAT_MESSAGES, describeCaveat } from "../../shared/reasons.ts";
import { trpc } from "../api/client.ts";
import { formatNumber } from "../i18n/format.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { ErrorBanner } from "../ui/query-view.tsx";
import { Banner } from "../ui/severity.tsx";
import type { Selection } from "./selection.tsx";

const { ADDRESS_ONLY_FORMATS, EXPORT_FORMATS, PASSING_RESULTS } = limits;
const MAX_EXAMPLES = 3;
/** Fetch once each time the menu opens, not on queue changes: a refetch would also clear the error. */
const FETCH_ONCE = { staleTime: "static", gcTime: 0, meta: { refreshRate: "never" } } as const;

export function ExportMenu({ selection }: { selection: Selection }) {
  const noteId = useId();
  const [safe, setSafe] = useState(false);
  const CheckboxIcon = safe ? SquareCheck : Square;
  return (
    <Menu position="bottom-end" withinPortal={false} withInitialFocusPlaceholder={false} shadow="md">
      <Menu.Target>
        <Button variant="default" leftSection={<Download aria-hidden />}>
          {t("export")}
        </Button>
      </Menu.Target>
      <Menu.Dropdown w="19rem" aria-describedby={noteId}>
        <Menu.Item
          renderRoot={(props) => (
            <button {...props} type="button" role="menuitemcheckbox" aria-checked={safe} />
          )}
          leftSection={<CheckboxIcon aria-hidden />}
          closeMenuOnClick={false}
          onClick={() => setSafe(!safe)}
        >
          {t("safe")}
        </Menu.Item>
        <Formats noteId={noteId} selection={selection} safe={safe} />
      </Menu.Dropdown>
    </Menu>
  );
}

/** Mounted only while the menu is open. */
function Formats({ noteId, selection, safe }: { noteId: string; selection: Selection; safe: boolean }) {
  const input = { ...selection, limit: MAX_EXAMPLES, safe };
  const { data, error } = useQuery(trpc.registry.caveats.queryOptions(input, FETCH_ONCE));
  const filter = Object.entries({ ...selection, safe }).flatMap(([key, value]) =>
    value ? [[key, String(value)]] : [],
  );
  const renderItems = (formats: readonly limits.ExportFormat[], results: readonly string[] = []) =>
    formats.map((format) => {
      const query = [["format", format], ...filter, ...results.map((result) => ["result", result])];
      return (
        <Menu.Item key={format} component="a" download href={`/admin/export?${new URLSearchParams(query)}`}>
          {tFormat(format)}
        </Menu.Item>
      );
    });
  // Browsers hide a failed download's error, so offer no format until the caveats query succeeds.
  const isBlocked = safe && !data;
  return (
    <>
      <div id={noteId} className="small" aria-hidden>
        {data?.caveats.map((caveat) => (
          <CaveatNote key={caveat.kind} caveat={caveat} />
        ))}
        {isBlocked && !error && <Banner severity="info">{t("loading")}</Banner>}
        <ErrorBanner error={error} />
      </div>
      {isBlocked ? null : safe || selection.result || selection.reason ? (
        renderItems(EXPORT_FORMATS)
      ) : (
        <>
          <MenuGroup label={t("passingOnly")}>{renderItems(ADDRESS_ONLY_FORMATS, PASSING_RESULTS)}</MenuGroup>
          <MenuGroup label={t("withResults")}>
            {renderItems(EXPORT_FORMATS.filter((format) => !ADDRESS_ONLY_FORMATS.includes(format)))}
          </MenuGroup>
        </>
      )}
    </>
  );
}

const CaveatNote = ({ caveat }: { caveat: Caveat }) => (
  <Banner severity="warning">
    {caveat.left_out && <strong>{t("excluded")} </strong>}
    {describeCaveat({ ...caveat, explanation: CAVEAT_MESSAGES[caveat.kind][getLanguage()] }, formatNumber)}
  </Banner>
);

const MenuGroup = ({ label, children }: { label: string; children: ReactNode }) => (
  // biome-ignore lint/a11y/useSemanticElements: a menu may contain a group, but not a fieldset
  <div role="group" aria-label={label}>
    <Menu.Label aria-hidden>{label}</Menu.Label>
    {children}
  </div>
);

const tFormat = defineTexts<limits.ExportFormat>({
  addresses: ["Plain addresses", "Список адресов"],
  prefixes: ["Fewest prefixes", "Минимальный набор префиксов"],
  csv: ["CSV", "CSV"],
  xlsx: ["Excel workbook", "Книга Excel"],
  json: ["JSON", "JSON"],
  netbox: ["CSV for NetBox", "CSV для NetBox"],
  html: ["HTML report", "Отчёт в HTML"],
});

const t = defineTexts({
  export: ["Export", "Экспорт"],
  passingOnly: ["Fit addresses only", "Только годные адреса"],
  withResults: ["All, with their results", "Все, с результатами"],
  safe: ["Only what can be given out now", "Только то, что можно выдать сейчас"],
  loading: ["Asking the cloud which addresses are free…", "Спрашиваем у облака, какие адреса свободны…"],
  excluded: ["Left out.", "Не войдут."],
});
