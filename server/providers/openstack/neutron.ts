import { z } from "zod";
import { type CallOptions, ProviderError } from "../provider.ts";
import type { CloudConfig } from "./config.ts";
import type { Identity } from "./keystone.ts";
import type { FloatingIp, FloatingIpRow, Port, Router, SecurityGroup } from "./neutron-rows.ts";
import { floatingIpRow, portRow, routerRow, securityGroupRow, toFloatingIp } from "./neutron-rows.ts";
import { createListReader } from "./paging.ts";
import { getRequestId, ignoreErrorType, parseResponse } from "./responses.ts";
import { type Call, type ClientOptions, Session } from "./session.ts";

type PortSlot = { portId: string; fixedIp: string };

export interface FloatingIpUpdate {
  floatingIp: FloatingIp;
  requestId: string | null;
}

/** Reads are retried; a write is never sent twice, except after 401. */
export interface Neutron {
  getIdentity(): Promise<Identity>;
  /** A read without side effects, to test availability. */
  ping(options?: CallOptions): Promise<void>;
  findFloatingIp(address: string, options?: CallOptions): Promise<FloatingIp | null>;
  /** Lists the floating IPs of the project, or of `portIds`. */
  listFloatingIps(filter?: { portIds?: string[] }, options?: CallOptions): Promise<FloatingIp[]>;
  acquireWritePermit(signal: AbortSignal): Promise<void>;
  /** Sends back the revision (as `If-Match`) and the QoS policy that were read. */
  attach(read: FloatingIp, slot: PortSlot, options?: CallOptions): Promise<FloatingIpUpdate>;
  detach(read: FloatingIp, options?: CallOptions): Promise<FloatingIpUpdate>;
  getPort(id: string, options?: CallOptions): Promise<Port | null>;
  /** The network's `dns_domain`: empty if it has none, and null if the credential may not read the network. */
  getDnsDomain(networkId: string, options?: CallOptions): Promise<string | null>;
  setConcurrency(callCount: number): void;
  /** Lists all ports visible to the credential, or those of `deviceIds`. */
  listPorts(filter?: { deviceIds?: string[] }, options?: CallOptions): Promise<Port[]>;
  listRouters(options?: CallOptions): Promise<Router[]>;
  listSecurityGroups(options?: CallOptions): Promise<SecurityGroup[]>;
  /** Aborts the calls in flight and closes the connections. */
  close(): Promise<void>;
}

/** Keeps a request line well below the 8 KB that web servers accept. */
const IDS_PER_QUERY = 50;
/** The `device_owner` of a router's internal ports: legacy, distributed and HA. */
const ROUTER_INTERFACE =
  /^network:(router_interface|router_interface_distributed|ha_router_replicated_interface)$/;

const listFloatingIpRows = createListReader("floatingips", floatingIpRow);
const listPortRows = createListReader("ports", portRow);
const listRouterRows = createListReader("routers", routerRow);
const listSecurityGroupRows = createListReader("security_groups", securityGroupRow, "/security-groups");
const pingResponse = z.object({ floatingips: z.array(z.unknown()) });
const floatingIpResponse = z.object({ floatingip: floatingIpRow });
const portResponse = z.object({ port: portRow });
const portProbeResponse = z.object({ ports: z.array(z.unknown()) });
const networkResponse = z.object({ network: z.object({ dns_domain: z.string().nullish() }) });

/** For `catch`: a 4xx response means that the credential may not make this read. */
function ignoreRejection(error: unknown): null {
  if (error instanceof ProviderError && error.failure === "refused") return null;
  throw error;
}

/** Queries `ids` in batches, and filters the rows again because a cloud may ignore an unknown filter. */
async function listByIds<Row>(
  ids: string[],
  getId: (row: Row) => string | null,
  list: (ids: string[]) => Promise<Row[]>,
): Promise<Row[]> {
  const distinct = [...new Set(ids)];
  const matches: Row[] = [];
  for (let start = 0; start < distinct.length; start += IDS_PER_QUERY) {
    const batch = distinct.slice(start, start + IDS_PER_QUERY);
    matches.push(...(await list(batch)).filter((row) => batch.includes(getId(row) ?? "")));
  }
  return matches;
}

