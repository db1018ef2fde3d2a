/** `ipvet doctor` against real Keystone, Neutron and Nova. */
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { startTestEnvironment } from "../../lab/environment/environment.ts";
import { readDocumentedAccessRules } from "../../lab/openstack/documented-access-rules.ts";
import { createLabProject, type LabProject } from "../../lab/openstack/fixture.ts";

let lab: LabProject;

beforeAll(async () => {
  lab = await createLabProject({ addressCount: 1 });
  return lab.close;
});

async function startServerAs(name: string) {
  const cloud = lab.getCloudConfig(name);
  const environment = await startTestEnvironment({ server: { cloud } });
  onTestFinished(environment.close);
  const getAreaCodes = async (expectedArea: string) =>
    (await environment.api.doctor.run.query()).lines
      .filter(({ area }) => area === expectedArea)
      .map(({ code }) => code);
  return { ...environment, getAreaCodes };
}

test("with a member credential, finds the router and reports closed ingress and an orphaned attachment", async () => {
  const { validators, floating_ips } = lab.inventory;
  const { api, getAreaCodes } = await startServerAs("lab-appcred");
  for (const [index, { port_id }] of validators.entries())
    await api.validators.add.mutate({ id: `v${index}`, port_id });
  expect(await getAreaCodes("cloud")).toEqual(["cloud_ok"]);
  expect(await getAreaCodes("validator")).toEqual(["agent_never_seen", "agent_never_seen"]);

  await api.validators.remove.mutate({ id: "v1" });
  await api.probers.add.mutate({ id: "far" });
  const [{ port_id, fixed_ip }] = validators;
  await lab.member.callNetwork(`PUT /floatingips/${floating_ips[0].id}`, {
    floatingip: { port_id, fixed_ip_address: fixed_ip },
  });
  expect(await getAreaCodes("cloud")).toEqual(["cloud_ok", "project_shared"]);
  expect(await getAreaCodes("validator")).toEqual([
    "agent_never_seen",
    "ingress_closed",
    "stray_floating_ip",
  ]);
});

test("registration with a credential that Nova rejects suggests fleet add", async () => {
  const accessRules = [{ service: "network", method: "GET", path: "/v2.0/**" }];
  const { api } = await startServerAs(await lab.addApplicationCredential({ accessRules }));
  await expect(api.validators.register.mutate({ name: "*" })).rejects.toThrow(
    /Nova cannot be read.*fleet add/,
  );
});

test("ingress allowed by an address group is detected with the documented access rules", async () => {
  const { validators, security_group_id } = lab.inventory;
  const accessRules = readDocumentedAccessRules("For the server");
  const environment = await startServerAs(await lab.addApplicationCredential({ accessRules }));
  const { port_id } = validators[1];
  await environment.api.validators.add.mutate({ id: "v1", port_id });
  await environment.api.probers.add.mutate({ id: "far" });
  const getCodes = async () =>
    (await environment.api.doctor.run.query()).lines
      .filter(({ area }) => ["cloud", "validator"].includes(area))
      .map(({ code }) => code)
      .filter((code) => code !== "project_shared");
  expect(await getCodes()).toEqual(["cloud_ok", "agent_never_seen", "ingress_closed"]);

  const { address_group } = await lab.member.callNetwork("POST /address-groups", {
    address_group: { addresses: ["198.51.100.0/24"] },
  });
  await lab.member.callNetwork("POST /security-group-rules", {
    security_group_rule: {
      security_group_id,
      direction: "ingress",
      remote_address_group_id: address_group.id,
    },
  });
  expect(await getCodes()).toEqual(["cloud_ok", "agent_never_seen"]);
});

test("an admin's credential is flagged", async () => {
  expect(await (await startServerAs("lab-admin")).getAreaCodes("cloud")).toContain("credential_admin");
});
