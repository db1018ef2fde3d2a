import { useMemo } from "react";
import { REJECTIONS } from "../../shared/contracts/rejections.ts";
import type { Outputs } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { formatNumber } from "../i18n/format.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { Stat, Stats } from "../ui/layout.tsx";
import { Table } from "../ui/table.tsx";

const MAX_RANGES = 8;
const MAX_REJECTIONS = 50;

function OverflowCount({ textKey, count }: { textKey: "moreRanges" | "moreRejected"; count: number }) {
  return count > 0 && <span className="muted small"> {t(textKey, { count })}</span>;
}

export function Preview({ list }: { list: Outputs["lists"]["preview"] }) {
  // In a long list, each string contains several space-separated ranges.
  const ranges = useMemo(() => list.ranges.flatMap((text) => text.split(" ")), [list]);
  return (
    <>
      <Stats>
        <Stat label={t("accepted")}>{formatNumber(list.count)}</Stat>
        <Stat label={t("repeated")}>{formatNumber(list.repeated)}</Stat>
        {list.excluded > 0 && <Stat label={t("excluded")}>{formatNumber(list.excluded)}</Stat>}
        <Stat label={t("rejected")}>{formatNumber(list.rejected_count)}</Stat>
      </Stats>
      {list.column && <p className="muted">{t("column", { column: list.column })}</p>}
      <p>
        <code>{ranges.slice(0, MAX_RANGES).join(", ")}</code>
        <OverflowCount textKey="moreRanges" count={ranges.length - MAX_RANGES} />
      </p>
      <Table
        label={t("rejected")}
        rows={list.rejected.slice(0, MAX_REJECTIONS).map((entry, index) => ({ ...entry, index }))}
        getKey={({ index }) => index}
        columns={[
          { title: t("line"), render: ({ line }) => line },
          { title: t("text"), kind: "text", render: ({ text }) => <code>{text}</code> },
          { title: tCommon("reason"), kind: "text", render: ({ code }) => REJECTIONS[code][getLanguage()] },
        ]}
      />
      <OverflowCount textKey="moreRejected" count={list.rejected_count - MAX_REJECTIONS} />
    </>
  );
}

const t = defineTexts({
  accepted: ["Accepted", "Принято"],
  repeated: ["Repeated", "Повторы"],
  excluded: ["Named with !", "Указано с «!»"],
  rejected: ["Rejected", "Отклонено"],
  line: ["Line", "Строка"],
  text: ["Entry", "Запись"],
  column: ["Read from the column “{{column}}”.", "Прочитан столбец «{{column}}»."],
  moreRanges: {
    en: ["and {{count, number}} more address or range", "and {{count, number}} more addresses or ranges"],
    ru: [
      "и ещё {{count, number}} адрес или диапазон",
      "и ещё {{count, number}} адреса или диапазона",
      "и ещё {{count, number}} адресов или диапазонов",
    ],
  },
  moreRejected: ["and {{count, number}} more", "и ещё {{count, number}}"],
});
