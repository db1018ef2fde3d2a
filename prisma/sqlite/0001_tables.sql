CREATE TABLE "system_state" (
    "id" INTEGER NOT NULL PRIMARY KEY,
    "revision" REAL NOT NULL,
    "epoch" INTEGER NOT NULL,
    "up_since" REAL NOT NULL,
    "next_run" INTEGER NOT NULL,
    "next_cycle" INTEGER NOT NULL,
    "next_attempt" INTEGER NOT NULL,
    "next_sequence" INTEGER NOT NULL,
    "front_sequence" INTEGER NOT NULL,
    "streak" JSONB NOT NULL,
    "streak_tested_at" REAL NOT NULL,
    "proven_at" REAL NOT NULL,
    "cloud_down_at" REAL NOT NULL,
    "cloud_stalled_at" REAL NOT NULL,
    "hold_lifted_at" REAL NOT NULL,
    "answered_echoes" JSONB NOT NULL,
    "unusable_controls" JSONB NOT NULL
);

CREATE TABLE "settings" (
    "key" TEXT NOT NULL PRIMARY KEY,
    "value" TEXT NOT NULL
);

CREATE TABLE "profiles" (
    "name" TEXT NOT NULL PRIMARY KEY,
    "body" JSONB NOT NULL
);

CREATE TABLE "validators" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "project_id" TEXT NOT NULL,
    "port_id" TEXT NOT NULL,
    "server_id" TEXT,
    "drained" BOOLEAN NOT NULL,
    "unreachable" BOOLEAN NOT NULL,
    "recovering" BOOLEAN NOT NULL,
    "proof" TEXT,
    "self_check_failed" BOOLEAN NOT NULL,
    "version" TEXT,
    "host" JSONB,
    "created_at" REAL NOT NULL,
    "last_seen_at" REAL,
    "claimed_at" REAL,
    "released_at" REAL
);

CREATE TABLE "slots" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "validator_id" TEXT NOT NULL,
    "port_id" TEXT NOT NULL,
    "fixed_ip" TEXT NOT NULL,
    "errors" INTEGER NOT NULL,
    "attach_failed" BOOLEAN NOT NULL,
    "retry_at" REAL NOT NULL,
    "occupied_by" TEXT
);

CREATE TABLE "probers" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "drained" BOOLEAN NOT NULL,
    "unreachable" BOOLEAN NOT NULL,
    "version" TEXT,
    "created_at" REAL NOT NULL,
    "last_seen_at" REAL
);

CREATE TABLE "runs" (
    "id" INTEGER NOT NULL PRIMARY KEY,
    "name" TEXT,
    "profile" JSONB NOT NULL,
    "state" TEXT NOT NULL,
    "total" INTEGER NOT NULL,
    "already_queued" INTEGER NOT NULL,
    "results" JSONB NOT NULL,
    "desk_pending" INTEGER NOT NULL,
    "back_sequence" INTEGER NOT NULL,
    "controls" JSONB NOT NULL,
    "records" JSONB NOT NULL,
    "pace" JSONB NOT NULL,
    "created_by" TEXT NOT NULL,
    "created_at" REAL NOT NULL,
    "importing_at" REAL,
    "resumed_at" REAL NOT NULL,
    "was_done" BOOLEAN NOT NULL,
    "closed_ms" REAL NOT NULL,
    "finished_at" REAL
);

CREATE TABLE "ip_queue" (
    "registry_id" INTEGER NOT NULL PRIMARY KEY,
    "run_id" INTEGER NOT NULL,
    "cycle_id" INTEGER NOT NULL,
    "cycle_number" INTEGER NOT NULL,
    "sequence" INTEGER NOT NULL,
    "state" TEXT NOT NULL,
    "lane" TEXT,
    "waits_for" TEXT,
    "result" TEXT,
    "reason" TEXT,
    "sc_failures" INTEGER NOT NULL,
    "sc_round_start_attempt" INTEGER NOT NULL,
    "retry_count" INTEGER NOT NULL,
    "last_attempt" INTEGER NOT NULL,
    "failures" JSONB NOT NULL,
    "checks" JSONB NOT NULL,
    "desk_pending" BOOLEAN NOT NULL,
    "failed_try" JSONB,
    "previous" JSONB,
    "replaced" JSONB,
    "remove" BOOLEAN NOT NULL,
    "submitted_at" REAL NOT NULL,
    "queued_at" REAL NOT NULL,
    "finished_at" REAL
);

CREATE TABLE "ip_registry" (
    "registry_id" INTEGER NOT NULL PRIMARY KEY,
    "address" TEXT NOT NULL,
    "last_attempt" INTEGER NOT NULL DEFAULT 0,
    "last_cycle" INTEGER NOT NULL DEFAULT 0,
    "failed_checks" JSONB,
    "proven" BOOLEAN,
    "result" TEXT,
    "reason" TEXT,
    "run_id" INTEGER,
    "cycle_id" INTEGER,
    "finished_at" REAL
);

