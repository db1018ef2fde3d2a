/** An address can be attached only on a validator whose router has a gateway to the address's external network. */

import type { LiveState } from "../state/live-state.ts";
import type { Attempt, QueueRow, Validator } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { closeAttempt, endAttempt } from "./attempts.ts";
import { markControlUnusable } from "./controls.ts";
import { finishCycle } from "./finish-cycle.ts";
import { hasIdleTimedOut } from "./idle.ts";

/** How long Neutron's rejection is cached, so that the write is not repeated for other addresses. */
const UNREACHABLE_TTL_MS = 60_000;

/** A rejection from before the address was submitted does not count: the router may have been fixed since. */
function isKnownUnreachable(
  state: LiveState,
  validator: Validator,
  networkId: string,
  attempt: Attempt,
): boolean {
  const submittedAt = state.queue.get(attempt.registry_id)?.submitted_at ?? 0;
  const rejectedAt = validator.unreachable_networks?.[networkId] ?? Number.NEGATIVE_INFINITY;
  return rejectedAt > Math.max(state.now - UNREACHABLE_TTL_MS, submittedAt - 1);
}

export function recordUnreachableNetwork(tx: Tx, validatorId: string, networkId: string): void {
  const validator = tx.validators.get(validatorId);
  if (!validator) return;
  const networks = { ...validator.unreachable_networks, [networkId]: tx.now };
  tx.validators.update(validator, { unreachable_networks: networks });
}

export function isNetworkUnreachable(state: LiveState, attempt: Attempt, networkId: string): boolean {
  const validator = state.validators.get(attempt.validator_id);
  return !!validator && isKnownUnreachable(state, validator, networkId, attempt);
}

/** Closes the attempt without using a retry, and excludes every validator that cannot reach the network. */
export function closeUnreachableAttempt(tx: Tx, attempt: Attempt, networkId: string): void {
  const excluded = tx.validators.getAll().filter((row) => isKnownUnreachable(tx, row, networkId, attempt));
  const validatorIds = [...excluded.map(({ id }) => id), attempt.validator_id];
  if (attempt.purpose === "test") {
    const row = tx.queue.require(attempt.registry_id);
    const unreachableIds = [...new Set([...(row.unreachable_validators ?? []), ...validatorIds])].sort();
    tx.queue.update(row, { unreachable_validators: unreachableIds });
  } else {
    markControlUnusable(tx, attempt.address, validatorIds);
  }
  const detail = `No router connects ${attempt.fixed_ip} to the external network ${networkId}.`;
  closeAttempt(tx, endAttempt(tx, attempt, "network_unreachable", detail));
}

export const isUnreachableFrom = (row: QueueRow, validatorId: string): boolean =>
  row.unreachable_validators?.includes(validatorId) ?? false;

/** An offline validator may be able to reach the address, so it counts until its idle timeout. */
function hasNoValidator(state: LiveState, row: QueueRow): boolean {
  const run = state.runs.get(row.run_id);
  if (!row.unreachable_validators || run?.state !== "running") return false;
  const isUnavailable = ({ id, drained, last_seen_at }: Validator) =>
    isUnreachableFrom(row, id) ||
    drained ||
    last_seen_at === null ||
    hasIdleTimedOut(state, id, run, row.queued_at);
  return state.validators.getAll().every(isUnavailable);
}

export function skipUnreachableAddresses(tx: Tx): void {
  // During an outage every validator is idle, also one that reaches the address.
  if (tx.suspectedOutages.size > 0) return;
  const findRow = (): QueueRow | undefined =>
    tx.partitions.getHeads().find((head) => hasNoValidator(tx, head));
  for (let row = findRow(); row; row = findRow())
    finishCycle(tx, row, { result: "skipped", reason: "network_unreachable" });
}
