/** The self-healing tables of the live state: the singleton row and the open records. */
import type * as contract from "../../shared/contracts/healing.ts";
import type { Db } from "../db/dialect.ts";
import type * as Stored from "../db/generated/sqlite/client.ts";
import { castRows, type Row } from "./rows.ts";
import { Cell, Table } from "./table.ts";

export type HealingState = Row<
  Stored.HealingState,
  {
    /** `observed_times` is the equivalent of `action_times` for actions recorded in observe mode. */
    approved: { version: number; policy: contract.Policy; observed_times?: number[] } | null;
    button: { by: string; at: number } | null;
    action_times: number[];
    recorded: Record<string, number>;
    last_ids: Record<"policy" | "decision" | "escalation" | "defect" | "fault", number>;
    figures: Record<contract.HealingMode, contract.HealingStatistics>;
    period: { mode: contract.HealingMode; out_of_service: string[]; since: number } | null;
  }
>;

export type PolicyRow = Row<Stored.HealingPolicy, { body: contract.Policy }>;
export type DecisionRow = Row<
  Stored.HealingDecision,
  {
    mode: contract.HealingMode;
    kind: contract.DecisionKind;
    reason: contract.HealingReason;
    evidence: contract.DecisionEvidence;
    action: contract.Policy["action"] | null;
    outcome: contract.RecoveryOutcome | null;
    outcome_reason: contract.HealingReason | null;
    progress: Record<number, number> | null;
  }
>;
export type Escalation = Row<Stored.Escalation, { reason: contract.HealingReason }>;
export type Defect = Row<Stored.Defect, { decision_ids: number[] }>;
export type Fault = Row<Stored.IntegrityFault, { kind: contract.FaultKind }>;

const EMPTY_STATISTICS: contract.HealingStatistics = {
  seconds: 0,
  outages: 0,
  out_of_service_seconds: 0,
  repeated_attempts: 0,
  actions: 0,
  verified_recoveries: 0,
  failed_recoveries: 0,
  escalations: 0,
};

const INITIAL_STATE: HealingState = {
  id: 1,
  approved: null,
  button: null,
  action_times: [],
  recorded: {},
  last_ids: { policy: 0, decision: 0, escalation: 0, defect: 0, fault: 0 },
  healer_error: null,
  audited_at: null,
  audited_through: null,
  figures: { off: EMPTY_STATISTICS, observe: EMPTY_STATISTICS, enforce: EMPTY_STATISTICS },
  period: null,
};

export async function loadHealingTables(db: Db) {
  const orderBy = { id: "asc" } as const;
  const [state = INITIAL_STATE] = castRows<HealingState>(await db.healingState.findMany());
  return {
    healing: new Cell(state, (row) => ({ table: "healing_state", key: ["id"], mode: "upsert", rows: [row] })),
    /** The action in progress, if any. Other decisions are created already finished. */
    decisions: new Table<DecisionRow>(
      { name: "healing_decisions", key: "id", isLive: (row) => row.finished_at === null },
      castRows(await db.healingDecision.findMany({ where: { finished_at: null } })),
    ),
    escalations: new Table<Escalation>(
      { name: "healing_escalations", key: "id", isLive: (row) => row.acknowledged_at === null },
      castRows(await db.escalation.findMany({ where: { acknowledged_at: null }, orderBy })),
    ),
    defects: new Table<Defect>(
      { name: "healing_defects", key: "id", isLive: (row) => row.closed_at === null },
      castRows(await db.defect.findMany({ where: { closed_at: null }, orderBy })),
    ),
    faults: new Table<Fault>(
      { name: "integrity_faults", key: "id", isLive: (row) => row.cleared_at === null },
      castRows(await db.integrityFault.findMany({ where: { cleared_at: null }, orderBy })),
    ),
  };
}
