import fc from "fast-check";
import { expect, test } from "vitest";
import { EXAMPLE_POLICY } from "../../../shared/contracts/healing.ts";
import { decideRecovery, getDecisionKey, getUnrecordedDecisions } from "./decide.ts";

const NOW = 10_000_000;
const getPastTime = (seconds) => NOW - seconds * 1000;

/** Creates one validator per entry of `silenceDurations`, the seconds since its last request. */
const createSnapshot = (silenceDurations, overrides = {}) => ({
  now: NOW,
  policyVersion: 1,
  policy: { ...EXAMPLE_POLICY, mode: "enforce" },
  switchedOff: null,
  upSince: 0,
  queuedAddresses: 5,
  members: silenceDurations.map((seconds, index) => ({
    id: `v${index + 1}`,
    lastSeenAt: getPastTime(seconds),
    releasedAt: null,
    drained: false,
    working: seconds <= 60,
    attempts: 0,
    leases: 0,
    releaseError: null,
  })),
  cloudError: null,
  hold: null,
  hasControlAddress: true,
  fault: null,
  blockingEscalationId: null,
  actionTimes: [],
  recovery: null,
  recorded: {},
  ...overrides,
});

const createPassedInspections = ({ members }) => new Map(members.map(({ id }) => [id, null]));
const summarizeDecisions = (snapshot) =>
  decideRecovery(snapshot, createPassedInspections(snapshot)).map(
    (decision) => `${decision.validatorId} ${decision.kind} ${decision.reason}`,
  );

test.each([
  [[89, 0], {}, []],
  [[90, 0], {}, ["v1 act silent"]],
  [[90], {}, ["v1 escalate no_healthy_peer"]],
  [[90, 50], {}, ["v1 wait peers_quiet"]],
  [[90, 85, 83, 0], {}, ["v1 wait peers_quiet"]],
  [[90, 90, 0, 0, 0], {}, ["null escalate fleet_silent"]],
  [[90, 90, 0, 0, 0, 0], {}, ["v1 act silent", "v2 wait recovery_under_way"]],
  [[90, 0], { upSince: getPastTime(89) }, ["v1 wait server_just_started"]],
  [[90, 0], { cloudError: "No answer." }, ["v1 escalate cloud_down"]],
  [[90, 0], { hold: "No echo." }, ["v1 escalate queue_on_hold"]],
  [[90, 0], { actionTimes: [getPastTime(299)] }, ["v1 wait cooling_down"]],
  [[90, 0], { actionTimes: [getPastTime(899), getPastTime(300)] }, ["v1 escalate limit_reached"]],
  [[90, 0], { actionTimes: [getPastTime(900), getPastTime(300)] }, ["v1 act silent"]],
])("silence durations of %j s with %j return %j", (silenceDurations, overrides, expected) => {
  expect(summarizeDecisions(createSnapshot(silenceDurations, overrides))).toEqual(expected);
});

test.each([
  [{ attempts: 1, leases: 1 }, "v1 release holds_addresses"],
  [{ attempts: 1 }, "v1 wait holds_addresses"],
  [{ attempts: 1, releaseError: "500" }, "v1 escalate release_failing"],
])("a silent validator with %j results in %s", (memberOverrides, expected) => {
  const snapshot = createSnapshot([90, 0]);
  Object.assign(snapshot.members[0], memberOverrides);
  expect(summarizeDecisions(snapshot)).toEqual([expected]);
});

test("a locked server does not block the recovery of the next validator", () => {
  const inspections = new Map([["v1", { reason: "server_locked", detail: null }]]);
  const kinds = decideRecovery(createSnapshot([90, 90, 0, 0, 0, 0]), inspections).map(({ kind }) => kind);
  expect(kinds).toEqual(["escalate", "inspect"]);
});

test("records each fleet-wide silence once, even if one validator stays silent throughout", () => {
  const [first] = decideRecovery(createSnapshot([5000, 100, 100]), new Map());
  const recordAtAge = (seconds) => ({ recorded: { [getDecisionKey(first)]: getPastTime(seconds) } });
  expect(getUnrecordedDecisions(createSnapshot([5000, 100, 95], recordAtAge(10)), new Map())).toEqual([]);
  expect(getUnrecordedDecisions(createSnapshot([5000, 100, 0], recordAtAge(500)), new Map())).toHaveLength(1);
});

test("returns at most one action, within the limits, for any action history", () => {
  const silences = fc.array(fc.oneof(fc.nat(10), fc.nat(10), fc.nat(200)), { minLength: 1, maxLength: 9 });
  let actionCount = 0;
  fc.assert(
    fc.property(silences, fc.array(fc.nat(2000), { maxLength: 3 }), (durations, ages) => {
      const actionTimes = ages.map(getPastTime).sort((a, b) => a - b);
      const actions = summarizeDecisions(createSnapshot(durations, { actionTimes })).filter((text) =>
        text.includes(" act "),
      );
      if (actions.length === 0) return;
      actionCount++;
      expect(actions).toHaveLength(1);
      expect(ages.filter((age) => age < 900).length).toBeLessThan(2);
      expect(Math.min(...ages)).toBeGreaterThanOrEqual(300);
      expect(durations.filter((age) => age >= 90).length).toBeLessThanOrEqual(
        Math.max(durations.length / 3, 1),
      );
      expect(Math.min(...durations)).toBeLessThanOrEqual(45);
    }),
    { seed: 1, numRuns: 1000 },
  );
  expect(actionCount).toBeGreaterThan(50);
});
