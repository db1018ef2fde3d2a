/** Bulk actions on all addresses that match a filter. */
import type { ButtonProps } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { api, type Outputs, trpc } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import type { AddressFilter } from "../search.ts";
import { ConfirmButton } from "../ui/action.tsx";

export type Selection = AddressFilter & { source: "queue" | "registry" };

export const describeRecheck = ({ accepted, already_queued }: Outputs["ips"]["recheck"]) =>
  t("rechecked", { accepted, already_queued });

const describeDeletion = ({ deleted, releasing }: Outputs["ips"]["remove"]) =>
  t(releasing ? "deletedSome" : "deleted", { deleted, releasing });

type BulkProps = { selection: Selection; count: number };

/** Upper bound for list counts, because counting a million rows is slow. */
export const COUNT_LIMIT = 10_001;

/** Shows the exact count, fetching it if `count` reached COUNT_LIMIT. */
function ConfirmTitle(props: BulkProps & { textKey: "recheckQuestion" | "deleteQuestion" }) {
  const { textKey, selection, count } = props;
  const isCapped = count === COUNT_LIMIT;
  const { data } = useQuery(trpc.registry.count.queryOptions(selection, { enabled: isCapped }));
  const exactCount = isCapped ? data?.count : count;
  return exactCount === undefined ? tCommon("loading") : t(textKey, { count: exactCount });
}

type RecheckProps = BulkProps & { label?: string; size?: ButtonProps["size"] };

export const RecheckAll = ({ selection, count, label, size }: RecheckProps) => (
  <ConfirmButton
    label={label ?? tCommon("recheck")}
    minRole="operator"
    size={size}
    nonDestructive
    disabled={count === 0}
    question={<ConfirmTitle textKey="recheckQuestion" selection={selection} count={count} />}
    description={t("recheckEffect")}
    action={() => api.registry.recheck.mutate({ ...selection, all: true })}
    formatSuccess={describeRecheck}
  />
);

export const DeleteAll = ({ selection, count }: BulkProps) => (
  <ConfirmButton
    label={t("delete")}
    minRole="operator"
    disabled={count === 0}
    question={<ConfirmTitle textKey="deleteQuestion" selection={selection} count={count} />}
    description={t("deleteEffect")}
    action={() => api.ips.clear.mutate(selection)}
    formatSuccess={describeDeletion}
  />
);

const t = defineTexts({
  delete: ["Delete from the queue", "Удалить из очереди"],
  recheckQuestion: {
    en: ["Recheck {{count, number}} address?", "Recheck {{count, number}} addresses?"],
    ru: [
      "Перепроверить {{count, number}} адрес?",
      "Перепроверить {{count, number}} адреса?",
      "Перепроверить {{count, number}} адресов?",
    ],
  },
  recheckEffect: [
    "Each starts afresh, with no exclusions, by its run's own copy of the profile. Earlier results stay in its history.",
    "Каждый адрес проверят заново, без исключений, по копии профиля из его запуска. Прежние результаты останутся в истории.",
  ],
  rechecked: [
    "Queued: {{accepted, number}}. Already in the queue: {{already_queued, number}}.",
    "Поставлено в очередь: {{accepted, number}}. Уже были в очереди: {{already_queued, number}}.",
  ],
  deleteQuestion: {
    en: [
      "Delete {{count, number}} address from the queue?",
      "Delete {{count, number}} addresses from the queue?",
    ],
    ru: [
      "Удалить из очереди {{count, number}} адрес?",
      "Удалить из очереди {{count, number}} адреса?",
      "Удалить из очереди {{count, number}} адресов?",
    ],
  },
  deleteEffect: [
    "Unfinished tests are cancelled, and an address in flight is released first. The registry keeps the history, and the cloud keeps its floating IPs.",
    "Незавершённые проверки отменяются, адрес в работе сначала освобождается. История остаётся в реестре, а плавающие IP — в облаке.",
  ],
  deleted: ["Deleted: {{deleted, number}}.", "Удалено: {{deleted, number}}."],
  deletedSome: [
    "Deleted: {{deleted, number}}. To follow once released: {{releasing, number}}.",
    "Удалено: {{deleted, number}}. Будут удалены после освобождения: {{releasing, number}}.",
  ],
});
