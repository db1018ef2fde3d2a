/** The Neutron behaviour that ipvet must handle, verified against the OVN lab. */
import { beforeAll, expect, test } from "vitest";
import { logIn } from "./api-client.ts";
import { createLabProject, type LabProject } from "./fixture.ts";

let lab: LabProject;

beforeAll(async () => {
  lab = await createLabProject({ validatorCount: 1, addressCount: 1, hasNewDefaults: true });
  return lab.close;
});

async function createFloatingIp(fields = {}, client = lab.member) {
  const { external_network_id, project_id } = lab.inventory;
  const body = { floatingip: { floating_network_id: external_network_id, project_id, ...fields } };
  return (await client.callNetwork("POST /floatingips", body)).floatingip;
}

async function createPort(fields = {}) {
  const body = { port: { network_id: lab.inventory.network_id, ...fields } };
  return (await lab.member.callNetwork("POST /ports", body)).port;
}

const updateFloatingIp = async (id: string, floatingip: object) =>
  (await lab.member.callNetwork(`PUT /floatingips/${id}`, { floatingip })).floatingip;

const readPolicyId = async (id: string) =>
  (await lab.admin.callNetwork(`GET /floatingips/${id}`)).floatingip.qos_policy_id;

test.each([true, false])(
  "a member's update keeps the admin's QoS policy (shared: %s) only if it repeats qos_policy_id",
  async (shared) => {
    const { policy } = await lab.admin.callNetwork("POST /qos/policies", {
      policy: { name: "limit", shared },
    });
    const { id } = await createFloatingIp({ qos_policy_id: policy.id }, lab.admin);
    await updateFloatingIp(id, { port_id: (await createPort()).id, qos_policy_id: policy.id });
    expect(await readPolicyId(id)).toBe(policy.id);
    await updateFloatingIp(id, { port_id: null });
    expect(await readPolicyId(id)).toBeNull();
  },
);

test("Nova sets the dns_name of a server's port", async () => {
  const [{ port_id, name }] = lab.inventory.validators;
  expect((await lab.member.callNetwork(`GET /ports/${port_id}`)).port.dns_name).toBe(name);
});

test("a port's dns_name publishes records on attach and deletes them on detach", async () => {
  const dns_domain = "example.org.";
  await lab.member.callNetwork(`PUT /networks/${lab.inventory.network_id}`, { network: { dns_domain } });
  const { id, floating_ip_address } = await createFloatingIp();
  await updateFloatingIp(id, { port_id: (await createPort({ dns_name: "named" })).id });
  await updateFloatingIp(id, { port_id: null });
  expect(lab.readDnsCalls(floating_ip_address)).toMatchObject([
    { operation: "create", dns_name: "named", dns_domain },
    { operation: "delete", dns_name: "named", dns_domain },
  ]);
});

test("a security group rule can refer to an address group", async () => {
  const { address_group } = await lab.member.callNetwork("POST /address-groups", {
    address_group: { name: "sites", addresses: ["198.51.100.1/32"] },
  });
  const rule = {
    security_group_id: lab.inventory.security_group_id,
    direction: "ingress",
    remote_address_group_id: address_group.id,
  };
  expect(
    await lab.member.callNetwork("POST /security-group-rules", { security_group_rule: rule }),
  ).toMatchObject({
    security_group_rule: rule,
  });
});

test("an address of the unrouted network cannot be attached to a validator", async () => {
  const { id } = await createFloatingIp({ floating_network_id: lab.inventory.unrouted_network_id });
  await expect(updateFloatingIp(id, { port_id: lab.inventory.validators[0].port_id })).rejects.toMatchObject({
    status: 404,
    body: expect.stringContaining("ExternalGatewayForFloatingIPNotFound"),
  });
});

test.each([
  [["member"], 0],
  [["member", "reader"], 1],
])(
  "with enforce_new_defaults, a credential with the roles %o lists %i floating IPs",
  async (roles, expectedCount) => {
    const { inventory } = lab;
    const { credential } = lab.getCloudConfig(await lab.addApplicationCredential({ roles }));
    const client = await logIn({ ...inventory, network_url: inventory.new_defaults_network_url }, credential);
    const { floatingips } = await client.callNetwork(`GET /floatingips?id=${inventory.floating_ips[0].id}`);
    expect(floatingips).toHaveLength(expectedCount);
  },
);
