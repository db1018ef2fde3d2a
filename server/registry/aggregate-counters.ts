/**
 * The aggregate counters in the `tallies` table, for each run:
 *
 * | kind      | key         | outcome                                        |
 * | block     | a /24       | a result, or `pending`                         |
 * | reason    | a reason    | a result                                       |
 * | hour      | an hour     | a result                                       |
 * | site      | a site      | a check's status                               |
 * | phase     | a phase     | `ms`, `count`                                  |
 * | validator | a validator | `self_checks`, `failures`, `passed_elsewhere`  |
 *
 * `block` and `reason` follow each address's current result, in its run and also in the whole registry.
 */
import { getAddressBlock } from "../../shared/address.ts";
import { formatIsoTime } from "../../shared/clock.ts";
import type { CheckResult } from "../../shared/contracts/check-result.ts";
import { registryIdToAddress } from "../db/registry-id.ts";
import type { Attempt, Verdict } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";

export const WHOLE_REGISTRY = 0;

/** Adds `count` (1 or -1) to the counters of `verdict`, which is null for a pending address. */
export function updateAddressCounters(
  tx: Tx,
  run_id: number,
  address: string,
  verdict: Verdict | null,
  count: number,
): void {
  const outcome = verdict?.result ?? "pending";
  tx.addToCounter({ run_id, kind: "block", key: getAddressBlock(address), outcome, count });
  if (verdict) tx.addToCounter({ run_id, kind: "reason", key: verdict.reason, outcome, count });
}

/** Adds pending addresses, with one update per /24. */
export function updatePendingCounters(tx: Tx, run_id: number, ids: readonly number[]): void {
  const blocks = new Map<number, number>();
  for (const id of ids) blocks.set(id & ~255, (blocks.get(id & ~255) ?? 0) + 1);
  for (const [blockStart, count] of blocks)
    updateAddressCounters(tx, run_id, registryIdToAddress(blockStart), null, count);
}

export function updateCycleCounters(
  tx: Tx,
  run_id: number,
  verdict: Verdict,
  checks: readonly CheckResult[],
): void {
  const hour = formatIsoTime(tx.now - (tx.now % 3_600_000));
  tx.addToCounter({ run_id, kind: "hour", key: hour, outcome: verdict.result, count: 1 });
  for (const { site, status } of checks) {
    if (site !== null) tx.addToCounter({ run_id, kind: "site", key: site, outcome: status, count: 1 });
  }
}

export function updateValidatorCounter(
  tx: Tx,
  run_id: number,
  validatorId: string,
  outcome: "self_checks" | "failures" | "passed_elsewhere",
): void {
  tx.addToCounter({ run_id, kind: "validator", key: validatorId, outcome, count: 1 });
}

export const PHASES = ["attach", "self_check", "checks", "release"] as const;

/** The duration of each phase that `attempt` completed. */
export function getPhaseDurations(attempt: Attempt): [phase: (typeof PHASES)[number], ms: number][] {
  const { started_at, attached_at, self_checked_at, ended_at, closed_at } = attempt;
  const timestamps = [started_at, attached_at, self_checked_at, ended_at, closed_at];
  return PHASES.flatMap((phase, index) => {
    const [from, to] = [timestamps[index], timestamps[index + 1]];
    const skipped = attached_at === null || (phase === "checks" && !attempt.self_check_passed);
    return from && to && !skipped ? [[phase, Math.max(to - from, 0)]] : [];
  });
}

export function updatePhaseCounters(tx: Tx, run_id: number, attempt: Attempt): void {
  for (const [key, ms] of getPhaseDurations(attempt)) {
    tx.addToCounter({ run_id, kind: "phase", key, outcome: "ms", count: ms });
    tx.addToCounter({ run_id, kind: "phase", key, outcome: "count", count: 1 });
  }
}
