/** What each credential type authenticates, and what invalidates it. */
import { expect, test } from "vitest";
import { startHarness } from "../testing/harness.ts";
import { DAY_MS } from "./tokens.ts";
import { issueFirstAdminLink } from "./users.ts";

const [PASSWORD, NEW_PASSWORD] = ["a long enough password", "another long password"];
const ORIGIN = { origin: "https://localhost", host: "localhost" };

async function setUp() {
  const harness = await startHarness({ validators: 0 });
  await harness.call("PUT /admin/users/noc", { role: "viewer", password: PASSWORD });
  const callAuth = (name, body, cookie = "") =>
    harness.request(`POST /trpc/auth.${name}`, body, null, { cookie, ...ORIGIN });
  const getCookie = ({ headers }) => headers["set-cookie"]?.split(";")[0];
  return Object.assign(harness, {
    callAuth,
    /** `logIn` and `redeemLink` return the session cookie, or undefined if rejected. */
    logIn: async (name = "noc", password = PASSWORD) =>
      getCookie(await callAuth("logIn", { name, password })),
    redeemLink: async (token) => getCookie(await callAuth("redeemLink", { token })),
    issueLink: () => harness.context.writer.run(issueFirstAdminLink),
    isAuthenticated: async (cookie) =>
      (await harness.request("GET /admin/status", undefined, null, { cookie })).status === 200,
  });
}

test.each([
  ["logging out", (harness, cookie) => harness.callAuth("logOut", {}, cookie)],
  [
    "a password reset by an admin",
    (harness) => harness.call("PUT /admin/users/noc", { role: "viewer", password: PASSWORD }),
  ],
  ["removing the user", (harness) => harness.call("DELETE /admin/users/noc")],
])("a session is revoked by %s", async (_, endSession) => {
  const harness = await setUp();
  const cookie = await harness.logIn();
  expect(await harness.isAuthenticated(cookie)).toBe(true);
  await endSession(harness, cookie);
  expect(await harness.isAuthenticated(cookie)).toBe(false);
});

test("changePassword requires the current password and revokes the user's other sessions", async () => {
  const harness = await setUp();
  const [currentSession, otherSession] = [await harness.logIn(), await harness.logIn()];
  const changePassword = (current_password) =>
    harness.callAuth("changePassword", { current_password, password: NEW_PASSWORD }, currentSession);
  expect([(await changePassword("wrong")).status, (await changePassword(PASSWORD)).status]).toEqual([
    400, 200,
  ]);
  expect([
    await harness.isAuthenticated(currentSession),
    await harness.isAuthenticated(otherSession),
  ]).toEqual([true, false]);
  expect([await harness.logIn(), await harness.logIn("noc", NEW_PASSWORD)]).toEqual([
    undefined,
    expect.any(String),
  ]);
});

test("the session cookie has the Secure attribute over HTTPS", async () => {
  const harness = await setUp();
  expect(
    (await harness.callAuth("logIn", { name: "noc", password: PASSWORD })).headers["set-cookie"],
  ).toContain("Secure");
});

test("links expire after 1 day, sessions after 7 days, and API tokens after expires_in_days", async () => {
  const harness = await setUp();
  const { token } = await harness.call("POST /admin/tokens", {
    name: "ci",
    role: "viewer",
    expires_in_days: 2,
  });
  const [cookie, link] = [await harness.logIn(), await harness.issueLink()];
  const getAccessAfterDays = async (days) => {
    await harness.stop();
    await harness.clock.advance(days * DAY_MS + 1);
    await harness.start();
    return [
      (await harness.request("GET /admin/status", undefined, token)).status,
      await harness.isAuthenticated(cookie),
    ];
  };
  expect(await getAccessAfterDays(1)).toEqual([200, true]);
  expect(await harness.redeemLink(link)).toBeUndefined();
  expect(await getAccessAfterDays(1)).toEqual([401, true]);
  expect(await getAccessAfterDays(5)).toEqual([401, false]);
});

test("only a link creates the first admin, who cannot log in by password until one is set", async () => {
  const harness = await setUp();
  expect(await harness.redeemLink((await harness.logIn()).split("=")[1])).toBeUndefined();
  expect(await harness.isAuthenticated(await harness.redeemLink(await harness.issueLink()))).toBe(true);
  for (const password of ["", "admin"]) expect(await harness.logIn("admin", password)).toBeUndefined();
});

test("a link is single-use, and is revoked once an admin has a password", async () => {
  const harness = await setUp();
  await harness.redeemLink(await harness.issueLink());
  const [usedLink, unusedLink] = [await harness.issueLink(), await harness.issueLink()];
  expect([await harness.redeemLink(usedLink), await harness.redeemLink(usedLink)]).toEqual([
    expect.any(String),
    undefined,
  ]);
  await harness.call("PUT /admin/users/noc", { role: "admin" });
  expect(await harness.redeemLink(unusedLink)).toBeUndefined();
});

test.each([
  ["validator", "addValidator"],
  ["prober", "addSite"],
])("a removed %s's token stays invalid when its name is registered again", async (role, addMethod) => {
  const harness = await setUp();
  const { token } = await harness[addMethod]("a");
  await harness.call(`DELETE /admin/${role}s/a`);
  expect((await harness.request("GET /admin/status", undefined, token)).status).toBe(401);
  await harness[addMethod]("a");
  expect((await harness.request("POST /agent/v1/heartbeat", {}, token)).status).toBe(401);
});

test("a user name that differs from an existing one only by case is rejected", async () => {
  const harness = await startHarness();
  const putUser = (name) =>
    harness.request(`PUT /admin/users/${name}`, { role: "viewer", password: "a long password" });
  expect([
    (await putUser("noc")).status,
    (await putUser("NOC")).status,
    (await putUser("noc")).status,
  ]).toEqual([200, 409, 200]);
});
