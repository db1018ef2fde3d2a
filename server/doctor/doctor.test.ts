import { expect, onTestFinished, test } from "vitest";
import { createClient } from "../../client/index.ts";
import { startTestEnvironment } from "../../lab/environment/environment.ts";
import { DNSBL_ZONE } from "../../lab/environment/external-services.ts";
import { waitFor, waitForRun } from "../../lab/environment/wait.ts";
import { getFreePort } from "../../lab/free-port.ts";
import { EXAMPLE_POLICY } from "../../shared/contracts/healing.ts";
import { DIAGNOSTICS } from "../../shared/diagnostics.ts";
import { raiseNotice } from "../scheduler/notices.ts";
import { createSuiteDirectory } from "../testing/suite-directory.ts";

const CONTROL_IP = "203.0.113.1";
const OTHER_IP = "203.0.113.2";
const { write } = createSuiteDirectory();
const EGRESS = { direction: "egress", ethertype: "IPv4", protocol: null };

/** An installation with no faults. The test makes the agents' calls. */
async function setUpHealthy({ prepareCloud = (_cloud) => {} } = {}) {
  const environment = await startTestEnvironment({ settings: { control_addresses: [CONTROL_IP] } });
  onTestFinished(environment.close);
  const { api, cloud } = environment;
  prepareCloud(cloud);
  cloud.addFloatingIps([CONTROL_IP, OTHER_IP]);
  const port = cloud.addPort({ fixedIps: ["10.0.0.1", "10.0.0.2", "10.0.0.3"] });
  const createAgentClient = ({ token }) => createClient({ server: environment.server.url, token }).agent;
  const v1 = createAgentClient(
    await api.validators.add.mutate({ id: "v1", port_id: port.id, fixed_ips: port.fixedIps.slice(1) }),
  );
  const sendHeartbeat = (overrides = {}) =>
    v1.heartbeat.mutate({ host_addresses: port.fixedIps, source_address: "10.0.0.1", ...overrides });
  await sendHeartbeat();
  await createAgentClient(await api.probers.add.mutate({ id: "far" })).heartbeat.mutate({});

  async function getLines() {
    const report = await api.doctor.run.query();
    expect(JSON.stringify(report.lines)).not.toMatch(/\{\w+\}/);
    return report.lines.map(({ level, code }) => `${level} ${code}`);
  }
  const getFaults = async () => (await getLines()).filter((line) => !line.startsWith("green"));
  const putProfile = (...checks) => api.profiles.put.mutate({ name: "own", checks });
  const runCommand = (command) => environment.server.context.writer.run(command);
  const configure = (changes) => api.settings.update.mutate(changes);
  return { ...environment, port, v1, sendHeartbeat, getLines, getFaults, putProfile, runCommand, configure };
}

test("a healthy installation is all green, and nothing is written to the cloud", async () => {
  const { cloud, external, putProfile, getLines } = await setUpHealthy();
  const writes = cloud.recordWrites();
  await putProfile(
    { id: "spam", kind: "dnsbl", zone: DNSBL_ZONE, resolver: external.resolver },
    { id: "drop", kind: "blocklist", file: write("drop.txt", "198.51.100.0/24\n") },
  );
  const codes = ["cloud", "validator", "echo", "agent", "zone", "file", "control"];
  expect(await getLines()).toEqual(codes.map((code) => `green ${code}_ok`));
  expect(writes).toEqual([]);
});

test("an unconfigured server reports every missing component", async () => {
  const environment = await startTestEnvironment({ settings: { echo_urls: [] }, server: { cloud: null } });
  onTestFinished(environment.close);
  const { level, lines } = await environment.api.doctor.run.query();
  expect([level, ...lines.map(({ code }) => code)]).toEqual([
    "red",
    "no_cloud",
    "no_validators",
    "no_echo",
    "no_sites",
    "no_control",
  ]);
});

