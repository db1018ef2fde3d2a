/** Builds the controller's snapshot from the live state. */

import type { HealingMode } from "../../shared/contracts/healing.ts";
import { isWorking } from "../fleet/working.ts";
import { listControlAddresses } from "../scheduler/controls.ts";
import { getDoneCount } from "../scheduler/run-counters.ts";
import { getCurrentHold } from "../scheduler/suspected-outages.ts";
import type { HealingState } from "../state/healing-tables.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Attempt, Validator } from "../state/rows.ts";
import type { FleetMember, HealingSnapshot, Recovery } from "./controller/snapshot.ts";
import { type HealingContext, type LocalSwitches, OFF_FILE } from "./host.ts";

export const getLocalSwitches = ({ healing }: Pick<HealingContext, "healing">): LocalSwitches =>
  healing?.getSwitches() ?? { variable: false, file: false };

function describeOffSwitch({ button }: HealingState, { variable, file }: LocalSwitches): string | null {
  if (button) return `The off button, pressed by ${button.by}.`;
  if (file) return `The file ${OFF_FILE}.`;
  return variable ? "The variable IPVET_HEALING." : null;
}

export const getHealingMode = (healing: HealingState, switches: LocalSwitches): HealingMode =>
  !healing.approved || describeOffSwitch(healing, switches) ? "off" : healing.approved.policy.mode;

const isAwaitingReport = ({ outcome, reported }: Attempt): boolean => !outcome && !reported;

export const getRunProgress = (state: LiveState): Record<number, number> =>
  Object.fromEntries(state.runs.getAll().map((run) => [run.id, getDoneCount(run)]));

/** Counts the unfinished addresses of the running runs that have queued rows. */
function countQueuedAddresses(state: LiveState): number {
  const waitingRunIds = new Set(state.partitions.getHeads().map(({ run_id }) => run_id));
  return state.runs
    .getAll()
    .filter((run) => run.state === "running" && waitingRunIds.has(run.id))
    .reduce((sum, run) => sum + run.total - getDoneCount(run), 0);
}

function hasQueueShrunk(state: LiveState, previous: Record<number, number>): boolean {
  const current = getRunProgress(state);
  const runIds = Object.keys({ ...previous, ...current }).map(Number);
  // A paused run cannot make progress, so it does not count as remaining work.
  if (state.runs.getAll().every((run) => run.state !== "running")) return true;
  // A run that is missing from `current` has finished.
  return runIds.some((id) => (current[id] ?? Number.POSITIVE_INFINITY) > (previous[id] ?? 0));
}

function toFleetMember(state: LiveState, validator: Validator): FleetMember | null {
  const { id, last_seen_at, released_at, drained } = validator;
  if (last_seen_at === null) return null;
  const attempts = state.attempts.findBy("validator", id);
  return {
    id,
    lastSeenAt: last_seen_at,
    releasedAt: released_at,
    drained,
    working: isWorking(state, validator),
    attempts: attempts.length,
    leases: attempts.filter(isAwaitingReport).length,
    releaseError: attempts.find(({ release_error }) => release_error)?.release_error ?? null,
  };
}

export function getActiveRecovery(state: LiveState): Recovery | null {
  const [row] = state.decisions.getAll();
  if (!row?.validator_id || !row.server_id || !row.outcome || !row.verify_seconds) return null;
  return {
    id: row.id,
    validatorId: row.validator_id,
    serverId: row.server_id,
    stage: row.outcome,
    requestId: row.request_id,
    startedAt: row.at,
    verifySeconds: row.verify_seconds,
    verification: state.validators.get(row.validator_id)?.verification ?? null,
    queueShrank: row.progress !== null && hasQueueShrunk(state, row.progress),
  };
}

/** Null while no policy is approved. */
export function createHealingSnapshot(state: LiveState, switches: LocalSwitches): HealingSnapshot | null {
  const healingState = state.healing.current;
  if (!healingState.approved) return null;
  const cloudOutage = state.suspectedOutages.get("cloud_down");
  return {
    now: state.now,
    policyVersion: healingState.approved.version,
    policy: healingState.approved.policy,
    switchedOff: describeOffSwitch(healingState, switches),
    upSince: state.system.current.up_since,
    queuedAddresses: countQueuedAddresses(state),
    members: state.validators.getAll().flatMap((validator) => toFleetMember(state, validator) ?? []),
    cloudError: cloudOutage?.held ? cloudOutage.detail : null,
    hold: getCurrentHold(state)?.detail ?? null,
    hasControlAddress: listControlAddresses(state, []).length > 0,
    fault: state.faults.getAll()[0]?.detail ?? null,
    blockingEscalationId: state.escalations.getAll().find(({ blocking }) => blocking)?.id ?? null,
    actionTimes: [...healingState.action_times, ...(healingState.approved.observed_times ?? [])],
    recovery: getActiveRecovery(state),
    recorded: healingState.recorded,
  };
}
