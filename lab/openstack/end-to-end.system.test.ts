/** The built programs on Neutron with OVN and on Nova, with real traffic. */
import { beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { waitFor } from "../environment/wait.ts";
import { type Deployment, deployIpvet } from "./deployment.ts";
import { createLabProject, type LabProject } from "./fixture.ts";

const ADDRESS_COUNT = 30;

let lab: LabProject;
let ipvet: Deployment;

beforeAll(async () => {
  lab = await createLabProject({
    validatorCount: 3,
    fixedIpCount: 4,
    addressCount: ADDRESS_COUNT,
    admittedPort: 8080,
  });
  ipvet = await deployIpvet(lab, {
    control_addresses: [lab.inventory.floating_ips[0].address],
    // The dead address uses up every attempt, each for the whole timeout.
    self_check_max_attempts: 3,
    self_check_timeout_seconds: 10,
  });
  return lab.close;
});

beforeEach(({ onTestFailed }) => onTestFailed(() => console.error(ipvet.getLogs())));

/** Returns the project's floating IPs as the admin sees them, without the two fields that every write changes. */
async function readFloatingIps() {
  const query = `project_id=${lab.inventory.project_id}&sort_key=id&sort_dir=asc`;
  const { floatingips } = await lab.admin.callNetwork(`GET /floatingips?${query}`);
  return floatingips.map(({ revision_number: _revision, updated_at: _time, ...fields }) => fields);
}

async function createQosPolicy(shared: boolean): Promise<string> {
  const { policy } = await lab.admin.callNetwork("POST /qos/policies", { policy: { name: "limit", shared } });
  await lab.admin.callNetwork(`POST /qos/policies/${policy.id}/bandwidth_limit_rules`, {
    bandwidth_limit_rule: { max_kbps: 100_000 },
  });
  return policy.id;
}

/** Drops packets in the network outside the cloud, until the end of the test. */
async function addPacketFilter(rules: string[]) {
  const runNft = (command: string) => lab.runProgram("outside", ["nft", command]);
  await runNft(
    `table ip faults { chain output { type filter hook output priority 0; ${rules.join("; ")}; }; }`,
  );
  onTestFinished(async () => void (await runNft("delete table ip faults")));
}

test("fleet register finds each server's port, and keeps one fixed IP out of its slots", () => {
  expect(ipvet.registrations).toHaveLength(3);
  for (const { name, server_id, port_id, fixed_ips } of lab.inventory.validators) {
    const registration = ipvet.registrations.find(({ id }) => id === name);
    expect(registration).toMatchObject({ outcome: "new", server_id, port_id, slots: { length: 3 } });
    expect([registration.kept_ip, ...registration.slots].sort()).toEqual(fixed_ips.toSorted());
  }
});

test("doctor finds no fault", async () => {
  const output = await ipvet.runCommand("doctor");
  expect(output).toMatch(/^green +validator +validator-1, validator-2, validator-3:/m);
  expect(output).not.toMatch(/^(red|yellow) /m);
});

test("of 30 addresses only the filtered and the dead one fail, and every floating IP is left as it was", async () => {
  const floatingIps = lab.inventory.floating_ips;
  const addresses = floatingIps.map(({ address }) => address);
  const [filtered, dead] = [addresses[2], addresses[1]];
  await addPacketFilter([`ip daddr ${filtered} ct direction original drop`, `ip daddr ${dead} drop`]);

  const policyIds = [await createQosPolicy(true), await createQosPolicy(false)];
  for (const [index, { id }] of floatingIps.slice(0, 6).entries()) {
    const floatingip = { qos_policy_id: policyIds[index % 2], description: `reserved ${index}` };
    await lab.admin.callNetwork(`PUT /floatingips/${id}`, { floatingip });
    await lab.member.callNetwork(`PUT /floatingips/${id}/tags`, { tags: [`tag-${index}`] });
  }
  const before = await readFloatingIps();
  expect(
    before.filter(({ qos_policy_id, description, tags }) => qos_policy_id && description && tags[0]),
  ).toHaveLength(6);

  const { id } = await ipvet.callApi("POST /admin/runs", { addresses, profile: "general" });
  const isDone = async () => (await ipvet.callApi(`GET /admin/runs/${id}`)).state === "done";
  await waitFor(`run ${id} to finish`, isDone, { timeoutMs: 500_000, intervalMs: 1000 });

  const { items } = await ipvet.callApi(`GET /admin/ips?run_id=${id}`);
  expect(
    Object.fromEntries(
      items.map(({ address, result, reason }) => [
        address,
        result === "pass" ? result : `${result} ${reason}`,
      ]),
    ),
  ).toEqual({
    ...Object.fromEntries(addresses.map((address) => [address, "pass"])),
    [filtered]: "fail inbound_timeout",
    [dead]: "fail self_check_ceiling",
  });
  expect(await readFloatingIps()).toEqual(before);
  expect(addresses.flatMap(lab.readDnsCalls)).toEqual([]);
  expect((await ipvet.callApi("GET /admin/status")).notices).toEqual([]);

  const attempts = [];
  for (const address of addresses)
    attempts.push(...(await ipvet.callApi(`GET /admin/registry/${address}`)).cycles[0].attempts);
  for (const { name } of lab.inventory.validators) {
    const own = attempts.filter(({ validator_id }) => validator_id === name);
    const countOpenAt = (time: string) =>
      own.filter(({ attached_at, closed_at }) => attached_at <= time && time < closed_at).length;
    expect(
      Math.max(...own.map(({ attached_at }) => countOpenAt(attached_at))),
      `concurrent attempts on ${name}`,
    ).toBeGreaterThan(1);
  }
});
