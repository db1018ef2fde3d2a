/** The built programs, in network namespaces, on the real Keystone and Neutron and behind the kernel's NAT. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { loadCloudConfig } from "../../server/providers/openstack/config.ts";
import { createSuiteDirectory } from "../../server/testing/suite-directory.ts";
import { createSelfSignedCertificate } from "../certificate.ts";
import { waitFor } from "../environment/wait.ts";
import { startNamespaces } from "./namespaces.ts";

const OUTSIDE = "198.51.100.1";
const SERVER = `https://${OUTSIDE}:8443`;
const ADMIN_TOKEN = "admin-token-for-the-nat-lab";
const IPVET = [process.execPath, resolve("dist/ipvet.js")];

const { directory, write } = createSuiteDirectory();
const cert = join(directory, "cert.pem");
const cloudEnv = { OS_CLIENT_CONFIG_FILE: join(directory, "clouds.yaml"), OS_CLOUD: "lab" };
const programs = {};
let lab = null;
let inventory = null;
let keystoneToken = "";
let customerIp = null;
let blocked = "";
let passingAddresses = [];

const runCurl = (...args) =>
  lab.run("outside", "curl", "-sS", "--fail-with-body", "--max-time", "60", ...args);
const runNft = (host, command) => lab.run(host, "nft", "--json", command);

async function sendRequest(base, header, route, body) {
  const [method, path] = route.split(" ");
  const json = body ? ["--json", JSON.stringify(body)] : [];
  return JSON.parse(await runCurl("--cacert", cert, "-H", header, "-X", method, ...json, base + path));
}
const callApi = (route, body?) => sendRequest(SERVER, `authorization: Bearer ${ADMIN_TOKEN}`, route, body);
/** Calls Neutron with curl, independently of the client under test. */
const callNeutron = (route, body?) =>
  sendRequest(`${inventory.network_url}/v2.0`, `x-auth-token: ${keystoneToken}`, route, body);

async function addPort(name, count) {
  const { network_id, subnet_id } = inventory;
  const fields = { name, network_id, device_owner: "compute:nova", device_id: crypto.randomUUID() };
  const { port } = await callNeutron("POST /ports", {
    port: { ...fields, fixed_ips: Array(count).fill({ subnet_id }) },
  });
  return { id: port.id, fixedIps: port.fixed_ips.map(({ ip_address }) => ip_address) };
}

async function startAgent(host, { id, token }, ...args) {
  const env = { IPVET_SERVER: SERVER, IPVET_TOKEN: token, NODE_EXTRA_CA_CERTS: cert };
  programs[id] = lab.start(host, [...IPVET, ...args], env);
  await programs[id].waitForLog("connected");
}

async function addValidator(id, portId, fixedIps) {
  await lab.addHost(id, fixedIps);
  await startAgent(id, await callApi("POST /admin/validators", { id, port_id: portId }), "validator");
}

/** Resolves with the queue's rows by address. */
async function runAddresses(addresses) {
  const { id } = await callApi("POST /admin/runs", { addresses, profile: "general" });
  const isDone = async () => (await callApi(`GET /admin/runs/${id}`)).state === "done";
  await waitFor("the run to end", isDone, { timeoutMs: 400_000 });
  const { items } = await callApi(`GET /admin/ips?run_id=${id}`);
  return Object.fromEntries(items.map((row) => [row.address, row]));
}

const listAttached = async () =>
  (await callNeutron("GET /floatingips")).floatingips.filter(({ port_id }) => port_id);

beforeAll(async () => {
  lab = await startNamespaces();
  await lab.run(
    "outside",
    resolve("lab/openstack-lab"),
    "up",
    directory,
    "--validators",
    "3",
    "--addresses",
    "20",
  );
  inventory = JSON.parse(readFileSync(join(directory, "inventory.json"), "utf8"));
  const { user, password, project } = loadCloudConfig(cloudEnv).credential;
  const auth = {
    identity: { methods: ["password"], password: { user: { ...user, password } } },
    scope: { project },
  };
  const login = await runCurl("-i", "--json", JSON.stringify({ auth }), `${inventory.auth_url}/auth/tokens`);
  keystoneToken = /^x-subject-token: (\S+)/im.exec(login)[1];

  createSelfSignedCertificate(directory, `IP:${OUTSIDE}`);

  const customerPort = await addPort("customer", 1);
  ({ floatingip: customerIp } = await callNeutron(`PUT /floatingips/${inventory.floating_ips[4].id}`, {
    floatingip: { port_id: customerPort.id },
  }));
  const addresses = inventory.floating_ips.map(({ address }) => address);
  blocked = addresses[7];
  passingAddresses = addresses.filter(
    (address) => ![blocked, customerIp.floating_ip_address].includes(address),
  );
  await runNft("router", `add element ip fip blocked { ${blocked} }`);
  await runNft("router", `add element ip fip shared_only { ${inventory.validators[0].fixed_ip} }`);
  await runNft(
    "outside",
    `table ip watch {
      set callers { type ipv4_addr; flags dynamic; }
      chain calls { type filter hook input priority 0; tcp dport 8443 add @callers { ip saddr }; }
    }`,
  );
  const l3Agent = [
    process.execPath,
    "--import",
    "tsx",
    resolve("lab/nat/l3-agent.ts"),
    inventory.router_snat_address,
  ];
  await lab.start("outside", l3Agent, cloudEnv).waitForLog("following Neutron");

  const config = {
    host: OUTSIDE,
    port: 8443,
    tls: { cert, key: "key.pem" },
    orchestrator: { echo_urls: [`http://${OUTSIDE}:8081/`], self_check_timeout_seconds: 10 },
  };
  const serve = [...IPVET, "serve", "--config", write("ipvet.yaml", JSON.stringify(config))];
  programs.server = lab.start("outside", serve, { ...cloudEnv, IPVET_ADMIN_TOKEN: ADMIN_TOKEN });
  await programs.server.waitForLog("Listening");
  await startAgent(
    "outside",
    await callApi("POST /admin/probers", { id: "site" }),
    "prober",
    "--echo-port",
    "8081",
  );
  for (const [index, { port_id, fixed_ip }] of inventory.validators.entries())
    await addValidator(`v${index + 1}`, port_id, [fixed_ip]);
});

