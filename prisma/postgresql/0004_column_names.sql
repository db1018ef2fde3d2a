ALTER TABLE "system_state" RENAME COLUMN "streak" TO "consecutive_failed_ids";
ALTER TABLE "system_state" RENAME COLUMN "streak_tested_at" TO "control_tested_at";
ALTER TABLE "system_state" RENAME COLUMN "proven_at" TO "verified_at";
ALTER TABLE "system_state" RENAME COLUMN "answered_echoes" TO "responsive_echoes";
ALTER TABLE "validators" RENAME COLUMN "port_id" TO "binding";
ALTER TABLE "validators" RENAME COLUMN "proof" TO "verification";
ALTER TABLE "slots" RENAME COLUMN "port_id" TO "binding";
ALTER TABLE "runs" RENAME COLUMN "desk_pending" TO "server_checks_pending";
ALTER TABLE "runs" RENAME COLUMN "records" TO "check_records";
ALTER TABLE "runs" RENAME COLUMN "pace" TO "progress_samples";
ALTER TABLE "ip_queue" RENAME COLUMN "lane" TO "queue_partition";
ALTER TABLE "ip_queue" RENAME COLUMN "desk_pending" TO "server_checks_pending";
ALTER TABLE "ip_queue" RENAME COLUMN "failed_try" TO "failed_check_attempt";
ALTER TABLE "ip_registry" RENAME COLUMN "proven" TO "verified";
ALTER TABLE "attempts" RENAME COLUMN "port_id" TO "binding";
ALTER TABLE "attempts" RENAME COLUMN "asked_at" TO "attach_requested_at";
ALTER TABLE "attempts" RENAME COLUMN "unanswered" TO "unconfirmed_attaches";

-- The keys inside JSON columns.
UPDATE "runs" SET "check_records" = replace("check_records"::text, '"streak":', '"consecutive_failures":')::json WHERE "check_records" IS NOT NULL;
UPDATE "ip_queue" SET "previous" = replace("previous"::text, '"proven":', '"verified":')::json WHERE "previous" IS NOT NULL;
UPDATE "ip_queue" SET "failed_check_attempt" = replace(replace(replace("failed_check_attempt"::text, '"doubtful_keys":', '"suspected_outage_keys":'), '"witnessed_keys":', '"confirmed_keys":'), '"lost_controls":', '"failed_control_count":')::json WHERE "failed_check_attempt" IS NOT NULL;
