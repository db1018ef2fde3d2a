/** Pure functions that map a snapshot to a decision about each silent validator. */
import { formatIsoTime, formatIsoTimeOrNull } from "../../../shared/clock.ts";
import type * as contract from "../../../shared/contracts/healing.ts";
import type { FleetMember, HealingSnapshot, Inspections, Obstacle } from "./snapshot.ts";

interface Resolution extends Obstacle {
  /** `inspect`: the action is allowed once the server inspection passes. */
  kind: contract.DecisionKind | "inspect";
}

export interface Decision extends Resolution {
  /** Null for a decision about the whole fleet. */
  validatorId: string | null;
  evidence: contract.DecisionEvidence;
  /** Start of the silence: the validator's `lastSeenAt`, or the median for several validators. */
  since: number;
}

export interface Precondition {
  id: contract.PreconditionId;
  /** The resolution if the precondition fails; null if it is met. */
  failure: Resolution | null;
}

const defineResolution =
  (kind: Resolution["kind"]) =>
  (reason: contract.HealingReason, detail: string | null = null): Resolution => ({ kind, reason, detail });
const wait = defineResolution("wait");
const escalate = defineResolution("escalate");

const getSecondsSince = ({ now }: HealingSnapshot, at: number) => (now - at) / 1000;

/** A filtered address can disconnect an agent, so a release restarts the silence timer. */
const getSilentSeconds = (snapshot: HealingSnapshot, { lastSeenAt, releasedAt }: FleetMember) =>
  getSecondsSince(snapshot, Math.max(lastSeenAt, releasedAt ?? 0));

/**
 * Heartbeats are staggered, so in a network outage one validator reaches `silence_seconds` first. The others
 * are `quiet` (past half of it) by then, which defers any action until they respond or time out too.
 */
export function classifyFleet(snapshot: HealingSnapshot) {
  const fleet = snapshot.members.filter(({ drained }) => !drained);
  const { silence_seconds } = snapshot.policy;
  const silent = fleet.filter(({ lastSeenAt }) => getSecondsSince(snapshot, lastSeenAt) >= silence_seconds);
  const quiet = fleet.filter(({ lastSeenAt }) => getSecondsSince(snapshot, lastSeenAt) > silence_seconds / 2);
  const listWorkingExcept = (excluded: FleetMember[]) =>
    fleet.filter((member) => member.working && !excluded.includes(member));
  return { fleet, silent, quiet, healthy: listWorkingExcept(quiet), maybeHealthy: listWorkingExcept(silent) };
}

/** Applies `max_actions` per `window_seconds`, and `cooldown_seconds` between actions. */
export function getActionBudget({ policy, actionTimes, now }: HealingSnapshot) {
  const windowMs = policy.window_seconds * 1000;
  const spent = actionTimes.filter((at) => now - at < windowMs).length;
  const windowEnd = (actionTimes.at(-policy.max_actions) ?? Number.NEGATIVE_INFINITY) + windowMs;
  const cooldownEnd = (actionTimes.at(-1) ?? Number.NEGATIVE_INFINITY) + policy.cooldown_seconds * 1000;
  const nextActionAt = Math.max(windowEnd, cooldownEnd);
  return { spent, left: Math.max(policy.max_actions - spent, 0), nextActionAt };
}

/** The fleet-wide preconditions for an action. The first one that fails determines the decision. */
export function evaluatePreconditions(snapshot: HealingSnapshot): Precondition[] {
  const { policy, switchedOff, fault, blockingEscalationId, cloudError, hold } = snapshot;
  const { fleet, silent, quiet, healthy, maybeHealthy } = classifyFleet(snapshot);
  const exceedsFleetThreshold = ({ length }: FleetMember[]) => length > 1 && length > fleet.length / 3;
  const justStarted = getSecondsSince(snapshot, snapshot.upSince) < policy.silence_seconds;

  const failures: Record<Exclude<contract.PreconditionId, "database_answers">, Resolution | false> = {
    switched_on: switchedOff !== null && wait("switched_off", switchedOff),
    server_settled: justStarted && wait("server_just_started"),
    no_integrity_fault: fault !== null && escalate("integrity_fault", fault),
    acknowledged:
      blockingEscalationId !== null &&
      wait("awaiting_acknowledgement", `Escalation ${blockingEscalationId}.`),
    fleet_heard: exceedsFleetThreshold(silent)
      ? escalate("fleet_silent", `${silent.length} of ${fleet.length} validators are silent.`)
      : exceedsFleetThreshold(quiet) && wait("peers_quiet"),
    cloud_answers: cloudError !== null && escalate("cloud_down", cloudError),
    no_hold: hold !== null && escalate("queue_on_hold", hold),
    healthy_peer:
      healthy.length === 0 && (maybeHealthy.length > 0 ? wait("peers_quiet") : escalate("no_healthy_peer")),
    control_address: !snapshot.hasControlAddress && escalate("no_control_address"),
  };
  return Object.entries(failures).map(([id, failure]) => ({
    id: id as contract.PreconditionId,
    failure: failure || null,
  }));
}

