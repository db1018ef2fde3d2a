import { formatIsoTime, formatIsoTimeOrNull } from "../../shared/clock.ts";
import type { RunView } from "../../shared/contracts/runs.ts";
import { needsSites } from "../../shared/profile.ts";
import type { Context } from "../context.ts";
import { type Paging, toPage } from "../db/paging.ts";
import { getUndrainedSites, isOnline } from "../fleet/working.ts";
import { getDoneCount, getOpenSeconds, getRatePerSecond } from "../scheduler/run-counters.ts";
import { getCurrentHold } from "../scheduler/suspected-outages.ts";
import type { LiveState } from "../state/live-state.ts";
import { castRows, type Run } from "../state/rows.ts";
import { createRunNotFoundError } from "./run-control.ts";

/** The offline sites that `run` needs. They cause no hold, so the view must report them. */
const getOfflineSites = (state: LiveState, run: Run): string[] =>
  run.finished_at === null && needsSites(run.profile)
    ? getUndrainedSites(state)
        .flatMap((site) => (isOnline(site) ? [] : [site.id]))
        .sort()
    : [];

function toRunView(state: LiveState, run: Run): RunView {
  const { now } = state;
  const done = getDoneCount(run);
  // The duration of a hold is unknown, so no rate is estimated.
  const rate = run.finished_at === null && getCurrentHold(state) ? null : getRatePerSecond(run, now);
  return {
    ...run,
    profile: run.profile.name,
    done,
    silent_sites: getOfflineSites(state, run),
    open_seconds: getOpenSeconds(run, now),
    rate_per_second: rate,
    expected_finish_at:
      rate && run.state === "running" ? formatIsoTime(now + ((run.total - done) / rate) * 1000) : null,
    created_at: formatIsoTime(run.created_at),
    finished_at: formatIsoTimeOrNull(run.finished_at),
  };
}

export async function findRun({ db }: Pick<Context, "db">, id: number): Promise<Run> {
  const [run] = castRows<Run>(await db.run.findMany({ where: { id } }));
  if (!run) throw createRunNotFoundError(id);
  return run;
}

export async function getRunView(context: Context, id: number): Promise<RunView> {
  const run = await findRun(context, id);
  return context.writer.read((state) => toRunView(state, run));
}

/** Newest first. */
export async function listRuns({ db, writer }: Context, { limit, cursor }: Paging) {
  const where = cursor ? { id: { lt: Number(cursor) } } : {};
  const runs = castRows<Run>(await db.run.findMany({ where, orderBy: { id: "desc" }, take: limit + 1 }));
  const page = toPage(runs, limit, ({ id }) => id);
  return writer.read((state) => ({ ...page, items: page.items.map((run) => toRunView(state, run)) }));
}
