/** Lease and heartbeat timeouts. Time before `up_since` does not count towards them. */
import type { Settings } from "../../shared/contracts/settings.ts";
import { getCheckLocation } from "../../shared/profile.ts";
import { isOnline } from "../fleet/working.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Attempt, Prober, Validator } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { endAttempt, getAttemptChecks } from "./attempts.ts";
import { stopWaitingForSites } from "./checks.ts";

/** Added to the check timeouts, for a prober to claim the attempt and report. */
const SITE_GRACE_SECONDS = 10;

export const getHeartbeatIntervalSeconds = ({ lease_seconds, heartbeat_timeout_seconds }: Settings): number =>
  Math.min(lease_seconds / 4, heartbeat_timeout_seconds / 4, 10);

const getSecondsSince = (state: LiveState, timestamp: number) =>
  (state.now - Math.max(timestamp, state.system.current.up_since)) / 1000;

function getSiteTimeoutSeconds(state: LiveState, attempt: Attempt): number {
  const checks = getAttemptChecks(state, attempt).filter((check) => getCheckLocation(check) === "site");
  return checks.length ? Math.max(...checks.map((check) => check.timeout_seconds)) + SITE_GRACE_SECONDS : 0;
}

function getMaxSeconds(state: LiveState, attempt: Attempt): number {
  const { fip_settle_seconds, self_check_timeout_seconds, lease_seconds } = state.settings.current;
  const checks = getAttemptChecks(state, attempt);
  const checkSeconds = checks.reduce((sum, check) => sum + check.timeout_seconds, 0);
  const waitSeconds = Math.max(checkSeconds, getSiteTimeoutSeconds(state, attempt));
  return fip_settle_seconds + 2 * self_check_timeout_seconds + waitSeconds + lease_seconds;
}

/** The validator's leases expire at the next tick. */
export function markUnreachable(tx: Tx, validator: Validator): void {
  tx.validators.update(validator, { unreachable: true });
  tx.emitEvent("validator_unreachable", {}, { validator_id: validator.id });
}

export function markTimedOutAgents(tx: Tx): void {
  const { heartbeat_timeout_seconds } = tx.settings.current;
  const hasTimedOut = (agent: Validator | Prober) =>
    isOnline(agent) && getSecondsSince(tx, agent.last_seen_at ?? 0) > heartbeat_timeout_seconds;

  for (const validator of tx.validators.getAll().filter(hasTimedOut)) markUnreachable(tx, validator);
  for (const prober of tx.probers.getAll().filter(hasTimedOut)) {
    tx.probers.update(prober, { unreachable: true });
    tx.emitEvent("site_unreachable", {}, { site: prober.id });
  }
}

export function expireLeases(tx: Tx): void {
  for (const attempt of tx.attempts.getAll()) {
    if (!attempt.outcome && !expireLease(tx, attempt)) expireSiteWaits(tx, attempt);
  }
}

function expireLease(tx: Tx, attempt: Attempt): Attempt | undefined {
  // The lease no longer expires once the validator has reported.
  if (attempt.reported) return undefined;
  const validator = tx.validators.get(attempt.validator_id);
  const inactiveSeconds = getSecondsSince(tx, Math.max(validator?.last_seen_at ?? 0, attempt.started_at));
  const detail = `No request from the validator for ${Math.round(inactiveSeconds)} s.`;

  if (validator?.unreachable) return endAttempt(tx, attempt, "validator_lost", detail);
  if (inactiveSeconds > tx.settings.current.lease_seconds)
    return endAttempt(tx, attempt, "lease_expired", detail);
  if (attempt.attached_at !== null && getSecondsSince(tx, attempt.attached_at) > getMaxSeconds(tx, attempt)) {
    return endAttempt(tx, attempt, "lease_expired", "The attempt exceeded its maximum duration.");
  }
  return undefined;
}

function expireSiteWaits(tx: Tx, attempt: Attempt): void {
  if (attempt.pending_sites.length === 0) return;
  const isOverdue = getSecondsSince(tx, attempt.self_checked_at ?? 0) > getSiteTimeoutSeconds(tx, attempt);
  const expiredSites = attempt.pending_sites.filter(
    (site) => isOverdue || tx.probers.get(site)?.unreachable !== false,
  );
  if (expiredSites.length > 0) stopWaitingForSites(tx, attempt, expiredSites);
}