beforeEach(({ onTestFailed }) =>
  onTestFailed(() => {
    for (const [name, program] of Object.entries(programs)) console.error(`--- ${name}\n${program.getLog()}`);
  }),
);

afterAll(async () => {
  await lab?.close();
  execFileSync(resolve("lab/openstack-lab"), ["down", directory]);
});

test("Keystone's database is in WAL mode, so that an open read does not make a write fail", () => {
  // Byte 18 of an SQLite file is 2 in WAL mode.
  expect(readFileSync(join(directory, "state/keystone.db"))[18]).toBe(2);
});

test("with one validator on the shared address, only the blocked address fails and the customer's is unchanged", async () => {
  const rows = await runAddresses(inventory.floating_ips.map(({ address }) => address));

  expect(passingAddresses.map((address) => rows[address].result)).toEqual(Array(18).fill("pass"));
  expect(rows[blocked]).toMatchObject({ result: "fail", reason: "inbound_timeout" });
  expect(rows[customerIp.floating_ip_address]).toMatchObject({ result: "skipped", reason: "in_use" });
  // The customer's floating IP is unchanged, including its revision.
  expect(await listAttached()).toEqual([customerIp]);

  expect(new Set(Object.values(rows).flatMap((row) => row.self_check_failed_on))).toEqual(new Set(["v1"]));
  expect((await callApi("GET /admin/status")).notices).toMatchObject([
    { kind: "validator_self_check", subject: "v1" },
  ]);
  const { address } = Object.values(rows).find((row) => row.sc_failures > 0);
  const { self_check_failures } = await callApi(`GET /admin/registry/${address}`);
  expect(self_check_failures[0].seen_address).toBe(inventory.router_snat_address);

  // The agents' API connections used each address and were reset at its detach, without causing a retry.
  const { nftables } = JSON.parse(await runNft("outside", "list set ip watch callers"));
  expect(nftables.at(-1).set.elem).toEqual(expect.arrayContaining(passingAddresses));
  expect(Object.values(rows).filter((row) => row.retry_count > 0)).toEqual([]);
});

test("a validator with three slots checks addresses concurrently, each with its own source address", async () => {
  for (const id of ["v1", "v2", "v3"]) await callApi(`POST /admin/validators/${id}/drain`, {});
  const { id, fixedIps } = await addPort("v4", 3);
  await addValidator("v4", id, fixedIps);

  const addresses = passingAddresses.slice(0, 9);
  const rows = await runAddresses(addresses);
  const attempts = [];
  for (const address of addresses) {
    expect(rows[address]).toMatchObject({ result: "pass", sc_failures: 0, retry_count: 0 });
    const [attempt] = (await callApi(`GET /admin/registry/${address}`)).cycles[0].attempts;
    expect(attempt).toMatchObject({ validator_id: "v4", seen_address: address });
    attempts.push(attempt);
  }
  expect(new Set(attempts.map(({ fixed_ip }) => fixed_ip))).toEqual(new Set(fixedIps));
  const getAttemptsAt = (time) =>
    attempts.filter(({ attached_at, closed_at }) => attached_at <= time && time < closed_at);
  expect(Math.max(...attempts.map(({ attached_at }) => getAttemptsAt(attached_at).length))).toBeGreaterThan(
    1,
  );
  expect(await listAttached()).toEqual([customerIp]);
});

test("an agent that does not trust the server's certificate does not connect, and logs the cause", async () => {
  const { token } = await callApi("POST /admin/probers", { id: "wary" });
  programs.wary = lab.start("outside", [...IPVET, "prober"], { IPVET_SERVER: SERVER, IPVET_TOKEN: token });
  await programs.wary.waitForLog("certificate");
  expect((await callApi("GET /admin/probers")).items).toContainEqual(
    expect.objectContaining({ id: "wary", last_seen_at: null }),
  );
});

test("every process stops cleanly on SIGTERM, the server first, with long polls open", async () => {
  for (const [name, program] of Object.entries(programs)) {
    expect(await program.stop(), name).toBe(0);
    expect(program.getLog(), name).not.toContain('"level":"error"');
  }
});
