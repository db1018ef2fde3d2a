import { z } from "zod";
import { createLineSchema, id, name, result, time } from "./common.ts";
import { DEFAULT_PROFILE, LIST_FORMATS, MAX_RUN_ADDRESSES } from "./limits.ts";
import { rejection } from "./rejections.ts";
import { runState } from "./states.ts";

export const resultCounts = z.object({
  pass: z.int(),
  partial: z.int(),
  fail: z.int(),
  inconclusive: z.int(),
  skipped: z.int(),
});

export const newRun = z.strictObject({
  addresses: z.array(z.string()).max(MAX_RUN_ADDRESSES).describe("Addresses, prefixes and ranges, in order."),
  profile: name.default(DEFAULT_PROFILE),
  name: createLineSchema(200).nullish(),
  order: z
    .enum(["listed", "spread"])
    .default("listed")
    .describe("`spread` tests a few addresses of each /24 first."),
  skip_invalid: z.boolean().default(false),
});

export const enqueueCounts = z.object({ accepted: z.int(), already_queued: z.int() });
export type EnqueueCounts = z.infer<typeof enqueueCounts>;

export const runView = z.object({
  id,
  name: z.string().nullable(),
  profile: z.string(),
  state: runState,
  total: z.int(),
  already_queued: z.int().describe("Submitted, but already queued in another run."),
  done: z.int(),
  silent_sites: z
    .array(z.string())
    .describe("While the run is open: sites that it needs and that are not online, so no address can pass."),
  results: resultCounts,
  open_seconds: z.number().describe("Duration, excluding the time from finishing until a recheck."),
  rate_per_second: z.number().nullable(),
  expected_finish_at: time.nullable(),
  created_by: z.string(),
  created_at: time,
  finished_at: time.nullable(),
});
export type RunView = z.infer<typeof runView>;

export const listPreview = z.object({
  /** The accepted ranges, in the input format of `POST /admin/runs`. */
  ranges: z.array(z.string()),
  count: z.int(),
  repeated: z.int(),
  excluded: z.int().describe("Addresses excluded with `!`."),
  rejected: z.array(rejection),
  rejected_count: z.int(),
  rejected_exclusions: z
    .int()
    .describe("If not 0, `ranges` may contain addresses that were meant to be excluded."),
  format: z.enum(LIST_FORMATS),
  column: z.string().nullable(),
});

/**
 * `fixed`: failing to passing; `broken`: the reverse. `unclear`: only one result is `inconclusive` or
 * `skipped`, the passing run did not run a check, or the earlier run has the newer result.
 */
export const resultChange = z.enum(["fixed", "broken", "unchanged", "unclear"]);
export type ResultChange = z.infer<typeof resultChange>;

const comparedResult = z.object({ result, reason: z.string(), finished_at: time });
export const comparedAddress = z.object({
  address: z.string(),
  before: comparedResult,
  after: comparedResult,
});
export const comparison = z.object({
  fixed: z.int(),
  broken: z.int(),
  unchanged: z.int(),
  unclear: z.int(),
  only_before: z.int(),
  only_after: z.int(),
  same_checks: z.boolean().describe("If false, a change may be due only to different checks."),
});
