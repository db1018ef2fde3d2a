/** The scenario that fills a storage fixture, through the REST API alone. */
import { once } from "node:events";
import type { SimulatedCloud } from "../cloud/simulated-cloud.ts";
import { waitFor } from "../environment/wait.ts";
import type { RestClient } from "./rest-client.ts";
import type { Attempt, Fleet, Slot } from "./scripted-agents.ts";
import {
  claimAttempt,
  completeAttempt,
  completeProbe,
  completeRun,
  reportSelfCheck,
} from "./scripted-agents.ts";
import { UNREACHABLE_ECHO_URL } from "./server-process.ts";

const getAddress = (host: number): string => `203.0.113.${host}`;
const getAddresses = (first: number, last: number): string[] =>
  Array.from({ length: last - first + 1 }, (_, index) => getAddress(first + index));

const FLOATING_IPS = getAddresses(1, 30);
const FIXED_IPS = {
  v1: ["10.0.0.11", "10.0.0.12", "10.0.0.13", "10.0.0.14"],
  v2: ["10.0.0.21"],
  v3: ["10.0.0.31"],
};
const USERS = [
  { name: "alice", role: "admin", password: "fixture-password-1" },
  { name: "bob", role: "operator", password: "пароль-fixture-2" },
];
const PROFILE_KEYS = { http: "fixture-http-key-4711", dnsbl: "fixture-dnsbl-key-0815" };
const POLICY = {
  mode: "enforce",
  owner: "noc@example.org",
  action: "reboot",
  cloud: "healer",
  max_actions: 2,
  window_seconds: 900,
  cooldown_seconds: 300,
  verify_seconds: 600,
};
const HEARTBEAT_INTERVAL_MS = 250;

type Issued = { id: string; token: string };
type Page<Item> = { items: Item[] };

function getSlot({ slots }: Fleet, validatorId: string, index = 0): Slot {
  const slot = slots.filter((candidate) => candidate.validatorId === validatorId)[index];
  if (!slot) throw new Error(`Validator ${validatorId} has no slot at index ${index}`);
  return slot;
}

const waitForAttempt = (slot: Slot): Promise<Attempt> =>
  waitFor(`an attempt on ${slot.fixedIp}`, async () => (await claimAttempt(slot, 5)) ?? false);

const waitForState = (admin: RestClient, address: string, state: string): Promise<boolean> =>
  waitFor(
    `${address} to be ${state}`,
    async () => (await admin.callRoute<{ state: string }>(`GET /admin/ips/${address}`)).state === state,
  );

async function submitRun(admin: RestClient, name: string, profile: string, addresses: string[]) {
  return (await admin.callRoute<{ id: number }>("POST /admin/runs", { name, profile, addresses })).id;
}

async function approvePolicy(admin: RestClient, silenceSeconds: number): Promise<void> {
  const policy = { ...POLICY, silence_seconds: silenceSeconds };
  const { version } = await admin.callRoute<{ version: number }>("POST /admin/healing/policies", policy);
  await admin.callRoute(`POST /admin/healing/policies/${version}/approve`);
}

async function createCredentials(client: RestClient, admin: RestClient) {
  for (const { name, ...user } of USERS) await admin.callRoute(`PUT /admin/users/${name}`, user);
  const createToken = (body: object) => admin.callRoute<Issued>("POST /admin/tokens", body);
  const viewer = await createToken({ name: "dashboard", role: "viewer", expires_in_days: 90 });
  const revoked = await createToken({ name: "leaked", role: "admin" });
  await admin.callRoute(`DELETE /admin/tokens/${revoked.id}`);
  const sessions = [];
  for (const { name, password } of USERS) sessions.push({ name, cookie: await client.logIn(name, password) });
  return { users: USERS, sessions, viewer_token: viewer.token, revoked_token: revoked.token };
}

async function createProfiles(admin: RestClient): Promise<void> {
  await admin.callRoute("PUT /admin/profiles/web", {
    description: 'Проверка "web" \\ 🙂',
    checks: [
      { id: "portal", kind: "http", url: `https://portal.example.org/?key=${PROFILE_KEYS.http}` },
      { id: "mirror", kind: "tcp", host: "mirror.example.org", port: 443 },
      { id: "cache", kind: "tcp", host: "cache.example.org", port: 443, level: "advisory" },
      { id: "reachable", kind: "inbound_tcp" },
      { id: "alternate", kind: "inbound_tcp", port: 8443, level: "advisory" },
    ],
  });
  await admin.callRoute("PUT /admin/profiles/reputation", {
    checks: [{ id: "listed", kind: "dnsbl", zone: "bl.example.org", access_key: PROFILE_KEYS.dnsbl }],
  });
}

