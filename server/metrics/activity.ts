/** Per-process counters and histograms. Sum them across replicas. */
import { Counter, Histogram, type Registry } from "prom-client";
import { RESULTS } from "../../shared/contracts/common.ts";
import { attemptOutcome } from "../../shared/contracts/states.ts";
import type { CallRecord } from "../providers/provider.ts";
import { getPhaseDurations } from "../registry/aggregate-counters.ts";
import { REASON_MESSAGES } from "../registry/views.ts";
import { type Attempt, type Cycle, castRows } from "../state/rows.ts";
import type { Commit } from "../state/writer.ts";

const BUCKETS_SECONDS = [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

export function createActivityMetrics(registry: Registry) {
  const registers = [registry];
  const createCounter = (name: string, help: string, ...labelNames: string[]) =>
    new Counter({ name, help, labelNames, registers });
  const createHistogram = (name: string, help: string, ...labelNames: string[]) =>
    new Histogram({ name, help, labelNames, buckets: BUCKETS_SECONDS, registers });
  const callLabels = ["service", "operation"];
  const results = createCounter("ipvet_results_total", "Addresses that got a result.", "result");
  const reasons = createCounter(
    "ipvet_result_reasons_total",
    "Address results, by reason.",
    "result",
    "reason",
  );
  const checks = createCounter("ipvet_checks_total", "Checks of finished cycles.", "kind", "status");
  const attempts = createCounter("ipvet_attempts_total", "Attempts that have closed.", "purpose", "outcome");
  const phases = createHistogram("ipvet_attempt_phase_seconds", "Duration of attempt phases.", "phase");
  const calls = createCounter("ipvet_cloud_calls_total", "Requests to the cloud.", ...callLabels, "outcome");
  const callDurations = createHistogram(
    "ipvet_cloud_call_seconds",
    "Duration of requests to the cloud.",
    ...callLabels,
  );
  const events = createCounter("ipvet_events_total", "Events that were recorded.", "type");

  // `increase` misses the first count of a series that did not exist before.
  for (const result of RESULTS) results.inc({ result }, 0);
  for (const outcome of attemptOutcome.options) attempts.inc({ purpose: "test", outcome }, 0);

  return {
    onCall({ service, operation, outcome, ms }: CallRecord): void {
      calls.inc({ service, operation, outcome });
      callDurations.observe({ service, operation }, ms / 1000);
    },

    onCommit(commit: Commit): void {
      const getSavedRows = <Row>(name: string) =>
        commit.savedBatches.flatMap(({ table, rows }) => (table === name ? castRows<Row>(rows) : []));
      for (const { type } of commit.events) events.inc({ type });
      for (const cycle of getSavedRows<Cycle>("cycles")) {
        // Bounds label cardinality: a third-party agent can report arbitrary reasons.
        const reason = Object.hasOwn(REASON_MESSAGES, cycle.reason) ? cycle.reason : "other";
        results.inc({ result: cycle.result });
        reasons.inc({ result: cycle.result, reason });
        for (const { kind, status } of cycle.checks) checks.inc({ kind, status });
      }
      for (const attempt of getSavedRows<Attempt>("attempts")) {
        if (attempt.state !== "closed" || !attempt.outcome) continue;
        attempts.inc({ purpose: attempt.purpose, outcome: attempt.outcome });
        for (const [phase, ms] of getPhaseDurations(attempt)) phases.observe({ phase }, ms / 1000);
      }
    },
  };
}
