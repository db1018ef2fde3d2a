/** Metrics of the state shared by all replicas. Label values are enums, never names or addresses. */
import { Counter, Gauge, Registry } from "prom-client";
import { healingMode } from "../../shared/contracts/healing.ts";
import * as contract from "../../shared/contracts/states.ts";
import { toProberView } from "../fleet/views.ts";
import * as fleet from "../fleet/working.ts";
import type { LocalSwitches } from "../healing/host.ts";
import { getHealingMode } from "../healing/snapshot.ts";
import { getHealingStatistics } from "../healing/statistics.ts";
import { getDoneCount } from "../scheduler/run-counters.ts";
import type { LiveState } from "../state/live-state.ts";

const HEALING_COUNTERS = [
  ["actions", "ipvet_healing_actions_total", "Reboots and rebuilds."],
  ["verified_recoveries", "ipvet_healing_verified_total", "Recoveries that were verified."],
  ["failed_recoveries", "ipvet_healing_failed_total", "Recoveries that failed."],
  ["escalations", "ipvet_healing_escalations_total", "Escalations to the owner."],
  [
    "out_of_service_seconds",
    "ipvet_out_of_service_seconds_total",
    "Time that validators spent out of service.",
  ],
] as const;

/** Creates a registry per scrape, so that no stale values are reported while the database is down. */
export function collectStateMetrics(state: LiveState, switches: LocalSwitches): Registry {
  const registry = new Registry();
  const registers = [registry];
  const setGauge = (name: string, help: string, value: number) =>
    new Gauge({ name, help, registers }).set(value);
  /** Counts how often each of the label's values occurs. */
  const setCountGauge = <Value extends string>(
    name: string,
    help: string,
    [label, values]: [string, readonly Value[]],
    observedValues: NoInfer<Value>[],
  ) => {
    const counts = new Gauge({ name, help, labelNames: [label], registers });
    for (const value of values)
      counts.set({ [label]: value }, observedValues.filter((item) => item === value).length);
  };

  const runs = state.runs.getAll();
  const queueGauge = new Gauge({
    name: "ipvet_queue_addresses",
    help: "Addresses that have no result yet, by the state of their run.",
    labelNames: ["run_state"],
    registers,
  });
  for (const run_state of ["running", "paused", "cancelled"]) queueGauge.set({ run_state }, 0);
  for (const run of runs) queueGauge.inc({ run_state: run.state }, run.total - getDoneCount(run));

  const attempts = state.attempts.getAll();
  setCountGauge(
    "ipvet_open_attempts",
    "Attempts in progress.",
    ["state", contract.attemptState.options.filter((state) => state !== "closed") as string[]],
    attempts.map(({ state }) => state),
  );
  setCountGauge(
    "ipvet_hold",
    "1 while the queue is on hold for this reason.",
    ["reason", contract.outageKind.options],
    state.suspectedOutages.getAll().flatMap(({ kind, held }) => (held ? [kind] : [])),
  );
  setCountGauge(
    "ipvet_notices",
    "Notices that are not dismissed.",
    ["kind", contract.noticeKind.options],
    state.notices.getAll().map(({ kind }) => kind),
  );

  const validators = state.validators.getAll();
  setCountGauge(
    "ipvet_validators",
    "Validators that are not drained.",
    ["state", contract.validatorState.options],
    validators.flatMap((validator) => (validator.drained ? [] : fleet.getValidatorState(state, validator))),
  );
  const drainedCount = validators.filter(({ drained }) => drained).length;
  setGauge("ipvet_validators_drained", "Validators that are drained.", drainedCount);
  const workingSlotCount = fleet.getAllWorkingSlots(state).length;
  setGauge("ipvet_slots_working", "Usable slots of working validators.", workingSlotCount);
  setCountGauge(
    "ipvet_slots_blocked",
    "Slots to which no address can be attached.",
    ["reason", contract.blockReason.options],
    state.slots.getAll().flatMap((slot) => fleet.getSlotBlock(state, slot)?.reason ?? []),
  );
  const sites = fleet.getUndrainedSites(state);
  setCountGauge(
    "ipvet_sites",
    "Sites that are not drained, by the state of their prober.",
    ["state", contract.siteState.options],
    sites.map((prober) => toProberView(prober).state),
  );
  setGauge("ipvet_sites_drained", "Sites that are drained.", state.probers.size - sites.length);

  const mode = getHealingMode(state.healing.current, switches);
  const modes = healingMode.options;
  setCountGauge("ipvet_healing_mode", "1 for the active mode on this server.", ["mode", modes], [mode]);
  const healingGauge = new Gauge({
    name: "ipvet_healing_open",
    help: "Open recoveries, escalations, defects and integrity faults.",
    labelNames: ["kind"],
    registers,
  });
  const { decisions: recovery, escalations: escalation, defects: defect, faults: fault } = state;
  for (const [kind, { size }] of Object.entries({ recovery, escalation, defect, fault }))
    healingGauge.set({ kind }, size);
  for (const [statistic, name, help] of HEALING_COUNTERS) {
    const total = new Counter({ name, help, labelNames: ["mode"], registers });
    for (const [mode, statistics] of Object.entries(getHealingStatistics(state)))
      total.inc({ mode }, statistics[statistic]);
  }
  return registry;
}
