/** Opens what ipvet 0.1.0 stored, through the command and the REST API. Never regenerate or edit these fixtures. */
import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { createEmptyDatabase } from "../../server/testing/database.ts";
import { systemClock } from "../../shared/clock.ts";
import { SimulatedCloud } from "../cloud/simulated-cloud.ts";
import { completeRun } from "./scripted-agents.ts";
import { CURRENT_ENTRY_POINT, runCommand, startServerProcess } from "./server-process.ts";

const FIXTURE_DIRECTORY = join(import.meta.dirname, "fixtures/format-1");
/**
 * The server's clock starts this long after the recording: more than the stored `lease_seconds` (60) and
 * `heartbeat_timeout_seconds` (300), less than the policy's `silence_seconds` (600) and a session's lifetime.
 */
const DOWNTIME_MS = 360_000;
const IN_FLIGHT_ADDRESSES = [12, 13, 14, 15].map((host) => `203.0.113.${host}`);
const QUEUED_ADDRESSES = [10, 11, 16, 20].map((host) => `203.0.113.${host}`);

/** Sentences that the server generates for each response. They are not stored and may be reworded. */
const GENERATED_FIELDS = ["explanation", "words", "warnings"];
/** By path, the fields that change with the time or as soon as the server resumes the in-flight attempts. */
const VOLATILE_FIELDS = {
  "/admin/validators": ["state", "working", "attempt", "last_seen_at"],
  "/admin/probers": ["last_seen_at"],
  "/admin/status": ["version", "addresses"],
  "/admin/healing": ["preconditions", "audited_at", "seconds", "next_action_at"],
  "/admin/runs/3": ["done", "pass", "open_seconds", "rate_per_second", "expected_finish_at"],
  "/admin/runs/4": ["open_seconds"],
};

const omitFields = (value, fields) =>
  JSON.parse(JSON.stringify(value, (key, field) => (fields.includes(key) ? undefined : field)));

const createInstallation = async () => ({
  entryPoint: CURRENT_ENTRY_POINT,
  ...(await createEmptyDatabase()),
});

/** Starts the current server on a simulated cloud in the state that the fixture's manifest records. */
async function startFixtureServer(installation, dialect) {
  const manifest = JSON.parse(readFileSync(join(FIXTURE_DIRECTORY, dialect, "manifest.json"), "utf8"));
  const clockOffsetMs = Date.parse(manifest.recorded_at) + DOWNTIME_MS - Date.now();
  const clock = { ...systemClock, now: () => Date.now() + clockOffsetMs };
  const cloud = new SimulatedCloud({ clock, random: Math.random });
  cloud.addFloatingIps(manifest.cloud.floating_ips);
  for (const port of manifest.cloud.ports) {
    cloud.addServer({ id: port.serverId, name: port.name });
    cloud.addPort(port);
  }
  for (const { address, ...slot } of manifest.cloud.attachments) cloud.customerAttach(address, slot);
  await cloud.listen();
  onTestFinished(() => cloud.close());

  const { client, stop } = await startServerProcess(installation, cloud, clockOffsetMs);
  onTestFinished(stop);
  const { admin_token, validators, site } = manifest.credentials;
  const slots = validators.flatMap(({ id, token, fixed_ips }) =>
    fixed_ips.map((fixedIp) => ({ validatorId: id, client: client.withToken(token), fixedIp })),
  );
  const [admin, prober] = [client.withToken(admin_token), client.withToken(site.token)];
  return { installation, manifest, cloud, client, admin, slots, prober, stop };
}

/** A later release may add fields to a response, and appends events. */
async function expectRecordedResponses({ manifest, admin }) {
  for (const [path, recorded] of Object.entries(manifest.responses)) {
    if (IN_FLIGHT_ADDRESSES.some((address) => path.endsWith(address))) continue;
    const actual = await admin.callRoute(`GET ${path}`);
    if (path.startsWith("/admin/events")) actual.items.length = recorded.items.length;
    const omittedFields = [...GENERATED_FIELDS, ...(VOLATILE_FIELDS[path] ?? [])];
    expect(actual, path).toMatchObject(omitFields(recorded, omittedFields));
  }
}

async function expectCredentialsToAuthenticate({ manifest, client }) {
  const { users, sessions, viewer_token, revoked_token, validators, site } = manifest.credentials;
  const getIdentity = async (caller) => (await caller.callRoute("GET /trpc/auth.me")).result.data;
  for (const { name, role, password } of users) {
    const storedCookie = sessions.find((session) => session.name === name).cookie;
    for (const cookie of [storedCookie, await client.logIn(name, password)])
      expect(await getIdentity(client.withCookie(cookie))).toMatchObject({ name, role });
    expect(await client.logIn(name, `${password}x`)).toBeUndefined();
  }
  expect(await getIdentity(client.withToken(viewer_token))).toMatchObject({
    name: "dashboard",
    role: "viewer",
  });
  expect((await client.withToken(revoked_token).sendRequest("GET /admin/status")).status).toBe(401);
  for (const { token, fixed_ips = [] } of [...validators, site])
    expect((await client.withToken(token).callRoute("POST /agent/v1/heartbeat", {})).slots).toEqual(
      fixed_ips,
    );
}

