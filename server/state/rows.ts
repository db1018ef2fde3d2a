/** Prisma's row types, with the String and Json columns narrowed to their actual types. */
import type { CheckResult } from "../../shared/contracts/check-result.ts";
import type { Result } from "../../shared/contracts/common.ts";
import type * as contract from "../../shared/contracts/states.ts";
import type { Profile } from "../../shared/profile.ts";
import type * as Stored from "../db/generated/sqlite/client.ts";

export type Row<Columns, Narrowed = unknown> = Readonly<Omit<Columns, keyof Narrowed> & Narrowed>;

/** Narrows Prisma's Json and String columns. The cast is safe because only `Writer` writes them. */
export const castRows = <NarrowedRow>(rows: readonly object[]) => rows as NarrowedRow[];

export interface FailedCheck {
  id: string;
  kind: string;
  target: string;
  site: string | null;
}

export interface Verdict {
  result: Result;
  reason: string;
}

export type System = Row<
  Stored.System,
  {
    consecutive_failed_ids: number[];
    responsive_echoes: string[];
    /** When a control address became unusable, keyed by "ADDRESS", or "ADDRESS VALIDATOR" if unreachable. */
    unusable_controls: Record<string, number>;
  }
>;

export type Validator = Row<
  Stored.Validator,
  {
    verification: "wanted" | "passed" | "failed" | null;
    host: { addresses: string[]; source_address: string | null } | null;
    /** When Neutron last rejected an attach, by the id of the external network. */
    unreachable_networks: Record<string, number> | null;
  }
>;
export type Slot = Row<Stored.Slot>;
export type StoredProfile = Row<Stored.Profile, { body: Profile }>;
export type Prober = Row<Stored.Prober>;

/** The results of one check at one site within a run. */
export interface CheckRecord {
  /** The start time of each validator's last pass. Tuples, because an id may be an unsafe object key. */
  passes: [validatorId: string, at: number][];
  /** The number of first check attempts that have failed since the last pass. */
  consecutive_failures: number;
}

export type Run = Row<
  Stored.Run,
  {
    profile: Profile;
    state: contract.RunState;
    results: Record<Result, number>;
    controls: string[];
    check_records: Record<string, CheckRecord>;
    /** Recent samples of the number of finished addresses. */
    progress_samples: [at: number, done: number][];
  }
>;

/** A failed self-check, with the identifiers that the cloud team needs to trace it. */
export interface FailureRecord {
  validator_id: string;
  attempt_number: number;
  port_id: string;
  floating_ip_id: string | null;
  seen_address: string | null;
  request_ids: string[];
  attached_at: number | null;
  /** The address has passed a self-check since. */
  cleared: boolean;
  failed_at: number;
}

/** The latest check attempt of a cycle in which required checks failed. */
export interface FailedCheckAttempt {
  number: number;
  validator_id: string;
  slot_id: string;
  /** The checks that failed, by `getCheckKey`. */
  keys: string[];
  /** The subset of `keys` whose failures may all be due to one outage. */
  suspected_outage_keys: string[];
  /** The subset of `keys` that another address has since passed on `slot_id`. */
  confirmed_keys: string[];
  failed_at: number;
  /** The number of confirmation attempts that ended before running their checks. */
  failed_control_count: number;
}

export type QueueRow = Row<
  Stored.QueueRow,
  {
    state: contract.AddressState;
    waits_for: "witness" | "desk_checks" | null;
    result: Result | null;
    failures: FailureRecord[];
    checks: CheckResult[];
    failed_check_attempt: FailedCheckAttempt | null;
    unreachable_validators: string[] | null;
    previous: (Verdict & { failed_checks: FailedCheck[]; verified: boolean }) | null;
    replaced: (Verdict & { cycle_id: number }) | null;
  }
>;

export type RegistryEntry = Row<
  Stored.RegistryEntry,
  { result: Result | null; failed_checks: FailedCheck[] | null }
>;
export type Cycle = Row<Stored.Cycle, { result: Result; checks: CheckResult[] }>;
export type SelfCheckFailure = Row<Stored.SelfCheckFailure>;
export type SiteFailure = Row<Stored.SiteFailure>;

export type Attempt = Row<
  Stored.Attempt,
  {
    purpose: contract.AttemptPurpose;
    state: contract.AttemptState;
    outcome: contract.AttemptOutcome | null;
    request_ids: string[];
    running_write: { write: "attach" | "detach"; until: number } | null;
    pending_sites: string[];
    checks: CheckResult[];
  }
>;

export type SuspectedOutage = Row<
  Stored.SuspectedOutage,
  {
    kind: contract.OutageKind;
    tried: { validators: string[]; addresses: string[]; slots?: string[]; excluded_validators?: string[] };
  }
>;
export type Notice = Row<Stored.Notice, { kind: contract.NoticeKind; evidence: Record<string, unknown>[] }>;
export type Event = Row<Stored.Event, { payload: Record<string, unknown> }>;
export type NewEvent = Omit<Event, "id">;

/** The counter kinds are documented where they are incremented, in server/registry/. */
export type AggregateCounter = Row<
  Stored.AggregateCounter,
  { kind: "block" | "reason" | "hour" | "site" | "phase" | "validator" }
>;

export type User = Row<Stored.User, { role: contract.UserRole }>;
export type Token = Row<Stored.Token, { kind: "api" | "agent" | "session" | "link"; role: contract.Role }>;
