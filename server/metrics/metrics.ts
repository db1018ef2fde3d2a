import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { collectDefaultMetrics, Gauge, Registry } from "prom-client";
import { VERSION } from "../../shared/version.ts";
import { hashSecret } from "../access/tokens.ts";
import type { HealingContext } from "../healing/host.ts";
import { getLocalSwitches } from "../healing/snapshot.ts";
import type { LeaderTask } from "../leader/leader.ts";
import { createActivityMetrics } from "./activity.ts";
import { collectStateMetrics } from "./state.ts";

/** Below Prometheus's default scrape timeout of 10 s. */
const DATABASE_TIMEOUT_MS = 4000;
/** Gauges with a `_total` suffix, which promtool rejects. Each has an equivalent without it. */
const MISNAMED_GAUGES = ["handles", "requests", "resources"].map((name) => `nodejs_active_${name}_total`);

export type Metrics = ReturnType<typeof createMetrics>;

export function createMetrics() {
  const registry = new Registry();
  const createGauge = (name: string, help: string, ...labelNames: string[]) =>
    new Gauge({ name, help, labelNames, registers: [registry] });
  createGauge("ipvet_build_info", "The version of this server.", "version").set({ version: VERSION }, 1);
  const leaderGauge = createGauge("ipvet_leader", "1 while this server calls the cloud and runs the timers.");
  const databaseUp = createGauge("ipvet_database_up", "1 if the database responded for this scrape.");
  const activity = createActivityMetrics(registry);
  collectDefaultMetrics({ register: registry });
  for (const name of MISNAMED_GAUGES) registry.removeSingleMetric(name);

  let apiTokens: { hash: string; expires_at: number | null }[] = [];

  const markLeadership: LeaderTask = async ({ signal }) => {
    leaderGauge.set(1);
    if (!signal.aborted) await once(signal, "abort");
    leaderGauge.set(0);
  };

  return {
    ...activity,
    markLeadership,

    /** Returns the Prometheus exposition text; only per-process metrics if the database is down. */
    async scrape(context: HealingContext): Promise<{ text: string; isDatabaseUp: boolean }> {
      const switches = getLocalSwitches(context);
      const snapshotPromise = context.writer.run((tx) => ({
        gauges: collectStateMetrics(tx, switches),
        tokens: tx.tokens.getAll(),
      }));
      const snapshot = await Promise.race([
        snapshotPromise.catch(() => null),
        delay(DATABASE_TIMEOUT_MS, null, { ref: false }),
      ]);
      if (snapshot) apiTokens = snapshot.tokens.filter(({ kind }) => kind === "api");
      databaseUp.set(snapshot ? 1 : 0);
      const text = await (snapshot ? Registry.merge([registry, snapshot.gauges]) : registry).metrics();
      return { text, isDatabaseUp: snapshot !== null };
    },

    /** Whether `secret` was an API token at the last scrape that reached the database, and has not expired. */
    isCachedApiToken(secret: string, now: number): boolean {
      const hash = hashSecret(secret);
      return apiTokens.some((token) => token.hash === hash && (token.expires_at ?? now) >= now);
    },
  };
}
