import { expect, test } from "vitest";
import { IMAGE_ID } from "../../../lab/cloud/nova-api.ts";
import { createNeutron } from "./neutron.ts";
import { createCloudFixture } from "./testing/cloud-fixture.ts";

const OTHER_IMAGE_ID = "11111111-1111-4111-8111-111111111111";
const slowActions = { cloudOptions: { delays: { rebootMs: 20_000, rebuildMs: 60_000 } } };
const startAction = (compute, action, id) =>
  action === "rebuild" ? compute.rebuild(id, IMAGE_ID) : compute.reboot(id);

test("a server is read with its lock and tags, which need a microversion", async () => {
  const { compute, simulated } = createCloudFixture();
  const server = simulated.addServer({ name: "v1", locked: true, tags: ["ipvet"], imageId: null });
  await compute.ping();
  expect(await compute.getServer(server.id)).toEqual(server);
  expect(await compute.getServer("gone")).toBeNull();
});

test("without the microversion header no server counts as unlocked or untagged", async () => {
  const { compute, simulated } = createCloudFixture({
    between(request, pass) {
      const { "x-openstack-nova-api-version": _, ...headers } = request.headers;
      return pass({ ...request, headers });
    },
  });
  const { id } = simulated.addServer({ name: "v1", locked: true, tags: ["ipvet"] });
  await expect(compute.getServer(id)).rejects.toThrow(/did not report "locked".*microversion 2\.26/);
  await expect(compute.listServers({ tag: "ipvet" })).rejects.toThrow(/did not report "tags".*2\.26/);
  expect(await compute.listServers({ name: "v1" })).toMatchObject([{ id, locked: true }]);
});

test("a catalog with the legacy /v2 endpoint still yields locks and tags", async () => {
  const { compute, simulated } = createCloudFixture();
  simulated.keystone.computePath = "/compute/v2";
  const server = simulated.addServer({ tags: ["ipvet"] });
  expect(await compute.getServer(server.id)).toMatchObject({ locked: false, tags: ["ipvet"] });
});

test.each([
  [{ name: "v-*" }, ["v-1", "v-20"]],
  [{ name: "v-?" }, ["v-1"]],
  [{ name: "v.1" }, ["v.1"]],
  [{ name: "(" }, []],
  [{ tag: "ipvet" }, ["v-20", "old-v-1"]],
  [{ name: "v*", tag: "ipvet" }, ["v-20"]],
])("the servers with %o are %o", async (filter, names) => {
  const { compute, simulated } = createCloudFixture({ cloudOptions: { pageCap: 2 } });
  for (const name of ["v-1", "v.1"]) simulated.addServer({ name });
  for (const name of ["v-20", "old-v-1"]) simulated.addServer({ name, tags: ["ipvet"] });
  expect((await compute.listServers(filter)).map(({ name }) => name)).toEqual(names);
});

test.each([
  ["reboot", "ACTIVE", "HARD_REBOOT", "ACTIVE"],
  ["reboot", "SHUTOFF", "SHUTOFF", "ACTIVE"],
  ["reboot", "ERROR", "ERROR", "ACTIVE"],
  ["rebuild", "ERROR", "REBUILD", "ACTIVE"],
  ["rebuild", "SHUTOFF", "REBUILD", "SHUTOFF"],
])("%s takes a server from %s through %s to %s", async (action, status, during, after) => {
  const { compute, clock, simulated } = createCloudFixture(slowActions);
  const { id } = simulated.addServer({ status });
  const events = [];
  for (const name of ["action", "actionDone"])
    simulated.on(name, ({ serverId }) => events.push([name, serverId]));
  expect((await startAction(compute, action, id)).requestId).toMatch(/^req-/);
  expect(await compute.getServer(id)).toMatchObject({ status: during, taskState: expect.any(String) });
  await clock.advance(60_000);
  expect(await compute.getServer(id)).toMatchObject({ status: after, taskState: null });
  expect(events).toEqual([
    ["action", id],
    ["actionDone", id],
  ]);
});

test.each([
  ["reboot", { locked: true }],
  ["reboot", { taskState: "rebuilding" }],
  ["rebuild", { taskState: "rebooting" }],
  ["rebuild", { status: "PAUSED" }],
])("%s of a server with %o is rejected with 409", async (action, spec) => {
  const { compute, simulated } = createCloudFixture();
  await expect(startAction(compute, action, simulated.addServer(spec).id)).rejects.toMatchObject({
    failure: "refused",
    details: { status: 409, type: "conflictingRequest" },
  });
});

test("a rebuild needs a known image, and for a server on a volume the same one", async () => {
  const { compute, simulated } = createCloudFixture();
  const { id } = simulated.addServer();
  await expect(compute.rebuild(id, OTHER_IMAGE_ID)).rejects.toThrow("Cannot find image");
  simulated.nova.images.add(OTHER_IMAGE_ID);
  await compute.rebuild(id, OTHER_IMAGE_ID);
  expect((await compute.getServer(id)).imageId).toBe(OTHER_IMAGE_ID);
  const onVolume = simulated.addServer({ imageId: null });
  await expect(compute.rebuild(onVolume.id, OTHER_IMAGE_ID)).rejects.toThrow("volume-backed");
});

test.each([
  [{ lostReplies: 1 }, "timeout"],
  [{ cutReplies: 1 }, "unavailable"],
  [{ writesFail: true }, "unavailable"],
])("an action is not retried under the fault %o", async (faults, failure) => {
  const { compute, simulated, measureCall: outcome, countRequests: sent } = createCloudFixture();
  Object.assign(simulated.faults, faults);
  expect(await outcome(compute.reboot(simulated.addServer().id))).toMatchObject({ failure });
  expect(sent("reboot")).toBe(1);
});

test("the healer's credential cannot access Neutron, and logs in again only once", async () => {
  const { clock, simulated } = createCloudFixture();
  const cloud = createNeutron(simulated.getConfig("healer"), {
    clock,
    random: Math.random,
    transport: simulated.transport,
  });
  await expect(cloud.ping()).rejects.toMatchObject({ failure: "refused", details: { status: 401 } });
  expect(simulated.keystone.loginCount).toBe(2);
});
