import { z } from "zod";
import { hasHostBits, parsePrefixRange } from "../address.ts";
import { checkResult } from "./check-result.ts";
import { id, name, reasonCode, result, time } from "./common.ts";
import * as states from "./states.ts";

export const prefix = z
  .string()
  .refine((text) => parsePrefixRange(text), "must be an address or a prefix such as 203.0.113.0/24")
  .refine(
    (text) => !hasHostBits(text),
    "could be one host or its whole network: write the address alone, or the prefix from its first address",
  );

export const registryFilter = z.strictObject({
  result: z
    .union([result, z.array(result).min(1).max(5)], {
      error: `must be one or more of ${result.options.join(", ")}`,
    })
    .optional(),
  reason: reasonCode.optional(),
  prefix: prefix.optional(),
  run_id: id.optional(),
  validator: name.optional().describe("The self-check failed on this validator."),
  site: name.optional().describe("A check failed from this site."),
});
export const queueFilter = registryFilter.extend({ state: states.addressState.optional() });
export type Filter = z.infer<typeof queueFilter>;

/** Queue rows or registry entries. With `run_id`, the registry returns that run's results. */
export const addressSource = z.enum(["queue", "registry"]);
export const selection = queueFilter.extend({ source: addressSource.default("registry") });
export type Selection = z.infer<typeof selection>;

export const safeExportFlag = z
  .boolean()
  .default(false)
  .describe(
    "Only addresses that are safe to allocate: passing, currently free in the cloud, and without a caveat.",
  );

/** A warning about an export, with the first few addresses that it applies to. */
export const caveat = z.object({
  kind: states.caveatKind,
  explanation: z.string(),
  count: z.int(),
  addresses: z.array(z.string()),
  left_out: z.boolean().describe("A safe export drops these addresses."),
});
export type Caveat = z.infer<typeof caveat>;

/** The number of addresses in a safe export, and the caveats that excluded the others. */
export type Clearance = { cleared: number; caveats: Caveat[] };

const resultFields = {
  result: result.nullable(),
  reason: z.string().nullable(),
  /** The English message for `reason`. */
  explanation: z.string().nullable(),
};

export const queueItem = z.object({
  address: z.string(),
  state: states.addressState,
  ...resultFields,
  run_id: id,
  cycle_id: id,
  sequence: z.int(),
  sc_failures: z.int(),
  retry_count: z.int(),
  self_check_failed_on: z.array(z.string()),
  excluded_validators: z.array(z.string()),
  /** The validator that currently leases the address. */
  validator_id: z.string().nullable(),
  waiting: z.object({ reason: states.waitReason, explanation: z.string() }).nullable(),
  checks: z.array(checkResult),
  submitted_at: time,
  finished_at: time.nullable(),
});
export type QueueItem = z.infer<typeof queueItem>;

export const attemptView = z.object({
  id,
  number: z.int().nullable(),
  purpose: states.attemptPurpose,
  address: z.string(),
  run_id: id.nullable(),
  validator_id: z.string(),
  fixed_ip: z.string(),
  state: states.attemptState,
  outcome: states.attemptOutcome.nullable(),
  detail: z.string().nullable(),
  seen_address: z.string().nullable(),
  floating_ip_id: z.string().nullable(),
  request_ids: z.array(z.string()),
  checks: z.array(checkResult),
  started_at: time,
  attached_at: time.nullable(),
  self_checked_at: time.nullable(),
  ended_at: time.nullable(),
  closed_at: time.nullable(),
});
export type AttemptView = z.infer<typeof attemptView>;

export const registryItem = z.object({
  address: z.string(),
  ...resultFields,
  run_id: id.nullable(),
  self_check_failed_on: z.array(z.string()),
  finished_at: time.nullable(),
});
export type RegistryItem = z.infer<typeof registryItem>;

const cycleView = z.object({
  id,
  number: z.int(),
  run_id: id,
  profile: z.string(),
  ...resultFields,
  sc_failures: z.int(),
  retry_count: z.int(),
  /** True if retention has deleted the cycle's check evidence and events. */
  pruned: z.boolean(),
  checks: z.array(checkResult),
  attempts: z.array(attemptView),
  submitted_at: time,
  finished_at: time.nullable(),
});

export const registryDetail = registryItem.extend({
  /** The latest 100, newest first; an open one has no result yet. */
  cycles: z.array(cycleView),
  self_check_failures: z.array(
    z.object({
      run_id: id,
      cycle_id: id,
      attempt_number: z.int(),
      validator_id: z.string(),
      seen_address: z.string().nullable(),
      detail: z.string(),
      failed_at: time,
    }),
  ),
});
export type RegistryDetail = z.infer<typeof registryDetail>;

/** An in-flight address whose release outlasts the request counts as `releasing`, and is deleted later. */
export const removalCounts = z.object({ deleted: z.int(), releasing: z.int() });

export const eventView = z.object({
  id,
  type: z.string(),
  at: time,
  address: z.string().nullable(),
  run_id: id.nullable(),
  actor: z.string().nullable(),
  payload: z.record(z.string(), z.unknown()),
});
