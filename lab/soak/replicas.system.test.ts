/** Three built servers on one PostgreSQL, behind nginx with the configuration that ships. The test acts as the agents. */
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Agent, fetch } from "undici";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { createClient } from "../../client/index.ts";
import { systemClock } from "../../shared/clock.ts";
import { SimulatedCloud } from "../cloud/simulated-cloud.ts";
import { waitFor } from "../environment/wait.ts";
import { Cluster } from "./cluster.ts";

const directory = mkdtempSync(join(tmpdir(), "ipvet-replicas-"));
const cloud = new SimulatedCloud({ clock: systemClock, random: Math.random });
const settings = { echo_urls: ["http://127.0.0.1:9/"], lease_seconds: 600, heartbeat_timeout_seconds: 600 };
const cluster = new Cluster({ form: "replicas", cloud, settings, directory, disk: directory });
const addresses = Array.from({ length: 100 }, (_, index) => `203.0.113.${index + 1}`);
const ADMIN = { name: "ann", password: "a long enough password" };
let validator = "";
let site = "";

const connectTo = ({ url }, token = cluster.token) => createClient({ server: url, token });
const post = (url, body, headers, options) =>
  fetch(url, {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "content-type": "application/json", ...headers },
    ...options,
  });
const getStatusCode = async ({ url }, headers) => (await fetch(`${url}/admin/status`, { headers })).status;
const queryEachServer = (query) => Promise.all([...cluster.servers, cluster].map(query));
const listFollowers = async () => {
  const leader = await cluster.waitForLeader();
  return cluster.servers.filter((server) => server !== leader);
};

async function submitAddress(server, profile = "self-check") {
  const address = addresses.shift();
  await connectTo(server).runs.create.mutate({ addresses: [address], profile });
  return address;
}

const claimAttempt = async (server) =>
  (await connectTo(server, validator).agent.claim.mutate({ wait_seconds: 60 })).attempt;

async function passAttempt(server, { token, address }) {
  const { agent } = connectTo(server, validator);
  await agent.selfCheck.mutate({ token, seen_address: address });
  await agent.result.mutate({ token, seen_address: address });
}

const waitForResult = (server, ip) =>
  waitFor(`a result for ${ip}`, async () => (await connectTo(server).ips.get.query({ ip })).result);

function recordCalls() {
  const calls = [];
  const record = ({ name }, { method }) => calls.push({ name, method });
  cluster.on("call", record);
  onTestFinished(() => void cluster.off("call", record));
  return calls;
}

beforeAll(async () => {
  // PostgreSQL runs as another user.
  chmodSync(directory, 0o755);
  cloud.addFloatingIps(addresses);
  await cluster.start();
  const { api } = cluster;
  const port = cloud.addPort({ name: "v1", fixedIps: ["192.0.2.11"] });
  validator = (await api.validators.add.mutate({ id: "v1", port_id: port.id })).token;
  site = (await api.probers.add.mutate({ id: "east" })).token;
  await api.users.put.mutate({ ...ADMIN, role: "admin" });
});

afterAll(async () => {
  await cluster.close();
  rmSync(directory, { recursive: true });
  expect(cluster.servers.flatMap(({ crashes }) => crashes)).toEqual([]);
});

test("a session created through the proxy is valid on every replica, and logging out invalidates it on all", async () => {
  const { url, ca } = cluster.nginx.tls;
  const overTls = { dispatcher: new Agent({ connect: { ca } }) };
  const login = await post(`${url}/trpc/auth.logIn`, ADMIN, { origin: url }, overTls);
  expect(login.headers.get("set-cookie")).toMatch(/HttpOnly; Secure/);
  const [cookie] = login.headers.get("set-cookie").split(";");
  expect(await queryEachServer((server) => getStatusCode(server, { cookie }))).toEqual([200, 200, 200, 200]);

  const logOut = async (origin) =>
    (await post(`${url}/trpc/auth.logOut`, {}, { origin, cookie }, overTls)).status;
  expect([await logOut("https://other.example.org"), await logOut(url)]).toEqual([403, 200]);
  expect(await queryEachServer((server) => getStatusCode(server, { cookie }))).toEqual([401, 401, 401, 401]);
});

test("every replica rejects a revoked token, including one that was paused during the revocation", async () => {
  const [paused, other] = await listFollowers();
  const { id, token } = await connectTo(other).tokens.create.mutate({ name: "script", role: "viewer" });
  const headers = { authorization: `Bearer ${token}` };
  expect(await queryEachServer((server) => getStatusCode(server, headers))).toEqual([200, 200, 200, 200]);

  paused.pause();
  await connectTo(other).tokens.revoke.mutate({ id });
  const waiting = getStatusCode(paused, headers);
  expect(await getStatusCode(other, headers)).toBe(401);
  paused.resume();
  expect(await waiting).toBe(401);
});

