import { CHECK_REASONS } from "../../shared/checks/index.ts";
import { formatIsoTime, formatIsoTimeOrNull } from "../../shared/clock.ts";
import type { AttemptView, RegistryDetail, RegistryItem } from "../../shared/contracts/addresses.ts";
import type { CheckResult } from "../../shared/contracts/check-result.ts";
import type { LocalizedMessage, Result } from "../../shared/contracts/common.ts";
import { AppError } from "../../shared/errors.ts";
import { QUEUE_REASONS } from "../../shared/reasons.ts";
import type { Db } from "../db/dialect.ts";
import { registryIdToAddress, toRegistryId } from "../db/registry-id.ts";
import { buildIdCondition, query, sql } from "../db/sql.ts";
import { findQueueRows, indexByRegistryId } from "../state/load-rows.ts";
import type { Attempt, Cycle, RegistryEntry, Run, SelfCheckFailure } from "../state/rows.ts";
import { castRows } from "../state/rows.ts";

const MAX_CYCLES = 100;

export const REASON_MESSAGES: Record<string, LocalizedMessage> = { ...CHECK_REASONS, ...QUEUE_REASONS };

/** A third-party agent may report a reason that has no message. */
export const toVerdictView = ({ result, reason }: { result: Result | null; reason: string | null }) => ({
  result,
  reason,
  explanation: reason && (REASON_MESSAGES[reason]?.en ?? `A check gave the reason ${reason}.`),
});

export const toAttemptView = ({ token: _secret, ...attempt }: Attempt): AttemptView => ({
  ...attempt,
  started_at: formatIsoTime(attempt.started_at),
  attached_at: formatIsoTimeOrNull(attempt.attached_at),
  self_checked_at: formatIsoTimeOrNull(attempt.self_checked_at),
  ended_at: formatIsoTimeOrNull(attempt.ended_at),
  closed_at: formatIsoTimeOrNull(attempt.closed_at),
});

/** Returns a lookup of the distinct validators that failed an address's self-check, by first failure. */
export async function loadFailedValidators(
  db: Db,
  ids: number[],
): Promise<(id: number, runId?: number) => string[]> {
  const failures = new Map<number, Pick<SelfCheckFailure, "run_id" | "validator_id">[]>();
  const rows = await query<Pick<SelfCheckFailure, "registry_id" | "run_id" | "validator_id">>(
    db,
    sql`SELECT registry_id, run_id, validator_id FROM ip_self_check_failures WHERE ${buildIdCondition("registry_id", ids)}
        ORDER BY registry_id, attempt_number`,
  );
  for (const row of rows) {
    failures.set(row.registry_id, [...(failures.get(row.registry_id) ?? []), row]);
  }
  return (id, runId) => {
    const inRun = (failures.get(id) ?? []).filter(({ run_id }) => run_id === (runId ?? run_id));
    return [...new Set(inRun.map(({ validator_id }) => validator_id))];
  };
}

export async function loadCycleChecks(db: Db, cycleIds: number[]): Promise<Map<number, CheckResult[]>> {
  const cycles = await query<Pick<Cycle, "cycle_id" | "checks">>(
    db,
    sql`SELECT cycle_id, checks FROM cycles WHERE ${buildIdCondition("cycle_id", cycleIds)}`,
  );
  return new Map(cycles.map(({ cycle_id, checks }) => [cycle_id, checks]));
}

export async function loadProfileNames(db: Db, runIds: number[]): Promise<(runId: number) => string> {
  const where = { id: { in: [...new Set(runIds)] } };
  const runs = castRows<Pick<Run, "id" | "profile">>(
    await db.run.findMany({ where, select: { id: true, profile: true } }),
  );
  const names = new Map(runs.map(({ id, profile }) => [id, profile.name]));
  return (runId) => names.get(runId) ?? "";
}
export const createNeverSubmittedError = (address: string) =>
  new AppError("not_found", `${address} has never been submitted.`);

/** Each address's latest result, or its result in one run. */
export async function loadRegistryItems(
  db: Db,
  ids: number[],
  runId?: number,
): Promise<(RegistryItem & { cycle_id: number | null })[]> {
  const from = runId ? sql`cycles WHERE run_id = ${runId} AND NOT superseded AND` : sql`ip_registry WHERE`;
  const statement = sql`SELECT registry_id, result, reason, run_id, cycle_id, finished_at FROM ${from} ${buildIdCondition("registry_id", ids)}`;
  const entries = indexByRegistryId(await query<RegistryEntry>(db, statement));
  const getFailedValidators = await loadFailedValidators(db, ids);
  return ids.map((id) => {
    const entry = entries.get(id);
    return {
      address: registryIdToAddress(id),
      ...toVerdictView({ result: entry?.result ?? null, reason: entry?.reason ?? null }),
      run_id: entry ? entry.run_id : (runId ?? null),
      cycle_id: entry?.cycle_id ?? null,
      self_check_failed_on: getFailedValidators(id, runId),
      finished_at: formatIsoTimeOrNull(entry?.finished_at ?? null),
    };
  });
}

export async function loadRegistryDetail(db: Db, address: string, run_id?: number): Promise<RegistryDetail> {
  const registry_id = toRegistryId(address);
  const [item] = await loadRegistryItems(db, [registry_id], run_id);
  if (!item || !(await db.registryEntry.count({ where: { registry_id } })))
    throw createNeverSubmittedError(address);

  const where = { registry_id, run_id };
  const [row] = (await findQueueRows(db, [registry_id])).values();
  const finished = castRows<Cycle>(
    await db.cycle.findMany({ where, orderBy: { number: "desc" }, take: MAX_CYCLES }),
  );
  const isInRun = row && row.run_id === (run_id ?? row.run_id);
  const isOpen = isInRun && !finished.some(({ cycle_id }) => cycle_id === row.cycle_id);
  const cycles = [...(isOpen ? [{ ...row, number: row.cycle_number, pruned: false }] : []), ...finished];
  const cycle_id = { in: cycles.map((cycle) => cycle.cycle_id) };
  const attempts = castRows<Attempt>(
    await db.attempt.findMany({ where: { registry_id, cycle_id }, orderBy: { id: "asc" } }),
  );
  const failures = await db.selfCheckFailure.findMany({ where, orderBy: { attempt_number: "asc" } });
  const runIds = cycles.map((cycle) => cycle.run_id);
  const getProfileName = await loadProfileNames(db, runIds);

  return {
    ...item,
    cycles: cycles.map((cycle) => ({
      ...cycle,
      ...toVerdictView(cycle),
      id: cycle.cycle_id,
      profile: getProfileName(cycle.run_id),
      attempts: attempts.filter((attempt) => attempt.cycle_id === cycle.cycle_id).map(toAttemptView),
      submitted_at: formatIsoTime(cycle.submitted_at),
      finished_at: formatIsoTimeOrNull(cycle.finished_at),
    })),
    self_check_failures: failures.map((row) => ({ ...row, failed_at: formatIsoTime(row.failed_at) })),
  };
}
