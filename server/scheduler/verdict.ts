/** Computes an address's result from its check results. */
import type { CheckResult } from "../../shared/contracts/check-result.ts";
import type { Check } from "../../shared/profile.ts";
import type { Verdict } from "../state/rows.ts";

export const SITE_DRAINED = "site_drained";

/** A unique key for one check at one site. Ids cannot contain a slash. */
export const getCheckKey = ({ id, site }: Pick<CheckResult, "id" | "site">): string => `${id}/${site ?? ""}`;

export const isRequiredFailure = ({ level, status }: CheckResult): boolean =>
  level === "required" && status === "fail";

export function computeVerdict(checks: readonly CheckResult[]): Verdict {
  const failedCheck = checks.find(isRequiredFailure);
  if (failedCheck) return { result: "fail", reason: failedCheck.reason };
  const unknownCheck = checks.find(({ level, status }) => level === "required" && status === "unknown");
  if (unknownCheck) return { result: "inconclusive", reason: unknownCheck.reason };
  const advisoryCheck =
    checks.find(({ status }) => status === "fail") ?? checks.find(({ status }) => status !== "pass");
  if (advisoryCheck) return { result: "partial", reason: advisoryCheck.reason };
  return { result: "pass", reason: "passed" };
}

/** Sets `status` to `unknown`, and keeps the reported status and reason in `evidence`. */
export const markCheckUnknown = (check: CheckResult, reason: string): CheckResult => ({
  ...check,
  status: "unknown",
  reason,
  evidence: { ...check.evidence, reported_status: check.status, reported_reason: check.reason },
});

/** Sorting makes the verdict's reason independent of the order in which the checks finished. */
export function sortByProfileOrder(checks: readonly CheckResult[], profile: readonly Check[]): CheckResult[] {
  return profile.flatMap(({ id }) => checks.filter((check) => check.id === id));
}
