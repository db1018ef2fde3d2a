import { expect, test } from "vitest";
import { getIp, startHarness } from "../testing/harness.ts";

async function setUp() {
  const harness = await startHarness({ validators: 0 });
  const { cloud } = harness;
  const addVm = (name, ports, tags = []) => {
    const { id } = cloud.addServer({ name, tags });
    return ports.map((fixedIps, index) =>
      cloud.addPort({ serverId: id, fixedIps, ...(index && { networkId: "second" }) }),
    );
  };
  const registerFleet = async (search) =>
    (await harness.call("POST /admin/fleet/register", search)).validators;
  return { harness, vm: addVm, register: registerFleet };
}

test("VMs are registered by name or tag, idempotently", async () => {
  const { harness, vm: addVm, register: registerFleet } = await setUp();
  addVm("val-1", [["192.0.2.11"]], ["ipvet"]);
  addVm("val-2", [["192.0.2.21", "192.0.2.22", "192.0.2.23"]]);
  addVm("database", [["192.0.2.31"]]);

  expect(await registerFleet({ name: "val-*", all_slots: true, dry_run: true })).toMatchObject([
    { outcome: "new", token: null },
    { slots: ["192.0.2.21", "192.0.2.22", "192.0.2.23"], kept_ip: null },
  ]);
  expect((await harness.getStatus()).validators.total).toBe(0);

  const [{ token }] = await registerFleet({ tag: "ipvet" });
  expect(await registerFleet({ name: "val-*" })).toMatchObject([
    { id: "val-1", outcome: "known", token: null, slots: ["192.0.2.11"] },
    { id: "val-2", outcome: "new", slots: ["192.0.2.22", "192.0.2.23"], kept_ip: "192.0.2.21" },
  ]);
  expect((await harness.request("POST /agent/v1/heartbeat", {}, token)).status).toBe(200);

  const [renewed] = await registerFleet({ name: "val-1", new_tokens: true });
  expect((await harness.request("POST /agent/v1/heartbeat", {}, token)).status).toBe(401);
  expect((await harness.request("POST /agent/v1/heartbeat", {}, renewed.token)).status).toBe(200);
  expect((await harness.request("POST /admin/fleet/register", { name: "web-*" })).status).toBe(404);
  expect((await harness.request("POST /admin/fleet/register", {})).status).toBe(400);
});

test("an ambiguous or in-use VM is rejected with the reason, and the others are registered", async () => {
  const { harness, vm: addVm, register: registerFleet } = await setUp();
  addVm("a ../name", [["192.0.2.11"]]);
  const [busyPort] = addVm("busy", [["192.0.2.21"]]);
  const [managedPort] = addVm("managed", [["192.0.2.31", "192.0.2.32"]]);
  addVm("twin", [["192.0.2.41"]]);
  addVm("twin", [["192.0.2.42"]]);
  addVm("two-ports", [["192.0.2.51"], ["10.0.0.51"]]);
  harness.cloud.customerAttach(getIp(1), { portId: busyPort.id, fixedIp: "192.0.2.21" });
  harness.cloud.customerAttach(getIp(2), { portId: managedPort.id, fixedIp: "192.0.2.32" });

  const matchRejection = (detailText) => ({
    outcome: "refused",
    token: null,
    detail: expect.stringContaining(detailText),
  });
  expect(await registerFleet({ name: "*" })).toMatchObject([
    matchRejection("cannot be a validator's id"),
    matchRejection("in use"),
    { outcome: "new", slots: ["192.0.2.31"], kept_ip: "192.0.2.32" },
    matchRejection("has this name"),
    matchRejection("has this name"),
    matchRejection("naming its network"),
  ]);
  for (const network of ["second", "10.0.0.0/24"])
    expect(await registerFleet({ name: "two-ports", network, dry_run: true })).toMatchObject([
      { slots: ["10.0.0.51"] },
    ]);
});