/** Run 1: .1 passes, .2 is partial and then passes a recheck, .3 is partial, .4 and .5 fail, .6 and .99 are skipped. */
async function createFinishedRun(fleet: Fleet, cloud: SimulatedCloud): Promise<void> {
  const { admin } = fleet;
  const runId = await submitRun(admin, "finished", "web", [...getAddresses(1, 6), getAddress(99)]);
  const results = {
    [getAddress(2)]: { failedCheckId: "cache" },
    [getAddress(3)]: { failedCheckId: "alternate" },
    [getAddress(4)]: { failedCheckId: "mirror" },
    [getAddress(5)]: { seenAddress: cloud.sharedAddress },
  };
  await completeRun(fleet, runId, (address) => results[address] ?? {});
  await admin.callRoute(`POST /admin/ips/${getAddress(2)}/recheck`);
  await completeRun(fleet, runId);
}

/**
 * Run 2: v3 stops sending heartbeats, is rebooted and is verified. .7 fails its self-check on v1 and passes on
 * another validator, which raises a notice. An operator reports and clears a fault.
 */
async function createHealingRecord(fleet: Fleet, cloud: SimulatedCloud, heartbeatClients: Set<RestClient>) {
  const { admin } = fleet;
  const slot = getSlot(fleet, "v3");
  await admin.callRoute("PUT /admin/config/orchestrator", { heartbeat_timeout_seconds: 3 });
  await approvePolicy(admin, 4);
  const runId = await submitRun(admin, "healed", "self-check", getAddresses(7, 8));
  heartbeatClients.delete(slot.client);
  await once(cloud, "actionDone");
  heartbeatClients.add(slot.client);
  await completeAttempt(slot, await waitForAttempt(slot), {});
  const hasOutcome = async (outcome: string) =>
    (await admin.callRoute<Page<{ outcome: string }>>("GET /admin/healing/decisions")).items[0]?.outcome ===
    outcome;
  await waitFor("the control attempt to pass", () => hasOutcome("watching_queue"));
  const firstSlot = getSlot(fleet, "v1");
  await reportSelfCheck(firstSlot, await waitForAttempt(firstSlot), cloud.sharedAddress);
  await completeRun(fleet, runId);
  await waitFor("the recovery to be verified", () => hasOutcome("verified"));
  await admin.callRoute("PUT /admin/config/orchestrator", { heartbeat_timeout_seconds: 300 });
  await approvePolicy(admin, 600);

  const fault = { kind: "suspected_intrusion", detail: "Unknown login." };
  await admin.callRoute("POST /admin/healing/faults", fault);
  await admin.callRoute("POST /admin/healing/faults/1/clear", { note: "It was the auditor." });
}

/**
 * Run 3: .10 is queued after a failed self-check and .11 after a failed check, .12 to .15 are in the four
 * in-flight states, and .16 is unclaimed. Run 4 is paused. Returns the attempts that a validator still holds.
 */
async function createOpenRuns(fleet: Fleet, cloud: SimulatedCloud): Promise<Attempt[]> {
  const { admin, prober } = fleet;
  await submitRun(admin, "open", "web", getAddresses(10, 16));
  const pausedRunId = await submitRun(admin, "paused", "general", [getAddress(20)]);
  await admin.callRoute(`POST /admin/runs/${pausedRunId}/pause`);

  const firstSlot = getSlot(fleet, "v1");
  await reportSelfCheck(firstSlot, await waitForAttempt(firstSlot), cloud.sharedAddress);
  await waitForState(admin, getAddress(10), "queued");
  const failing = await waitForAttempt(firstSlot);
  const failure = { failedCheckId: "mirror" };
  await Promise.all([completeAttempt(firstSlot, failing, failure), completeProbe(prober, 5)]);
  await waitForState(admin, failing.address, "queued");

  const selfChecking = await waitForAttempt(firstSlot);
  const checking = await waitForAttempt(getSlot(fleet, "v1", 1));
  const releasing = await waitForAttempt(getSlot(fleet, "v1", 2));
  // The cloud applies the detach and the attach that follow, and responds to neither.
  cloud.faults.lostReplies = 2;
  await Promise.all([completeAttempt(getSlot(fleet, "v1", 2), releasing, {}), completeProbe(prober, 5)]);
  await claimAttempt(getSlot(fleet, "v1", 3), 1);
  await reportSelfCheck(getSlot(fleet, "v1", 1), checking, checking.address);
  await waitFor("both cloud writes", async () => cloud.faults.lostReplies === 0);
  return [selfChecking, checking];
}

