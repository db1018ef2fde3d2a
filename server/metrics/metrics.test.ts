import { expect, test } from "vitest";
import { raiseEscalation } from "../healing/escalations.ts";
import { failOutageTest, raiseSuspectedOutage } from "../scheduler/suspected-outages.ts";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";
import { createMetrics } from "./metrics.ts";
import { parseSamples } from "./testing/samples.ts";

async function setUp(options) {
  const metrics = createMetrics();
  const harness = await startHarness({ ...options, server: { extraTasks: [metrics.markLeadership] } });
  harness.context.writer.onCommit(metrics.onCommit, new AbortController().signal);
  const { context } = harness;
  return { harness, scrape: async () => parseSamples((await metrics.scrape(context)).text) };
}

test("metrics count the queue, results, attempts and fleet", async () => {
  const { harness, scrape } = await setUp({ validators: 3, sites: ["east"] });
  await harness.submit(getIpRange(1, 5));
  await harness.v1.failSelfCheck();
  const attempt = await harness.v2.claim();
  await harness.clock.advance(3000);
  await harness.v2.reportSelfCheck(attempt, attempt.address);
  await harness.v2.reportResult(attempt);
  await harness.v1.claim();
  await harness.call("POST /admin/validators/v3/drain");
  const { id } = await harness.submit([getIp(9)]);
  await harness.call(`POST /admin/runs/${id}/pause`);

  expect(await scrape()).toMatchObject({
    ipvet_leader: 1,
    ipvet_database_up: 1,
    'ipvet_queue_addresses{run_state="running"}': 4,
    'ipvet_queue_addresses{run_state="paused"}': 1,
    'ipvet_open_attempts{state="self_check"}': 1,
    'ipvet_results_total{result="pass"}': 1,
    'ipvet_results_total{result="fail"}': 0,
    'ipvet_attempts_total{purpose="test",outcome="self_check_failed"}': 1,
    'ipvet_attempts_total{purpose="test",outcome="checked"}': 1,
    'ipvet_attempt_phase_seconds_sum{phase="self_check"}': 3,
    'ipvet_attempt_phase_seconds_count{phase="checks"}': 1,
    'ipvet_events_total{type="validator_excluded"}': 1,
    'ipvet_validators{state="assigned"}': 1,
    'ipvet_validators{state="idle"}': 1,
    ipvet_validators_drained: 1,
    ipvet_slots_working: 2,
    'ipvet_sites{state="online"}': 1,
  });
});

test("metrics report a hold, a blocked slot, an escalation and lost leadership", async () => {
  const { harness, scrape } = await setUp();
  harness.cloud.customerAttach(getIp(9), harness.v1.slot);
  await harness.wait(70);
  await harness.context.writer.run((tx) => {
    raiseSuspectedOutage(tx, "control_failed", "");
    failOutageTest(tx, "control_failed", "");
    raiseEscalation(tx, { reason: "limit_reached", detail: null }, "v1");
  });
  expect(await scrape()).toMatchObject({
    'ipvet_hold{reason="control_failed"}': 1,
    'ipvet_hold{reason="cloud_down"}': 0,
    'ipvet_slots_blocked{reason="occupied"}': 1,
    ipvet_slots_working: 0,
    'ipvet_healing_mode{mode="off"}': 1,
    'ipvet_healing_open{kind="escalation"}': 1,
    'ipvet_healing_escalations_total{mode="enforce"}': 1,
  });
  await harness.stop();
  expect(await scrape()).toMatchObject({ ipvet_leader: 0 });
});

test("no label contains a name, an address or an agent-defined reason", async () => {
  const { harness, scrape } = await setUp();
  harness.runServerCheck = async (_, address) => ({
    status: "fail",
    reason: `custom_reason_${address.split(".")[3]}`,
  });
  await harness.call("PUT /admin/profiles/named", { checks: [{ id: "reverse", kind: "ptr" }] });
  await harness.submit(getIpRange(1, 3), "named");
  await harness.wait(1);
  const samples = await scrape();
  expect(samples['ipvet_result_reasons_total{result="fail",reason="other"}']).toBe(3);
  expect(samples['ipvet_checks_total{kind="ptr",status="fail"}']).toBe(3);
  expect(Object.keys(samples).filter((name) => /custom_reason|named|reverse|"v1"|203\.0/.test(name))).toEqual(
    [],
  );
});