const setRules = (env, ...securityRules) => Object.assign(env.cloud.neutron, { securityRules });
const buildIngress = (overrides) => ({
  direction: "ingress",
  ethertype: "IPv4",
  protocol: "tcp",
  ...overrides,
});
const failHealer = (env, mode) =>
  env.runCommand((tx) => {
    const approved = { version: 1, policy: { ...EXAMPLE_POLICY, mode, cloud: "typo" } };
    tx.healing.update({ approved, healer_error: "There is no such entry." });
  });
const getClosedEchoUrl = async () => `http://127.0.0.1:${await getFreePort()}/?key=secret`;

test.each([
  ["yellow project_shared", (env) => env.cloud.customerAttach(OTHER_IP)],
  ["yellow project_shared", (env) => env.cloud.addPort({ fixedIps: ["10.0.0.9"] })],
  ["red agent_never_seen", (env) => env.api.probers.add.mutate({ id: "new" })],
  [
    "red agent_silent",
    (env) => env.runCommand((tx) => tx.validators.update(tx.validators.require("v1"), { unreachable: true })),
  ],
  ["yellow agent_drained", (env) => env.api.validators.drain.mutate({ id: "v1" })],
  ["yellow agent_drained", (env) => env.api.probers.drain.mutate({ id: "far" })],
  [
    "yellow validator_self_check",
    (env) => env.runCommand((tx) => raiseNotice(tx, "validator_self_check", "v1", {})),
  ],
  [
    "yellow validator_self_check, yellow leaves_by_router",
    (env) =>
      env.runCommand((tx) =>
        raiseNotice(tx, "validator_self_check", "v1", { seen_address: env.cloud.sharedAddress }),
      ),
  ],
  ["yellow validator_check", (env) => env.runCommand((tx) => raiseNotice(tx, "validator_check", "v1", {}))],
  ["", (env) => env.runCommand((tx) => raiseNotice(tx, "validator_check", "v2", {}))],
  ["", (env) => env.runCommand((tx) => raiseNotice(tx, "check_unknown", "v1", {}))],
  ["red port_missing", (env) => env.cloud.network.ports.delete(env.port.id)],
  ["red port_moved", (env) => Object.assign(env.port, { serverId: "another" })],
  ["red port_disabled", (env) => Object.assign(env.port, { enabled: false })],
  ["red slot_not_on_port", (env) => env.port.fixedIps.pop()],
  ["red slot_not_on_host", (env) => env.sendHeartbeat({ host_addresses: ["10.0.0.1", "10.0.0.2"] })],
  ["yellow server_way_is_slot", (env) => env.sendHeartbeat({ source_address: "10.0.0.3" })],
  ["red no_router", (env) => Object.assign(env.port, { networkId: "isolated" })],
  [
    "red stray_floating_ip",
    (env) => env.cloud.customerAttach(OTHER_IP, { portId: env.port.id, fixedIp: "10.0.0.2" }),
  ],
  ["", (env) => env.cloud.customerAttach(OTHER_IP, { portId: env.port.id, fixedIp: "10.0.0.1" })],
  [
    "yellow attach_failing",
    (env) => env.runCommand((tx) => tx.slots.update(tx.slots.getAll()[0], { attach_failed: true })),
  ],
  [
    "red ingress_closed",
    (env) => setRules(env, EGRESS, buildIngress({ port_range_min: 22, port_range_max: 22 })),
  ],
  [
    "red ingress_closed",
    (env) =>
      setRules(env, EGRESS, buildIngress({ remote_group_id: "own" }), buildIngress({ ethertype: "IPv6" })),
  ],
  ["", (env) => setRules(env, EGRESS, buildIngress({ remote_address_group_id: "sites" }))],
  ["", (env) => setRules(env, { ...EGRESS, remote_address_group_id: "echoes" }, buildIngress())],
  [
    "red ingress_closed",
    (env) => setRules(env, EGRESS, buildIngress({ remote_address_group_id: "sites", protocol: "udp" })),
  ],
  [
    "",
    (env) =>
      setRules(env, EGRESS, buildIngress({ protocol: "6", port_range_min: 8000, port_range_max: 8080 })),
  ],
  [
    "yellow ingress_closed",
    (env) => setRules(env, EGRESS, buildIngress()) && env.putProfile({ id: "ping", kind: "inbound_icmp" }),
  ],
  ["red egress_closed", (env) => setRules(env, buildIngress())],
  ["red echo_down", async (env) => env.configure({ echo_urls: [await getClosedEchoUrl()] })],
  [
    "yellow echo_down",
    async (env) => env.configure({ echo_urls: [await getClosedEchoUrl(), env.external.echoUrl] }),
  ],
  [
    "red zone_unusable",
    (env) =>
      env.putProfile({
        id: "spam",
        kind: "dnsbl",
        zone: "gone.example.org",
        resolver: env.external.resolver,
      }),
  ],
  [
    "red file_unusable",
    (env) => env.putProfile({ id: "geo", kind: "geo", file: write("not.mmdb", "text"), countries: ["NL"] }),
  ],
  ["red healer_unusable", (env) => failHealer(env, "enforce")],
  ["yellow healer_unusable", (env) => failHealer(env, "observe")],
  ["red control_not_in_cloud", (env) => env.configure({ control_addresses: ["198.51.100.1"] })],
  ["yellow project_shared, red control_in_use", (env) => env.cloud.customerAttach(CONTROL_IP)],
  [
    "red control_unfit",
    async (env) => {
      await env.putProfile({ id: "drop", kind: "blocklist", file: write("control.txt", CONTROL_IP) });
      await waitForRun(
        env.api,
        (await env.api.runs.create.mutate({ addresses: [CONTROL_IP], profile: "own" })).id,
      );
    },
  ],
])("case %# reports: %s", async (expected, injectFault) => {
  const environment = await setUpHealthy();
  await injectFault(environment);
  expect((await environment.getFaults()).join(", ")).toBe(expected);
});

