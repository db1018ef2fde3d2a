/** Escalations, defects and integrity faults: records that only an operator can close. */
import type { FaultKind, HealingReason } from "../../shared/contracts/healing.ts";
import { AppError } from "../../shared/errors.ts";
import { HEALING_MESSAGES } from "../../shared/healing-reasons.ts";
import type { Defect, Escalation, Fault, HealingState } from "../state/healing-tables.ts";
import type { ReadonlyTable } from "../state/table.ts";
import type { Tx } from "../state/transaction.ts";
import type { Obstacle } from "./controller/snapshot.ts";
import { incrementHealingStatistics } from "./statistics.ts";

/** These reasons stop all actions until an operator acknowledges the escalation. */
const BLOCKING_REASONS: readonly HealingReason[] = [
  "integrity_fault",
  "limit_reached",
  "action_refused",
  "action_failed",
  "not_back",
  "control_failed",
  "control_not_run",
  "queue_not_shrinking",
];

/** Minimum interval between identical escalations while one is unacknowledged. */
const REMINDER_INTERVAL_MS = 3_600_000;

export function allocateHealingId(tx: Tx, kind: keyof HealingState["last_ids"]): number {
  const { last_ids } = tx.healing.current;
  return tx.healing.update({ last_ids: { ...last_ids, [kind]: last_ids[kind] + 1 } }).last_ids[kind];
}

/** The payload for the log and the webhooks. */
export const createEscalationPayload = (
  { reason, detail }: Obstacle,
  owner: string | null,
  validator_id: string | null,
) => ({
  reason,
  explanation: HEALING_MESSAGES[reason].en,
  detail,
  owner,
  validator_id,
  blocking: BLOCKING_REASONS.includes(reason),
});

/** `announcedAt` marks an escalation already sent during a database outage; it is only recorded. */
export function raiseEscalation(
  tx: Tx,
  obstacle: Obstacle,
  validatorId: string | null,
  announcedAt?: number,
): void {
  const owner = tx.healing.current.approved?.policy.owner ?? null;
  const payload = createEscalationPayload(obstacle, owner, validatorId);
  const isDuplicate = ({ reason, blocking, validator_id, raised_at }: Escalation) =>
    reason === payload.reason &&
    (blocking || (validator_id === validatorId && tx.now - raised_at < REMINDER_INTERVAL_MS));
  if (announcedAt === undefined && tx.escalations.getAll().some(isDuplicate)) return;
  const { explanation, ...columns } = payload;
  const { id } = tx.escalations.put({
    id: allocateHealingId(tx, "escalation"),
    ...columns,
    raised_at: announcedAt ?? tx.now,
    acknowledged_by: null,
    acknowledged_at: null,
    note: null,
  });
  incrementHealingStatistics(tx, "enforce", { escalations: 1 });
  const eventType = announcedAt === undefined ? "escalation_raised" : "escalation_recorded";
  tx.emitEvent(eventType, {}, { id, ...payload });
}

export function addToDefect(tx: Tx, validator_id: string, decisionId: number): void {
  const row = tx.defects.getAll().find((defect) => defect.validator_id === validator_id);
  tx.defects.put({
    id: row?.id ?? allocateHealingId(tx, "defect"),
    validator_id,
    decision_ids: [...(row?.decision_ids ?? []), decisionId],
    opened_at: row?.opened_at ?? tx.now,
    last_at: tx.now,
    closed_by: null,
    closed_at: null,
    note: null,
  });
}

/** `actor` is null for the audit. Returns the existing fault if an identical one is open. */
export function raiseFault(tx: Tx, actor: string | null, kind: FaultKind, detail: string): Fault {
  const row = tx.faults.getAll().find((fault) => fault.kind === kind && fault.detail === detail);
  if (row) return row;
  const fault = tx.faults.put({
    id: allocateHealingId(tx, "fault"),
    kind,
    detail,
    raised_by: actor,
    raised_at: tx.now,
    cleared_by: null,
    cleared_at: null,
    note: null,
  });
  tx.emitEvent("integrity_fault_raised", { actor }, { id: fault.id, kind, detail });
  if (tx.healing.current.approved?.policy.mode === "enforce")
    raiseEscalation(tx, { reason: "integrity_fault", detail }, null);
  return fault;
}

interface CloseInput {
  id: number;
  note?: string | undefined;
}

type RecordKind = "escalation" | "defect" | "fault";

function requireOpenRow<Row>(tx: Tx, kind: RecordKind, table: ReadonlyTable<Row>, id: number): Row {
  const row = table.get(id);
  if (row) return row;
  if (id > tx.healing.current.last_ids[kind]) throw new AppError("not_found", `There is no ${kind} ${id}.`);
  throw new AppError("conflict", `The ${kind} ${id} is already closed.`);
}

export function acknowledgeEscalation(tx: Tx, actor: string, { id, note }: CloseInput): Escalation {
  const row = requireOpenRow(tx, "escalation", tx.escalations, id);
  tx.emitEvent("escalation_acknowledged", { actor }, { id, reason: row.reason, note });
  return tx.escalations.update(row, { acknowledged_by: actor, acknowledged_at: tx.now, note: note ?? null });
}

export function closeDefect(tx: Tx, actor: string, { id, note }: CloseInput): Defect {
  const row = requireOpenRow(tx, "defect", tx.defects, id);
  tx.emitEvent("defect_closed", { actor }, { id, validator_id: row.validator_id, note });
  return tx.defects.update(row, { closed_by: actor, closed_at: tx.now, note: note ?? null });
}

export function clearFault(tx: Tx, actor: string, { id, note }: CloseInput): Fault {
  const row = requireOpenRow(tx, "fault", tx.faults, id);
  tx.emitEvent("integrity_fault_cleared", { actor }, { id, kind: row.kind, note });
  return tx.faults.update(row, { cleared_by: actor, cleared_at: tx.now, note: note ?? null });
}