CREATE TABLE "cycles" (
    "cycle_id" INTEGER NOT NULL PRIMARY KEY,
    "registry_id" INTEGER NOT NULL,
    "number" INTEGER NOT NULL,
    "run_id" INTEGER NOT NULL,
    "result" TEXT NOT NULL,
    "reason" TEXT NOT NULL,
    "checks" JSONB NOT NULL,
    "sc_failures" INTEGER NOT NULL,
    "retry_count" INTEGER NOT NULL,
    "superseded" BOOLEAN NOT NULL,
    "pruned" BOOLEAN NOT NULL,
    "submitted_at" REAL NOT NULL,
    "finished_at" REAL NOT NULL
);

CREATE TABLE "attempts" (
    "id" INTEGER NOT NULL PRIMARY KEY,
    "token" TEXT NOT NULL,
    "purpose" TEXT NOT NULL,
    "registry_id" INTEGER NOT NULL,
    "address" TEXT NOT NULL,
    "run_id" INTEGER,
    "cycle_id" INTEGER,
    "number" INTEGER,
    "validator_id" TEXT NOT NULL,
    "slot_id" TEXT NOT NULL,
    "port_id" TEXT NOT NULL,
    "fixed_ip" TEXT NOT NULL,
    "state" TEXT NOT NULL,
    "outcome" TEXT,
    "detail" TEXT,
    "floating_ip_id" TEXT,
    "request_ids" JSONB NOT NULL,
    "unanswered" INTEGER NOT NULL,
    "running_write" JSONB,
    "release_error" TEXT,
    "seen_address" TEXT,
    "self_check_passed" BOOLEAN,
    "reported" BOOLEAN NOT NULL,
    "pending_sites" JSONB NOT NULL,
    "checks" JSONB NOT NULL,
    "started_at" REAL NOT NULL,
    "asked_at" REAL,
    "attached_at" REAL,
    "self_checked_at" REAL,
    "ended_at" REAL,
    "closed_at" REAL
);

CREATE TABLE "ip_self_check_failures" (
    "registry_id" INTEGER NOT NULL,
    "attempt_number" INTEGER NOT NULL,
    "run_id" INTEGER NOT NULL,
    "cycle_id" INTEGER NOT NULL,
    "validator_id" TEXT NOT NULL,
    "seen_address" TEXT,
    "detail" TEXT NOT NULL,
    "failed_at" REAL NOT NULL,

    PRIMARY KEY ("registry_id", "attempt_number")
);

CREATE TABLE "site_failures" (
    "site" TEXT NOT NULL,
    "registry_id" INTEGER NOT NULL,
    "cycle_id" INTEGER NOT NULL,

    PRIMARY KEY ("site", "registry_id", "cycle_id")
);

CREATE TABLE "doubts" (
    "kind" TEXT NOT NULL PRIMARY KEY,
    "held" BOOLEAN NOT NULL,
    "detail" TEXT NOT NULL,
    "tests" INTEGER NOT NULL,
    "tried" JSONB NOT NULL,
    "since" REAL NOT NULL,
    "due_at" REAL NOT NULL
);

CREATE TABLE "notices" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "kind" TEXT NOT NULL,
    "subject" TEXT NOT NULL,
    "count" INTEGER NOT NULL,
    "evidence" JSONB NOT NULL,
    "first_at" REAL NOT NULL,
    "last_at" REAL NOT NULL
);

CREATE TABLE "events" (
    "id" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    "type" TEXT NOT NULL,
    "registry_id" INTEGER,
    "run_id" INTEGER,
    "cycle_id" INTEGER,
    "actor" TEXT,
    "payload" JSONB NOT NULL,
    "at" REAL NOT NULL
);

CREATE TABLE "tallies" (
    "run_id" INTEGER NOT NULL,
    "kind" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "outcome" TEXT NOT NULL,
    "count" REAL NOT NULL,

    PRIMARY KEY ("run_id", "kind", "key", "outcome")
);

CREATE TABLE "users" (
    "name" TEXT NOT NULL PRIMARY KEY,
    "role" TEXT NOT NULL,
    "password_hash" TEXT,
    "created_at" REAL NOT NULL
);

CREATE TABLE "tokens" (
    "id" TEXT NOT NULL PRIMARY KEY,
    "hash" TEXT NOT NULL,
    "kind" TEXT NOT NULL,
    "subject" TEXT NOT NULL,
    "role" TEXT NOT NULL,
    "created_at" REAL NOT NULL,
    "expires_at" REAL
);

CREATE TABLE "healing_state" (
    "id" INTEGER NOT NULL PRIMARY KEY,
    "approved" JSONB,
    "button" JSONB,
    "action_times" JSONB NOT NULL,
    "recorded" JSONB NOT NULL,
    "last_ids" JSONB NOT NULL,
    "healer_error" TEXT,
    "audited_at" REAL,
    "audited_through" INTEGER,
    "figures" JSONB NOT NULL,
    "period" JSONB
);

