/** The results of the demo's run, read through the public API. */
import type { QueueItem } from "../../shared/contracts/addresses.ts";
import { waitForRun } from "../environment/wait.ts";
import type { Demo } from "./demo.ts";

export async function waitForSummary({ api, runId }: Demo, signal: AbortSignal) {
  const run = await waitForRun(api, runId, { signal });
  const { items: addresses } = await api.ips.list.query({ run_id: runId, limit: 1000 });
  const { notices } = await api.status.get.query();
  return { simulated: true, run, addresses, notices };
}
export type Summary = Awaited<ReturnType<typeof waitForSummary>>;

export function formatSummary({ run, addresses, notices }: Summary): string {
  const counts = Object.entries(run.results).flatMap(([result, count]) =>
    count ? `${count} ${result}` : [],
  );
  const lines = [`${run.total} addresses checked on the simulated cloud: ${counts.join(", ")}.`, ""];
  lines.push(...addresses.filter(({ result }) => result !== "pass").map(formatAddress));

  for (const { kind, subject, explanation, evidence } of notices) {
    // A working validator can time out on a loaded machine; only a broken one reports a different address.
    if (kind !== "validator_self_check" || evidence.every(({ seen_address }) => seen_address === null))
      continue;
    const failedHere = addresses.filter(({ self_check_failed_on }) => self_check_failed_on.includes(subject));
    const passed = failedHere.filter(({ result }) => result === "pass");
    lines.push(
      "",
      `Validator ${subject} is broken, and no address was blamed for it.`,
      `  ${explanation}`,
      `  Failed on ${subject}, then passed: ${passed.map(({ address }) => address).join(", ")}`,
    );
  }
  return lines.join("\n");
}

function formatAddress({ address, result, explanation, checks }: QueueItem): string {
  const failed = checks.filter(({ status }) => status === "fail");
  const sites = failed.flatMap(({ site }) => site ?? []).sort();
  const siteList = sites.length > 0 ? ` (from ${sites.join(", ")})` : "";
  return `  ${address.padEnd(15)} ${result?.padEnd(8)} ${explanation}${siteList}`;
}