export function createNeutron(config: CloudConfig, clientOptions: ClientOptions): Neutron {
  const session = new Session(config, "network", clientOptions);

  /** An admin's token lists every project's addresses, but ipvet tests only those of its own project. */
  async function filterByProject(rows: FloatingIpRow[]): Promise<FloatingIp[]> {
    const { projectId } = await session.getIdentity();
    const isOwn = (row: FloatingIpRow) => (row.project_id ?? row.tenant_id ?? projectId) === projectId;
    return rows.filter(isOwn).map(toFloatingIp);
  }

  const readOneFloatingIp = async (options?: CallOptions): Promise<unknown[]> =>
    (await session.read("test_read", "/floatingips?limit=1&fields=id", pingResponse, options)).floatingips;

  /**
   * Under Neutron's default policy since 2023.2, a token without the `reader` role gets empty lists and 404s
   * instead of an error. So an empty result is valid only if the token has the role or can list a resource.
   */
  async function assertReadAccess(options?: CallOptions): Promise<void> {
    const { roles, projectName } = await session.getIdentity();
    if (roles.length === 0 || roles.includes("reader") || roles.includes("admin")) return;
    if ((await readOneFloatingIp(options)).length > 0) return;
    const probe = session.read("list_ports", "/ports?limit=1&fields=id", portProbeResponse, options);
    if ((await probe.catch(ignoreRejection))?.ports.length) return;
    throw new ProviderError(
      "refused",
      `Neutron shows the credential no floating IP and no port of the project ${projectName}, and its roles (${roles.join(", ")}) lack reader. ` +
        "Create the application credential again with --role member --role reader.",
    );
  }

  async function verifyIfEmpty<Row>(rows: Row[], options?: CallOptions): Promise<Row[]> {
    if (rows.length === 0) await assertReadAccess(options);
    return rows;
  }

  async function updateFloatingIp(
    operation: string,
    read: FloatingIp,
    floatingip: { port_id: string | null; fixed_ip_address?: string },
    options?: CallOptions,
  ): Promise<FloatingIpUpdate> {
    // Neutron ignores the header in any other format.
    const headers = read.revision === null ? undefined : { "if-match": `revision_number=${read.revision}` };
    const path = `/floatingips/${encodeURIComponent(read.id)}`;
    // Neutron 21 to 23 clear the QoS policy of a floating IP whose update omits it.
    const body = { floatingip: { ...floatingip, qos_policy_id: read.qosPolicyId ?? undefined } };
    const call: Call = { operation, method: "PUT", path, headers, body, followsRead: true };
    const response = await session.call(call, options);
    const floatingIp = toFloatingIp(parseResponse(operation, response, floatingIpResponse).floatingip);
    const requestId = getRequestId(response);
    if (floatingIp.id !== read.id || floatingIp.portId !== floatingip.port_id) {
      const message = `${operation}: the cloud accepted the change to ${read.address}, but its response does not show it`;
      throw new ProviderError("unavailable", message, { status: response.status, requestId });
    }
    return { floatingIp, requestId };
  }

  function listPorts({ deviceIds }: { deviceIds?: string[] } = {}, options?: CallOptions) {
    const list = (device_id?: string[]) => listPortRows(session, "list_ports", { device_id }, options);
    return deviceIds ? listByIds(deviceIds, (port) => port.serverId, list) : list();
  }

  return {
    async ping(options) {
      await verifyIfEmpty(await readOneFloatingIp(options), options);
    },

    async findFloatingIp(address, options) {
      const query = { floating_ip_address: address };
      const rows = await listFloatingIpRows(session, "find_floating_ip", query, options);
      await verifyIfEmpty(rows, options);
      const matches = await filterByProject(rows.filter((row) => row.floating_ip_address === address));
      if (matches.length > 1)
        throw new ProviderError("refused", `${address} exists on several external networks`);
      return matches[0] ?? null;
    },

    async listFloatingIps({ portIds } = {}, options) {
      const list = (port_id?: string[]) =>
        listFloatingIpRows(session, "list_floating_ips", { port_id }, options);
      if (!portIds) return filterByProject(await verifyIfEmpty(await list(), options));
      const rows = await listByIds(portIds, (row) => row.port_id, list);
      return (await verifyIfEmpty(rows, options)).map(toFloatingIp);
    },

    acquireWritePermit: (signal) => session.acquireWritePermit(signal),

    attach: (read, { portId, fixedIp }, options) =>
      updateFloatingIp("attach", read, { port_id: portId, fixed_ip_address: fixedIp }, options),

    detach: (read, options) => updateFloatingIp("detach", read, { port_id: null }, options),

    async getPort(id, options) {
      try {
        return (await session.read("get_port", `/ports/${encodeURIComponent(id)}`, portResponse, options))
          .port;
      } catch (error) {
        // A port that the policy hides gets a plain 404, not PortNotFound.
        if (error instanceof ProviderError && error.details.status === 404) await assertReadAccess(options);
        return ignoreErrorType("PortNotFound")(error);
      }
    },

    getDnsDomain: (networkId, options) =>
      session
        .read("get_network", `/networks/${encodeURIComponent(networkId)}`, networkResponse, options)
        .then(({ network }) => network.dns_domain ?? "", ignoreRejection),

    listPorts,

    async listRouters(options) {
      const matches = await listRouterRows(session, "list_routers", {}, options);
      const routerPorts = await listPorts({ deviceIds: matches.map(({ id }) => id) }, options);
      const interfaces = routerPorts.filter(({ deviceOwner }) => ROUTER_INTERFACE.test(deviceOwner));
      return matches.map((router) => {
        const routerInterfaces = interfaces.filter(({ serverId }) => serverId === router.id);
        return { ...router, networkIds: [...new Set(routerInterfaces.map(({ networkId }) => networkId))] };
      });
    },

    listSecurityGroups: (options) => listSecurityGroupRows(session, "list_security_groups", {}, options),
    getIdentity: () => session.getIdentity(),
    setConcurrency: (callCount) => session.setConcurrency(callCount),
    close: () => session.close(),
  };
}
