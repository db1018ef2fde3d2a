import { beforeAll, expect, onTestFinished, test } from "vitest";
import { logIn } from "../../../lab/openstack/api-client.ts";
import { readDocumentedAccessRules } from "../../../lab/openstack/documented-access-rules.ts";
import { createLabProject, type LabProject } from "../../../lab/openstack/fixture.ts";
import { systemClock } from "../../../shared/clock.ts";
import { createNeutron } from "./neutron.ts";
import { describeContract, loadSiteConfig, type Site } from "./testing/contract.ts";

let lab: LabProject;
let site: Site;

function connect(config) {
  const cloud = createNeutron(config, { clock: systemClock, random: Math.random });
  onTestFinished(() => cloud.close());
  return cloud;
}

/** Creates a credential with the access rules that docs/OPENSTACK.md shows under `heading`. */
async function createDocumentedCredential(heading: string) {
  const accessRules = readDocumentedAccessRules(heading);
  const config = loadSiteConfig(site, await lab.addApplicationCredential({ accessRules }));
  return { cloud: connect(config), client: await logIn(lab.inventory, config.credential) };
}

beforeAll(async () => {
  lab = await createLabProject();
  const { inventory } = lab;
  const { network_id, subnet_id } = inventory;
  const { port } = await lab.member.callNetwork("POST /ports", {
    port: { network_id, fixed_ips: [{ subnet_id }, { subnet_id }] },
  });
  site = {
    cloudsFile: lab.cloudsFile,
    addresses: inventory.floating_ips.map(({ address }) => address),
    slots: inventory.validators.map((v) => ({
      portId: v.port_id,
      fixedIp: v.fixed_ip,
      serverId: v.server_id,
    })),
    sharedAddress: inventory.router_snat_address,
    twoIpPort: { id: port.id, fixedIps: port.fixed_ips.map(({ ip_address }) => ip_address) },
  };
  return lab.close;
});

describeContract("the real Keystone and Neutron", () => site);

test("the server's documented access rules allow all of its calls, and no deletion", async () => {
  const { cloud, client } = await createDocumentedCredential("For the server");
  const [slot] = site.slots;
  await cloud.ping();
  const { floatingIp } = await cloud.attach(await cloud.findFloatingIp(site.addresses[0]), slot);
  const attached = await cloud.listFloatingIps({ portIds: [slot.portId] });
  // OVN's status update increments the revision again.
  expect(attached).toEqual([{ ...floatingIp, status: "ACTIVE", revision: floatingIp.revision + 1 }]);
  await cloud.detach(attached[0]);
  expect(await cloud.listPorts()).toContainEqual(await cloud.getPort(slot.portId));
  expect(await cloud.listRouters()).toHaveLength(1);
  expect(await cloud.listSecurityGroups()).toHaveLength(1);
  await expect(client.callNetwork(`DELETE /floatingips/${floatingIp.id}`)).rejects.toMatchObject({
    status: 401,
  });
});

test("the healer's documented access rules log in, and give no access to Neutron", async () => {
  const { cloud } = await createDocumentedCredential("For the healer");
  expect((await cloud.getIdentity()).projectName).toBe("lab");
  await expect(cloud.ping()).rejects.toMatchObject({ failure: "refused", details: { status: 401 } });
});

test("an admin of another project does not see this project's addresses", async () => {
  const cloud = connect(loadSiteConfig(site, "lab-admin"));
  expect((await cloud.getIdentity()).roles).toContain("admin");
  expect(await cloud.findFloatingIp(site.addresses[0])).toBeNull();
  expect(await cloud.listFloatingIps()).toEqual([]);
});
