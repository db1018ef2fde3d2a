import { createHmac } from "node:crypto";
import { formatIsoTime } from "../../shared/clock.ts";
import type { NoticeKind, OutageKind } from "../../shared/contracts/states.ts";
import { HOLD_MESSAGES, NOTICE_MESSAGES } from "../../shared/reasons.ts";
import type { NewEvent } from "../state/rows.ts";
import type { WEBHOOK_EVENT_TYPES, Webhook } from "./config.ts";

export interface WebhookMessage extends Pick<NewEvent, "at" | "run_id" | "payload"> {
  type: (typeof WEBHOOK_EVENT_TYPES)[number];
}

/** Below Telegram's limit of 4,096 characters. */
const MAX_TEXT_LENGTH = 2000;

const FORMATTERS: Record<WebhookMessage["type"], (message: WebhookMessage) => unknown[]> = {
  escalation_raised: ({ payload: { owner, validator_id, explanation, detail, blocking } }) => [
    `Self-healing needs ${owner ?? "a person"}${validator_id ? ` for ${validator_id}` : ""}.`,
    explanation,
    detail,
    blocking && "No further action is attempted until this escalation is acknowledged.",
  ],
  hold_started: ({ payload }) => [
    "The queue is on hold.",
    HOLD_MESSAGES[payload.reason as OutageKind].en,
    payload.detail,
  ],
  hold_lifted: ({ payload }) => [`The hold (${payload.reason}) was lifted after ${payload.seconds} s.`],
  notice_raised: ({ payload }) => [
    `Notice about ${payload.subject}.`,
    NOTICE_MESSAGES[payload.kind as NoticeKind].en,
  ],
  run_finished: ({ run_id, payload: { name, state, results } }) => {
    const counts = Object.entries(results as Record<string, number>).filter(([, count]) => count > 0);
    const summary = counts.map(([result, count]) => `${count} ${result}`).join(", ");
    return [`Run ${run_id}${name ? ` (${name})` : ""} is ${state}: ${summary || "no addresses"}.`];
  },
};

const formatText = (message: WebhookMessage) =>
  ["ipvet:", ...FORMATTERS[message.type](message)].filter(Boolean).join(" ");

/** Characters that start a mention, link, command or markup in a chat service; not `@` or `_` in a word. */
const MARKUP = /[<>&*~`[\]|\\$#]|(?<![a-z0-9])[@_]|_(?![a-z0-9])|:(?=\/\/)|(?<=\s)\/|(?<=www)\./gi;
const FULL_WIDTH_OFFSET = 0xfee0;

/**
 * Replaces MARKUP characters with their full-width forms, which look alike but are not interpreted.
 * Escaping is not portable between chat services, and Mattermost cannot disable mentions.
 */
export const neutralizeMarkup = (text: string): string =>
  [...text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, " ")]
    .slice(0, MAX_TEXT_LENGTH)
    .join("")
    .replace(MARKUP, (character) => String.fromCharCode(character.charCodeAt(0) + FULL_WIDTH_OFFSET));

export function buildWebhookBody({ format, chat_id }: Webhook, id: string, message: WebhookMessage): string {
  const text = formatText(message);
  if (format === "text") return JSON.stringify({ chat_id, text: neutralizeMarkup(text) });
  return JSON.stringify({ id, ...message, at: formatIsoTime(message.at), text });
}

/** The signature covers the timestamp, so that a receiver can reject replays. */
export function buildWebhookHeaders({ secret }: Webhook, body: string, now: number): Record<string, string> {
  const headers = { "content-type": "application/json" };
  if (!secret) return headers;
  const timestamp = String(Math.floor(now / 1000));
  const signature = createHmac("sha256", secret).update(`${timestamp}.${body}`).digest("hex");
  return { ...headers, "ipvet-timestamp": timestamp, "ipvet-signature": `sha256=${signature}` };
}
