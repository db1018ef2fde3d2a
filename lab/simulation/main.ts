/** `npm run simulate`: runs the scenarios and prints their results as a Markdown table. */
import { Command, Option } from "commander";
import { createIntegerParser } from "../../shared/command-line.ts";
import { FULL_SIZE } from "./scenario-context.ts";
import { ROW_NAMES, type RowName, SCENARIOS } from "./scenarios.ts";
import { formatReplayCommand, type Outcome, runSimulation } from "./simulate.ts";

const COLUMN_HEADERS = [
  "Row",
  "Fault",
  "Good failed",
  "Defective passed",
  "Defective failed, right reason",
  "Inconclusive",
  "Skipped",
  "Minutes",
  "Cost",
];
const MAX_PRINTED_VIOLATIONS = 5;

const options = new Command("npm run simulate --")
  .description("Runs the real server and agents under seeded faults and checks their invariants.")
  .addOption(new Option("--row <names...>", "the rows to run (default: all)").choices(ROW_NAMES))
  .option("--seed <number>", "the first seed", createIntegerParser(0, 2 ** 31), 1)
  .option("--seeds <count>", "how many seeds to run, one after another", createIntegerParser(1, 100_000), 1)
  .option("--size <addresses>", "addresses in the run", createIntegerParser(128, 65_536), FULL_SIZE)
  .option("--keep <directory>", "copy the last row's database to this directory")
  .parse()
  .opts<{ row?: RowName[]; seed: number; seeds: number; size: number; keep?: string }>();

const printLine = (cells: (string | number)[]) => console.log(`| ${cells.join(" | ")} |`);
const formatMinutes = (seconds: number) => (seconds / 60).toFixed(1);

function printRow(row: RowName, outcome: Outcome, baselineSeconds: number | undefined): void {
  const { goodFailed, defectivePassed, defectiveFailed, defective, inconclusive, skipped, seconds, crashes } =
    outcome;
  const cost = baselineSeconds === undefined ? undefined : seconds - baselineSeconds;
  printLine([
    `\`${row}\``,
    SCENARIOS[row].title + (crashes > 0 ? ` (${crashes} crashes)` : ""),
    goodFailed,
    defectivePassed,
    `${defectiveFailed} of ${defective}`,
    inconclusive,
    skipped,
    formatMinutes(seconds),
    cost === undefined ? "" : `${cost < 0 ? "" : "+"}${formatMinutes(cost)}`,
  ]);
}

printLine(COLUMN_HEADERS);
printLine(COLUMN_HEADERS.map((_, column) => (column < 2 ? "---" : "---:")));
for (let seed = options.seed; seed < options.seed + options.seeds; seed++) {
  let baselineSeconds: number | undefined;
  for (const row of options.row ?? ROW_NAMES) {
    const simulation = { row, seed, size: options.size, keep: options.keep };
    const outcome = await runSimulation(simulation);
    if (outcome.violations.length > 0) {
      const shown = outcome.violations.slice(0, MAX_PRINTED_VIOLATIONS).join("\n  ");
      console.error(`An invariant was violated:\n  ${shown}\nReplay: ${formatReplayCommand(simulation)}`);
      process.exitCode = 1;
      continue;
    }
    printRow(row, outcome, baselineSeconds);
    if (row === "baseline") baselineSeconds = outcome.seconds;
  }
}
