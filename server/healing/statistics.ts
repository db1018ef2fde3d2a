/** Statistics per healing mode, for comparing `off`, `observe` and `enforce`. */
import type { HealingMode, HealingStatistics } from "../../shared/contracts/healing.ts";
import type { HealingState } from "../state/healing-tables.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Tx } from "../state/transaction.ts";

/** Bounds the time that a crash can lose from the statistics. */
const MAX_PERIOD_MS = 60_000;

type ModeStatistics = HealingState["figures"];
type Deltas = Partial<HealingStatistics>;

function addStatistics(byMode: ModeStatistics, mode: HealingMode, deltas: Deltas): ModeStatistics {
  const sum = { ...byMode[mode] };
  for (const name of Object.keys(deltas) as (keyof HealingStatistics)[]) sum[name] += deltas[name] ?? 0;
  return { ...byMode, [mode]: sum };
}

export function incrementHealingStatistics(tx: Tx, mode: HealingMode, deltas: Deltas): void {
  tx.healing.update({ figures: addStatistics(tx.healing.current.figures, mode, deltas) });
}

const listOutOfService = (state: LiveState): string[] =>
  state.validators
    .getAll()
    .filter(({ drained, unreachable, recovering }) => !drained && (unreachable || recovering))
    .map(({ id }) => id)
    .sort();

/** Includes the open period, and excludes server downtime. */
export function getHealingStatistics(state: LiveState): ModeStatistics {
  const { figures, period } = state.healing.current;
  if (!period) return figures;
  const seconds = Math.max(state.now - Math.max(period.since, state.system.current.up_since), 0) / 1000;
  const out_of_service_seconds = seconds * period.out_of_service.length;
  return addStatistics(figures, period.mode, { seconds, out_of_service_seconds });
}

/** A period starts only if at least one validator is registered. */
export function isPeriodOver(state: LiveState, mode: HealingMode): boolean {
  const { period } = state.healing.current;
  if (!period) return state.validators.size > 0;
  const changed = period.mode !== mode || period.out_of_service.join() !== listOutOfService(state).join();
  return changed || state.now - period.since >= MAX_PERIOD_MS;
}

export function startPeriod(tx: Tx, mode: HealingMode, repeated_attempts: number): void {
  const previousIds = tx.healing.current.period?.out_of_service ?? [];
  const out_of_service = listOutOfService(tx);
  const outages = out_of_service.filter((id) => !previousIds.includes(id)).length;
  tx.healing.update({
    figures: addStatistics(getHealingStatistics(tx), mode, { outages, repeated_attempts }),
    period: tx.validators.size > 0 ? { mode, out_of_service, since: tx.now } : null,
  });
}
