import { expect, test } from "vitest";
import { ADMIN_TOKEN, getIp, startHarness } from "../testing/harness.ts";

const SETTINGS_PATH = "/admin/config/orchestrator";

test("a migration sets the ceiling to 5, its range is 1 to 50, and an invalid update saves no field", async () => {
  const harness = await startHarness();
  expect(
    await harness.context.db.setting.findUnique({ where: { key: "self_check_max_attempts" } }),
  ).toMatchObject({
    value: "5",
  });
  for (const invalidValue of [0, 51, 2.5, "7", null]) {
    const { status, body } = await harness.request(`PUT ${SETTINGS_PATH}`, {
      self_check_max_attempts: invalidValue,
      fip_settle_seconds: 9,
    });
    expect([status, body.error.message]).toEqual([
      400,
      "self_check_max_attempts: must be a whole number from 1 to 50",
    ]);
  }
  expect(await harness.call(`GET ${SETTINGS_PATH}`)).toMatchObject({
    self_check_max_attempts: 5,
    fip_settle_seconds: 0,
  });

  for (const validValue of [1, 50])
    expect((await harness.configure({ self_check_max_attempts: validValue })).self_check_max_attempts).toBe(
      validValue,
    );
  await harness.stop();
  await harness.start();
  expect(await harness.call(`GET ${SETTINGS_PATH}`)).toMatchObject({
    self_check_max_attempts: 50,
    max_retries: 3,
  });
});

test("the configuration file provides only initial setting values", async () => {
  const initialSettings = { self_check_max_attempts: 7, max_retries: 9 };
  const harness = await startHarness({ server: { initialSettings } });
  expect(await harness.call(`GET ${SETTINGS_PATH}`)).toMatchObject(initialSettings);
  await harness.configure({ max_retries: 1 });
  await harness.stop();
  await harness.start();
  expect(await harness.call(`GET ${SETTINGS_PATH}`)).toMatchObject({
    self_check_max_attempts: 7,
    max_retries: 1,
  });
  expect(harness.logged).toContainEqual(
    expect.objectContaining({ msg: expect.stringMatching(/configuration file for: max_retries$/) }),
  );
});

test("invalid input is rejected with a uniform error body that names the cause", async () => {
  const harness = await startHarness();
  const jsonHeaders = { "content-type": "application/json" };
  for (const [route, body, status, message] of [
    [`PUT ${SETTINGS_PATH}`, "{", 400, /not valid JSON/],
    [`PUT ${SETTINGS_PATH}`, "[]", 400, /JSON object/],
    [`PUT ${SETTINGS_PATH}`, '{"max_retrys": 1}', 400, /max_retrys/],
    [`PUT ${SETTINGS_PATH}`, `"${"x".repeat(2 ** 20)}"`, 413, /1 MB/],
    ["PUT /admin/profiles/a", '{"name": "b", "checks": []}', 400, /^name: /],
    [
      "PUT /admin/profiles/a",
      '{"checks": [{"id": "x", "kind": "tcp", "host": "h", "port": 0}]}',
      400,
      /^checks\.0\.port: /,
    ],
    ["GET /admin/ips?limit=1001", undefined, 400, /^limit: /],
    ["GET /admin/ips?limit=1&limit=2", undefined, 400, /^limit: /],
    ["GET /admin/ips?cursor=9999999999", undefined, 400, /^cursor: /],
    ["GET /admin/ips/203.0.113.010", undefined, 400, /^ip: /],
    ["GET /admin/ips/%ff", undefined, 400, /url/],
    [`GET /admin/ips/${getIp(1)}`, undefined, 404, /not in the queue/],
    ["GET /admin/runs/7", undefined, 404, /no run 7/],
    ["GET /admin/export?format=pdf", undefined, 400, /^format: /],
    ["GET /admin/nothing", undefined, 404, /no route/],
  ]) {
    const response = await harness.request(route, body, ADMIN_TOKEN, jsonHeaders);
    expect(response, route).toMatchObject({
      status,
      body: { error: { code: expect.any(String), message: expect.stringMatching(message) } },
    });
  }
});

test("a body is optional and parsed as JSON for any content type, and query booleans are coerced", async () => {
  const harness = await startHarness();
  const formHeaders = { "content-type": "application/x-www-form-urlencoded" };
  expect(
    (await harness.request(`PUT ${SETTINGS_PATH}`, '{"max_retries": 4}', ADMIN_TOKEN, formHeaders)).body
      .max_retries,
  ).toBe(4);
  expect(
    (
      await harness.request("POST /agent/v1/heartbeat", "", harness.v1.token, {
        "content-type": "application/json",
      })
    ).status,
  ).toBe(200);
  expect((await harness.call("POST /admin/validators/v1/drain?drained=false")).drained).toBe(false);
});

test("tRPC returns the same results and errors as REST", async () => {
  const harness = await startHarness();
  await harness.submit([getIp(1)]);
  const getQueueItem = (address) =>
    harness.request(`GET /trpc/ips.get?input=${encodeURIComponent(JSON.stringify({ ip: address }))}`);
  expect((await getQueueItem(getIp(1))).body.result.data).toEqual(await harness.getRow(getIp(1)));
  const { status, body } = await getQueueItem("nonsense");
  expect([status, body.error.data.error_code, body.error.data.stack]).toEqual([
    400,
    "invalid_input",
    undefined,
  ]);
  expect(body.error.message).toMatch(/^ip: /);
});
