import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test, vi } from "vitest";
import { issueFirstAdminLink } from "../access/users.ts";
import { openStore } from "../db/open.ts";
import { createEmptyDatabase, createTempDirectory } from "../testing/database.ts";
import { getIp, startHarness } from "../testing/harness.ts";
import { backUp } from "./backup.ts";
import { cleanUp } from "./cleanup.ts";
import { restore, verifyBackup } from "./restore.ts";
import { previewRestore } from "./restore-preview.ts";
import { readAllTables, startWithHistory } from "./testing/history.ts";

const actor = "local:test";
const OLD_PASSWORD = "the-old-password";
const NEW_PASSWORD = "the-new-password";
const DAY_MS = 86_400_000;

const createPath = () => join(createTempDirectory(), "ipvet.backup");

async function createBackup(location) {
  const file = createPath();
  await backUp(location, file);
  return file;
}

/** Each operation happens a second after the previous one, and a restore runs at the virtual clock's time. */
async function startInstallation(options) {
  const harness = await startHarness(options);
  onTestFinished(() => void vi.useRealTimers());
  async function callRoute(route, body) {
    await harness.clock.advance(1000);
    return harness.call(route, body);
  }
  const sendWithCookie = (route, body, cookie) =>
    harness.request(route, body, null, { cookie, "sec-fetch-site": "same-origin" });
  return {
    harness,
    callRoute,
    sendWithCookie,
    createToken: (name) => callRoute("POST /admin/tokens", { name, role: "admin" }),
    putUser: (name, role, password) => callRoute(`PUT /admin/users/${name}`, { role, password }),
    createBackup: () => createBackup(harness.location),
    /** Returns the session cookie, or undefined if the login is rejected. */
    async logIn(name, password) {
      const { headers } = await harness.request("POST /trpc/auth.logIn", { name, password }, null);
      return headers["set-cookie"]?.split(";")[0];
    },
    isSessionValid: async (cookie) =>
      (await sendWithCookie("GET /admin/status", undefined, cookie)).status === 200,
    /** An agent's valid token gets 403 on this route. */
    isTokenValid: async ({ token }) =>
      (await harness.request("GET /admin/status", undefined, token)).status !== 401,
    getRoles: async () =>
      Object.fromEntries((await callRoute("GET /admin/users")).items.map(({ name, role }) => [name, role])),
    async forceRestore(file) {
      await harness.stop();
      await harness.clock.advance(1000);
      vi.setSystemTime(harness.clock.now());
      const preview = await previewRestore(harness.location, (await verifyBackup(file)).records);
      const { replaced } = await restore(harness.location, file, { actor, force: true });
      const { copy_file, ...effects } = replaced;
      expect(preview).toEqual({ replaced: { tables: expect.any(Object), ...effects } });
      await harness.start();
      return replaced;
    },
  };
}

const formatRevocations = ({ revocations }) => revocations.map((row) => Object.values(row).join(" ")).sort();

test("revoked API and agent tokens stay invalid, and a replacement token stays valid", async () => {
  const { harness, callRoute, createToken, createBackup, forceRestore, isTokenValid } =
    await startInstallation({
      validators: 3,
      sites: ["east", "west"],
    });
  const [kept, revoked] = [await createToken("kept"), await createToken("revoked")];
  await callRoute("POST /admin/probers", { id: "v1" });
  const file = await createBackup();
  await callRoute(`DELETE /admin/tokens/${revoked.id}`);
  const replacement = await callRoute("POST /admin/validators/v1/token");
  await callRoute("DELETE /admin/validators/v2");
  await callRoute("DELETE /admin/probers/east");
  const siteReplacement = await callRoute("POST /admin/probers/west/token");
  // A step of the wall clock shifts this column, so it does not identify a site.
  await harness.context.writer.run((tx) => tx.probers.update(tx.probers.get("west"), { created_at: 1 }));
  const registeredAgain = await harness.addValidator("v2");
  const createdLater = await createToken("later");
  await harness.submit([getIp(1)]);

  const replaced = await forceRestore(file);
  for (const holder of [kept, replacement, siteReplacement, harness.v3])
    expect(await isTokenValid(holder)).toBe(true);
  for (const holder of [
    revoked,
    harness.v1,
    harness.v2,
    harness.east,
    harness.west,
    registeredAgain,
    createdLater,
  ])
    expect(await isTokenValid(holder)).toBe(false);
  expect(formatRevocations(replaced)).toEqual([
    "api_token revoked revoked",
    "prober_token east revoked",
    "prober_token west replaced",
    "validator_token v1 replaced",
    "validator_token v2 revoked",
  ]);
  expect(replaced).toMatchObject({ lost_run_ids: [1], added_credentials: [] });
  expect(replaced.lost_credentials.map(({ name }) => name).sort()).toEqual(["later", "v2"]);
  expect(await harness.listEvents("backup_restored")).toMatchObject([
    { payload: { revocations: replaced.revocations } },
  ]);
  expect(await isTokenValid(await callRoute("POST /admin/validators/v2/token"))).toBe(true);
});

