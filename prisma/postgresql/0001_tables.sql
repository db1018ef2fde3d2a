CREATE TABLE "system_state" (
    "id" INTEGER NOT NULL,
    "revision" DOUBLE PRECISION NOT NULL,
    "epoch" INTEGER NOT NULL,
    "up_since" DOUBLE PRECISION NOT NULL,
    "next_run" INTEGER NOT NULL,
    "next_cycle" INTEGER NOT NULL,
    "next_attempt" INTEGER NOT NULL,
    "next_sequence" INTEGER NOT NULL,
    "front_sequence" INTEGER NOT NULL,
    "streak" JSON NOT NULL,
    "streak_tested_at" DOUBLE PRECISION NOT NULL,
    "proven_at" DOUBLE PRECISION NOT NULL,
    "cloud_down_at" DOUBLE PRECISION NOT NULL,
    "cloud_stalled_at" DOUBLE PRECISION NOT NULL,
    "hold_lifted_at" DOUBLE PRECISION NOT NULL,
    "answered_echoes" JSON NOT NULL,
    "unusable_controls" JSON NOT NULL,

    CONSTRAINT "system_state_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "settings" (
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,

    CONSTRAINT "settings_pkey" PRIMARY KEY ("key")
);

CREATE TABLE "profiles" (
    "name" TEXT NOT NULL,
    "body" JSON NOT NULL,

    CONSTRAINT "profiles_pkey" PRIMARY KEY ("name")
);

CREATE TABLE "validators" (
    "id" TEXT NOT NULL,
    "project_id" TEXT NOT NULL,
    "port_id" TEXT NOT NULL,
    "server_id" TEXT,
    "drained" BOOLEAN NOT NULL,
    "unreachable" BOOLEAN NOT NULL,
    "recovering" BOOLEAN NOT NULL,
    "proof" TEXT,
    "self_check_failed" BOOLEAN NOT NULL,
    "version" TEXT,
    "host" JSON,
    "created_at" DOUBLE PRECISION NOT NULL,
    "last_seen_at" DOUBLE PRECISION,
    "claimed_at" DOUBLE PRECISION,
    "released_at" DOUBLE PRECISION,

    CONSTRAINT "validators_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "slots" (
    "id" TEXT NOT NULL,
    "validator_id" TEXT NOT NULL,
    "port_id" TEXT NOT NULL,
    "fixed_ip" TEXT NOT NULL,
    "errors" INTEGER NOT NULL,
    "attach_failed" BOOLEAN NOT NULL,
    "retry_at" DOUBLE PRECISION NOT NULL,
    "occupied_by" TEXT,

    CONSTRAINT "slots_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "probers" (
    "id" TEXT NOT NULL,
    "drained" BOOLEAN NOT NULL,
    "unreachable" BOOLEAN NOT NULL,
    "version" TEXT,
    "created_at" DOUBLE PRECISION NOT NULL,
    "last_seen_at" DOUBLE PRECISION,

    CONSTRAINT "probers_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "runs" (
    "id" INTEGER NOT NULL,
    "name" TEXT,
    "profile" JSON NOT NULL,
    "state" TEXT NOT NULL,
    "total" INTEGER NOT NULL,
    "already_queued" INTEGER NOT NULL,
    "results" JSON NOT NULL,
    "desk_pending" INTEGER NOT NULL,
    "back_sequence" INTEGER NOT NULL,
    "controls" JSON NOT NULL,
    "records" JSON NOT NULL,
    "pace" JSON NOT NULL,
    "created_by" TEXT NOT NULL,
    "created_at" DOUBLE PRECISION NOT NULL,
    "importing_at" DOUBLE PRECISION,
    "resumed_at" DOUBLE PRECISION NOT NULL,
    "was_done" BOOLEAN NOT NULL,
    "closed_ms" DOUBLE PRECISION NOT NULL,
    "finished_at" DOUBLE PRECISION,

    CONSTRAINT "runs_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "ip_queue" (
    "registry_id" INTEGER NOT NULL,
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
    "failures" JSON NOT NULL,
    "checks" JSON NOT NULL,
    "desk_pending" BOOLEAN NOT NULL,
    "failed_try" JSON,
    "previous" JSON,
    "replaced" JSON,
    "remove" BOOLEAN NOT NULL,
    "submitted_at" DOUBLE PRECISION NOT NULL,
    "queued_at" DOUBLE PRECISION NOT NULL,
    "finished_at" DOUBLE PRECISION,

    CONSTRAINT "ip_queue_pkey" PRIMARY KEY ("registry_id")
);

