/** Runs a drill against a policy, with the real server and agents, the simulated cloud and a virtual clock. */
import type { Policy } from "../../shared/contracts/healing.ts";
import { DrillContext, type Expectation } from "./drill-context.ts";
import { type Drill, getTriggerSeconds } from "./drills.ts";
import type { TimelineEntry } from "./timeline.ts";

const MAX_HOURS = 4;

export interface DrillResult {
  title: string;
  verdict: "passed" | "failed" | "not_played";
  why_not_played: string | null;
  timeline: TimelineEntry[];
  expectations: Expectation[];
}

function getSkipReason(drill: Drill, policy: Policy): string | null {
  const hours = (2 * getTriggerSeconds(policy) + (drill.getExtraSeconds?.(policy) ?? 0)) / 3600;
  const tooLong = `It would take ${Math.ceil(hours)} h of simulated time, and the limit for a drill is ${MAX_HOURS} h.`;
  return drill.getSkipReason?.(policy) || (hours > MAX_HOURS ? tooLong : null);
}

/** The policy always runs in mode `enforce`, because the drill exists to preview its actions. */
export async function runDrill(drill: Drill, policy: Policy): Promise<DrillResult> {
  const { title } = drill;
  const why_not_played = getSkipReason(drill, policy);
  if (why_not_played) return { title, verdict: "not_played", why_not_played, timeline: [], expectations: [] };

  const ctx = new DrillContext({ owner: "the owner", cloud: "healer", ...policy, mode: "enforce" });
  try {
    await ctx.setUp();
    await drill.run(ctx);
  } finally {
    await ctx.harness.close();
  }
  const { timeline, expectations } = ctx;
  const verdict = expectations.every(({ met }) => met) ? "passed" : "failed";
  return { title, verdict, why_not_played, timeline, expectations };
}
