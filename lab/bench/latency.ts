/** The time from submitting one address until the cloud receives the attach request, with an idle validator. */
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { createDatabase, startPostgres } from "../postgres.ts";
import { DEFAULT_OPTIONS, startGraphile } from "./graphile.ts";
import { type Benchmark, formatRatio, getPercentile, type Measurement } from "./measurement.ts";
import { type Defer, withCleanUp } from "./programs.ts";
import { RawHttpClient } from "./raw-http-client.ts";
import { startServerUnderTest } from "./server-under-test.ts";
import { addSlots, withStubValidators } from "./stub-validators.ts";

/** The pause after each sample, so that the next starts on an idle server. */
const IDLE_MS = 15;

async function collectSamples(count: number, measureMs: () => Promise<number>): Promise<number[]> {
  const warmUp = count / 2;
  const samples: number[] = [];
  while (samples.length < warmUp + count) {
    samples.push(await measureMs());
    await delay(IDLE_MS);
  }
  return samples.slice(warmUp);
}

async function sampleIpvet(defer: Defer, count: number, databaseUrl?: string): Promise<number[]> {
  const server = await startServerUnderTest(defer, { databaseUrl });
  const operator = new RawHttpClient(server.url, server.token);
  defer(() => operator.close());
  const waitForWrite = () => once(server.cloud, "beforeWrite", { signal: AbortSignal.timeout(30_000) });

  return withStubValidators(server.url, await addSlots(server, 1, 1), () =>
    collectSamples(count, async () => {
      const run = { addresses: [server.allocateAddresses(1)], profile: "self-check" };
      const attach = waitForWrite();
      const submittedAt = performance.now();
      const submitted = operator.post("/admin/runs", run);
      await attach;
      const ms = performance.now() - submittedAt;
      const detach = waitForWrite();
      await Promise.all([submitted, detach]);
      return ms;
    }),
  );
}

const formatPercentiles = (samples: number[]) =>
  `p50 ${getPercentile(samples, 50).toFixed(1)} ms, p99 ${getPercentile(samples, 99).toFixed(1)} ms`;

export const measureLatency: Benchmark = ({ quick }) =>
  withCleanUp(async (deferOuter) => {
    const count = quick ? 100 : 600;
    const postgres = await startPostgres();
    deferOuter(postgres.remove);
    const peerSamples = await withCleanUp(async (defer) =>
      collectSamples(count, (await startGraphile(defer, postgres.url, DEFAULT_OPTIONS)).measurePickupMs),
    );

    const measureDatabase = async (name: string, databaseUrl?: string): Promise<Measurement> => {
      const samples = await withCleanUp((defer) => sampleIpvet(defer, count, databaseUrl));
      const ratio = getPercentile(samples, 99) / getPercentile(peerSamples, 99);
      return {
        name: `Submit to attach call, ${name}`,
        measured: `${formatPercentiles(samples)}: ${formatRatio(ratio)}`,
        baseline: `graphile-worker's pick-up: ${formatPercentiles(peerSamples)}`,
        target: "at most 2× at p99",
        met: ratio <= 2,
      };
    };
    return [
      await measureDatabase("SQLite"),
      await measureDatabase("PostgreSQL", await createDatabase(postgres.url)),
    ];
  });
