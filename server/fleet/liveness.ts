import { AppError } from "../../shared/errors.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Prober, Validator } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { isOnline } from "./working.ts";

const createRemovedError = () => new AppError("unauthorized", "This agent has been removed.");

export function recordValidatorLiveness(tx: Tx, id: string, patch: Partial<Validator> = {}): Validator {
  const validator = tx.validators.get(id);
  if (!validator) throw createRemovedError();
  if (!isOnline(validator)) tx.emitEvent("validator_online", {}, { validator_id: id });
  const claimed_at = isOnline(validator) ? validator.claimed_at : tx.now;
  return tx.validators.update(validator, { claimed_at, ...patch, unreachable: false, last_seen_at: tx.now });
}

export function recordProberLiveness(tx: Tx, id: string, reportedFields: Partial<Prober> = {}): Prober {
  const prober = tx.probers.get(id);
  if (!prober) throw createRemovedError();
  if (!isOnline(prober)) tx.emitEvent("site_online", {}, { site: id });
  return tx.probers.update(prober, { ...reportedFields, unreachable: false, last_seen_at: tx.now });
}

/**
 * An open long poll does not prove liveness, because a dead host also leaves its connection open. So the
 * poll returns at 75% of `heartbeat_timeout_seconds`, and the agent's next request keeps it online.
 */
export const isHeartbeatDue = (state: LiveState, agent: Validator | Prober | undefined): boolean =>
  (state.now - (agent?.last_seen_at ?? 0)) / 1000 > 0.75 * state.settings.current.heartbeat_timeout_seconds;
