import { describe, expect, test } from "vitest";
import { issueFirstAdminLink } from "../access/users.ts";
import { ADMIN_TOKEN, getIp, startHarness } from "../testing/harness.ts";
import { procedures } from "./procedures.ts";

const PASSWORD = "a long enough password";
const OWN_ORIGIN = { origin: "http://localhost", host: "localhost" };

const logIn = (harness, name, password) =>
  harness.request("POST /trpc/auth.logIn", { name, password }, null, OWN_ORIGIN);
const getCookie = ({ headers }) => ({ cookie: headers["set-cookie"].split(";")[0] });

test("only the login procedures allow anonymous access", () => {
  const publicProcedures = procedures.filter(({ access }) => access === "anyone" || access === undefined);
  expect(publicProcedures.map(({ path }) => path)).toEqual(["auth.me", "auth.logIn", "auth.redeemLink"]);
  const viewerMutations = procedures.filter(({ access, type }) => access === "viewer" && type === "mutation");
  expect(viewerMutations.map(({ path }) => path)).toEqual(["auth.logOut", "auth.changePassword"]);
});

test("every procedure rejects roles below its access level, on REST and tRPC", async () => {
  const harness = await startHarness({ sites: ["east"] });
  const createToken = async (role) => (await harness.call("POST /admin/tokens", { name: role, role })).token;
  const callers = [
    [null, []],
    ["ipvet_wrong", []],
    [await createToken("viewer"), ["viewer"]],
    [await createToken("operator"), ["viewer", "operator"]],
    [ADMIN_TOKEN, ["viewer", "operator", "admin"]],
    [harness.v1.token, ["validator", "agent"]],
    [harness.east.token, ["prober", "agent"]],
  ];
  for (const { path, route, type, access } of procedures.filter(({ type }) => type !== "subscription")) {
    for (const [token, allowedAccess] of callers) {
      if (access === "anyone" || allowedAccess.includes(access)) continue;
      const expectedStatus = allowedAccess.length ? 403 : 401;
      const trpcResponse =
        type === "query"
          ? harness.request(`GET /trpc/${path}`, undefined, token)
          : harness.request(`POST /trpc/${path}`, {}, token);
      expect((await trpcResponse).status, path).toBe(expectedStatus);
      if (route)
        expect((await harness.request(route.replace(/\{\w+\}/g, "1"), undefined, token)).status, route).toBe(
          expectedStatus,
        );
    }
  }
  expect((await harness.request("GET /admin/export?format=csv", undefined, harness.v1.token)).status).toBe(
    403,
  );
  expect((await harness.request("GET /trpc/status.live", undefined, null)).body).toContain("UNAUTHORIZED");
  expect((await harness.request("GET /readyz", undefined, null)).status).toBe(200);
});

