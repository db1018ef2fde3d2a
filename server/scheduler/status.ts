/** The system status, and the operator actions on holds and notices. */
import { formatIsoTime } from "../../shared/clock.ts";
import { AppError } from "../../shared/errors.ts";
import { HOLD_MESSAGES, NOTICE_MESSAGES } from "../../shared/reasons.ts";
import { VERSION } from "../../shared/version.ts";
import { getUndrainedSites, isOnline, isWorking } from "../fleet/working.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Tx } from "../state/transaction.ts";
import { deleteNotice } from "./notices.ts";
import { getDoneCount } from "./run-counters.ts";
import { clearSuspectedOutage, getCurrentHold } from "./suspected-outages.ts";

export function getSystemStatus(state: LiveState) {
  const hold = getCurrentHold(state);
  const unfinishedCount = state.runs.getAll().reduce((sum, run) => sum + run.total - getDoneCount(run), 0);
  const inFlightCount = state.attempts.findBy("purpose", "test").length;
  const validators = state.validators.getAll();
  const sites = getUndrainedSites(state);
  return {
    version: VERSION,
    hold: hold
      ? {
          reason: hold.kind,
          since: formatIsoTime(hold.since),
          explanation: HOLD_MESSAGES[hold.kind].en,
          detail: hold.detail,
          next_test_at: formatIsoTime(hold.due_at),
        }
      : null,
    doubts: state.suspectedOutages.getAll().flatMap(({ kind, held }) => (held ? [] : [kind])),
    notices: state.notices.getAll().map((notice) => ({
      ...notice,
      explanation: NOTICE_MESSAGES[notice.kind].en,
      first_at: formatIsoTime(notice.first_at),
      last_at: formatIsoTime(notice.last_at),
    })),
    echo_urls: state.settings.current.echo_urls.length,
    open_runs: state.runs.size,
    addresses: { waiting: unfinishedCount - inFlightCount, in_flight: inFlightCount },
    validators: {
      total: validators.length,
      working: validators.filter((validator) => isWorking(state, validator)).length,
    },
    sites: { total: sites.length, online: sites.filter(isOnline).length },
  };
}

/** If the fault persists, its next occurrence starts a new hold. */
export function liftHold(tx: Tx, actor: string): void {
  if (!getCurrentHold(tx)) throw new AppError("conflict", "The queue is not on hold.");
  for (const { kind, held } of tx.suspectedOutages.getAll()) if (held) clearSuspectedOutage(tx, kind, actor);
}

export function dismissNotice(tx: Tx, actor: string, id: string): void {
  const notice = tx.notices.get(id);
  if (!notice) throw new AppError("not_found", `There is no notice ${id}.`);
  deleteNotice(tx, notice, actor);
}
