import type { QueueRow } from "../state/rows.ts";

/** The validators on which the address has failed its self-check in the current round. */
export const getExcludedValidators = (row: QueueRow): string[] => [
  ...new Set(
    row.failures
      .filter(({ attempt_number }) => attempt_number >= row.sc_round_start_attempt)
      .map(({ validator_id }) => validator_id),
  ),
];

/** The fields that a recheck or resubmission resets: both counters and the exclusions. */
export const createResetCounters = (lastAttempt: number) => ({
  sc_failures: 0,
  retry_count: 0,
  sc_round_start_attempt: lastAttempt + 1,
  failures: [],
  unreachable_validators: null,
});

/** The partition of the run's rows that have no retry, exclusion or failed check. */
export const getInitialPartition = (runId: number): string => `${runId} 0`;

/** Encodes every field that decides which slots may claim the row, so a claim tests only partition heads. */
export function getPartitionKey(row: QueueRow): string {
  const { run_id, retry_count, failures, failed_check_attempt, unreachable_validators } = row;
  if (retry_count === 0 && failures.length === 0 && !failed_check_attempt && !unreachable_validators)
    return getInitialPartition(run_id);
  const excludedIds = getExcludedValidators(row).sort();
  const failedCheckKey = failed_check_attempt
    ? [failed_check_attempt.validator_id, failed_check_attempt.keys[0]]
    : [];
  return [run_id, retry_count, excludedIds, failedCheckKey, unreachable_validators].join(" ");
}
