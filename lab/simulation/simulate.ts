/** Runs one scenario. */
import { cpSync } from "node:fs";
import { putProfile } from "../../server/profiles/service.ts";
import { submitRun } from "../../server/runs/submit.ts";
import { newRun } from "../../shared/contracts/runs.ts";
import { profileSchema } from "../../shared/profile.ts";
import { ACTOR, Harness } from "./harness.ts";
import { Observer } from "./observer.ts";
import { ScenarioContext } from "./scenario-context.ts";
import { type RowName, SCENARIOS, type Scenario } from "./scenarios.ts";

const VALIDATOR_COUNT = 20;
const SITES = ["north", "east", "south"];
const PROFILE = profileSchema.parse({
  name: "simulation",
  checks: [
    { id: "target", kind: "tcp", host: "198.51.100.2", port: 443 },
    { id: "reachable", kind: "inbound_tcp" },
  ],
});
const STEP_MS = 5000;
/** A run in which no address finishes for this long is stuck. The longest outage lasts an hour. */
const PROGRESS_TIMEOUT_MS = 2 * 3_600_000;
/** A cloud write that timed out reserves its slot for five minutes, and reconciliation runs once a minute. */
const CLEANUP_TIMEOUT_MS = 10 * 60_000;

export interface Simulation {
  row: RowName;
  seed: number;
  size: number;
  /** A directory to copy the database to at the end. */
  keep?: string | undefined;
}

export interface Outcome {
  /** Invariant violations. The simulation stops at the first step that has any. */
  violations: string[];
  goodFailed: number;
  defective: number;
  defectivePassed: number;
  defectiveFailed: number;
  inconclusive: number;
  skipped: number;
  crashes: number;
  seconds: number;
  digest: string;
}

export const formatReplayCommand = ({ row, seed, size }: Simulation): string =>
  `npm run simulate -- --row ${row} --seed ${seed} --size ${size}`;

export async function runSimulation({ row, seed, size, keep }: Simulation): Promise<Outcome> {
  const scenario: Scenario = SCENARIOS[row];
  const harness = new Harness(seed);
  let observer: Observer | undefined;
  try {
    await harness.server.start();
    for (let number = 1; number <= VALIDATOR_COUNT; number++)
      await harness.addValidator(`v${number}`, 1 + Math.floor(harness.random() * (scenario.maxSlots ?? 1)));
    for (const site of SITES) await harness.addSite(site);

    const ctx = new ScenarioContext(harness, size);
    observer = new Observer(ctx);
    const run = newRun.parse({ addresses: ctx.addresses, profile: PROFILE.name });
    await harness.server.handleRequest(async (context) => {
      await context.writer.run((tx) => putProfile(tx, ACTOR, PROFILE));
      await submitRun(context, ACTOR, run);
    });
    for (const agent of [...harness.sites, ...harness.validators]) agent.start();
    scenario.setUp(ctx);
    await runToCompletion(ctx, observer);
    if (scenario.forbidsRetries) observer.checkNoRetries();
    return getOutcome(ctx, observer);
  } finally {
    observer?.close();
    if (keep) cpSync(harness.dataDir, keep, { recursive: true });
    await harness.close();
  }
}

/** Permanent faults stay active until the run has finished, so that it must make progress despite them. */
async function runToCompletion(ctx: ScenarioContext, observer: Observer): Promise<void> {
  const { clock, cloud } = ctx.harness;
  const { violations, verdicts } = observer;
  let progress = { done: 0, at: clock.now() };
  const afterStep = () => {
    if (violations.length > 0) return;
    observer.checkStep();
    if (verdicts.size > progress.done) progress = { done: verdicts.size, at: clock.now() };
    ctx.startDueOutages(verdicts.size);
  };
  const runWhile = async (condition: () => boolean) => {
    while (violations.length === 0 && condition()) await clock.advance(STEP_MS, afterStep);
  };

  const isRunning = () => observer.getRunSeconds() === undefined;
  await runWhile(() => isRunning() && clock.now() - progress.at < PROGRESS_TIMEOUT_MS);
  if (violations.length === 0 && isRunning())
    violations.push(`the run is stuck at ${verdicts.size} of ${ctx.addresses.length} addresses`);

  ctx.stopFaults();
  const stoppedAt = clock.now();
  const isBusy = () => cloud.runningWrites > 0 || observer.listLeakedAddresses().length > 0;
  await runWhile(() => isBusy() && clock.now() - stoppedAt < CLEANUP_TIMEOUT_MS);
  if (violations.length === 0) observer.checkEnd();
}

function getOutcome({ harness }: ScenarioContext, observer: Observer): Outcome {
  const { defects } = harness.internet;
  const countResults = (expected: string, defective?: boolean) =>
    [...observer.verdicts].filter(
      ([address, { result }]) =>
        result === expected && (defective === undefined || defects.has(address) === defective),
    ).length;
  return {
    violations: observer.violations,
    goodFailed: countResults("fail", false),
    defective: defects.size,
    defectivePassed: countResults("pass", true),
    defectiveFailed: countResults("fail", true),
    inconclusive: countResults("inconclusive"),
    skipped: countResults("skipped"),
    crashes: harness.server.crashes,
    seconds: observer.getRunSeconds() ?? Number.NaN,
    digest: observer.getDigest(),
  };
}
