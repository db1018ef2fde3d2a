/** `npm run bench [-- NAME…] [--quick]`: prints the hardware and a Markdown table. */
import { cpus, loadavg, release, totalmem, type } from "node:os";
import { Argument, Command } from "commander";
import { measureAgentMemory } from "./agent-memory.ts";
import { measureCheckCpu } from "./check-cpu.ts";
import { measureLargePostgres, measureLargeSqlite } from "./large.ts";
import { measureLatency } from "./latency.ts";
import { measureEightSlots, measureOneSlot } from "./lower-bound.ts";
import type { Benchmark } from "./measurement.ts";
import { cleanUp } from "./programs.ts";
import { measureServerChecks } from "./server-checks.ts";
import { measureThroughput } from "./throughput.ts";

const BENCHMARKS: Record<string, Benchmark> = {
  "one-slot": measureOneSlot,
  "eight-slots": measureEightSlots,
  throughput: measureThroughput,
  latency: measureLatency,
  checks: measureCheckCpu,
  desk: measureServerChecks,
  memory: measureAgentMemory,
  "large-sqlite": measureLargeSqlite,
  "large-postgresql": measureLargePostgres,
};

const command = new Command("npm run bench --")
  .description("Measures the built ipvet, and its peers in the same run.")
  .addArgument(new Argument("[name...]", "all, if none is named").choices(Object.keys(BENCHMARKS)))
  .option("--quick", "small sizes, to test the benchmarks themselves", false)
  .parse();
const selected = Object.entries(BENCHMARKS).filter(
  ([name]) => command.args.length === 0 || command.args.includes(name),
);

// PostgreSQL would outlive this process.
for (const signal of ["SIGINT", "SIGTERM"])
  process.on(signal, () => cleanUp().finally(() => process.exit(1)));

const printRow = (...cells: string[]) => console.log(`| ${cells.join(" | ")} |`);
const memory = `${Math.round(totalmem() / 2 ** 30)} GB`;
console.log(
  `${cpus().length} × ${cpus()[0]?.model}, ${memory}, ${type()} ${release()}, Node ${process.version}\n`,
);
printRow("What", "Measured", "Against", "Target", "Met", "Load before");
printRow(...Array(6).fill("---"));

for (const [, benchmark] of selected) {
  const [load = 0] = loadavg();
  for (const { name, measured, baseline = "", target = "", met } of await benchmark(command.opts())) {
    const verdict = met === undefined ? "" : met ? "yes" : "**no**";
    printRow(name, measured, baseline, target, verdict, load.toFixed(1));
  }
}