CREATE TABLE "healing_policies" (
    "version" INTEGER NOT NULL PRIMARY KEY,
    "body" JSONB NOT NULL,
    "replaced_version" INTEGER,
    "created_by" TEXT NOT NULL,
    "created_at" REAL NOT NULL,
    "approved_by" TEXT,
    "approved_at" REAL
);

CREATE TABLE "healing_decisions" (
    "id" INTEGER NOT NULL PRIMARY KEY,
    "policy_version" INTEGER NOT NULL,
    "mode" TEXT NOT NULL,
    "kind" TEXT NOT NULL,
    "reason" TEXT NOT NULL,
    "detail" TEXT,
    "evidence" JSONB NOT NULL,
    "validator_id" TEXT,
    "server_id" TEXT,
    "action" TEXT,
    "outcome" TEXT,
    "outcome_reason" TEXT,
    "request_id" TEXT,
    "verify_seconds" INTEGER,
    "progress" JSONB,
    "at" REAL NOT NULL,
    "finished_at" REAL
);

CREATE TABLE "healing_escalations" (
    "id" INTEGER NOT NULL PRIMARY KEY,
    "reason" TEXT NOT NULL,
    "detail" TEXT,
    "owner" TEXT,
    "validator_id" TEXT,
    "blocking" BOOLEAN NOT NULL,
    "raised_at" REAL NOT NULL,
    "acknowledged_by" TEXT,
    "acknowledged_at" REAL,
    "note" TEXT
);

CREATE TABLE "healing_defects" (
    "id" INTEGER NOT NULL PRIMARY KEY,
    "validator_id" TEXT NOT NULL,
    "decision_ids" JSONB NOT NULL,
    "opened_at" REAL NOT NULL,
    "last_at" REAL NOT NULL,
    "closed_by" TEXT,
    "closed_at" REAL,
    "note" TEXT
);

CREATE TABLE "integrity_faults" (
    "id" INTEGER NOT NULL PRIMARY KEY,
    "kind" TEXT NOT NULL,
    "detail" TEXT NOT NULL,
    "raised_by" TEXT,
    "raised_at" REAL NOT NULL,
    "cleared_by" TEXT,
    "cleared_at" REAL,
    "note" TEXT
);

CREATE INDEX "runs_finished_at_idx" ON "runs"("finished_at");

CREATE INDEX "ip_queue_lane_if_set" ON "ip_queue"("lane", "sequence") WHERE "lane" IS NOT NULL;

CREATE INDEX "ip_queue_desk_pending_if_true" ON "ip_queue"("desk_pending", "run_id", "cycle_id") WHERE "desk_pending" = true;

CREATE INDEX "ip_queue_run_id_registry_id_idx" ON "ip_queue"("run_id", "registry_id");

CREATE INDEX "ip_queue_state_registry_id_idx" ON "ip_queue"("state", "registry_id");

CREATE INDEX "ip_queue_result_if_set" ON "ip_queue"("result", "registry_id") WHERE "result" IS NOT NULL;

CREATE INDEX "ip_queue_reason_if_set" ON "ip_queue"("reason", "registry_id") WHERE "reason" IS NOT NULL;

CREATE INDEX "ip_registry_result_if_set" ON "ip_registry"("result", "registry_id") WHERE "result" IS NOT NULL;

CREATE INDEX "ip_registry_reason_if_set" ON "ip_registry"("reason", "registry_id") WHERE "reason" IS NOT NULL;

CREATE INDEX "cycles_registry_id_number_idx" ON "cycles"("registry_id", "number");

CREATE INDEX "cycles_run_id_registry_id_superseded_idx" ON "cycles"("run_id", "registry_id", "superseded");

CREATE INDEX "cycles_run_id_result_registry_id_idx" ON "cycles"("run_id", "result", "registry_id");

CREATE INDEX "cycles_run_id_reason_registry_id_idx" ON "cycles"("run_id", "reason", "registry_id");

CREATE INDEX "attempts_closed_at_idx" ON "attempts"("closed_at");

CREATE INDEX "attempts_registry_id_id_idx" ON "attempts"("registry_id", "id");

CREATE INDEX "ip_self_check_failures_validator_id_registry_id_run_id_idx" ON "ip_self_check_failures"("validator_id", "registry_id", "run_id");

CREATE INDEX "events_registry_id_id_idx" ON "events"("registry_id", "id");

CREATE INDEX "events_type_id_idx" ON "events"("type", "id");

CREATE INDEX "events_actor_if_set" ON "events"("actor", "id") WHERE "actor" IS NOT NULL;

CREATE INDEX "healing_decisions_finished_at_idx" ON "healing_decisions"("finished_at");