describe("users", () => {
  test("the first admin's link is single-use and is not a bearer token", async () => {
    const harness = await startHarness();
    const token = await harness.context.writer.run(issueFirstAdminLink);
    expect((await harness.request("GET /admin/ips", undefined, token)).status).toBe(401);
    const redeemLink = () => harness.request("POST /trpc/auth.redeemLink", { token }, null, OWN_ORIGIN);
    const identity = await harness.request(
      "GET /trpc/auth.me",
      undefined,
      null,
      getCookie(await redeemLink()),
    );
    expect(identity.body.result.data).toEqual({
      name: "admin",
      role: "admin",
      via: "session",
      needs_password: true,
    });
    expect((await redeemLink()).status).toBe(401);
  });

  test("the session cookie is HttpOnly, and mutations require the console's origin and record the actor", async () => {
    const harness = await startHarness();
    await harness.call("PUT /admin/users/noc", { role: "admin", password: PASSWORD });
    const response = await logIn(harness, "noc", PASSWORD);
    expect(response.headers["set-cookie"]).toMatch(/HttpOnly; SameSite=Strict/);

    const updateSettings = (headers) =>
      harness.request("PUT /admin/config/orchestrator", { max_retries: 7 }, null, {
        ...getCookie(response),
        ...headers,
      });
    expect((await updateSettings({ origin: "https://elsewhere.example" })).status).toBe(403);
    expect((await updateSettings({})).status).toBe(403);
    expect((await updateSettings(OWN_ORIGIN)).status).toBe(200);
    expect((await harness.call("GET /admin/events?audit=true&order=desc&limit=1")).items).toMatchObject([
      {
        type: "settings_changed",
        actor: "noc",
        payload: { from: { max_retries: 3 }, to: { max_retries: 7 } },
      },
    ]);
  });

  test("a cross-site request is rejected even with a bearer token added by a proxy", async () => {
    const harness = await startHarness();
    const clearQueue = (headers) => harness.request("DELETE /admin/ips", undefined, ADMIN_TOKEN, headers);
    expect(
      (await clearQueue({ origin: "https://elsewhere.example", "sec-fetch-site": "cross-site" })).status,
    ).toBe(403);
    expect(
      (await clearQueue({ origin: "https://proxy.example", "sec-fetch-site": "same-origin" })).status,
    ).toBe(200);
  });

  test("login attempts are rate-limited", async () => {
    const harness = await startHarness();
    await harness.call("PUT /admin/users/noc", { role: "viewer", password: PASSWORD });
    for (let index = 0; index < 10; index++)
      expect((await logIn(harness, index % 2 ? "noc" : "\0", "wrong")).status).toBe(401);
    expect(await logIn(harness, "noc", PASSWORD)).toMatchObject({
      status: 429,
      headers: { "retry-after": expect.anything() },
    });
  });

  test("a role change revokes the user's sessions, and the last admin cannot be removed or demoted", async () => {
    const harness = await startHarness();
    await harness.call("PUT /admin/users/noc", { role: "operator", password: PASSWORD });
    const cookie = getCookie(await logIn(harness, "noc", PASSWORD));
    await harness.call("PUT /admin/users/noc", { role: "admin" });
    expect((await harness.request("GET /admin/ips", undefined, null, cookie)).status).toBe(401);
    expect((await harness.request("DELETE /admin/users/noc")).status).toBe(409);
    expect((await harness.request("PUT /admin/users/noc", { role: "viewer" })).status).toBe(409);
  });
});

test("secrets are stored hashed, appear in no event or log, and can be revoked", async () => {
  const harness = await startHarness();
  const apiToken = await harness.call("POST /admin/tokens", { name: "ci", role: "viewer" });
  await harness.call("PUT /admin/users/noc", { role: "viewer", password: PASSWORD });
  await harness.submit([getIp(1)]);
  const attempt = await harness.v1.completeAttempt();
  const { db } = harness.context;
  const storedText = JSON.stringify([
    await db.token.findMany(),
    await db.user.findMany(),
    await db.event.findMany(),
    harness.logged,
  ]);
  const responseText = JSON.stringify([
    await harness.call(`GET /admin/registry/${getIp(1)}`),
    await harness.call("GET /admin/validators"),
  ]);
  for (const secret of [apiToken.token, harness.v1.token, PASSWORD, ADMIN_TOKEN, attempt.token])
    expect(storedText + responseText).not.toContain(secret);

  await harness.call(`DELETE /admin/tokens/${apiToken.id}`);
  expect((await harness.request("GET /admin/ips", undefined, apiToken.token)).status).toBe(401);
  const { token } = await harness.call("POST /admin/validators/v1/token");
  expect((await harness.request("POST /agent/v1/heartbeat", {}, harness.v1.token)).status).toBe(401);
  expect((await harness.request("POST /agent/v1/heartbeat", {}, token)).status).toBe(200);
});

test("a validator's server_id and fixed_ips must belong to its port", async () => {
  const harness = await startHarness();
  const port = harness.cloud.addPort({ fixedIps: ["192.0.2.50"] });
  const getRegistrationError = async (fields) =>
    (await harness.request("POST /admin/validators", { id: "v2", port_id: port.id, ...fields })).body.error;
  expect((await getRegistrationError({ server_id: harness.v1.port.serverId })).message).toMatch(
    /^server_id: /,
  );
  expect((await getRegistrationError({ fixed_ips: ["192.0.2.51"] })).message).toMatch(/^fixed_ips: /);
  expect((await getRegistrationError({ port_id: "0000" })).message).toMatch(/^port_id: /);
  expect((await getRegistrationError({ port_id: harness.v1.port.id })).code).toBe("conflict");
  expect(await getRegistrationError({})).toBeUndefined();
  expect((await harness.call("GET /admin/validators")).items[1]).toMatchObject({
    server_id: port.serverId,
    slots: [{ fixed_ip: "192.0.2.50" }],
  });
});
