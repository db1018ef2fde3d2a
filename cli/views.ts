/** Formats runs, checks and holds. */

import type { z } from "zod";
import type { Client } from "../client/index.ts";
import { EXIT } from "../shared/command-line.ts";
import type { CheckResult } from "../shared/contracts/check-result.ts";
import { RESULTS, type Result } from "../shared/contracts/common.ts";
import type { statusView } from "../shared/contracts/fleet.ts";
import type { RunView } from "../shared/contracts/runs.ts";
import { formatCheckLabel } from "../shared/reasons.ts";
import type { Flags } from "./command.ts";
import { formatAddressCount, formatFields, formatNumber, formatTimestamp } from "./format.ts";
import { type Block, createTable, print, printMessage } from "./output.ts";

export type Counts = Record<Result, number>;
type Status = z.infer<typeof statusView>;

const MAX_EXAMPLES = 5;
const CAUSE_ORDER: Result[] = ["fail", "inconclusive", "partial", "skipped", "pass"];
const CAUSES_WITH_EXAMPLES = 20;

export const isFailingResult = (result: Result | null): boolean =>
  result === "fail" || result === "inconclusive";

/** Call it before printing, so that the exit code also applies after EPIPE. */
export function setExitCodeByCounts(counts: Counts): void {
  if (RESULTS.some((result) => isFailingResult(result) && counts[result] > 0))
    process.exitCode ??= EXIT.addressFailed;
}

/** `--wait` exits 0 only if every address was tested. Call it after `setExitCodeByCounts`. */
export function setExitCodeIfSkipped(skippedCount: number): void {
  if (skippedCount === 0) return;
  printMessage(`warning: ${formatAddressCount(skippedCount)} skipped, and so not tested.`);
  process.exitCode ??= EXIT.operationFailed;
}

export const describeCounts = (counts: Counts): string =>
  RESULTS.filter((result) => counts[result] > 0)
    .map((result) => `${formatNumber(counts[result])} ${result}`)
    .join(", ");

function describeRemainingTime({ expected_finish_at, rate_per_second, total, done }: RunView): string {
  if (!expected_finish_at || !rate_per_second || done === total) return "";
  const seconds = Math.ceil((total - done) / rate_per_second);
  return `about ${seconds < 120 ? `${seconds} s` : `${formatNumber(Math.round(seconds / 60))} min`} left`;
}

export const describeProgress = (run: RunView): string =>
  [describeCounts(run.results), describeRemainingTime(run)].filter(Boolean).join("; ");

/** Describes the hold or suspected outage that blocks the queue, if any. */
export function describeHold({ hold, doubts }: Pick<Status, "hold" | "doubts">): string | null {
  if (!hold)
    return doubts.length > 0
      ? `Work waits while ipvet tests a suspected outage. If it is confirmed, the hold will be ${doubts.join(", ")}.`
      : null;
  const { since, reason, explanation, detail } = hold;
  return `On hold since ${formatTimestamp(since)}, as ${reason}. ${explanation}${detail && ` (${detail})`}`;
}

export const describeOfflineSites = ({ id, silent_sites: sites }: RunView): string | null =>
  sites.length === 0
    ? null
    : `warning: No address can pass while a site is not online: ${sites.join(", ")}. To continue without it: ipvet fleet drain ${sites[0]}. To wait for it: ipvet runs pause ${id}`;

export const createNoticeTable = (notices: Status["notices"]): Block =>
  createTable("NOTICE TIMES MEANING", notices, ({ id, count, explanation }) => [id, count, explanation]);

export const createRunTable = (runs: RunView[]): Block =>
  createTable("RUN STATE PROFILE DONE STARTED NAME RESULTS", runs, (run) => [
    run.id,
    run.state,
    run.profile,
    `${run.done}/${run.total}`,
    formatTimestamp(run.created_at),
    run.name,
    describeCounts(run.results),
  ]);

export const createCheckTable = (checks: CheckResult[]): Block =>
  createTable("CHECK LEVEL STATUS REASON EVIDENCE", checks, (check) => [
    formatCheckLabel(check),
    check.level,
    check.status,
    check.reason,
    formatFields(check.evidence),
  ]);

/** Returns the reasons why addresses did not pass, ordered by `CAUSE_ORDER` and then by count. */
async function fetchCauses(api: Client, run_id: number) {
  const [{ reasons }, messages] = await Promise.all([
    api.analytics.summary.query({ run_id }),
    api.status.reasons.query(),
  ]);
  async function fetchExamples(result: Result, reason: string) {
    const { items } = await api.registry.list.query({ run_id, result, reason, limit: MAX_EXAMPLES });
    return items.map(({ address }) => address);
  }
  return Promise.all(
    reasons
      .filter(({ reason }) => reason !== "passed")
      .toSorted((a, b) => CAUSE_ORDER.indexOf(a.result) - CAUSE_ORDER.indexOf(b.result))
      .map(async ({ result, reason, count }, index) => ({
        result,
        reason,
        count,
        explanation: messages[reason]?.en ?? null,
        examples: index < CAUSES_WITH_EXAMPLES ? await fetchExamples(result, reason) : [],
      })),
  );
}

/** `fields` are added to the JSON output, and `blocks` to the text. */
export async function printRun(api: Client, flags: Flags, run: RunView, fields = {}, ...blocks: Block[]) {
  const causes = await fetchCauses(api, run.id);
  const outcome = describeProgress(run);
  setExitCodeByCounts(run.results);
  print(
    flags,
    { ...run, causes, ...fields },
    `Run ${run.id}${run.name ? ` (${run.name})` : ""}, profile ${run.profile}: ${run.state}.
${formatNumber(run.done)} of ${formatNumber(run.total)} done${outcome && `: ${outcome}`}.`,
    describeOfflineSites(run),
    run.already_queued > 0 &&
      `Not tested here, as another run had them queued: ${formatAddressCount(run.already_queued)}.`,
    causes.flatMap(({ result, reason, count, explanation, examples }) => [
      [result, formatNumber(count), `${reason}: ${explanation ?? "reported by a check."}`],
      ["", "", [...examples, ...(count > examples.length ? ["…"] : [])].join(", ")],
    ]),
    causes.some(({ count, examples }) => count > examples.length) &&
      `For all with a reason: ipvet export ${run.id} --reason CODE`,
    ...blocks,
  );
}
