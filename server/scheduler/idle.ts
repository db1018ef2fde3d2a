import type { LiveState } from "../state/live-state.ts";
import type { Run } from "../state/rows.ts";

const MAX_IDLE_MS = 5 * 60_000;

/**
 * True if the validator has been idle for MAX_IDLE_MS while a row of `run` has waited for it from `since`.
 * It may still count as working, for example if its agent never claims for its only usable slot.
 */
export function hasIdleTimedOut(state: LiveState, validatorId: string, run: Run, since: number): boolean {
  const { hold_lifted_at, up_since } = state.system.current;
  const releasedAt = state.validators.get(validatorId)?.released_at ?? 0;
  return (
    state.now - Math.max(since, releasedAt, run.resumed_at, hold_lifted_at, up_since) > MAX_IDLE_MS &&
    state.attempts.findBy("validator", validatorId).every(({ release_error }) => release_error)
  );
}
