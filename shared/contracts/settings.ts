import { z } from "zod";
import { address, STORABLE } from "./common.ts";

const defineInt = (min: number, max: number, description: string) => {
  const error = `must be a whole number from ${min} to ${max}`;
  return z.int({ error }).min(min, error).max(max, error).describe(description);
};

const echoUrl = z
  .url({ protocol: /^https?$/, error: "must be an http or https URL" })
  .max(500)
  .check(STORABLE)
  .refine((url) => !/^https?:\/\/[^/]*@/i.test(url), "must not contain a user name or password");

export const settingsSchema = z.strictObject({
  self_check_max_attempts: defineInt(1, 50, "Failed self-checks after which an address's result is `fail`."),
  max_retries: defineInt(0, 20, "Retries after an attach error, a lost validator or an expired lease."),
  fip_settle_seconds: defineInt(0, 600, "Delay between the attach and the first self-check."),
  self_check_timeout_seconds: defineInt(1, 600, "How long a self-check retries its echo requests."),
  history_retention_cycles: defineInt(
    0,
    10_000,
    "Cycles of each address that keep evidence and events; 0 keeps all.",
  ),
  lease_seconds: defineInt(2, 3600, "How long an attempt lasts without a request from its validator."),
  heartbeat_timeout_seconds: defineInt(2, 3600, "Timeout after which an agent is `unreachable`."),
  cloud_max_concurrency: defineInt(1, 1000, "Cloud calls in flight at once."),
  echo_urls: z.array(echoUrl).max(20).describe("URLs that respond with only the caller's IPv4 address."),
  control_addresses: z
    .array(address)
    .max(100)
    .describe("Floating IPs of the project that are known to be good."),
});
export type Settings = z.infer<typeof settingsSchema>;

export const DEFAULT_SETTINGS: Settings = {
  self_check_max_attempts: 5,
  max_retries: 3,
  fip_settle_seconds: 0,
  self_check_timeout_seconds: 30,
  history_retention_cycles: 0,
  lease_seconds: 60,
  heartbeat_timeout_seconds: 30,
  cloud_max_concurrency: 16,
  echo_urls: [],
  control_addresses: [],
};