CREATE TABLE "ip_registry" (
    "registry_id" INTEGER NOT NULL,
    "address" TEXT NOT NULL,
    "last_attempt" INTEGER NOT NULL DEFAULT 0,
    "last_cycle" INTEGER NOT NULL DEFAULT 0,
    "failed_checks" JSON,
    "proven" BOOLEAN,
    "result" TEXT,
    "reason" TEXT,
    "run_id" INTEGER,
    "cycle_id" INTEGER,
    "finished_at" DOUBLE PRECISION,

    CONSTRAINT "ip_registry_pkey" PRIMARY KEY ("registry_id")
);

CREATE TABLE "cycles" (
    "cycle_id" INTEGER NOT NULL,
    "registry_id" INTEGER NOT NULL,
    "number" INTEGER NOT NULL,
    "run_id" INTEGER NOT NULL,
    "result" TEXT NOT NULL,
    "reason" TEXT NOT NULL,
    "checks" JSON NOT NULL,
    "sc_failures" INTEGER NOT NULL,
    "retry_count" INTEGER NOT NULL,
    "superseded" BOOLEAN NOT NULL,
    "pruned" BOOLEAN NOT NULL,
    "submitted_at" DOUBLE PRECISION NOT NULL,
    "finished_at" DOUBLE PRECISION NOT NULL,

    CONSTRAINT "cycles_pkey" PRIMARY KEY ("cycle_id")
);

CREATE TABLE "attempts" (
    "id" INTEGER NOT NULL,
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
    "request_ids" JSON NOT NULL,
    "unanswered" INTEGER NOT NULL,
    "running_write" JSON,
    "release_error" TEXT,
    "seen_address" TEXT,
    "self_check_passed" BOOLEAN,
    "reported" BOOLEAN NOT NULL,
    "pending_sites" JSON NOT NULL,
    "checks" JSON NOT NULL,
    "started_at" DOUBLE PRECISION NOT NULL,
    "asked_at" DOUBLE PRECISION,
    "attached_at" DOUBLE PRECISION,
    "self_checked_at" DOUBLE PRECISION,
    "ended_at" DOUBLE PRECISION,
    "closed_at" DOUBLE PRECISION,

    CONSTRAINT "attempts_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "ip_self_check_failures" (
    "registry_id" INTEGER NOT NULL,
    "attempt_number" INTEGER NOT NULL,
    "run_id" INTEGER NOT NULL,
    "cycle_id" INTEGER NOT NULL,
    "validator_id" TEXT NOT NULL,
    "seen_address" TEXT,
    "detail" TEXT NOT NULL,
    "failed_at" DOUBLE PRECISION NOT NULL,

    CONSTRAINT "ip_self_check_failures_pkey" PRIMARY KEY ("registry_id","attempt_number")
);

CREATE TABLE "site_failures" (
    "site" TEXT NOT NULL,
    "registry_id" INTEGER NOT NULL,
    "cycle_id" INTEGER NOT NULL,

    CONSTRAINT "site_failures_pkey" PRIMARY KEY ("site","registry_id","cycle_id")
);

CREATE TABLE "doubts" (
    "kind" TEXT NOT NULL,
    "held" BOOLEAN NOT NULL,
    "detail" TEXT NOT NULL,
    "tests" INTEGER NOT NULL,
    "tried" JSON NOT NULL,
    "since" DOUBLE PRECISION NOT NULL,
    "due_at" DOUBLE PRECISION NOT NULL,

    CONSTRAINT "doubts_pkey" PRIMARY KEY ("kind")
);

