/** Self-healing schemas. The message for every code is in shared/healing-reasons.ts. */
import { z } from "zod";
import { createLineSchema, id, localizedMessage, name, time } from "./common.ts";

export const healingMode = z.enum(["off", "observe", "enforce"]);
export type HealingMode = z.infer<typeof healingMode>;

const healingAction = z.enum(["reboot", "rebuild"]);

export const MAX_HEALING_ACTIONS = 100;
const MAX_SECONDS = 7 * 24 * 3600;

function defineInt(max: number) {
  const error = `must be a whole number from 1 to ${max}`;
  const getTypeError = ({ input }: { input: unknown }) =>
    typeof input === "string" ? `${error}, with no quotes or unit` : error;
  return z.int({ error: getTypeError }).min(1, error).max(max, error);
}
const createTextSchema = (maxLength: number) =>
  createLineSchema(maxLength).trim().min(1, "must not be empty");

export const policySchema = z
  .strictObject({
    mode: healingMode.describe("`observe` records what `enforce` would do."),
    owner: createTextSchema(200).optional().describe("The contact that receives escalations."),
    action: healingAction.default("reboot"),
    image_id: z.guid("must be an image's id, not its name").optional().describe("The rebuild image."),
    cloud: createTextSchema(200)
      .optional()
      .describe("The entry of clouds.yaml with the healer's own credential."),
    silence_seconds: defineInt(MAX_SECONDS).describe("Silence required for an action."),
    max_actions: defineInt(MAX_HEALING_ACTIONS).describe("Fleet-wide limit per window."),
    window_seconds: defineInt(MAX_SECONDS),
    cooldown_seconds: defineInt(MAX_SECONDS).describe("Minimum time between two actions."),
    verify_seconds: defineInt(MAX_SECONDS).describe("The recovery verification timeout."),
  })
  .superRefine((policy, context) => {
    const rejectField = (field: keyof typeof policy, message: string) =>
      context.addIssue({ code: "custom", path: [field], message });
    for (const field of ["owner", "cloud"] as const)
      if (policy.mode === "enforce" && !policy[field]) rejectField(field, "is required when mode is enforce");
    if (policy.action === "rebuild" && !policy.image_id) rejectField("image_id", "is required for a rebuild");
    if (policy.action === "reboot" && policy.image_id) rejectField("image_id", "is only for a rebuild");
  });
export type Policy = z.output<typeof policySchema>;

/** The console's template for a new policy. */
export const EXAMPLE_POLICY: Policy = {
  mode: "observe",
  action: "reboot",
  cloud: "healer",
  silence_seconds: 90,
  max_actions: 2,
  window_seconds: 900,
  cooldown_seconds: 300,
  verify_seconds: 600,
};

const policyTopic = z.enum(["mode", "trigger", "exceptions", "action", "limit", "pause", "success", "owner"]);

const policyValue = z.union([z.string(), z.number()]).nullable();

export const policyView = z.object({
  version: id,
  policy: policySchema,
  in_force: z.boolean(),
  words: z.array(z.object({ topic: policyTopic, title: localizedMessage, text: localizedMessage })),
  /** The diff from the version active at approval or, if not yet approved, from the active version. */
  changes: z.array(z.object({ field: z.string(), from: policyValue, to: policyValue })),
  changes_from: id.nullable(),
  /** Conflicts between the policy and the current settings. */
  warnings: z.array(localizedMessage),
  created_by: z.string(),
  created_at: time,
  approved_by: z.string().nullable(),
  approved_at: time.nullable(),
});
export type PolicyView = z.infer<typeof policyView>;

/** `release` ends a silent validator's leases, since a filtered address may have disconnected it. */
export const decisionKind = z.enum(["act", "release", "wait", "escalate"]);
export type DecisionKind = z.infer<typeof decisionKind>;

export const healingReason = z.enum([
  "silent",
  "holds_addresses",
  "switched_off",
  "server_just_started",
  "peers_quiet",
  "awaiting_acknowledgement",
  "recovery_under_way",
  "cooling_down",
  "fleet_silent",
  "no_healthy_peer",
  "database_down",
  "cloud_down",
  "queue_on_hold",
  "no_control_address",
  "integrity_fault",
  "drained",
  "release_failing",
  "wrong_server",
  "server_locked",
  "server_not_ready",
  "volume_backed",
  "limit_reached",
  "action_refused",
  "action_failed",
  "not_back",
  "control_failed",
  "control_not_run",
  "queue_not_shrinking",
]);
export type HealingReason = z.infer<typeof healingReason>;

/** The stage of a recovery. The first four mean that it is in progress. */
export const recoveryOutcome = z.enum([
  "calling",
  "restarting",
  "proving",
  "watching_queue",
  "verified",
  "failed",
  "abandoned",
]);
export type RecoveryOutcome = z.infer<typeof recoveryOutcome>;

