/** Durable state changes per second. An address counts as six, and a job as two. */
import { createDatabase, startPostgres } from "../postgres.ts";
import { DEFAULT_OPTIONS, startGraphile, TUNED_OPTIONS } from "./graphile.ts";
import type { Benchmark, Measurement } from "./measurement.ts";
import { formatInteger, formatRatio, getPercentile } from "./measurement.ts";
import { type Defer, readCpuMs, withCleanUp } from "./programs.ts";
import { startServerUnderTest } from "./server-under-test.ts";
import { addSlots, withStubValidators } from "./stub-validators.ts";

const VALIDATORS = 25;
const SLOTS_PER_VALIDATOR = 8;

/** Runs one round, and returns the state changes per second. */
type RoundRunner = (size: number) => Promise<number>;

async function startIpvet(defer: Defer, databaseUrl?: string) {
  const server = await startServerUnderTest(defer, {
    databaseUrl,
    settings: { cloud_max_concurrency: VALIDATORS * SLOTS_PER_VALIDATOR, heartbeat_timeout_seconds: 3600 },
  });
  const slots = await addSlots(server, VALIDATORS, SLOTS_PER_VALIDATOR);
  const cpuMsPerAddress: number[] = [];
  const runRound: RoundRunner = async (addresses) => {
    const runId = await server.submitRun(addresses, "self-check");
    const [startedAt, cpuBefore] = [performance.now(), readCpuMs(server.serverProcess)];
    await withStubValidators(server.url, slots, () => server.waitUntilPassed(runId));
    cpuMsPerAddress.push((readCpuMs(server.serverProcess) - cpuBefore) / addresses);
    return (6000 * addresses) / (performance.now() - startedAt);
  };
  return { runRound, cpuMsPerAddress };
}

export const measureThroughput: Benchmark = ({ quick }) =>
  withCleanUp(async (defer) => {
    const [size, rounds] = quick ? [2000, 1] : [8192, 3];
    const postgres = await startPostgres();
    defer(postgres.remove);
    const sqlite = await startIpvet(defer);
    const postgresql = await startIpvet(defer, await createDatabase(postgres.url));
    const defaults = await startGraphile(defer, postgres.url, DEFAULT_OPTIONS);
    const tuned = await startGraphile(defer, postgres.url, TUNED_OPTIONS);

    // The runners alternate, so that a change in machine load affects all equally. The first round is a warm-up.
    const runners: RoundRunner[] = [
      sqlite.runRound,
      postgresql.runRound,
      async (jobs) => 2 * (await defaults.measureJobRate(jobs)),
      async (jobs) => 2 * (await tuned.measureJobRate(5 * jobs)),
    ];
    const rates = runners.map((): number[] => []);
    for (let round = 0; round <= rounds; round++) {
      for (const [index, runRound] of runners.entries()) {
        const rate = await runRound(round === 0 ? 2000 : size);
        if (round > 0) rates[index]?.push(rate);
      }
    }

    const [sqliteRates = [], postgresqlRates = [], defaultRates = [], tunedRates = []] = rates;
    const formatRates = (samples: number[]) =>
      `${formatInteger(getPercentile(samples, 50))} (${formatInteger(Math.min(...samples))}–${formatInteger(Math.max(...samples))})`;
    const buildMeasurement = (
      name: string,
      samples: number[],
      cpuMs: number[],
      minRatio: number,
    ): Measurement => {
      const ratio = getPercentile(samples, 50) / getPercentile(defaultRates, 50);
      return {
        name: `State changes a second, ${name}`,
        measured: `${formatRates(samples)}: ${formatRatio(ratio)}; ${getPercentile(cpuMs.slice(1), 50).toFixed(2)} ms of server CPU an address`,
        baseline: `graphile-worker ${formatRates(defaultRates)}; tuned ${formatRates(tunedRates)}`,
        target: `at least ${minRatio}×`,
        met: ratio >= minRatio,
      };
    };
    return [
      buildMeasurement("SQLite", sqliteRates, sqlite.cpuMsPerAddress, 2),
      buildMeasurement("PostgreSQL", postgresqlRates, postgresql.cpuMsPerAddress, 1),
    ];
  });
