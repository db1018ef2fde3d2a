import { HOLD_MESSAGES } from "../../shared/reasons.ts";
import { api } from "../api/client.ts";
import { useStatus } from "../api/queries.ts";
import { formatTime } from "../i18n/format.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { ActionButton } from "../ui/action.tsx";
import { Banner } from "../ui/severity.tsx";

/** Shown on every page, because a hold stops all runs. */
export function HoldBanner() {
  const hold = useStatus().data?.hold;
  if (!hold) return null;
  const title = t("title", { since: formatTime(hold.since) });
  const liftButton = (
    <ActionButton
      label={t("lift")}
      minRole="operator"
      size="xs"
      action={() => api.status.liftHold.mutate()}
      formatSuccess={() => t("lifted")}
    />
  );
  return (
    <Banner severity="warning" role="status" title={title} actions={liftButton}>
      {HOLD_MESSAGES[hold.reason][getLanguage()]}
      <p className="muted small">
        {t("nextTest", { at: formatTime(hold.next_test_at) })} <code>{hold.detail}</code>
      </p>
    </Banner>
  );
}

const t = defineTexts({
  title: ["The queue has been on hold since {{since}}.", "Очередь удерживается с {{since}}."],
  nextTest: ["Next test at {{at}}.", "Следующая проверка в {{at}}."],
  lifted: [
    "The hold is lifted. It comes back if the fault is still there.",
    "Удержание снято. Если сбой не устранён, оно вернётся.",
  ],
  lift: ["Lift the hold", "Снять удержание"],
});
