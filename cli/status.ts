import type { Client } from "../client/index.ts";
import { isAddress } from "../shared/address.ts";
import { EXIT } from "../shared/command-line.ts";
import { AppError } from "../shared/errors.ts";
import { formatCheckLabel } from "../shared/reasons.ts";
import { connect, ignoreNotFound } from "./api.ts";
import { createApiCommand, type Flags, parseRunId } from "./command.ts";
import { formatCount, formatNumber, formatTimestamp } from "./format.ts";
import { createTable, print } from "./output.ts";
import * as views from "./views.ts";
import { waitForAddresses, waitForRun } from "./wait.ts";

const MAX_LISTED_RUNS = 5;

export const status = createApiCommand(
  "status [run|address]",
  "Show the system status, a run or an address. For a run or an address, exit 1 on fail or inconclusive.",
  ["status", "status 12 --wait", "status 203.0.113.5 --json"],
)
  .option("--wait", "wait until the run or the address has finished")
  .action(async (subject: string | undefined, flags: Flags & { wait?: boolean }) => {
    if (subject === undefined ? flags.wait : !isAddress(subject) && !/^\d+$/.test(subject))
      throw new AppError(
        "invalid_input",
        "Give a run's number, such as 12, or an address, such as 203.0.113.5.",
      );
    const api = connect(flags);
    if (subject === undefined) return printOverview(api, flags);
    if (isAddress(subject)) {
      const results = flags.wait ? await waitForAddresses(api, [subject]) : null;
      await printAddress(api, flags, subject);
      return views.setExitCodeIfSkipped(results?.skipped ?? 0);
    }
    const id = parseRunId(subject);
    const run = await (flags.wait ? waitForRun(api, id) : api.runs.get.query({ id }));
    const { hold, doubts } = run.finished_at ? { hold: null, doubts: [] } : await api.status.get.query();
    await views.printRun(api, flags, run, { hold }, views.describeHold({ hold, doubts }));
    if (flags.wait) views.setExitCodeIfSkipped(run.results.skipped);
  });

async function printOverview(api: Client, flags: Flags): Promise<void> {
  const [overview, { items: runs }] = await Promise.all([
    api.status.get.query(),
    api.runs.list.query({ limit: MAX_LISTED_RUNS }),
  ]);
  const { addresses, validators, sites } = overview;
  const queue = `${formatNumber(addresses.waiting)} waiting, ${formatNumber(addresses.in_flight)} in flight`;
  print(
    flags,
    { ...overview, runs },
    views.describeHold(overview),
    [
      ["Server", `ipvet ${overview.version}${overview.cloud_configured ? "" : ", with no cloud"}`],
      ["Addresses", `${queue}, in ${formatCount(overview.open_runs, "open run")}`],
      ["Validators", `${validators.working} of ${validators.total} working`],
      ["Sites", `${sites.online} of ${sites.total} online`],
    ],
    views.createRunTable(runs) || "No run yet. `ipvet submit` starts one.",
    views.createNoticeTable(overview.notices),
  );
}

async function printAddress(api: Client, flags: Flags, ip: string): Promise<void> {
  const [entry, row] = await Promise.all([
    api.registry.get.query({ ip }),
    api.ips.get.query({ ip }).catch(ignoreNotFound),
  ]);
  const [cycle, ...earlierCycles] = entry.cycles;
  const { result, explanation, run_id, finished_at, self_check_failed_on } = row ?? entry;
  const checks = (row ?? cycle)?.checks ?? [];
  const currentStatus = row?.waiting?.explanation ?? (row?.validator_id && `It is on ${row.validator_id}.`);
  const profile = entry.cycles.find((item) => item.run_id === run_id)?.profile;
  const isOverridden = row?.state === "done" && row.reason !== entry.reason;
  const lines = [
    `${ip}: ${result ?? row?.state ?? "no result"}. ${explanation ?? currentStatus ?? ""}`.trim(),
    run_id &&
      `Run ${run_id}${profile ? `, profile ${profile}` : ""}${finished_at ? `, finished ${formatTimestamp(finished_at)}` : ""}.`,
    isOverridden && `In the registry its earlier result stands: ${entry.result}, in run ${entry.run_id}.`,
    !row && "It has been deleted from the queue; this is its registry entry.",
    self_check_failed_on.length > 0 && `Self-check failed on: ${self_check_failed_on.join(", ")}`,
  ];

  if (views.isFailingResult(isOverridden ? entry.result : result)) process.exitCode = EXIT.addressFailed;
  print(
    flags,
    { ...entry, state: null, checks, ...row },
    lines.filter(Boolean).join("\n"),
    views.createCheckTable(checks),
    createTable("ATTEMPT VALIDATOR STARTED OUTCOME SEEN DETAIL", cycle?.attempts ?? [], (attempt) => [
      attempt.number,
      attempt.validator_id,
      formatTimestamp(attempt.started_at),
      attempt.outcome ?? attempt.state,
      attempt.seen_address,
      attempt.detail,
    ]),
    createTable("EARLIER RUN PROFILE RESULT REASON FAILED", earlierCycles, (item) => [
      formatTimestamp(item.finished_at),
      item.run_id,
      item.profile,
      item.result,
      item.reason,
      item.checks.flatMap((check) => (check.status === "fail" ? formatCheckLabel(check) : [])).join(", "),
    ]),
  );
}
