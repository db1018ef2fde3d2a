/** Collects an attempt's check results from its validator and from the sites. */
import { type CheckReport, type CheckResult, toCheckResult } from "../../shared/contracts/check-result.ts";
import { type Check, getCheckLocation } from "../../shared/profile.ts";
import { getUndrainedSites, isOnline } from "../fleet/working.ts";
import type { Attempt, Prober } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { endAttempt, getAttemptChecks, patchAttempt } from "./attempts.ts";
import { recordPasses } from "./confirmation.ts";
import { failSelfCheck } from "./self-check.ts";
import { suspectEchoOutage } from "./suspected-outages.ts";
import { markCheckUnknown, SITE_DRAINED } from "./verdict.ts";

const SITE_SILENT = "site_silent";

/** A drained site's check is kept as advisory and `unknown`, so that `pass` always covers every site. */
const createPendingSiteResult = ({ id, drained }: Prober, check: Check): CheckResult =>
  drained
    ? toCheckResult({ ...check, level: "advisory" }, id, { status: "unknown", reason: SITE_DRAINED })
    : toCheckResult(check, id, { status: "unknown", reason: SITE_SILENT });

/** Every check starts as `unknown`, so that an unreported check neither passes nor fails. */
export function beginChecks(tx: Tx, attempt: Attempt): void {
  const probers = getUndrainedSites(tx);
  const checks = getAttemptChecks(tx, attempt).flatMap((check) => {
    if (getCheckLocation(check) === "validator") return [toCheckResult(check, null)];
    if (probers.length === 0) return [toCheckResult(check, null, { status: "unknown", reason: "no_site" })];
    return tx.probers.getAll().map((prober) => createPendingSiteResult(prober, check));
  });
  // The prober of a newly added site may still be starting.
  const isNew = ({ created_at }: Prober) =>
    tx.now - created_at < tx.settings.current.heartbeat_timeout_seconds * 1000;
  const availableProbers = probers.filter((prober) => isOnline(prober) || isNew(prober));
  const pendingProbers = checks.some(({ site }) => site !== null) ? availableProbers : [];
  patchAttempt(tx, attempt, { checks, pending_sites: pendingProbers.map(({ id }) => id) });
}

export function recordValidatorResult(
  tx: Tx,
  attempt: Attempt,
  sourceIp: string | null,
  reports: CheckReport[],
): void {
  const outbound = getAttemptChecks(tx, attempt).filter((check) => getCheckLocation(check) === "validator");
  const results = attempt.checks.map((check): CheckResult => {
    const report = reports.find(({ id }) => id === check.id);
    // For an inbound check the validator can only report a listen error, which overrides a site's failure.
    const isApplicable =
      outbound.some(({ id }) => id === check.id) || (report?.status === "unknown" && check.status !== "pass");
    return report && isApplicable ? toCheckResult(check, check.site, report) : check;
  });

  if (sourceIp === attempt.address) {
    endChecksIfComplete(tx, patchAttempt(tx, attempt, { reported: true, checks: results }));
    return;
  }
  // The final self-check failed, so the source address of these checks is unknown.
  const checks = results.map((check) => markCheckUnknown(check, "self_check_lost"));
  const patch = { reported: true, checks, seen_address: sourceIp, pending_sites: [] };
  const updated = patchAttempt(tx, attempt, patch);
  if (sourceIp !== null) {
    failSelfCheck(tx, updated, sourceIp, "The source address changed during the checks.");
    return;
  }
  suspectEchoOutage(tx);
  endChecksIfComplete(tx, updated);
}

export const hasSiteResult = ({ checks }: Attempt, site: string): boolean =>
  checks.some((check) => check.site === site && check.reason !== SITE_SILENT);

export function recordSiteResult(tx: Tx, attempt: Attempt, site: string, reports: CheckReport[]): void {
  const checks = attempt.checks.map((check) => {
    if (check.site !== site || check.reason !== SITE_SILENT) return check;
    const report = reports.find(({ id }) => id === check.id);
    return toCheckResult(check, site, report);
  });
  stopWaitingForSites(tx, patchAttempt(tx, attempt, { checks }), [site]);
}

export function stopWaitingForSites(tx: Tx, attempt: Attempt, sites: string[]): void {
  const pending_sites = attempt.pending_sites.filter((site) => !sites.includes(site));
  endChecksIfComplete(tx, patchAttempt(tx, attempt, { pending_sites }));
}

function endChecksIfComplete(tx: Tx, attempt: Attempt): void {
  if (attempt.reported && attempt.pending_sites.length === 0)
    recordPasses(tx, endAttempt(tx, attempt, "checked"));
}