test.each([
  [["admin", "member"], "yellow credential_admin"],
  [["reader"], "red credential_read_only"],
])("a credential with the roles %j is flagged", async (roles, expected) => {
  const { getFaults } = await setUpHealthy({
    prepareCloud: ({ keystone }) => Object.assign(keystone, { roles }),
  });
  expect(await getFaults()).toEqual([expected]);
});

test("validator_ok is not reported when routers cannot be listed", async () => {
  const { cloud, getLines } = await setUpHealthy();
  const read = cloud.neutron.read.bind(cloud.neutron);
  cloud.neutron.read = (request) => (request.parts[0] === "routers" ? { status: 403 } : read(request));
  expect((await getLines()).slice(1, 3)).toEqual(["yellow cloud_partly_readable", "green agent_ok"]);
});

test("an address under test is not reported as orphaned or in use, but a failing release is reported", async () => {
  const { api, v1, getFaults, runCommand } = await setUpHealthy();
  await api.runs.create.mutate({ addresses: [CONTROL_IP], profile: "self-check" });
  await v1.claim.mutate({ slot: "10.0.0.2", wait_seconds: 10 });
  expect(await getFaults()).toEqual([]);
  await runCommand((tx) => tx.attempts.update(tx.attempts.getAll()[0], { release_error: "403" }));
  expect(await getFaults()).toEqual(["red release_failing"]);
});

test("a cloud outage is reported with its hold, and the other diagnostics still run", async () => {
  const { api, cloud, v1, getLines } = await setUpHealthy();
  await api.runs.create.mutate({ addresses: [OTHER_IP], profile: "self-check" });
  cloud.faults.api = "503";
  await v1.claim.mutate({ slot: "10.0.0.2" });
  await waitFor("the hold", async () => (await api.status.get.query()).hold);
  expect(await getLines()).toEqual([
    "red cloud_unreadable",
    "green agent_ok",
    "green echo_ok",
    "green agent_ok",
    "red queue_on_hold",
  ]);
});

test("English and Russian diagnostics have the same placeholders", () => {
  const getPlaceholders = (text) => (text.match(/\{\w+\}/g) ?? []).sort();
  for (const [en, ru] of Object.values(DIAGNOSTICS).flatMap(({ finding, remedy }) =>
    remedy ? [finding, remedy] : [finding],
  ))
    expect(getPlaceholders(ru), en).toEqual(getPlaceholders(en));
});
