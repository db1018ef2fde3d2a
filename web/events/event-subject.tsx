import type { Outputs } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { formatValue } from "../ui/evidence.tsx";
import { AddressLink, RunLink } from "../ui/links.tsx";

type Event = Outputs["events"]["list"]["items"][number];

/** Fallback subjects for events whose payload identifies none. */
const FALLBACK_SUBJECTS = [
  [/^(hold|queue|recheck)/, "queue"],
  [/^(healing|escalation|integrity)/, "healing"],
  [/^settings/, "settings"],
  [/^cleanup/, "registry"],
] as const;

function getEventSubject({ type, actor, payload }: Event): string | null {
  if (type === "logged_in" || type === "password_changed") return actor;
  if (type === "agent_token_replaced") return formatValue(payload.id);
  if (type.startsWith("healing_policy")) return t("version", { version: formatValue(payload.version) });
  const fallback = FALLBACK_SUBJECTS.find(([pattern]) => pattern.test(type));
  const name = payload.validator_id ?? payload.site ?? payload.subject ?? payload.name;
  return formatValue(name ?? (fallback && tCommon(fallback[1])));
}

export function EventSubject({ event }: { event: Event }) {
  if (event.address) return <AddressLink address={event.address} />;
  return event.run_id ? <RunLink id={event.run_id} /> : <strong>{getEventSubject(event)}</strong>;
}

const t = defineTexts({ version: ["Version {{version}}", "Версия {{version}}"] });
