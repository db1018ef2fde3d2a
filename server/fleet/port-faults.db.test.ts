import { describe, expect, test } from "vitest";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

const fetchSlotBlock = async (harness) =>
  (await harness.call("GET /admin/validators")).items[0].slots[0].blocked;

test("an attach and a detach keep the floating IP's QoS policy", async () => {
  const harness = await startHarness();
  harness.cloud.addFloatingIps(["198.51.100.9"], { qosPolicyId: "limit" });
  await harness.submit(["198.51.100.9"]);
  await harness.v1.completeAttempt();
  expect((await harness.getRow("198.51.100.9")).result).toBe("pass");
  expect(harness.cloud.network.byAddress.get("198.51.100.9").qosPolicyId).toBe("limit");
});

describe("a port with a dns_name", () => {
  test("on a network with a dns_domain is rejected at registration, with the command that fixes it", async () => {
    const harness = await startHarness({ validators: 0 });
    harness.cloud.neutron.dnsDomain = "example.org.";
    const port = harness.cloud.addPort({ fixedIps: ["192.0.2.11"], dnsName: "vm" });
    expect(await harness.request("POST /admin/validators", { id: "v1", port_id: port.id })).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringContaining(`openstack port set --dns-name "" ${port.id}`) } },
    });
  });

  test("set after registration blocks the slot until it is cleared, and doctor reports it", async () => {
    const harness = await startHarness();
    harness.cloud.neutron.dnsDomain = "example.org.";
    harness.v1.port.dnsName = "vm";
    const writes = harness.cloud.recordWrites();
    await harness.submit([getIp(1)]);
    await harness.runValidators(30);
    expect(writes).toEqual([]);
    expect(await fetchSlotBlock(harness)).toEqual({
      reason: "port_unusable",
      detail: expect.stringContaining("PTR"),
    });
    expect((await harness.call("GET /admin/doctor")).lines).toContainEqual(
      expect.objectContaining({ level: "red", code: "port_dns_name", subject: "v1" }),
    );

    harness.v1.port.dnsName = "";
    await harness.runValidators(30);
    expect(await harness.getRow(getIp(1))).toMatchObject({ result: "pass", retry_count: 0 });
  });

  test("on a network without a dns_domain is used", async () => {
    const harness = await startHarness();
    harness.v1.port.dnsName = "vm";
    await harness.submit([getIp(1)]);
    await harness.v1.completeAttempt();
    expect((await harness.getRow(getIp(1))).result).toBe("pass");
  });
});

test("a port deleted during a run blocks its slot and increments no retry_count", async () => {
  const harness = await startHarness();
  await harness.submit(getIpRange(1, 2));
  await harness.v1.completeAttempt();
  harness.cloud.network.ports.delete(harness.v1.port.id);
  await harness.runValidators(30);
  expect((await fetchSlotBlock(harness)).detail).toContain("no longer exists");
  expect(await harness.getRow(getIp(2))).toMatchObject({
    retry_count: 0,
    waiting: { reason: "no_validator" },
  });
});
