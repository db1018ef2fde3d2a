/** Shifts the live timestamps by a wall-clock step, so that running durations are unchanged. */
import { getInitialPartition } from "../scheduler/exclusions.ts";
import { castRows, type QueueRow, type Run } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";

type TimestampKey<Row> = { [Key in keyof Row]: Row[Key] extends number | null ? Key : never }[keyof Row];

const mapValues = <From, To>(record: Record<string, From>, map: (value: From) => To): Record<string, To> =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value)]));

/** History rows and token expiry dates are not shifted. */
export async function shiftTimestamps(tx: Tx, stepMs: number): Promise<void> {
  const shiftTime = (time: number): number => time + stepMs;
  /** Null and 0 both mean "never". */
  const shiftFields = <Row>(row: Row, ...keys: TimestampKey<Row>[]): Row => ({
    ...row,
    ...Object.fromEntries(keys.map((key) => [key, row[key] && shiftTime(row[key] as number)])),
  });

  const system = tx.system.current;
  tx.system.update({
    ...shiftFields(
      system,
      "up_since",
      "control_tested_at",
      "verified_at",
      "cloud_down_at",
      "cloud_stalled_at",
      "hold_lifted_at",
    ),
    unusable_controls: mapValues(system.unusable_controls, shiftTime),
  });
  for (const validator of tx.validators.getAll()) {
    tx.validators.put({
      ...shiftFields(validator, "last_seen_at", "claimed_at", "released_at"),
      unreachable_networks: mapValues(validator.unreachable_networks ?? {}, shiftTime),
    });
  }
  for (const slot of tx.slots.getAll()) tx.slots.put(shiftFields(slot, "retry_at"));
  for (const prober of tx.probers.getAll()) tx.probers.put(shiftFields(prober, "created_at", "last_seen_at"));
  for (const outage of tx.suspectedOutages.getAll())
    tx.suspectedOutages.put(shiftFields(outage, "since", "due_at"));
  for (const notice of tx.notices.getAll()) tx.notices.put(shiftFields(notice, "first_at", "last_at"));

  for (const run of tx.runs.getAll()) {
    tx.runs.put({
      // `closed_ms` excludes the step from the run's duration; `created_at` is unchanged.
      ...shiftFields(run, "importing_at", "resumed_at"),
      closed_ms: run.closed_ms + stepMs,
      progress_samples: run.progress_samples.map(([time, doneCount]) => [shiftTime(time), doneCount]),
      check_records: mapValues(run.check_records, (record): Run["check_records"][string] => ({
        ...record,
        passes: record.passes.map(([validatorId, time]) => [validatorId, shiftTime(time)]),
      })),
    });
  }
  for (const attempt of tx.attempts.getAll()) {
    const attachTimeKeys = ["attach_requested_at", "attached_at"] as const;
    tx.attempts.put({
      ...shiftFields(attempt, "started_at", ...attachTimeKeys, "self_checked_at", "ended_at"),
      running_write: attempt.running_write && shiftFields(attempt.running_write, "until"),
    });
  }
  for (const row of [...tx.queue.getAll(), ...(await loadRetriedRows(tx))]) {
    tx.queue.put({
      ...shiftFields(row, "queued_at"),
      failures: row.failures.map((failure) => shiftFields(failure, "attached_at", "failed_at")),
      failed_check_attempt: row.failed_check_attempt && shiftFields(row.failed_check_attempt, "failed_at"),
    });
  }

  const healing = tx.healing.current;
  const { approved, period } = healing;
  tx.healing.update({
    ...shiftFields(healing, "audited_at"),
    approved: approved && { ...approved, observed_times: approved.observed_times?.map(shiftTime) ?? [] },
    action_times: healing.action_times.map(shiftTime),
    recorded: mapValues(healing.recorded, shiftTime),
    period: period && shiftFields(period, "since"),
  });
  for (const decision of tx.decisions.getAll()) tx.decisions.put(shiftFields(decision, "at"));
}

/** Rows that have had no attempt are omitted, because no timeout is measured from their timestamps. */
async function loadRetriedRows(tx: Tx): Promise<QueueRow[]> {
  const filter = { not: null, notIn: tx.runs.getAll().map(({ id }) => getInitialPartition(id)) };
  const db = await tx.read();
  return castRows<QueueRow>(await db.queueRow.findMany({ where: { queue_partition: filter } }));
}