test("ended sessions, removed users, old passwords and lost roles do not return", async () => {
  const installation = await startInstallation();
  const { callRoute, putUser, logIn, sendWithCookie, isSessionValid } = installation;
  const cookies = {};
  for (const name of ["kept", "loggedOut", "removed", "demoted", "reset", "changed"]) {
    await putUser(name, "admin", OLD_PASSWORD);
    cookies[name] = await logIn(name, OLD_PASSWORD);
  }
  await putUser("promoted", "viewer", OLD_PASSWORD);
  const file = await installation.createBackup();
  await callRoute("DELETE /admin/users/removed");
  await putUser("demoted", "viewer");
  await putUser("promoted", "admin");
  await putUser("reset", "admin", NEW_PASSWORD);
  await sendWithCookie("POST /trpc/auth.logOut", {}, cookies.loggedOut);
  const passwords = { current_password: OLD_PASSWORD, password: NEW_PASSWORD };
  await sendWithCookie("POST /trpc/auth.changePassword", passwords, cookies.changed);

  const replaced = await installation.forceRestore(file);
  expect(JSON.stringify(replaced)).not.toMatch(/argon2|hash/);
  expect(await installation.getRoles()).toEqual({
    changed: "admin",
    demoted: "viewer",
    kept: "admin",
    loggedOut: "admin",
    promoted: "viewer",
    reset: "admin",
  });
  for (const [name, cookie] of Object.entries(cookies))
    expect(await isSessionValid(cookie), name).toBe(name === "kept" || name === "changed");
  for (const name of ["reset", "changed"]) {
    expect(await logIn(name, OLD_PASSWORD)).toBeUndefined();
    expect(await logIn(name, NEW_PASSWORD)).toBeDefined();
  }
});

test("a login link that was used after the backup does not work again", async () => {
  const { harness, createBackup, forceRestore } = await startInstallation();
  await harness.clock.advance(1000);
  const token = await harness.context.writer.run(issueFirstAdminLink);
  const file = await createBackup();
  const redeemLink = async () =>
    (await harness.request("POST /trpc/auth.redeemLink", { token }, null)).status;
  expect(await redeemLink()).toBe(200);
  await forceRestore(file);
  expect(await redeemLink()).toBe(401);
});

test("revocations are preserved after cleanup has deleted their audit entries", async () => {
  const installation = await startInstallation();
  const { harness, callRoute, putUser } = installation;
  await putUser("alice", "operator", OLD_PASSWORD);
  const revoked = await installation.createToken("revoked");
  const file = await installation.createBackup();
  await callRoute(`DELETE /admin/tokens/${revoked.id}`);
  await putUser("alice", "viewer", NEW_PASSWORD);
  await deleteAuditLog(harness);

  expect(formatRevocations(await installation.forceRestore(file))).toEqual([
    "api_token revoked revoked",
    "password alice replaced",
    "role alice replaced",
  ]);
});

async function deleteAuditLog(harness) {
  await harness.stop();
  await harness.clock.advance(2 * DAY_MS);
  await harness.start();
  await cleanUp(harness.context, { actor, olderThanDays: 1, audit: true });
  expect((await harness.call("GET /admin/events?audit=true")).items).toMatchObject([
    { type: "cleanup_started" },
  ]);
}

