import { z } from "zod";
import { attemptView, prefix } from "./addresses.ts";
import { address, createLineSchema, name, time } from "./common.ts";
import { blockReason, noticeKind, outageKind, siteState, validatorState } from "./states.ts";

const cloudId = z.string().regex(/^[\w-]{1,64}$/, "must be an OpenStack id");

export const newValidator = z.strictObject({
  id: name,
  port_id: cloudId,
  fixed_ips: z
    .array(address)
    .min(1)
    .max(256)
    .optional()
    .describe("The validator's slots. Defaults to the port's fixed IPs."),
  all_slots: z
    .boolean()
    .optional()
    .describe("Without `fixed_ips`, false reserves one of several fixed IPs for requests to the server."),
  server_id: cloudId.optional(),
});

export const fleetSearch = z
  .strictObject({
    name: createLineSchema(255)
      .min(1)
      .optional()
      .describe("The full server name; `*` and `?` are wildcards."),
    tag: createLineSchema(60).min(1).optional(),
    network: z
      .union([prefix, cloudId], { error: "must be a network's id, or a prefix that contains the fixed IPs" })
      .optional()
      .describe("Selects the port if a server has several."),
    all_slots: z.boolean().default(false).describe("Reserve no fixed IP for requests to the server."),
    new_tokens: z
      .boolean()
      .default(false)
      .describe("Replace the tokens of validators that are already registered."),
    dry_run: z.boolean().default(false),
  })
  .refine(({ name, tag }) => name ?? tag, "name or tag is required");

export const discoveredValidator = z.object({
  id: z.string(),
  server_id: z.string(),
  /** `new`: registered by this request, unless `dry_run` is set. `known`: already registered. */
  outcome: z.enum(["new", "known", "refused"]),
  /** The reason for the outcome `refused`. */
  detail: z.string().nullable(),
  port_id: z.string().nullable(),
  slots: z.array(z.string()),
  /** A fixed IP that is not a slot, from which the agent should call the server. */
  kept_ip: z.string().nullable(),
  token: z.string().nullable(),
});
export type DiscoveredValidator = z.infer<typeof discoveredValidator>;

export const agentToken = z.object({ id: z.string(), token: z.string() });

export const validatorView = z.object({
  id: z.string(),
  state: validatorState,
  drained: z.boolean(),
  /** True if the validator can take work, so that queued addresses may wait for it. */
  working: z.boolean(),
  recovering: z.boolean(),
  port_id: z.string(),
  server_id: z.string().nullable(),
  version: z.string().nullable(),
  last_seen_at: time.nullable(),
  slots: z.array(
    z.object({
      fixed_ip: z.string(),
      errors: z.int(),
      /** The end of its back-off after an attach error. */
      retry_at: time.nullable(),
      blocked: z.object({ reason: blockReason, detail: z.string() }).nullable(),
      attempt: attemptView
        .pick({ address: true, state: true, purpose: true, run_id: true, started_at: true })
        .nullable(),
    }),
  ),
});
export type ValidatorView = z.infer<typeof validatorView>;

export const proberView = z.object({
  id: z.string(),
  state: siteState,
  drained: z.boolean(),
  version: z.string().nullable(),
  last_seen_at: time.nullable(),
});

const noticeView = z.object({
  id: z.string(),
  kind: noticeKind,
  /** A validator, or a check with its site after a slash. */
  subject: z.string(),
  explanation: z.string(),
  count: z.int(),
  /** The latest few cases. */
  evidence: z.array(z.record(z.string(), z.unknown())),
  first_at: time,
  last_at: time,
});

export const statusView = z.object({
  version: z.string(),
  hold: z
    .object({
      reason: outageKind,
      since: time,
      explanation: z.string(),
      detail: z.string(),
      next_test_at: time,
    })
    .nullable(),
  /** Suspected outages that are being tested. */
  doubts: z.array(outageKind),
  notices: z.array(noticeView),
  cloud_configured: z.boolean(),
  echo_urls: z.int(),
  open_runs: z.int(),
  addresses: z.object({ waiting: z.int(), in_flight: z.int() }),
  validators: z.object({ total: z.int(), working: z.int() }),
  sites: z.object({ total: z.int(), online: z.int() }),
});
