import type { CheckRecord, FailedCheckAttempt, Run } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { findNotice } from "./notices.ts";
import { FAILURE_THRESHOLD } from "./suspected-outages.ts";
import { getCheckKey } from "./verdict.ts";

const getCheckRecord = (run: Run, key: string): CheckRecord =>
  run.check_records[key] ?? { passes: [], consecutive_failures: 0 };

/** The start time of the validator's last pass of the check in this run. */
export const getLastPassTime = (run: Run, key: string, validatorId: string): number | undefined =>
  getCheckRecord(run, key).passes.find(([id]) => id === validatorId)?.[1];

/** True if the validator has a `validator_check` notice for the check and no pass of it in this run. */
export const isKnownToFail = (tx: Tx, runId: number, key: string, validatorId: string): boolean =>
  !!findNotice(tx, "validator_check", validatorId)?.evidence.some(
    ({ check, site }) => getCheckKey({ id: String(check), site: site ? String(site) : null }) === key,
  ) && getLastPassTime(tx.runs.require(runId), key, validatorId) === undefined;

export function updateCheckRecord(
  tx: Tx,
  runId: number,
  key: string,
  update: (record: CheckRecord) => CheckRecord,
): void {
  const run = tx.runs.require(runId);
  tx.runs.update(run, { check_records: { ...run.check_records, [key]: update(getCheckRecord(run, key)) } });
}

export const omitValidatorPasses = ({ passes }: CheckRecord, validatorId: string) =>
  passes.filter(([id]) => id !== validatorId);

/**
 * Called when a retry starts its checks. If a check is failing for every address, the retry may run during
 * an outage, and a confirmation after the outage would be invalid.
 */
export const getSuspectedOutageKeys = (run: Run, { keys }: FailedCheckAttempt): string[] =>
  keys.filter((key) => getCheckRecord(run, key).consecutive_failures >= FAILURE_THRESHOLD);
