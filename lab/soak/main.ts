/** `npm run soak`: prints its statistics as Markdown tables, and exits with status 1 if an invariant is violated. */
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, Option } from "commander";
import { createIntegerParser } from "../../shared/command-line.ts";
import { toErrorMessage } from "../../shared/errors.ts";
import { resolvePackagePath } from "../../shared/paths.ts";
import { TOPOLOGIES, type Topology } from "./cluster.ts";
import { MAX_ADDRESSES } from "./fixture.ts";
import { rerunWithSmallDisk, SmallDisk } from "./small-disk.ts";
import { type Outcome, runSoak } from "./soak.ts";

const DISK_VARIABLE = "IPVET_SOAK_DISK";
const MAX_PRINTED_VIOLATIONS = 10;

const program = new Command("npm run soak --")
  .description(
    "Kills and pauses built servers and agents and fills their disk during a run, and checks that no data is lost.",
  )
  .addOption(
    new Option("--form <names...>", "the topologies to test").choices(TOPOLOGIES).default(TOPOLOGIES),
  )
  .option("--size <addresses>", "addresses in each form", createIntegerParser(1000, MAX_ADDRESSES), 50_000)
  .option("--kills <count>", "how many times to send kill -9", createIntegerParser(0, 500), 50)
  .option(
    "--seed <number>",
    "determines the addresses' defects and the faults' order",
    createIntegerParser(0, 2 ** 31),
    1,
  )
  .option("--minutes <limit>", "the timeout for each form", createIntegerParser(1, 600), 30)
  .parse();
type Options = { form: Topology[]; size: number; kills: number; seed: number; minutes: number };
const options = program.opts<Options>();
if (!existsSync(resolvePackagePath("dist/ipvet.js")))
  program.error("The soak runs the built programs: npm run build");
if (options.size < 200 * options.kills)
  program.error(`--size is ${options.size}, and must be at least 200 times --kills (${options.kills})`);

/** Most of it is for PostgreSQL's log. */
const diskMegabytes = 256 + Math.ceil(options.size / 32);
const formatSeconds = (ms = 0) => (ms / 1000).toFixed(1);
const formatMegabytes = (bytes: number) => (bytes / 2 ** 20).toFixed(1);
function printTable(headers: string[], rows: (string | number)[][]): void {
  console.log();
  for (const row of [headers, headers.map((_, column) => (column ? "---:" : "---")), ...rows])
    console.log(`| ${row.join(" | ")} |`);
}

function printOutcome(form: Topology, outcome: Outcome): void {
  const { faults, recoveriesMs, memory } = outcome;
  printTable(
    [form, `seed ${options.seed}`],
    [
      ["Seconds", Math.round(outcome.seconds)],
      ["Addresses a second, with no faults", Math.round(outcome.faultFreePerSecond)],
      ...Object.entries(outcome.verdicts).sort(),
      ["Attempts", outcome.attempts],
      ["Acknowledged reports", outcome.reports],
      ["Leases lost by killed agents", outcome.leasesLost],
      ["Invariant violations", outcome.violations.length],
    ],
  );
  printTable(
    ["Fault", "Count", "Median seconds to the next cloud write", "Max"],
    [...new Set(faults)].sort().map((fault) => {
      const times = recoveriesMs[fault]?.toSorted((a, b) => a - b);
      const statistics = times ? [times[times.length >> 1], times.at(-1)].map(formatSeconds) : ["", ""];
      return [fault, faults.filter((other) => other === fault).length, ...statistics];
    }),
  );
  printTable(
    ["Process", "Live MB", "Growth", "Peak resident MB"],
    memory.map(({ name, liveBytes, growthBytes, peakResidentBytes }) => [
      name,
      ...[liveBytes, growthBytes, peakResidentBytes].map(formatMegabytes),
    ]),
  );
}

async function runEachTopology(disk: SmallDisk): Promise<number> {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => controller.abort());

  for (const form of options.form) {
    const directory = mkdtempSync(join(tmpdir(), `ipvet-soak-${form}-`));
    const printProgress = (text: string) => console.error(`${new Date().toISOString()} ${form}: ${text}`);
    const timer = setTimeout(() => controller.abort(), options.minutes * 60_000);
    const { signal } = controller;
    const violations = await runSoak({ ...options, form, directory, disk, printProgress, signal }).then(
      (outcome) => {
        printOutcome(form, outcome);
        return outcome.violations;
      },
      (error) => [toErrorMessage(error)],
    );
    clearTimeout(timer);
    if (violations.length > 0) {
      for (const violation of violations.slice(0, MAX_PRINTED_VIOLATIONS)) printProgress(violation);
      printProgress(`Failed with seed ${options.seed}. The logs are in ${directory}.`);
      return 1;
    }
    for (const used of [directory, join(disk.path, "data")]) rmSync(used, { recursive: true, force: true });
  }
  return 0;
}

const diskPath = process.env[DISK_VARIABLE];
process.exitCode = diskPath
  ? await runEachTopology(new SmallDisk(diskPath, diskMegabytes))
  : await rerunWithSmallDisk(DISK_VARIABLE, diskMegabytes);