/** Returns the attempts that the validators claimed. */
async function expectOpenRunsToFinish(server) {
  const { manifest, admin, cloud } = server;
  const attempts = await completeRun(server, 3);
  await admin.callRoute("POST /admin/runs/4/resume");
  await completeRun(server, 4);
  for (const address of [...IN_FLIGHT_ADDRESSES, ...QUEUED_ADDRESSES]) {
    const { cycle_id, run_id, sc_failures } = manifest.responses[`/admin/ips/${address}`];
    const expected = { state: "done", result: "pass", retry_count: 0, cycle_id, run_id, sc_failures };
    expect(await admin.callRoute(`GET /admin/ips/${address}`), address).toMatchObject(expected);
  }
  expect(cloud.listAttachments().map(({ address }) => address)).toEqual(["203.0.113.6"]);
  expect((await admin.callRoute("GET /admin/healing/faults?open=true")).items).toEqual([]);
  return attempts;
}

/** The API masks keys. A validator receives those of its checks, and a backup holds all of them. */
async function expectProfileKeys(server) {
  const { installation, manifest, admin } = server;
  const run = await admin.callRoute("POST /admin/runs", { profile: "web", addresses: ["203.0.113.21"] });
  expect(run.id).toBe(5);
  const [{ checks }] = await completeRun(server, run.id);
  expect(checks[0].url).toBe(`https://portal.example.org/?key=${manifest.profile_keys.http}`);
  const backupFile = join(installation.dataDir, "current.backup");
  await runCommand(installation, "backup", backupFile);
  expect(String(gunzipSync(readFileSync(backupFile)))).toContain(manifest.profile_keys.dnsbl);
}

/** Loads the fixture database of this test project's dialect. */
async function createFixtureInstallation() {
  const installation = await createInstallation();
  const { dataDir, databaseUrl } = installation;
  if (databaseUrl) {
    const dumpFile = join(FIXTURE_DIRECTORY, "postgresql/dump.sql");
    execFileSync("psql", ["--no-psqlrc", "--set", "ON_ERROR_STOP=1", "--file", dumpFile, databaseUrl]);
  } else copyFileSync(join(FIXTURE_DIRECTORY, "sqlite/ipvet.db"), join(dataDir, "ipvet.db"));
  return { installation, dialect: databaseUrl ? "postgresql" : "sqlite" };
}

test("a format 1 database keeps its content and credentials, and its open attempts continue", async () => {
  const { installation, dialect } = await createFixtureInstallation();
  const server = await startFixtureServer(installation, dialect);

  await expectRecordedResponses(server);
  await expectCredentialsToAuthenticate(server);
  const claimedTokens = (await expectOpenRunsToFinish(server)).map(({ token }) => token);
  expect(claimedTokens).toEqual(expect.arrayContaining(server.manifest.held_attempt_tokens));
  await expectProfileKeys(server);
});

test.each(["sqlite", "postgresql"])(
  "a format 1 backup of %s restores its content and credentials, and its open runs finish",
  async (dialect) => {
    const installation = await createInstallation();
    const backupFile = join(FIXTURE_DIRECTORY, dialect, "ipvet.backup");
    const output = await runCommand(installation, "restore", backupFile, "--json");
    expect(JSON.parse(output)).toMatchObject({ ipvet_version: "0.1.0", dialect, interrupted_attempts: 3 });
    const server = await startFixtureServer(installation, dialect);

    await expectRecordedResponses(server);
    await expectCredentialsToAuthenticate(server);
    await expectOpenRunsToFinish(server);
    await expectProfileKeys(server);
  },
);

test("a format 1 backup replaces a format 1 database, and later carries over the current release's revocations", async () => {
  const { installation, dialect } = await createFixtureInstallation();
  const backupFile = join(FIXTURE_DIRECTORY, dialect, "ipvet.backup");
  const forceRestore = async () =>
    JSON.parse(await runCommand(installation, "restore", "--force", "--json", backupFile)).replaced;
  expect(await forceRestore()).toMatchObject({ related: true, revocations: [], lost_run_ids: [] });

  const first = await startFixtureServer(installation, dialect);
  await first.admin.callRoute("PUT /admin/users/bob", { role: "viewer", password: "a-later-password" });
  const { token } = await first.admin.callRoute("POST /admin/probers/east/token");
  await first.stop();
  await forceRestore();

  const { client, admin, prober } = await startFixtureServer(installation, dialect);
  expect((await admin.callRoute("GET /admin/users")).items).toMatchObject([
    { role: "admin" },
    { role: "viewer" },
  ]);
  expect(await client.logIn("bob", "a-later-password")).toBeDefined();
  expect((await prober.sendRequest("POST /agent/v1/heartbeat", {})).status).toBe(401);
  expect((await client.withToken(token).sendRequest("POST /agent/v1/heartbeat", {})).status).toBe(200);
});
