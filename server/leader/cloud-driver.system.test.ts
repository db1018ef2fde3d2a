/** The driver on real Neutron, for addresses that must not or cannot be attached. */
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { createClient } from "../../client/index.ts";
import { startTestEnvironment } from "../../lab/environment/environment.ts";
import { waitFor } from "../../lab/environment/wait.ts";
import { readDocumentedAccessRules } from "../../lab/openstack/documented-access-rules.ts";
import { createLabProject, type LabProject } from "../../lab/openstack/fixture.ts";

let lab: LabProject;

beforeAll(async () => {
  lab = await createLabProject({ validatorCount: 1, addressCount: 2, hasNewDefaults: true });
  return lab.close;
});

async function startServer(credentialOptions) {
  const cloud = lab.getCloudConfig(await lab.addApplicationCredential(credentialOptions));
  const environment = await startTestEnvironment({ server: { cloud } });
  onTestFinished(environment.close);
  const { api } = environment;
  const addValidator = async () => {
    const { token } = await api.validators.add.mutate({
      id: "v1",
      port_id: lab.inventory.validators[0].port_id,
    });
    const { agent } = createClient({ server: environment.server.url, token });
    /** Passes every attempt until `isDone`. */
    return (isDone) =>
      waitFor("the validator's attempts to finish", async () => {
        const { attempt } = await agent.claim.mutate({ wait_seconds: 1 });
        if (attempt) {
          const report = { token: attempt.token, seen_address: attempt.address };
          await agent.selfCheck.mutate(report);
          await agent.result.mutate({ ...report, checks: [] });
        }
        return isDone();
      });
  };
  const submitAddress = async (address) => {
    await api.runs.create.mutate({ addresses: [address], profile: "self-check" });
    return async () => (await api.ips.get.query({ ip: address })).reason;
  };
  return { api, addValidator, submitAddress };
}

test("an address of an external network without a router is skipped", async () => {
  const { floatingip } = await lab.member.callNetwork("POST /floatingips", {
    floatingip: { floating_network_id: lab.inventory.unrouted_network_id },
  });
  const { addValidator, submitAddress } = await startServer({});
  const runValidator = await addValidator();
  expect(await runValidator(await submitAddress(floatingip.floating_ip_address))).toBe("network_unreachable");
});

test("under the new default policy, the error names the missing reader role", async () => {
  const cloudOptions = { network_endpoint_override: lab.inventory.new_defaults_network_url };
  const { api, addValidator } = await startServer({ roles: ["member"], cloudOptions });
  await expect(addValidator()).rejects.toThrow("--role reader");
  await expect(api.lists.fromCloud.query()).rejects.toThrow("--role reader");
});

test("a port with a dns_name is rejected if the credential cannot read networks", async () => {
  const accessRules = readDocumentedAccessRules("For the server").filter(
    ({ path }) => !path.includes("networks"),
  );
  const { addValidator } = await startServer({ accessRules });
  await expect(addValidator()).rejects.toThrow("allow GET /v2.0/networks/*");
});

test("adding a dns_domain blocks the slot without changing DNS records, until the port's dns_name is cleared", async () => {
  const { network_id, floating_ips, validators } = lab.inventory;
  const { api, addValidator, submitAddress } = await startServer({
    accessRules: readDocumentedAccessRules("For the server"),
  });
  const runValidator = await addValidator();
  await lab.member.callNetwork(`PUT /networks/${network_id}`, { network: { dns_domain: "example.org." } });
  const [{ address }] = floating_ips;
  const getReason = await submitAddress(address);
  const getBlockedStatus = async () => (await api.validators.list.query({})).items[0].slots[0].blocked;
  expect(await runValidator(getBlockedStatus)).toMatchObject({ reason: "port_unusable" });

  await lab.member.callNetwork(`PUT /ports/${validators[0].port_id}`, { port: { dns_name: "" } });
  expect(await runValidator(getReason)).toBe("passed");
  expect(lab.readDnsCalls(address)).toEqual([]);
});
