/** The configuration file of `ipvet serve`: the options that are needed before the database is open. */
import { z } from "zod";
import { settingsSchema } from "../shared/contracts/settings.ts";
import { AppError, describeIssues } from "../shared/errors.ts";
import { webhookSchema } from "./notify/config.ts";

const DEPRECATED_SETTING = "max_self_check_retries";

export const configSchema = z.strictObject({
  host: z.string().min(1).default("127.0.0.1").describe("The address to listen on."),
  port: z.int().min(0).max(65_535).default(8080).describe("The port to listen on."),
  data_dir: z
    .string()
    .min(1)
    .default("ipvet-data")
    .describe("The directory for the SQLite database and `healing.off`."),
  public_url: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("The server's external URL, used in printed links."),
  cloud: z.string().min(1).optional().describe("The entry of clouds.yaml to use, instead of `OS_CLOUD`."),
  tls: z
    .strictObject({ cert: z.string(), key: z.string() })
    .optional()
    .describe("Paths of PEM files. Setting them enables HTTPS."),
  trusted_proxies: z
    .array(z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], { error: "must be an address or a prefix" }))
    .default([])
    .describe("Proxies whose `X-Forwarded-*` headers are trusted."),
  log_level: z
    .enum(["debug", "info", "warn", "error"])
    .default("info")
    .describe("`debug` adds a line for every attempt."),
  webhooks: z
    .array(webhookSchema)
    .max(20)
    .default([])
    .describe("Endpoints that are notified of escalations, holds, notices and finished runs."),
  orchestrator: settingsSchema
    .partial()
    .extend({ [DEPRECATED_SETTING]: z.unknown().optional() })
    .nullish()
    .describe("Initial values of the settings. A stored value takes precedence."),
});

export function parseConfig(document: unknown, warn: (message: string) => void) {
  const { data, error } = configSchema.safeParse(document ?? {});
  if (error) throw new AppError("invalid_input", describeIssues(error));
  const { [DEPRECATED_SETTING]: deprecatedValue, ...initialSettings } = data.orchestrator ?? {};
  if (deprecatedValue !== undefined)
    warn(`orchestrator.${DEPRECATED_SETTING} is ignored. The setting is self_check_max_attempts.`);
  return { ...data, initialSettings };
}
