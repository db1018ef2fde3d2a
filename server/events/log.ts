import type { Level } from "pino";
import type { Context } from "../context.ts";
import { type Attempt, castRows } from "../state/rows.ts";
import { toEventView } from "./list.ts";

/** Per-address events are logged at `debug` because of their volume. The default is `info`. */
const LEVELS: Record<string, Level> = {
  self_check_result: "debug",
  validator_excluded: "debug",
  address_done: "debug",
  escalation_raised: "warn",
  integrity_fault_raised: "warn",
  hold_started: "warn",
  notice_raised: "warn",
  release_failing: "warn",
  slot_blocked: "warn",
  validator_unreachable: "warn",
  site_unreachable: "warn",
  import_interrupted: "warn",
  clock_stepped: "warn",
};

/** Logs what this server commits: every event, and every attempt as it closes. */
export function logCommits({ writer, log }: Context, signal: AbortSignal): void {
  writer.onCommit(({ events, savedBatches }) => {
    for (const event of events) {
      const level = LEVELS[event.type] ?? "info";
      if (!log.isLevelEnabled(level)) continue;
      const { type, run_id, address, actor, payload } = toEventView(event);
      const subject = { run_id: run_id ?? undefined, address: address ?? undefined };
      log[level]({ ...subject, actor: actor ?? undefined, payload }, type);
    }
    const attemptBatches = savedBatches.filter(({ table }) => table === "attempts");
    for (const attempt of attemptBatches.flatMap(({ rows }) => castRows<Attempt>(rows))) {
      const { state, run_id, address, id, number, validator_id, outcome, detail } = attempt;
      if (state !== "closed") continue;
      const fields = { run_id, address, attempt_id: id, attempt: number, validator_id, outcome, detail };
      log[outcome === "checked" ? "debug" : "info"](fields, "attempt_closed");
    }
  }, signal);
}