const decisionEvidence = z
  .object({
    silent_seconds: z.number(),
    last_seen_at: time,
    released_at: time.nullable(),
    queued_addresses: z.int(),
    fleet_size: z.int(),
    silent_validators: z.array(name),
    healthy_validators: z.int(),
    actions_in_window: z.int(),
    server_up_seconds: z.number(),
  })
  .partial();
export type DecisionEvidence = z.infer<typeof decisionEvidence>;

export const decisionView = z.object({
  id,
  policy_version: id,
  /** In `observe` mode the decision is only recorded, not executed. */
  mode: healingMode,
  kind: decisionKind,
  reason: healingReason,
  explanation: z.string(),
  detail: z.string().nullable(),
  evidence: decisionEvidence,
  /** Null for a decision about the whole fleet. */
  validator_id: name.nullable(),
  server_id: z.string().nullable(),
  action: healingAction.nullable(),
  /** Null unless an action was started. */
  outcome: recoveryOutcome.nullable(),
  /** Why the action failed or was abandoned. */
  outcome_reason: healingReason.nullable(),
  request_id: z.string().nullable(),
  at: time,
  finished_at: time.nullable(),
});
export type DecisionView = z.infer<typeof decisionView>;

export const escalationView = z.object({
  id,
  reason: healingReason,
  explanation: z.string(),
  detail: z.string().nullable(),
  owner: z.string().nullable(),
  validator_id: name.nullable(),
  /** True if no action runs until the escalation is acknowledged. */
  blocking: z.boolean(),
  raised_at: time,
  acknowledged_by: z.string().nullable(),
  acknowledged_at: time.nullable(),
  note: z.string().nullable(),
});
export type EscalationView = z.infer<typeof escalationView>;

export const defectView = z.object({
  id,
  validator_id: name,
  /** The actions taken on the validator while the defect was open. */
  decision_ids: z.array(id),
  opened_at: time,
  last_at: time,
  closed_by: z.string().nullable(),
  closed_at: time.nullable(),
  note: z.string().nullable(),
});
export type DefectView = z.infer<typeof defectView>;

const reportedFaultKind = z.enum(["reported", "suspected_intrusion"]);
const faultKind = z.enum([
  ...reportedFaultKind.options,
  "double_lease",
  "lease_without_row",
  "row_without_lease",
  "broken_row",
  "port_changed",
]);
export type FaultKind = z.infer<typeof faultKind>;

export const newFault = z.strictObject({
  kind: reportedFaultKind.default("reported"),
  detail: createTextSchema(500),
});

export const faultView = z.object({
  id,
  kind: faultKind,
  explanation: z.string(),
  detail: z.string(),
  /** Null if the audit raised the fault. */
  raised_by: z.string().nullable(),
  raised_at: time,
  cleared_by: z.string().nullable(),
  cleared_at: time.nullable(),
  note: z.string().nullable(),
});
export type FaultView = z.infer<typeof faultView>;

/** For acknowledging an escalation, closing a defect and clearing a fault. */
export const closeRecordInput = z.strictObject({ id, note: createLineSchema(500).optional() });

const preconditionId = z.enum([
  "database_answers",
  "switched_on",
  "server_settled",
  "fleet_heard",
  "healthy_peer",
  "no_integrity_fault",
  "acknowledged",
  "cloud_answers",
  "no_hold",
  "control_address",
]);
export type PreconditionId = z.infer<typeof preconditionId>;

/** Totals for the time spent in one mode. Time with an off switch set counts as `off`. */
export const healingStatistics = z.object({
  seconds: z.number(),
  /** How many times a validator went out of service. */
  outages: z.int(),
  /** Summed over all validators. */
  out_of_service_seconds: z.number(),
  /** Attempts that ended in `validator_lost` or `lease_expired`. */
  repeated_attempts: z.int(),
  actions: z.int(),
  verified_recoveries: z.int(),
  failed_recoveries: z.int(),
  escalations: z.int(),
});
export type HealingStatistics = z.infer<typeof healingStatistics>;

export const healingStatus = z.object({
  /** The policy's mode; `off` if there is no policy or an off switch is set. */
  mode: healingMode,
  policy: policyView.nullable(),
  /** True means switched off. `variable` and `file` are local to the responding server. */
  switches: z.object({
    button: z.object({ by: z.string(), at: time }).nullable(),
    variable: z.boolean(),
    file: z.boolean(),
  }),
  /** Null with no policy. */
  budget: z
    .object({
      max_actions: z.int(),
      left: z.int(),
      window_seconds: z.int(),
      /** When `max_actions` and the cooldown next allow an action; null if they allow one now. */
      next_action_at: time.nullable(),
    })
    .nullable(),
  /** Empty with no policy. */
  preconditions: z.array(z.object({ id: preconditionId, ok: z.boolean(), detail: z.string().nullable() })),
  silent_validators: z.array(name),
  /** The recovery in progress. */
  recovery: decisionView.nullable(),
  open: z.object({ escalations: z.int(), defects: z.int(), faults: z.int() }),
  audited_at: time.nullable(),
  figures: z.record(healingMode, healingStatistics),
});
export type HealingStatus = z.infer<typeof healingStatus>;
