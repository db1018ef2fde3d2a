import { z } from "zod";
import { name, reasonCode } from "./common.ts";

const MAX_EVIDENCE_CHARACTERS = 8192;

const checkStatus = z.enum(["pass", "fail", "unknown"]);
export type CheckStatus = z.infer<typeof checkStatus>;

const evidence = z.record(z.string(), z.unknown());

/** An agent's report of one check. */
export const checkReport = z.object({
  id: name,
  status: checkStatus,
  reason: reasonCode.nullish(),
  duration_ms: z.number().min(0).nullish(),
  evidence: evidence
    .refine(
      (value) => JSON.stringify(value).length <= MAX_EVIDENCE_CHARACTERS,
      `must be at most ${MAX_EVIDENCE_CHARACTERS} characters of JSON`,
    )
    .nullish(),
});
export type CheckReport = z.infer<typeof checkReport>;

/** A stored report, with the check's `kind` and `level` from the profile. */
export const checkResult = z.object({
  id: z.string(),
  kind: z.string(),
  level: z.enum(["required", "advisory"]),
  /** The prober's site, for an inbound check. */
  site: z.string().nullable(),
  status: checkStatus,
  reason: z.string(),
  duration_ms: z.number().nullable(),
  evidence,
});
export type CheckResult = z.infer<typeof checkResult>;

const DEFAULT_REASON = { pass: "ok", fail: "check_failed", unknown: "not_reported" };

export function toCheckResult(
  { id, kind, level }: Pick<CheckResult, "id" | "kind" | "level">,
  site: string | null,
  report: Omit<CheckReport, "id"> = { status: "unknown" },
): CheckResult {
  const { status, duration_ms = null } = report;
  const reason = report.reason ?? DEFAULT_REASON[status];
  return { id, kind, level, site, status, reason, duration_ms, evidence: report.evidence ?? {} };
}
