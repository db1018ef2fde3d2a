import { isPassingResult } from "../../shared/contracts/limits.ts";
import { needsValidator } from "../../shared/profile.ts";
import { registryIdToAddress } from "../db/registry-id.ts";
import * as counters from "../registry/aggregate-counters.ts";
import type { QueueRow, Verdict } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { addControlAddress } from "./controls.ts";
import { cannotOverrideResult, getFailedChecks } from "./earlier-results.ts";
import { getEventSubject } from "./queue-row.ts";
import { appendProgressSample, finishRunIfDone } from "./run-counters.ts";

export const CANCELLED_VERDICT: Verdict = { result: "skipped", reason: "cancelled" };

export function finishCycle(tx: Tx, row: QueueRow, verdict: Verdict): void {
  const { registry_id, run_id, cycle_id, checks, sc_failures, retry_count, submitted_at } = row;
  const address = registryIdToAddress(registry_id);
  const finishedAt = tx.now;
  // A cancelled cycle leaves the previous result in the run and in the registry unchanged.
  const isCancellation = verdict.reason === CANCELLED_VERDICT.reason;
  const restoredCycle = isCancellation ? row.replaced : null;
  if (restoredCycle) tx.reinstateCycle(restoredCycle.cycle_id);

  // The check results move to the cycle row, where retention prunes them.
  const clearedFields = {
    queue_partition: null,
    waits_for: null,
    checks: [],
    server_checks_pending: false,
    failed_check_attempt: null,
    previous: null,
    replaced: null,
  };
  if (row.remove) tx.queue.delete(row);
  else tx.queue.put({ ...row, ...verdict, ...clearedFields, state: "done", finished_at: finishedAt });
  tx.insertHistory("cycles", {
    number: row.cycle_number,
    ...getEventSubject(row),
    ...verdict,
    checks,
    sc_failures,
    retry_count,
    superseded: restoredCycle !== null,
    pruned: false,
    submitted_at,
    finished_at: finishedAt,
  });
  for (const site of new Set(checks.map(({ site, status }) => (status === "fail" ? site : null)))) {
    if (site !== null) tx.insertHistory("site_failures", { site, registry_id, cycle_id });
  }

  const { profile } = tx.runs.require(run_id);
  const failures = getFailedChecks(isCancellation ? { ...row, checks: [] } : row, profile);
  const entry = {
    registry_id,
    address,
    last_attempt: row.last_attempt,
    last_cycle: row.cycle_number,
    failed_checks: failures,
    verified:
      isCancellation || !needsValidator(profile) ? !!row.previous?.verified : isPassingResult(verdict.result),
  };
  if (row.previous && (isCancellation || cannotOverrideResult(verdict, row.previous, profile))) {
    tx.upsertRegistryEntry(entry);
  } else {
    tx.upsertRegistryEntry({ run_id, cycle_id, finished_at: finishedAt, ...entry, ...verdict });
    counters.updateAddressCounters(tx, counters.WHOLE_REGISTRY, address, row.previous, -1);
    counters.updateAddressCounters(tx, counters.WHOLE_REGISTRY, address, verdict, 1);
  }
  counters.updateAddressCounters(tx, run_id, address, null, -1);
  counters.updateAddressCounters(tx, run_id, address, restoredCycle ?? verdict, 1);
  counters.updateCycleCounters(tx, run_id, verdict, checks);

  if (verdict.result === "fail") {
    const validators = [...new Set(row.failures.map(({ validator_id }) => validator_id))];
    const detail =
      verdict.reason === "self_check_ceiling" ? { detail: `self-check failed ${sc_failures} times` } : {};
    tx.emitEvent("address_failed", getEventSubject(row), { reason: verdict.reason, validators, ...detail });
  } else {
    tx.emitEvent("address_done", getEventSubject(row), { ...verdict });
  }
  const isControl = isPassingResult(verdict.result) && row.last_attempt >= row.sc_round_start_attempt;
  updateRunCounters(tx, row, restoredCycle ?? verdict, isControl);
}

function updateRunCounters(tx: Tx, row: QueueRow, { result }: Verdict, isControl: boolean): void {
  const run = tx.runs.require(row.run_id);
  const results = { ...run.results, [result]: run.results[result] + 1 };
  const address = registryIdToAddress(row.registry_id);
  const updatedRun = tx.runs.update(run, {
    results,
    server_checks_pending: run.server_checks_pending - Number(row.server_checks_pending),
    controls: isControl && !row.remove ? addControlAddress(run.controls, address) : run.controls,
    progress_samples: appendProgressSample({ progress_samples: run.progress_samples, results }, tx.now),
  });
  finishRunIfDone(tx, updatedRun);
}