function evaluateMember(
  snapshot: HealingSnapshot,
  member: FleetMember,
  inspections: Inspections,
  isBusy: boolean,
): Resolution {
  if (member.drained) return escalate("drained");
  if (member.releaseError) return escalate("release_failing", member.releaseError);
  if (member.leases > 0) return defineResolution("release")("holds_addresses");
  if (member.attempts > 0) return wait("holds_addresses");
  if (isBusy) return wait("recovery_under_way");

  const { spent, left, nextActionAt } = getActionBudget(snapshot);
  if (left === 0) return escalate("limit_reached", `${spent} in ${snapshot.policy.window_seconds} s.`);
  if (nextActionAt > snapshot.now) return wait("cooling_down", `Until ${formatIsoTime(nextActionAt)}.`);

  const obstacle = inspections.get(member.id);
  if (obstacle) return escalate(obstacle.reason, obstacle.detail);
  return defineResolution(obstacle === null ? "act" : "inspect")("silent");
}

/** In `observe` mode, a recorded action counts as a recovery until the validator's next request. */
function isHandled({ policy, recovery, recorded }: HealingSnapshot, member: FleetMember): boolean {
  const { id, lastSeenAt } = member;
  const actedAt = recorded[getDecisionKey({ validatorId: id, kind: "act", reason: "silent" })] ?? 0;
  return id === recovery?.validatorId || (policy.mode === "observe" && actedAt > lastSeenAt);
}

/** Returns no decisions unless work is queued and a validator is silent. At most one has kind `act`. */
export function decideRecovery(snapshot: HealingSnapshot, inspections: Inspections): Decision[] {
  const { policy, members, recovery, queuedAddresses } = snapshot;
  if (policy.mode === "off" || queuedAddresses === 0) return [];
  const suspects = members.filter(
    (member) => getSilentSeconds(snapshot, member) >= policy.silence_seconds && !isHandled(snapshot, member),
  );
  const [firstSuspect] = suspects;
  if (!firstSuspect) return [];

  const { fleet, silent, healthy } = classifyFleet(snapshot);
  const fleetEvidence = {
    queued_addresses: queuedAddresses,
    fleet_size: fleet.length,
    silent_validators: silent.map(({ id }) => id),
    healthy_validators: healthy.length,
    actions_in_window: getActionBudget(snapshot).spent,
    server_up_seconds: getSecondsSince(snapshot, snapshot.upSince),
  };
  const getSubject = (member: FleetMember) => ({
    validatorId: member.id,
    since: member.lastSeenAt,
    evidence: {
      silent_seconds: getSilentSeconds(snapshot, member),
      last_seen_at: formatIsoTime(member.lastSeenAt),
      released_at: formatIsoTimeOrNull(member.releasedAt),
      ...fleetEvidence,
    },
  });

  const failure = evaluatePreconditions(snapshot).find(({ failure }) => failure)?.failure;
  if (failure) {
    const lastSeenTimes = [...new Set([...suspects, ...silent])]
      .map(({ lastSeenAt }) => lastSeenAt)
      .sort((a, b) => a - b);
    const since = lastSeenTimes[lastSeenTimes.length >> 1] ?? firstSuspect.lastSeenAt;
    const fleetSubject = { validatorId: null, since, evidence: fleetEvidence };
    return [{ ...failure, ...(lastSeenTimes.length === 1 ? getSubject(firstSuspect) : fleetSubject) }];
  }

  let isBusy = recovery !== null;
  return suspects.map((member) => {
    const resolution = evaluateMember(snapshot, member, inspections, isBusy);
    isBusy ||= resolution.kind === "act" || resolution.kind === "inspect";
    return { ...resolution, ...getSubject(member) };
  });
}

type DecisionKeyFields = Pick<Decision, "validatorId" | "kind" | "reason">;
export const getDecisionKey = ({ validatorId, kind, reason }: DecisionKeyFields): string =>
  `${validatorId ?? "*"} ${kind === "inspect" ? "act" : kind} ${reason}`;

/** Records a `wait` or `escalate` decision once per silence, and at most once a minute. */
export function getUnrecordedDecisions(snapshot: HealingSnapshot, inspections: Inspections): Decision[] {
  return decideRecovery(snapshot, inspections).filter((decision) => {
    const recordedAt = snapshot.recorded[getDecisionKey(decision)] ?? Number.NEGATIVE_INFINITY;
    const isNewSilence = recordedAt <= decision.since;
    if (decision.kind === "wait" || decision.kind === "escalate")
      return isNewSilence && getSecondsSince(snapshot, recordedAt) >= 60;
    return isNewSilence || snapshot.policy.mode === "enforce";
  });
}