CREATE TABLE "notices" (
    "id" TEXT NOT NULL,
    "kind" TEXT NOT NULL,
    "subject" TEXT NOT NULL,
    "count" INTEGER NOT NULL,
    "evidence" JSON NOT NULL,
    "first_at" DOUBLE PRECISION NOT NULL,
    "last_at" DOUBLE PRECISION NOT NULL,

    CONSTRAINT "notices_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "events" (
    "id" SERIAL NOT NULL,
    "type" TEXT NOT NULL,
    "registry_id" INTEGER,
    "run_id" INTEGER,
    "cycle_id" INTEGER,
    "actor" TEXT,
    "payload" JSON NOT NULL,
    "at" DOUBLE PRECISION NOT NULL,

    CONSTRAINT "events_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "tallies" (
    "run_id" INTEGER NOT NULL,
    "kind" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "outcome" TEXT NOT NULL,
    "count" DOUBLE PRECISION NOT NULL,

    CONSTRAINT "tallies_pkey" PRIMARY KEY ("run_id","kind","key","outcome")
);

CREATE TABLE "users" (
    "name" TEXT NOT NULL,
    "role" TEXT NOT NULL,
    "password_hash" TEXT,
    "created_at" DOUBLE PRECISION NOT NULL,

    CONSTRAINT "users_pkey" PRIMARY KEY ("name")
);

CREATE TABLE "tokens" (
    "id" TEXT NOT NULL,
    "hash" TEXT NOT NULL,
    "kind" TEXT NOT NULL,
    "subject" TEXT NOT NULL,
    "role" TEXT NOT NULL,
    "created_at" DOUBLE PRECISION NOT NULL,
    "expires_at" DOUBLE PRECISION,

    CONSTRAINT "tokens_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "healing_state" (
    "id" INTEGER NOT NULL,
    "approved" JSON,
    "button" JSON,
    "action_times" JSON NOT NULL,
    "recorded" JSON NOT NULL,
    "last_ids" JSON NOT NULL,
    "healer_error" TEXT,
    "audited_at" DOUBLE PRECISION,
    "audited_through" INTEGER,
    "figures" JSON NOT NULL,
    "period" JSON,

    CONSTRAINT "healing_state_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "healing_policies" (
    "version" INTEGER NOT NULL,
    "body" JSON NOT NULL,
    "replaced_version" INTEGER,
    "created_by" TEXT NOT NULL,
    "created_at" DOUBLE PRECISION NOT NULL,
    "approved_by" TEXT,
    "approved_at" DOUBLE PRECISION,

    CONSTRAINT "healing_policies_pkey" PRIMARY KEY ("version")
);

CREATE TABLE "healing_decisions" (
    "id" INTEGER NOT NULL,
    "policy_version" INTEGER NOT NULL,
    "mode" TEXT NOT NULL,
    "kind" TEXT NOT NULL,
    "reason" TEXT NOT NULL,
    "detail" TEXT,
    "evidence" JSON NOT NULL,
    "validator_id" TEXT,
    "server_id" TEXT,
    "action" TEXT,
    "outcome" TEXT,
    "outcome_reason" TEXT,
    "request_id" TEXT,
    "verify_seconds" INTEGER,
    "progress" JSON,
    "at" DOUBLE PRECISION NOT NULL,
    "finished_at" DOUBLE PRECISION,

    CONSTRAINT "healing_decisions_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "healing_escalations" (
    "id" INTEGER NOT NULL,
    "reason" TEXT NOT NULL,
    "detail" TEXT,
    "owner" TEXT,
    "validator_id" TEXT,
    "blocking" BOOLEAN NOT NULL,
    "raised_at" DOUBLE PRECISION NOT NULL,
    "acknowledged_by" TEXT,
    "acknowledged_at" DOUBLE PRECISION,
    "note" TEXT,

    CONSTRAINT "healing_escalations_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "healing_defects" (
    "id" INTEGER NOT NULL,
    "validator_id" TEXT NOT NULL,
    "decision_ids" JSON NOT NULL,
    "opened_at" DOUBLE PRECISION NOT NULL,
    "last_at" DOUBLE PRECISION NOT NULL,
    "closed_by" TEXT,
    "closed_at" DOUBLE PRECISION,
    "note" TEXT,

    CONSTRAINT "healing_defects_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "integrity_faults" (
    "id" INTEGER NOT NULL,
    "kind" TEXT NOT NULL,
    "detail" TEXT NOT NULL,
    "raised_by" TEXT,
    "raised_at" DOUBLE PRECISION NOT NULL,
    "cleared_by" TEXT,
    "cleared_at" DOUBLE PRECISION,
    "note" TEXT,

    CONSTRAINT "integrity_faults_pkey" PRIMARY KEY ("id")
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
