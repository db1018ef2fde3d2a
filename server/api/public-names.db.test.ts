/** The routes and fields that scripts and third-party agents depend on, over one address's cycle. */
import { expect, test } from "vitest";
import { getIp, startHarness } from "../testing/harness.ts";

const anyString = expect.any(String);

test("a full cycle works with only the public route and field names", async () => {
  const harness = await startHarness({ validators: 0 });
  const port = harness.cloud.addPort({ fixedIps: ["192.0.2.11", "192.0.2.12"] });
  const validator = { id: "v1", port_id: port.id, fixed_ips: ["192.0.2.12"], server_id: port.serverId };
  const registration = await harness.call("POST /admin/validators", validator);
  expect(registration).toMatchObject({ id: "v1", token: anyString });
  expect(await harness.call("POST /admin/probers", { id: "east" })).toMatchObject({
    id: "east",
    token: anyString,
  });
  const callAgent = (name, body) => harness.call(`POST /agent/v1/${name}`, body, registration.token);
  expect(await callAgent("heartbeat", { version: "1.0" })).toMatchObject({
    slots: ["192.0.2.12"],
    abandon: [],
  });
  expect(await harness.call("GET /admin/validators")).toMatchObject({
    items: [{ id: "v1", state: "idle", drained: false, version: "1.0" }],
    next_cursor: null,
  });

  await harness.call("PUT /admin/profiles/web", {
    checks: [{ id: "web", kind: "tcp", host: "198.51.100.7", port: 443 }],
  });
  const run = await harness.call("POST /admin/runs", {
    addresses: [getIp(1)],
    profile: "web",
    name: "first",
  });
  expect(run).toMatchObject({ id: 1, accepted: 1, already_queued: 0 });
  const claim = async () => (await callAgent("claim", { slot: "192.0.2.12", wait_seconds: 5 })).attempt;
  const failedAttempt = await claim();
  expect(failedAttempt).toMatchObject({
    address: getIp(1),
    fixed_ip: "192.0.2.12",
    control: false,
    checks: [{ id: "web" }],
  });
  const noResponseReport = { token: failedAttempt.token, seen_address: null, detail: "timed out" };
  expect(await callAgent("self-check", noResponseReport)).toEqual({ proceed: false });
  expect((await harness.listEvents("self_check_result"))[0].payload.detail).toContain("timed out");
  const { token } = await claim();
  expect(await callAgent("self-check", { token, seen_address: getIp(1) })).toEqual({ proceed: true });
  await callAgent("result", {
    token,
    seen_address: getIp(1),
    checks: [{ id: "web", status: "unknown", reason: "busy" }],
  });

  expect(await harness.call("GET /admin/runs/1")).toMatchObject({
    id: 1,
    state: "done",
    total: 1,
    done: 1,
    results: { pass: 0, partial: 0, fail: 0, inconclusive: 1, skipped: 0 },
  });
  const entry = { address: getIp(1), result: "inconclusive", self_check_failed_on: ["v1"] };
  const row = {
    state: "done",
    reason: "busy",
    run_id: 1,
    sequence: expect.any(Number),
    sc_failures: 1,
    retry_count: 0,
  };
  for (const [list, fields] of [
    ["ips", { checks: [{ id: "web", status: "unknown" }], ...row, ...entry }],
    ["registry", { cycles: expect.anything(), ...entry }],
  ]) {
    expect(await harness.call(`GET /admin/${list}/${getIp(1)}`)).toMatchObject(fields);
    expect(await harness.call(`GET /admin/${list}`)).toMatchObject({ items: [entry], next_cursor: null });
  }
});

test.each(["ips", "registry", "events", "validators", "healing/decisions", "healing/escalations"])(
  "GET /admin/%s returns at most 1,000 items per page",
  async (list) => {
    const harness = await startHarness({ validators: 0 });
    expect(await harness.call(`GET /admin/${list}?limit=1000`)).toMatchObject({
      items: expect.any(Array),
      next_cursor: null,
    });
    expect(await harness.request(`GET /admin/${list}?limit=1001`)).toMatchObject({
      status: 400,
      body: { error: { code: "invalid_input", message: anyString } },
    });
  },
);

test("a heartbeat without an attempt list returns a cancelled attempt in `abandon`", async () => {
  const harness = await startHarness();
  await harness.submit([getIp(1)]);
  const { token } = await harness.v1.claim();
  expect((await harness.v1.sendHeartbeat()).abandon).toEqual([]);
  harness.cloud.faults.writesFail = true;
  await harness.call("POST /admin/runs/1/cancel");
  expect((await harness.v1.sendHeartbeat()).abandon).toEqual([token]);
});
