ALTER TABLE "ip_queue" ADD COLUMN "unreachable_validators" JSONB;

ALTER TABLE "slots" ADD COLUMN "port_fault" TEXT;

ALTER TABLE "system_state" ADD COLUMN "committed_at" REAL NOT NULL DEFAULT 0;
ALTER TABLE "system_state" ADD COLUMN "clock_shift_ms" REAL NOT NULL DEFAULT 0;

ALTER TABLE "validators" ADD COLUMN "unreachable_networks" JSONB;
