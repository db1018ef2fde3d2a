/** The enums that the database, the API and the console share. */
import { z } from "zod";

export const addressState = z.enum(["queued", "attaching", "self_check", "checking", "releasing", "done"]);
export type AddressState = z.infer<typeof addressState>;

export const attemptState = z.enum(["attaching", "self_check", "checking", "releasing", "closed"]);
export type AttemptState = z.infer<typeof attemptState>;

/**
 * `test` is the normal attempt. Control attempts test a suspected outage (`doubt`), confirm failed checks
 * (`witness`) or verify a recovery (`proof`). `stray` only releases an orphaned attachment.
 */
export const attemptPurpose = z.enum(["test", "doubt", "witness", "proof", "stray"]);
export type AttemptPurpose = z.infer<typeof attemptPurpose>;

export const attemptOutcome = z.enum([
  "checked",
  "self_check_failed",
  "self_check_ceiling",
  "attach_error",
  "lease_expired",
  "validator_lost",
  /** Not caused by the address or the slot, so no error counter is incremented. */
  "interrupted",
  /** The attach error is not specific to the address, so its `retry_count` is unchanged. */
  "cloud_error",
  "network_unreachable",
  "in_use",
  "not_in_cloud",
  "cancelled",
]);
export type AttemptOutcome = z.infer<typeof attemptOutcome>;

export const runState = z.enum(["running", "paused", "done", "cancelled"]);
export type RunState = z.infer<typeof runState>;

export const validatorState = z.enum(["unregistered", "idle", "assigned", "checking", "unreachable"]);
export type ValidatorState = z.infer<typeof validatorState>;

export const siteState = z.enum(["unregistered", "online", "unreachable"]);

/** Why a slot cannot be assigned an address. */
export const blockReason = z.enum(["occupied", "release_failing", "port_unusable"]);
export type BlockReason = z.infer<typeof blockReason>;

export const outageKind = z.enum(["cloud_down", "cloud_errors", "echo_down", "control_failed"]);
export type OutageKind = z.infer<typeof outageKind>;

export const noticeKind = z.enum([
  "validator_self_check",
  "validator_check",
  "check_unknown",
  "check_never_passed",
  "overlapping_write",
  "cloud_errors",
]);
export type NoticeKind = z.infer<typeof noticeKind>;

/** Why an unfinished address has no open attempt. */
export const waitReason = z.enum([
  "turn",
  "run_paused",
  "hold",
  "doubt",
  "no_validator",
  "other_validator",
  "reaching_validator",
  "clean_slot",
  "second_try",
  "control_in_progress",
  "witness",
  "desk_checks",
]);
export type WaitReason = z.infer<typeof waitReason>;

/** Each role includes the permissions of the roles before it. */
export const userRole = z.enum(["viewer", "operator", "admin"]);
export type UserRole = z.infer<typeof userRole>;
export type Role = UserRole | "validator" | "prober";

export const caveatKind = z.enum([
  "failed_elsewhere",
  "not_free",
  "not_free_now",
  "desk_checks_passed",
  "failure_not_retested",
  "queued_again",
  "control",
  "site_drained",
  "unfinished",
  "already_queued",
]);
export type CaveatKind = z.infer<typeof caveatKind>;