/** Records the response to each GET route. */
async function recordResponses(admin: RestClient, paths: string[]): Promise<Record<string, unknown>> {
  const responses: Record<string, unknown> = {};
  for (const path of paths) responses[path] = await admin.callRoute(`GET ${path}`);
  return responses;
}

/** Returns the fixture's manifest: its credentials, the cloud's state, and what the server reported at the end. */
export async function populateServer(client: RestClient, adminToken: string, cloud: SimulatedCloud) {
  const admin = client.withToken(adminToken);
  await admin.callRoute("PUT /admin/config/orchestrator", {
    echo_urls: [UNREACHABLE_ECHO_URL],
    control_addresses: [getAddress(30)],
    self_check_max_attempts: 2,
    max_retries: 7,
  });
  const credentials = await createCredentials(client, admin);
  await createProfiles(admin);

  cloud.addFloatingIps(FLOATING_IPS);
  const customerPort = cloud.addPort({ name: "customer", fixedIps: ["10.0.0.200"] });
  cloud.customerAttach(getAddress(6), { portId: customerPort.id, fixedIp: "10.0.0.200" });
  const ports = [customerPort];
  const validators = [];
  const slots: Slot[] = [];
  for (const [id, fixedIps] of Object.entries(FIXED_IPS)) {
    const port = cloud.addPort({ name: id, fixedIps });
    const { token } = await admin.callRoute<Issued>("POST /admin/validators", { id, port_id: port.id });
    const validatorClient = client.withToken(token);
    ports.push(port);
    validators.push({ id, token, fixed_ips: fixedIps });
    slots.push(...fixedIps.map((fixedIp) => ({ validatorId: id, client: validatorClient, fixedIp })));
  }
  const site = await admin.callRoute<Issued>("POST /admin/probers", { id: "east" });
  const fleet = { admin, slots, prober: client.withToken(site.token) };

  const heartbeatClients = new Set([fleet.prober, ...slots.map((slot) => slot.client)]);
  const sendHeartbeats = () =>
    Promise.all([...heartbeatClients].map((agent) => agent.callRoute("POST /agent/v1/heartbeat", {})));
  await sendHeartbeats();
  const heartbeatTimer = setInterval(sendHeartbeats, HEARTBEAT_INTERVAL_MS);
  try {
    await createFinishedRun(fleet, cloud);
    await createHealingRecord(fleet, cloud, heartbeatClients);
  } finally {
    clearInterval(heartbeatTimer);
  }
  const heldAttempts = await createOpenRuns(fleet, cloud);

  const submittedAddresses = [...getAddresses(1, 8), ...getAddresses(10, 16), getAddress(20), getAddress(99)];
  const paths = [
    ...["config/orchestrator", "users", "tokens", "profiles/web", "profiles/reputation"],
    ...["validators", "probers", "status", "analytics?run_id=1", "registry?site=east", "events?limit=1000"],
    ...["", "/policies", "/decisions", "/escalations", "/defects", "/faults"].map((path) => `healing${path}`),
    ...[1, 2, 3, 4].flatMap((runId) => [`runs/${runId}`, `runs/${runId}/profile`]),
    ...submittedAddresses.flatMap((address) => [`ips/${address}`, `registry/${address}`]),
  ].map((path) => `/admin/${path}`);
  return {
    recorded_at: new Date().toISOString(),
    credentials: { admin_token: adminToken, ...credentials, validators, site },
    profile_keys: PROFILE_KEYS,
    cloud: {
      floating_ips: FLOATING_IPS,
      ports: ports.map(({ id, name, serverId, fixedIps }) => ({ id, name, serverId, fixedIps })),
      attachments: cloud.listAttachments(),
    },
    held_attempt_tokens: heldAttempts.map(({ token }) => token),
    responses: await recordResponses(admin, paths),
  };
}
