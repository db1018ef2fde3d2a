import { expect, test } from "vitest";
import { POLICY, startHealingHarness } from "./testing/healer.ts";

const ADD_POLICY = "POST /admin/healing/policies";

test("a new policy has warnings for configuration that this server lacks", async () => {
  const harness = await startHealingHarness();
  const listWarnings = async (overrides) =>
    (await harness.call(ADD_POLICY, { ...POLICY, ...overrides })).warnings.map(({ en }) => en);
  const noWebhook = expect.stringContaining("No webhook");
  expect(await listWarnings({})).toEqual([noWebhook]);
  expect(await listWarnings({ cloud: "typo" })).toEqual([
    noWebhook,
    expect.stringContaining('no cloud "typo"'),
  ]);
  expect(await listWarnings({ cloud: "typo", mode: "observe" })).toEqual([]);
});

test("a version takes effect only when approved, and lists its changes", async () => {
  const harness = await startHealingHarness({ policy: { mode: "observe" } });
  const added = await harness.call(ADD_POLICY, { ...POLICY, max_actions: 3 });
  const changes = [
    { field: "mode", from: "observe", to: "enforce" },
    { field: "max_actions", from: 2, to: 3 },
  ];
  expect(added).toMatchObject({ version: 2, in_force: false, approved_by: null, changes, changes_from: 1 });
  expect(await harness.getHealingStatus()).toMatchObject({ mode: "observe", policy: { version: 1 } });

  await harness.call(`${ADD_POLICY}/2/approve`);
  expect(await harness.getHealingStatus()).toMatchObject({
    mode: "enforce",
    policy: { changes },
    budget: { left: 3 },
  });
  expect((await harness.listEvents("healing_policy_approved")).at(-1)).toMatchObject({
    actor: "IPVET_ADMIN_TOKEN",
    payload: { version: 2, changes },
  });
  const firstPage = await harness.call("GET /admin/healing/policies?limit=1");
  expect(firstPage).toMatchObject({ items: [{ version: 2, in_force: true }], next_cursor: "2" });
  const secondPage = await harness.call("GET /admin/healing/policies?limit=1&cursor=2");
  expect(secondPage).toMatchObject({ items: [{ version: 1, in_force: false }], next_cursor: null });
});

test("mode enforce requires an owner and a control address", async () => {
  const harness = await startHealingHarness({ policy: null });
  const response = await harness.request(ADD_POLICY, { ...POLICY, owner: undefined });
  expect(response).toMatchObject({
    status: 400,
    body: { error: { message: expect.stringContaining("owner") } },
  });

  await harness.configure({ control_addresses: [] });
  await harness.call(ADD_POLICY, POLICY);
  expect((await harness.request(`${ADD_POLICY}/1/approve`)).body.error.message).toContain(
    "control_addresses",
  );
  expect((await harness.request(`${ADD_POLICY}/2/approve`)).status).toBe(404);
  expect(await harness.getHealingStatus()).toMatchObject({ mode: "off", policy: null, budget: null });
});

test("an operator may stop healing, and only an admin may start or change it", async () => {
  const harness = await startHealingHarness();
  const createToken = async (role) => (await harness.call("POST /admin/tokens", { name: role, role })).token;
  const [viewer, operator] = [await createToken("viewer"), await createToken("operator")];
  const getStatus = async (route, token, body = {}) => (await harness.request(route, body, token)).status;

  expect(await getStatus("POST /admin/healing/off", viewer)).toBe(403);
  expect(await getStatus("POST /admin/healing/off", operator)).toBe(200);
  expect(await getStatus("POST /admin/healing/on", operator)).toBe(403);
  expect(await getStatus(ADD_POLICY, operator, POLICY)).toBe(403);
  expect(await getStatus(`${ADD_POLICY}/1/approve`, operator)).toBe(403);
  expect(await harness.getHealingStatus()).toMatchObject({
    mode: "off",
    switches: { button: { by: "token:operator" } },
  });
  await harness.call("POST /admin/healing/on");
  expect((await harness.getHealingStatus()).mode).toBe("enforce");
});

test("the status reports an invalid credential and a silence_seconds that is too low", async () => {
  const harness = await startHealingHarness({ policy: { cloud: "typo", silence_seconds: 15 } });
  await harness.wait(20);
  const { preconditions, policy } = await harness.getHealingStatus();
  expect(preconditions.filter(({ ok }) => !ok).map(({ id }) => id)).toEqual(["cloud_answers"]);
  expect(policy.warnings[0].en).toContain("raise silence_seconds above 15");
});

test("the heartbeat interval is at most a quarter of silence_seconds", async () => {
  const harness = await startHealingHarness({ policy: { silence_seconds: 1 }, queued: 0 });
  expect((await harness.v1.sendHeartbeat()).interval_seconds).toBe(0.25);
  await harness.applyPolicy({ mode: "off", silence_seconds: 1 });
  expect((await harness.v1.sendHeartbeat()).interval_seconds).toBe(7.5);
});

test("the worksheet escapes Markdown in the owner's name", async () => {
  const harness = await startHealingHarness({ policy: { owner: "NOC | <b>[x](y)" } });
  const { markdown } = await harness.call("GET /admin/healing/policies/1/worksheet");
  expect(markdown).toContain("| Owner | Escalations go to NOC \\| \\<b\\>\\[x\\](y). |");
  expect(markdown).toContain("| Limit | At most 2 in 200 s across the fleet, one at a time. |");
  expect((await harness.call("GET /admin/healing/policies/1/worksheet?language=ru")).markdown).toContain(
    "| Лимит |",
  );
});

test("a defect can be closed only once, and the next recovery opens a new one", async () => {
  const harness = await startHealingHarness();
  await harness.silenceValidator(harness.v1);
  await harness.recoverValidator(harness.v1);
  const closed = await harness.call("POST /admin/healing/defects/1/close", { note: "The disk was full." });
  expect(closed).toMatchObject({ closed_by: "IPVET_ADMIN_TOKEN", note: "The disk was full." });
  expect((await harness.request("POST /admin/healing/defects/1/close")).status).toBe(409);
  expect((await harness.request("POST /admin/healing/defects/2/close")).status).toBe(404);
  await harness.silenceValidator(harness.v1);
  expect(await harness.listRecords("defects?open=true")).toMatchObject([{ id: 2, validator_id: "v1" }]);
});
