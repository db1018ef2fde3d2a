import { Option } from "commander";
import { type ResultChange, resultChange } from "../shared/contracts/runs.ts";
import { connect, fetchAllPages } from "./api.ts";
import { createApiCommand, createGroup, createLimitOption, type Flags, parseRunId } from "./command.ts";
import { formatAddressCount, formatNumber, formatTimestamp } from "./format.ts";
import { createTable, print, printMessage, printOutcome } from "./output.ts";
import { confirm, createYesOption, type YesFlag } from "./prompt.ts";
import { createRunTable } from "./views.ts";

const list = createApiCommand("list", "List runs, newest first.", ["runs list --limit 5"])
  .addOption(createLimitOption(20))
  .action(async (flags: Flags & { limit: number }) => {
    const api = connect(flags);
    const runs = await fetchAllPages((paging) => api.runs.list.query(paging), flags.limit);
    print(flags, runs, createRunTable(runs) || "No run yet.");
  });

const createStateCommand = (verb: "pause" | "resume", description: string) =>
  createApiCommand(`${verb} <run>`, description, [`runs ${verb} 12`]).action(
    async (text: string, flags: Flags) => {
      const run = await connect(flags).runs[verb].mutate({ id: parseRunId(text) });
      printOutcome(flags, run, `Run ${run.id} is ${run.state}.`);
    },
  );

const cancel = createApiCommand(
  "cancel <run>",
  "Skip the remaining addresses of a run. Existing results are kept.",
  ["runs cancel 12 --yes"],
)
  .addOption(createYesOption())
  .action(async (text: string, flags: Flags & YesFlag) => {
    const api = connect(flags);
    const { id, total, done } = await api.runs.get.query({ id: parseRunId(text) });
    if (total > done) await confirm(flags, `This skips ${formatAddressCount(total - done)} of run ${id}.`);
    const run = await api.runs.cancel.mutate({ id });
    printOutcome(flags, run, `The remaining addresses of run ${id} are cancelled.`);
  });

const UNCLEAR_EXPLANATION =
  "Unclear means inconclusive or skipped on one side, passing with a check omitted, or rechecked in the earlier run since.";

const compare = createApiCommand("compare <before> <after>", "Show what changed between two runs.", [
  "runs compare 11 12",
  "runs compare 11 12 --list broken",
])
  .addOption(
    new Option("--list <change>", "list the addresses with this change").choices(resultChange.options),
  )
  .action(async (first: string, second: string, flags: Flags & { list?: ResultChange }) => {
    const api = connect(flags);
    const pair = { before: parseRunId(first), after: parseRunId(second) };
    const { list: change } = flags;
    const { same_checks, ...counts } = await api.runs.compare.query(pair);
    if (!same_checks)
      printMessage(
        "warning: The runs have different checks, so a change may only mean that other things were checked.",
      );
    if (counts.unclear > 0) printMessage(UNCLEAR_EXPLANATION);
    if (!change) {
      const rows = Object.entries(counts).map(([name, count]) => [name, formatNumber(count)]);
      return print(flags, { ...counts, same_checks }, rows);
    }
    const items = await fetchAllPages((paging) => api.runs.changes.query({ ...pair, change, ...paging }));
    const rows = createTable("ADDRESS BEFORE REASON AT AFTER REASON AT", items, (row) => [
      row.address,
      ...[row.before, row.after].flatMap((side) => [
        side.result,
        side.reason,
        formatTimestamp(side.finished_at),
      ]),
    ]);
    print(flags, items, rows);
  });

export const runs = createGroup(
  "runs",
  "List, pause, resume, cancel and compare runs.",
  ["runs", "runs pause 12"],
  [
    list,
    createStateCommand("pause", "Start no more attempts in a run."),
    createStateCommand("resume", "Resume a paused run."),
    cancel,
    compare,
  ],
);
