import { z } from "zod";
import { result, time } from "./common.ts";
import { resultCounts } from "./runs.ts";

export const blockView = resultCounts.extend({ block: z.string(), pending: z.int() });

export const summaryView = z.object({
  reasons: z.array(z.object({ reason: z.string(), result, count: z.int() })),
  /** Finished cycles in each of the last 720 hours that had any. */
  hours: z.array(resultCounts.extend({ hour: time })),
  sites: z.array(z.object({ site: z.string(), pass: z.int(), fail: z.int(), unknown: z.int() })),
  phases: z.array(
    z.object({
      phase: z.enum(["attach", "self_check", "checks", "release"]),
      count: z.int(),
      mean_ms: z.number(),
    }),
  ),
  validators: z.array(
    z.object({
      validator_id: z.string(),
      self_checks: z.int(),
      failures: z.int(),
      /** How many of the addresses that failed here then passed on another validator. */
      passed_elsewhere: z.int(),
      /** The addresses that the echo returned instead, most frequent first; null means no response. */
      seen: z.array(z.object({ address: z.string().nullable(), count: z.int() })),
    }),
  ),
});
export type Summary = z.infer<typeof summaryView>;
