/** Combines a passing result with the results of earlier runs whose profiles had more checks. */
import { createHash } from "node:crypto";
import { SERVER_CHECK_REASONS } from "../../shared/checks/index.ts";
import { isPassingResult } from "../../shared/contracts/limits.ts";
import { type Check, needsValidator, type Profile } from "../../shared/profile.ts";
import type { FailedCheck, QueueRow, Verdict } from "../state/rows.ts";
import { isRequiredFailure } from "./verdict.ts";

/** Hashed, because the options may contain an API key. */
function hashTarget({ id: _id, level: _level, timeout_seconds: _timeout, ...options }: Check): string {
  return createHash("sha256").update(JSON.stringify(options)).digest("base64url").slice(0, 16);
}

/** A check that was edited keeps its id, and one that was renamed keeps its target. */
const isSameCheck = (check: Check, { id, kind, target }: FailedCheck): boolean =>
  check.kind === kind && (check.id === id || hashTarget(check) === target);

/** The required checks that the address failed when they were last run, including in this cycle. */
export function getFailedChecks({ previous, checks: results }: QueueRow, { checks }: Profile): FailedCheck[] {
  const getResults = (check: Check) => results.filter(({ id }) => id === check.id);
  const hasResult = (check: Check, { site }: FailedCheck) => {
    const siteResults = getResults(check).filter((result) => result.site === site);
    // If the site has been removed, use the results of the other sites.
    const relevantResults = siteResults.length > 0 ? siteResults : getResults(check);
    return relevantResults.some(({ status }) => status !== "unknown");
  };
  const isRetested = (failure: FailedCheck) =>
    checks.some((check) => isSameCheck(check, failure) && hasResult(check, failure));
  const newFailures = checks.flatMap((check) =>
    getResults(check)
      .filter(isRequiredFailure)
      .map(({ id, kind, site }) => ({ id, kind, target: hashTarget(check), site })),
  );
  return [...(previous?.failed_checks.filter((failure) => !isRetested(failure)) ?? []), ...newFailures];
}

/** Replaces a passing verdict's reason if a failed check was not rerun or only server-side checks ran. */
export function qualifyVerdict(verdict: Verdict, row: QueueRow, profile: Profile): Verdict {
  const { result } = verdict;
  if (isPassingResult(result) && getFailedChecks(row, profile).length > 0)
    return { result, reason: "failure_not_retested" };
  if (result === "pass" && !needsValidator(profile) && !row.previous?.verified)
    return { result, reason: "desk_checks_passed" };
  return verdict;
}

/** Server-side checks alone cannot override a failure in the cloud, or a skip such as `in_use`. */
export const cannotOverrideResult = ({ result }: Verdict, previous: Verdict, profile: Profile): boolean =>
  isPassingResult(result) && !needsValidator(profile) && isNegativeCloudResult(previous);

const isNegativeCloudResult = ({ result, reason }: Verdict): boolean =>
  result === "fail" || result === "partial"
    ? !SERVER_CHECK_REASONS.has(reason) && reason !== "failure_not_retested"
    : result === "skipped" && reason !== "cancelled";
