ALTER TABLE "ip_queue" ADD COLUMN     "unreachable_validators" JSON;

ALTER TABLE "slots" ADD COLUMN     "port_fault" TEXT;

ALTER TABLE "system_state" ADD COLUMN     "clock_shift_ms" DOUBLE PRECISION NOT NULL DEFAULT 0,
ADD COLUMN     "committed_at" DOUBLE PRECISION NOT NULL DEFAULT 0;

ALTER TABLE "validators" ADD COLUMN     "unreachable_networks" JSON;
