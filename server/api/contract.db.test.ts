/** Public names and limits, listed explicitly to detect an accidental change. */
import { expect, test } from "vitest";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

const SETTINGS_PATH = "/admin/config/orchestrator";

test("each setting has its default and accepts only integers within its range", async () => {
  const harness = await startHarness({ validators: 0, settings: { echo_urls: undefined } });
  const defaults = await harness.call(`GET ${SETTINGS_PATH}`);
  expect(defaults).toMatchObject({ echo_urls: [], control_addresses: [] });
  for (const [name, defaultValue, min, max] of [
    ["self_check_max_attempts", 5, 1, 50],
    ["max_retries", 3, 0, 20],
    ["fip_settle_seconds", 0, 0, 600],
    ["self_check_timeout_seconds", 30, 1, 600],
    ["history_retention_cycles", 0, 0, 10_000],
    ["lease_seconds", 60, 2, 3600],
    ["heartbeat_timeout_seconds", 30, 2, 3600],
    ["cloud_max_concurrency", 16, 1, 1000],
  ]) {
    const statuses = [];
    for (const value of [min - 1, min, min + 0.5, max, max + 1])
      statuses.push((await harness.request(`PUT ${SETTINGS_PATH}`, { [name]: value })).status);
    expect([defaults[name], statuses], name).toEqual([defaultValue, [400, 200, 400, 200, 400]]);
  }
});

test("a claimed attempt includes the current self-check settings", async () => {
  const harness = await startHarness();
  await harness.submit([getIp(1)]);
  const settings = {
    fip_settle_seconds: 7,
    self_check_timeout_seconds: 9,
    echo_urls: ["http://198.51.100.2/"],
  };
  await harness.configure(settings);
  expect(await harness.v1.claim()).toMatchObject(settings);
});

test("events are listed oldest first, and can be filtered by address and type", async () => {
  const harness = await startHarness({ validators: 2 });
  await harness.submit(getIpRange(1, 2));
  for (const _ of getIpRange(1, 2)) await harness.v1.failSelfCheck();
  await harness.v2.completeAttempt();
  const listEvents = async (query) =>
    (await harness.call(`GET /admin/events?address=${getIp(1)}${query}`)).items;
  expect((await listEvents("")).map(({ type }) => type)).toEqual([
    "self_check_result",
    "validator_excluded",
    "self_check_result",
    "address_done",
  ]);
  expect(await listEvents("&type=validator_excluded")).toMatchObject([
    { at: expect.any(String), address: getIp(1), payload: { validator_id: "v1", failures: 1 } },
  ]);
});

test("a claim's wait_seconds is limited to 60", async () => {
  const harness = await startHarness();
  await harness.submit([getIp(1)]);
  const claim = (wait_seconds) => harness.request("POST /agent/v1/claim", { wait_seconds }, harness.v1.token);
  expect([(await claim(61)).status, (await claim(60)).status]).toEqual([400, 200]);
});