test("each step of an attempt may go to another replica, long polls return, and only the leader calls the cloud", async () => {
  const leader = await cluster.waitForLeader();
  const calls = recordCalls();
  const checks = [{ id: "in", kind: "inbound_tcp", port: 8080 }];
  await cluster.api.profiles.put.mutate({ name: "inbound", checks });
  const getLastSeenAt = async () => (await cluster.api.validators.list.query({})).items[0].last_seen_at;
  const endpoints = [...cluster.servers, cluster];

  for (const offset of endpoints.keys()) {
    const [first, second, third, fourth] = [...endpoints.slice(offset), ...endpoints];
    await connectTo(fourth, site).agent.heartbeat.mutate({});
    const probing = connectTo(third, site).agent.probeClaim.mutate({ wait_seconds: 60 });
    const before = await getLastSeenAt();
    const claiming = claimAttempt(first);
    await waitFor("the claim to be waiting", async () => (await getLastSeenAt()) !== before);

    const address = await submitAddress(second, "inbound");
    const { token } = await claiming;
    await connectTo(second, validator).agent.selfCheck.mutate({ token, seen_address: address });
    const sitesDone = connectTo(first, validator).agent.inboundWait.mutate({ token, wait_seconds: 60 });
    expect((await probing).attempt).toMatchObject({ token, address });
    await connectTo(fourth, site).agent.probeResult.mutate({ token, checks: [{ id: "in", status: "pass" }] });
    expect(await sitesDone).toEqual({ done: true });
    await connectTo(third, validator).agent.result.mutate({ token, seen_address: address });
    expect(await waitForResult(fourth, address)).toBe("pass");
  }
  expect(new Set(calls.map(({ name }) => name))).toEqual(new Set([leader.name]));
});

test("live updates come from every replica, and through the proxy, whichever one made the change", async () => {
  const streams = await queryEachServer((server) => {
    const revisions = [];
    const onData = ({ revision }) => revisions.push(revision);
    onTestFinished(connectTo(server).status.live.subscribe(undefined, { onData }).unsubscribe);
    return revisions;
  });
  const waitForUpdates = (count) =>
    waitFor("an update", async () => streams.every(({ length }) => length > count));
  await waitForUpdates(0);
  for (const [index, server] of cluster.servers.entries()) {
    await connectTo(server).tokens.create.mutate({ name: server.name, role: "viewer" });
    await waitForUpdates(index + 1);
  }
  expect(new Set(streams.map((revisions) => revisions.at(-1))).size).toBe(1);
});

test("the proxy accepts a list of the maximum size", async () => {
  const line = `# ${"x".repeat(1021)}\n`;
  const file = Buffer.from(`${line.repeat(65_535)}198.51.100.0/24\n`);
  const headers = { authorization: `Bearer ${cluster.token}`, "content-type": "application/octet-stream" };
  const response = await fetch(`${cluster.url}/admin/lists/preview`, { method: "POST", headers, body: file });
  expect(await response.json()).toMatchObject({ count: 256 });
});

test("when the leader is killed, another finishes its attempt, and no request through the proxy fails", async () => {
  const address = await submitAddress(cluster);
  const attempt = await claimAttempt(cluster);
  const leader = await cluster.waitForLeader();
  await leader.kill();
  await passAttempt(cluster, attempt);
  expect([await waitForResult(cluster, address), cloud.getAttachedSlot(address)]).toEqual(["pass", null]);
  leader.start();
  await cluster.waitUntilReady();
});

test("a leader that is paused between its read and its write is replaced, and then sends no write", async () => {
  const leader = await cluster.waitForLeader();
  const [other] = await listFollowers();
  const address = await submitAddress(other);
  const attempt = await claimAttempt(other);

  // The response to this read, which would lead to a detach, stays in the paused leader's socket buffer.
  const pauseAtRead = (server, { url }) => {
    if (server !== leader || !url.includes(`floating_ip_address=${address}`)) return;
    cluster.off("call", pauseAtRead);
    leader.pause();
  };
  cluster.on("call", pauseAtRead);
  const calls = recordCalls();
  await passAttempt(other, attempt);
  expect(await waitForResult(other, address)).toBe("pass");
  const successor = await cluster.waitForLeader(leader);
  const customer = cloud.customerAttach(address);

  leader.resume();
  const next = await submitAddress(leader);
  await passAttempt(leader, await claimAttempt(leader));
  expect(await waitForResult(leader, next)).toBe("pass");
  const writers = calls.filter(({ method }) => method === "PUT").map(({ name }) => name);
  expect(writers).toEqual([successor.name, successor.name, successor.name]);
  expect(cloud.getAttachedSlot(address)).toEqual(customer);
});
