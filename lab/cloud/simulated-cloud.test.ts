import { expect, test } from "vitest";
import { ADDRESSES, createCloudFixture } from "../../server/providers/openstack/testing/cloud-fixture.ts";
import { createSeededRandom } from "../random.ts";
import { REAL_DELAYS } from "./delays.ts";

const [A, B] = ADDRESSES;
const switchDelays = { cloudOptions: { delays: { switchOnMs: 2000, switchOffMs: 5000, statusMs: 500 } } };

test("routing changes exactly switchMs after a write", async () => {
  const {
    cloud,
    clock,
    simulated,
    slots,
    readFloatingIp: read,
    measureCall: outcome,
  } = createCloudFixture({ cloudOptions: { delays: REAL_DELAYS } });
  const writes = simulated.recordWrites();
  const { value: ip, ms } = await outcome(read());
  expect(ms).toBe(25);
  await Promise.all([cloud.attach(ip, slots[0]), clock.advance(360)]);
  expect(writes).toEqual([
    { address: A, from: null, to: slots[0], apiMs: 360, switchMs: expect.any(Number) },
  ]);
  await clock.advance(writes[0].switchMs - 1);
  expect([simulated.getEgressAddress(slots[0]), simulated.getInboundSlot(A)]).toEqual([
    simulated.sharedAddress,
    null,
  ]);
  await clock.advance(1);
  expect([simulated.getEgressAddress(slots[0]), simulated.getInboundSlot(A)]).toEqual([A, slots[0]]);
  expect(simulated.getEgressAddress(slots[1])).toBe(simulated.sharedAddress);
});

test("a detached address stays routed until the slot's next address is routed", async () => {
  const { cloud, clock, simulated, slots, readFloatingIp: read } = createCloudFixture(switchDelays);
  await cloud.attach(await read(0), slots[0]);
  await clock.advance(3000);
  await cloud.detach(await read(0));
  await cloud.attach(await read(1), slots[0]);
  const egressAddresses = [];
  for (const ms of [1999, 1, 10_000]) {
    await clock.advance(ms);
    egressAddresses.push(simulated.getEgressAddress(slots[0]));
  }
  expect(egressAddresses).toEqual([A, B, B]);
  expect(simulated.getInboundSlot(A)).toBeNull();
});

test("a moved address is routed to one slot at a time", async () => {
  const { clock, simulated, slots } = createCloudFixture(switchDelays);
  for (const slot of slots) {
    simulated.customerAttach(A, slot);
    await clock.advance(2000);
  }
  expect(slots.map((slot) => simulated.getEgressAddress(slot))).toEqual([simulated.sharedAddress, A]);
  await clock.advance(10_000);
  expect(simulated.getInboundSlot(A)).toEqual(slots[1]);
});

test("the status update makes the attach response's revision stale", async () => {
  const { cloud, clock, slots, readFloatingIp: read } = createCloudFixture(switchDelays);
  const { floatingIp } = await cloud.attach(await read(), slots[0]);
  await clock.advance(2500);
  await expect(cloud.detach(floatingIp)).rejects.toMatchObject({ failure: "stale" });
});

test.each([
  [true, "stale", 0],
  [false, undefined, 1],
])(
  "with revisions %s, a write after a concurrent customer attach ends as %s",
  async (revisions, failure, moves) => {
    const {
      cloud,
      simulated,
      slots,
      readFloatingIp: read,
      measureCall: outcome,
    } = createCloudFixture({ cloudOptions: { revisions } });
    const writes = simulated.recordWrites();
    simulated.once("beforeWrite", (address) => simulated.customerAttach(address));
    expect((await outcome(cloud.attach(await read(), slots[0]))).failure).toBe(failure);
    expect(writes.filter(({ from }) => from)).toHaveLength(moves);
  },
);

test("data plane faults do not change the API state", async () => {
  const { cloud, simulated, slots, readFloatingIp: read } = createCloudFixture();
  for (const index of [0, 1]) await cloud.attach(await read(index), slots[index]);
  const getEgressAddresses = () => slots.map((slot) => simulated.getEgressAddress(slot));
  const shared = simulated.sharedAddress;
  simulated.faults.sharedAddressPorts.add(slots[0].portId);
  expect(getEgressAddresses()).toEqual([shared, B]);
  simulated.faults.natBroken = true;
  expect([...getEgressAddresses(), simulated.getInboundSlot(B)]).toEqual([shared, shared, null]);
  expect(simulated.listAttachments()).toHaveLength(2);
});

test("attach fails for a port in refusingPorts and for an address with port forwarding", async () => {
  const { cloud, simulated, slots, readFloatingIp: read } = createCloudFixture();
  simulated.faults.refusingPorts.add(slots[0].portId);
  await expect(cloud.attach(await read(), slots[0])).rejects.toMatchObject({ failure: "refused" });
  simulated.addFloatingIps(["203.0.113.9"], { forwarded: true });
  const forwarded = await cloud.findFloatingIp("203.0.113.9");
  expect(forwarded).toMatchObject({ forwarded: true, portId: null });
  await expect(cloud.attach(forwarded, slots[1])).rejects.toMatchObject({ failure: "refused" });
});

test("createSeededRandom is deterministic and uniform", () => {
  const generateSamples = (seed) => Array.from({ length: 10_000 }, createSeededRandom(seed));
  expect(generateSamples(7)).toEqual(generateSamples(7));
  expect(generateSamples(7)[0]).not.toBe(generateSamples(8)[0]);
  const buckets = Array(10).fill(0);
  for (const value of generateSamples(0)) buckets[Math.floor(value * 10)]++;
  expect(buckets.map((count) => Math.abs(count - 1000) < 120)).toEqual(Array(10).fill(true));
});
