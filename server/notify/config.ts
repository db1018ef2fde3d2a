import { z } from "zod";

export const WEBHOOK_EVENT_TYPES = [
  "escalation_raised",
  "hold_started",
  "hold_lifted",
  "notice_raised",
  "run_finished",
] as const;

const SECRET_HINT = "at least 16 characters; make one with: openssl rand -hex 32";

export const webhookSchema = z
  .strictObject({
    url: z
      .url({ protocol: /^https?$/, error: "must be an http or https URL", abort: true })
      .refine(
        (url) => !new URL(url).username && !new URL(url).password,
        "must not contain a username or password",
      )
      .describe("Where to POST."),
    format: z.enum(["json", "text"]).default("json").describe("`text` is for chat services."),
    secret: z
      .string()
      .min(16, `must be ${SECRET_HINT}`)
      .optional()
      .describe("Signs each request. The format `json` needs one, of 16 characters or more."),
    chat_id: z
      .union([z.string(), z.int()])
      .optional()
      .describe("Sent beside the text, for Telegram. Only with the format `text`."),
    events: z.array(z.enum(WEBHOOK_EVENT_TYPES)).min(1).optional().describe("All of them if left out."),
  })
  .refine(({ format, secret }) => format === "text" || secret !== undefined, {
    path: ["secret"],
    error: `is required for the format json: ${SECRET_HINT}`,
  })
  .refine(({ format, chat_id }) => format === "text" || chat_id === undefined, {
    path: ["chat_id"],
    error: "is only for the format text",
  });
export type Webhook = z.output<typeof webhookSchema>;
