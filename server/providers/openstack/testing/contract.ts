import { afterEach, describe, expect, test, vi } from "vitest";
import { systemClock } from "../../../../shared/clock.ts";
import { type CloudConfig, loadCloudConfig } from "../config.ts";
import { createNeutron } from "../neutron.ts";
import { openTransport } from "../transport.ts";

export interface Site {
  /** Has the entries `lab` and `lab-appcred`. */
  cloudsFile: string;
  /** At least five, all free. */
  addresses: string[];
  /** Two ports with one fixed IP each. */
  slots: { portId: string; fixedIp: string; serverId: string }[];
  twoIpPort: { id: string; fixedIps: string[] };
  sharedAddress: string;
}

const UNKNOWN_ID = "99999999-9999-4999-8999-999999999999";

export const loadSiteConfig = (site: Site, name: string) =>
  loadCloudConfig({ OS_CLIENT_CONFIG_FILE: site.cloudsFile }, name) as CloudConfig;

/** Tests the behaviour that the client requires of any cloud. */
export function describeContract(title: string, getSite: () => Site) {
  const clients = [];

  /** `alter` modifies each request before the real transport sends it. */
  function connect({
    config = loadSiteConfig(getSite(), "lab"),
    clock = systemClock,
    alter = (request) => request,
  } = {}) {
    const calls = [];
    const connection = openTransport(config.tls);
    const cloud = createNeutron(config, {
      clock,
      random: Math.random,
      transport: (request, onStart) => connection.transport(alter(request), onStart),
      onCall: ({ operation, outcome }) => calls.push(`${operation} ${outcome}`),
    });
    clients.push(cloud, connection);
    const read = (index: number) => cloud.findFloatingIp(getSite().addresses[index]);
    return { cloud, calls, read, logins: () => calls.filter((call) => call.startsWith("login")).length };
  }

  describe(title, () => {
    afterEach(async () => {
      const { cloud } = connect();
      for (const ip of await cloud.listFloatingIps()) if (ip.portId) await cloud.detach(ip);
      await Promise.all(clients.splice(0).map((client) => client.close()));
    });

    test.each(["lab", "lab-appcred"])("%s logs in once for many calls", async (name) => {
      const { cloud, logins } = connect({ config: loadSiteConfig(getSite(), name) });
      await Promise.all([cloud.ping(), cloud.ping(), cloud.ping()]);
      expect(await cloud.getIdentity()).toMatchObject({
        userName: "lab",
        projectName: "lab",
        roles: expect.arrayContaining(["member"]),
      });
      expect(logins()).toBe(1);
    });

    test.each([
      ["lab", { password: "wrong-secret" }, 401],
      ["lab-appcred", { secret: "wrong-secret" }, 401],
      ["lab-appcred", { id: "unknown", secret: "wrong-secret" }, 404],
    ])("%s with %o is rejected, and the login is not retried", async (name, overrides, status) => {
      const config = loadSiteConfig(getSite(), name);
      const { cloud, logins } = connect({
        config: { ...config, credential: { ...config.credential, ...overrides } },
      });
      await expect(cloud.ping()).rejects.toMatchObject({ failure: "unavailable", details: { status } });
      const { message } = await cloud.getPort(UNKNOWN_ID).catch((error) => error);
      expect(message).toContain(`the credential and the project of cloud "${name}"`);
      expect(message).not.toContain("wrong-secret");
      expect(logins()).toBe(1);
    });

    test("the token is renewed before it expires", async () => {
      let aheadMs = 0;
      const { cloud, calls, logins } = connect({
        clock: { ...systemClock, monotonicNow: () => systemClock.monotonicNow() + aheadMs },
      });
      await cloud.ping();
      aheadMs = 3_500_000;
      await cloud.ping();
      await vi.waitFor(() => expect(logins()).toBe(2), 10_000);
      await cloud.ping();
      expect(calls.toSorted()).toEqual([
        "login ok",
        "login ok",
        "test_read ok",
        "test_read ok",
        "test_read ok",
      ]);
    });

    test("a token that the cloud rejects is replaced, for a write too", async () => {
      let shouldRevoke = false;
      const { cloud, calls, read } = connect({
        alter(request) {
          if (shouldRevoke) request.headers["x-auth-token"] = "revoked";
          shouldRevoke = false;
          return request;
        },
      });
      const ip = await read(0);
      shouldRevoke = true;
      await cloud.attach(ip, getSite().slots[0]);
      expect(calls.slice(-3)).toEqual(["attach refused", "login ok", "attach ok"]);
    });

    test("the error for an unknown region lists the catalog's regions", async () => {
      const config = loadSiteConfig(getSite(), "lab");
      const catalog = { ...config.catalog, network: { region: "Elsewhere", interfaces: ["public"] } };
      const { cloud } = connect({ config: { ...config, catalog } });
      await expect(cloud.ping()).rejects.toThrow(
        /no public network endpoint in Elsewhere.*public in RegionOne/,
      );
    });

    test.each([1, 2, 1000])("all addresses are listed in pages of %i", async (rows) => {
      const { addresses } = getSite();
      const alter = (request) => ({ ...request, url: request.url.replace("limit=1000", `limit=${rows}`) });
      const { cloud, calls } = connect({ alter });
      expect((await cloud.listFloatingIps()).map(({ address }) => address).sort()).toEqual(
        addresses.toSorted(),
      );
      expect(calls.filter((call) => call.startsWith("list"))).toHaveLength(
        Math.floor(addresses.length / rows) + 1,
      );
    });

    test("an address is attached, found on its port, and detached", async () => {
      const { cloud, read } = connect();
      const [{ portId, fixedIp }, other] = getSite().slots;
      const free = await read(0);
      expect(free).toMatchObject({
        address: getSite().addresses[0],
        portId: null,
        fixedIp: null,
        forwarded: false,
      });
      expect(await cloud.attach(free, { portId, fixedIp })).toEqual({
        floatingIp: { ...free, portId, fixedIp, revision: free.revision + 1 },
        requestId: expect.stringMatching(/^req-/),
      });
      expect(await cloud.listFloatingIps({ portIds: [portId, other.portId] })).toMatchObject([
        { id: free.id },
      ]);
      expect(await cloud.listFloatingIps({ portIds: [other.portId] })).toEqual([]);
      expect((await cloud.detach(await read(0))).floatingIp).toMatchObject({ portId: null, fixedIp: null });
    });

    test("attaching an attached address moves it without an error", async () => {
      const { cloud, read } = connect();
      const [first, second] = getSite().slots;
      await cloud.attach(await read(0), first);
      await cloud.attach(await read(0), second);
      expect((await read(0)).portId).toBe(second.portId);
    });

    test("a write from an outdated read is stale and changes nothing, at revision 0 too", async () => {
      const { cloud, read } = connect();
      const [first, second] = getSite().slots;
      const outdated = await read(4);
      expect(outdated.revision).toBe(0);
      await cloud.attach(outdated, first);
      await expect(cloud.attach(outdated, second)).rejects.toMatchObject({ failure: "stale" });
      await expect(cloud.detach(outdated)).rejects.toMatchObject({ failure: "stale" });
      expect((await read(4)).portId).toBe(first.portId);
    });

    test.each([
      ["an If-Match in another spelling is ignored", { headers: { "if-match": '"999"' } }],
      ["an empty update detaches", { body: '{"floatingip":{}}' }],
    ])("%s", async (_, change) => {
      const alter = (request) =>
        request.body?.includes('"port_id":null')
          ? { ...request, ...change, headers: { ...request.headers, ...change.headers } }
          : request;
      const { cloud, read } = connect({ alter });
      await cloud.attach(await read(0), getSite().slots[0]);
      await cloud.detach(await read(0));
      expect((await read(0)).portId).toBeNull();
    });

    test("an occupied slot is reported, even ahead of a stale revision", async () => {
      const { cloud, read } = connect();
      await cloud.attach(await read(0), getSite().slots[0]);
      const attach = cloud.attach({ ...(await read(1)), revision: 999 }, getSite().slots[0]);
      await expect(attach).rejects.toMatchObject({ failure: "occupied", details: { status: 409 } });
      expect((await read(1)).portId).toBeNull();
    });

    test("each fixed IP of a port can have its own floating IP", async () => {
      const { cloud, read } = connect();
      const { id: portId, fixedIps } = getSite().twoIpPort;
      expect((await cloud.getPort(portId)).fixedIps.toSorted()).toEqual(fixedIps.toSorted());
      for (const [index, fixedIp] of fixedIps.entries())
        await cloud.attach(await read(index), { portId, fixedIp });
      expect([(await read(0)).fixedIp, (await read(1)).fixedIp]).toEqual(fixedIps);
      expect(await cloud.listFloatingIps({ portIds: [portId] })).toHaveLength(2);
    });

    test("unknown resources are null or empty in a read, and rejected in a write", async () => {
      const { cloud, read } = connect();
      const [slot] = getSite().slots;
      const ip = await read(0);
      expect(await cloud.findFloatingIp("198.51.100.77")).toBeNull();
      expect(await cloud.getPort(UNKNOWN_ID)).toBeNull();
      expect(await cloud.getPort("validator one")).toBeNull();
      expect(await cloud.listFloatingIps({ portIds: [UNKNOWN_ID] })).toEqual([]);
      expect(await cloud.listFloatingIps({ portIds: [] })).toEqual([]);
      for (const [target, to, type] of [
        [{ ...ip, id: UNKNOWN_ID }, slot, "FloatingIPNotFound"],
        [ip, { ...slot, portId: UNKNOWN_ID }, "PortNotFound"],
        [ip, { ...slot, fixedIp: "192.0.2.0" }, "BadRequest"],
      ]) {
        await expect(cloud.attach(target, to)).rejects.toMatchObject({
          failure: "refused",
          details: { type },
        });
      }
    });

    test("a port references its server, router and security group", async () => {
      const { cloud } = connect();
      const [{ portId, fixedIp, serverId }] = getSite().slots;
      const port = await cloud.getPort(portId);
      expect(port).toMatchObject({
        serverId,
        fixedIps: [fixedIp],
        deviceOwner: "compute:nova",
        enabled: true,
      });
      expect(await cloud.listPorts({ deviceIds: [serverId] })).toEqual([port]);
      expect(await cloud.listPorts()).toContainEqual(port);
      expect(await cloud.listRouters()).toMatchObject([
        {
          gatewayNetworkId: expect.any(String),
          snatAddresses: [getSite().sharedAddress],
          networkIds: [port.networkId],
        },
      ]);
      const group = (await cloud.listSecurityGroups()).find(({ id }) => id === port.securityGroupIds[0]);
      expect(group.rules).toContainEqual({
        direction: "egress",
        ethertype: "IPv4",
        protocol: null,
        portMin: null,
        portMax: null,
        remotePrefix: null,
        remoteGroupId: null,
      });
    });
  });
}