test.each([
  ["complete", async () => {}],
  ["deleted", deleteAuditLog],
])(
  "an older database revokes nothing that came later, with the backup's audit log %s",
  async (_, editAuditLog) => {
    const installation = await startInstallation();
    const { harness, callRoute, putUser, logIn, isTokenValid } = installation;
    await putUser("alice", "viewer", OLD_PASSWORD);
    const olderDatabase = await createEmptyDatabase();
    await restore(olderDatabase, await installation.createBackup(), { actor });
    await putUser("alice", "admin", NEW_PASSWORD);
    await putUser("bob", "viewer", NEW_PASSWORD);
    const cookie = await logIn("bob", NEW_PASSWORD);
    const tokens = [
      await installation.createToken("later"),
      await callRoute("POST /admin/validators/v1/token"),
    ];
    await editAuditLog(harness);
    const file = await installation.createBackup();
    await harness.stop();
    Object.assign(harness.location, olderDatabase);

    const replaced = await installation.forceRestore(file);
    expect(replaced).toMatchObject({ related: true, revocations: [] });
    expect(replaced.added_credentials.map(({ name }) => name).sort()).toEqual(["bob", "later", "v1"]);
    for (const holder of tokens) expect(await isTokenValid(holder)).toBe(true);
    expect(await isTokenValid(harness.v1)).toBe(false);
    expect(await installation.isSessionValid(cookie)).toBe(true);
    expect(await installation.getRoles()).toEqual({ alice: "admin", bob: "viewer" });
    expect(await logIn("alice", NEW_PASSWORD)).toBeDefined();
  },
);

test("an unrelated database revokes nothing, though it is newer and has the same names", async () => {
  const source = await startInstallation();
  await source.putUser("alice", "admin", OLD_PASSWORD);
  const token = await source.createToken("nightly");
  const target = await startInstallation({ validators: 0 });
  // Every virtual clock starts at the same time, which would give both databases the same first event.
  await target.harness.context.writer.run(async (tx) => (await tx.write()).event.deleteMany());
  await target.harness.clock.advance(60_000);
  await target.harness.addValidator("v1");
  await target.putUser("alice", "viewer", NEW_PASSWORD);

  expect(await target.forceRestore(await source.createBackup())).toMatchObject({
    related: false,
    added_credentials: expect.arrayContaining([{ type: "user", name: "alice" }]),
    lost_credentials: expect.arrayContaining([{ type: "user", name: "alice" }]),
    revocations: [],
  });
  for (const holder of [token, source.harness.v1]) expect(await target.isTokenValid(holder)).toBe(true);
  expect(await target.logIn("alice", OLD_PASSWORD)).toBeDefined();
});

test("revocations persist across further restores, and restoring the copy undoes a restore", async () => {
  const installation = await startInstallation();
  const { callRoute, putUser, logIn, createToken, createBackup, forceRestore, isTokenValid } = installation;
  await putUser("alice", "viewer", "the-first-password");
  const revoked = await createToken("revoked");
  const firstBackup = await createBackup();
  await putUser("alice", "viewer", OLD_PASSWORD);
  const cookie = await logIn("alice", OLD_PASSWORD);
  const [kept, secondAgentToken] = [
    await createToken("kept"),
    await callRoute("POST /admin/validators/v1/token"),
  ];
  const secondBackup = await createBackup();
  await putUser("alice", "operator", NEW_PASSWORD);
  await callRoute(`DELETE /admin/tokens/${revoked.id}`);
  const thirdAgentToken = await callRoute("POST /admin/validators/v1/token");

  const { copy_file } = await forceRestore(firstBackup);
  for (const file of [firstBackup, secondBackup, copy_file]) {
    await forceRestore(file);
    for (const holder of [revoked, secondAgentToken]) expect(await isTokenValid(holder)).toBe(false);
    expect(await isTokenValid(thirdAgentToken)).toBe(true);
    expect(await installation.isSessionValid(cookie)).toBe(false);
    expect(await logIn("alice", NEW_PASSWORD)).toBeDefined();
  }
  expect(await isTokenValid(kept)).toBe(true);
  expect(await installation.getRoles()).toEqual({ alice: "operator" });
});

async function createStoppedDatabase() {
  const harness = await startWithHistory();
  const file = await createBackup(harness.location);
  await harness.submit([getIp(9)]);
  await harness.stop();
  return { location: harness.location, file };
}

test("each forced restore keeps its own complete, owner-only copy in the data directory", async () => {
  const { location, file } = await createStoppedDatabase();
  if (location.databaseUrl) location.dataDir = join(location.dataDir, "absent");
  const { events, system_state, ...expected } = await readAllTables(location);
  const forceRestore = async () => (await restore(location, file, { actor, force: true })).replaced.copy_file;
  const copies = [await forceRestore(), await forceRestore()];

  expect(new Set(copies).size).toBe(2);
  expect(copies.map(dirname)).toEqual([location.dataDir, location.dataDir]);
  expect([location.dataDir, ...copies].map((path) => statSync(path).mode & 0o777)).toEqual([
    0o700, 0o600, 0o600,
  ]);
  const recovered = await createEmptyDatabase();
  expect(await restore(recovered, copies[0], { actor })).not.toHaveProperty("replaced");
  expect(await readAllTables(recovered)).toMatchObject({
    ...expected,
    events: expect.arrayContaining(events),
  });
});

test("a copy that cannot be written, or would overwrite a file, stops the restore", async () => {
  const { location, file } = await createStoppedDatabase();
  const [contentsBefore, backupBefore] = [await readAllTables(location), readFileSync(file)];
  for (const [copyFile, cause] of [
    [file, "never overwrites"],
    [join(createTempDirectory(), "missing/copy.backup"), "no such file"],
  ]) {
    await expect(restore(location, file, { actor, force: true, copyFile })).rejects.toThrow(
      new RegExp(`Nothing was restored.*${cause}.*--copy-to`, "s"),
    );
  }
  expect([await readAllTables(location), readFileSync(file)]).toEqual([contentsBefore, backupBefore]);

  const copyFile = createPath();
  await restore(location, file, { actor, force: true, copyFile });
  expect((await verifyBackup(copyFile)).header.tables.runs).toBe(4);
});

test("a database with a later release's migration is copied and replaced", async () => {
  const { location, file } = await createStoppedDatabase();
  const store = await openStore(location, "exclusive");
  await store.execute(
    "ALTER TABLE runs ADD COLUMN later TEXT; INSERT INTO migrations VALUES ('9999_later', ''); COMMIT",
  );
  await store.close();
  const { replaced } = await restore(location, file, { actor, force: true });
  await expect(verifyBackup(replaced.copy_file)).rejects.toThrow("it has migration 9999_later");
});

test("a damaged SQLite database is left as it is, and the preview still lists its revocations", async () => {
  const { harness, callRoute, createToken, createBackup: backUpServer } = await startInstallation();
  const { id } = await createToken("revoked");
  const file = await backUpServer();
  await callRoute(`DELETE /admin/tokens/${id}`);
  const location = { dataDir: createTempDirectory() };
  await restore(location, await createBackup(harness.location), { actor });
  const databaseFile = join(location.dataDir, "ipvet.db");
  const sqlite = new Sqlite(databaseFile);
  const pageBytes = sqlite.pragma("page_size", { simple: true });
  const pages = sqlite
    .prepare("SELECT rootpage FROM sqlite_schema WHERE tbl_name = 'settings'")
    .pluck()
    .all();
  sqlite.close();
  const damaged = readFileSync(databaseFile);
  for (const page of pages) damaged.fill(0xff, (page - 1) * pageBytes, page * pageBytes);
  writeFileSync(databaseFile, damaged);

  await expect(restore(location, file, { actor, force: true })).rejects.toThrow(/malformed.*new --data-dir/s);
  expect(readFileSync(databaseFile).equals(damaged)).toBe(true);
  expect(readdirSync(location.dataDir).filter((name) => name.includes("backup"))).toEqual([]);
  expect(await previewRestore(location, (await verifyBackup(file)).records)).toMatchObject({
    error: expect.stringContaining("malformed"),
    replaced: { revocations: [{ name: "revoked" }] },
  });
});
