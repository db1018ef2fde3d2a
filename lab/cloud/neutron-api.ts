import { z } from "zod";
import type { ApiRequest, ApiResponse } from "./api.ts";
import { createHtmlResponse, createResourceId, paginate, paginateRows, parseRequestJson } from "./api.ts";
import type { Faults } from "./faults.ts";
import { PROJECT } from "./keystone-api.ts";
import type { Network, SimulatedFloatingIp, SimulatedPort, SimulatedSlot, SlotAddress } from "./network.ts";
import { EXTERNAL_NETWORK_ID, ROUTER_ID, SECURITY_GROUP_ID } from "./network.ts";

/** An attach, a move or a detach made through the API. A null side is "no port". */
export interface ApiWrite {
  address: string;
  from: SlotAddress | null;
  to: SlotAddress | null;
  /** The sampled delays: until the write is applied, and from then until routing changes. */
  apiMs: number;
  switchMs: number;
}

export interface NeutronOptions {
  revisions: boolean;
  pageCap: number;
  sharedAddress: string;
  beforeWrite(address: string, toPortId: string | null): void;
  onWrite(write: ApiWrite): void;
}

const updateSchema = z.object({
  floatingip: z.strictObject({
    port_id: z.string().min(1).nullish(),
    fixed_ip_address: z.string().nullish(),
    qos_policy_id: z.string().nullish(),
  }),
});
type Update = z.infer<typeof updateSchema>["floatingip"];
export const parseFloatingIpUpdate = (request: ApiRequest): Update | undefined =>
  updateSchema.safeParse(parseRequestJson(request)).data?.floatingip;

const toError = (status: number, type: string, message: string): ApiResponse => ({
  status,
  body: { NeutronError: { type, message, detail: "" } },
});
const createFloatingIpNotFound = (id: string) =>
  toError(404, "FloatingIPNotFound", `Floating IP ${id} could not be found`);
const createPortNotFound = (id: string) => toError(404, "PortNotFound", `Port ${id} could not be found.`);

const FLOATING_IP_QUERY = new Set(["limit", "marker", "fields", "floating_ip_address", "port_id"]);

export const toSlotAddress = (slot: SlotAddress | null): SlotAddress | null =>
  slot && { portId: slot.portId, fixedIp: slot.fixedIp };

const toPortView = (port: SimulatedPort) => ({
  id: port.id,
  name: port.name,
  network_id: port.networkId,
  device_id: port.serverId,
  device_owner: port.deviceOwner,
  admin_state_up: port.enabled,
  port_security_enabled: true,
  dns_name: port.dnsName,
  fixed_ips: port.fixedIps.map((ip_address) => ({ ip_address })),
  security_groups: port.securityGroupIds,
});

export class NeutronApi {
  /** The rules of the only security group, in Neutron's format. By default they allow all traffic. */
  securityRules: object[] = [
    { direction: "egress", ethertype: "IPv4", protocol: null },
    { direction: "ingress", ethertype: "IPv4", protocol: null, remote_ip_prefix: "0.0.0.0/0" },
  ];

  /** The `dns_domain` of every network. */
  dnsDomain = "";

  constructor(
    private readonly network: Network,
    private readonly faults: Faults,
    private readonly options: NeutronOptions,
  ) {}

  read(request: ApiRequest): ApiResponse {
    const [collection, id] = request.parts;
    const { pageCap, sharedAddress } = this.options;
    if (this.faults.resourcesHidden)
      return id === undefined
        ? paginateRows(request, String(collection).replace("-", "_"), [], pageCap)
        : createHtmlResponse(404, "Not Found");
    switch (collection) {
      case "networks":
        return { status: 200, body: { network: { id, dns_domain: this.dnsDomain } } };
      case "floatingips": {
        if (id === undefined) return this.listFloatingIps(request);
        const ip = this.network.getFloatingIpById(id);
        return ip ? { status: 200, body: { floatingip: this.toView(ip) } } : createFloatingIpNotFound(id);
      }
      case "ports": {
        if (id === undefined) return this.listPorts(request);
        const port = this.network.ports.get(id);
        return port ? { status: 200, body: { port: toPortView(port) } } : createPortNotFound(id);
      }
      case "routers": {
        const gateway = {
          network_id: EXTERNAL_NETWORK_ID,
          enable_snat: true,
          external_fixed_ips: [{ ip_address: sharedAddress }],
        };
        const router = { id: ROUTER_ID, name: "validators", external_gateway_info: gateway };
        return paginateRows(request, "routers", [router], pageCap);
      }
      case "security-groups": {
        const group = { id: SECURITY_GROUP_ID, name: "default", security_group_rules: this.securityRules };
        return paginateRows(request, "security_groups", [group], pageCap);
      }
      default:
        return toError(404, "HTTPNotFound", "The resource could not be found.");
    }
  }

  write(request: ApiRequest, update: Update | undefined, apiMs: number): ApiResponse {
    const [collection, id] = request.parts;
    if (request.method !== "PUT" || collection !== "floatingips" || !id)
      return createHtmlResponse(405, "Method Not Allowed");
    if (!update) return toError(400, "HTTPBadRequest", "Invalid input for floatingip.");
    const ip = this.network.getFloatingIpById(id);
    if (!ip) return createFloatingIpNotFound(id);
    const { brokenResources } = this.faults;
    if (brokenResources.has(ip.address) || brokenResources.has(update.port_id ?? ""))
      return toError(500, "HTTPInternalServerError", "Request Failed: internal server error.");
    this.options.beforeWrite(ip.address, update.port_id ?? null);

    // Neutron validates the port first, so 409 takes precedence over 412.
    const to = this.resolveTarget(ip, update);
    if (to && "status" in to) return to;
    const revisionError = this.checkRevision(ip, request.headers["if-match"]);
    if (revisionError) return revisionError;

    // An address that is attached to another port is moved without an error.
    const from = ip.slot;
    this.network.bind(ip, to);
    // As in Neutron 21 to 23.
    ip.qosPolicyId = update.qos_policy_id ?? null;
    const response = { status: 200, body: { floatingip: this.toView(ip) } };
    const offMs = from && from !== to ? this.network.scheduleRouterUpdate(from) : 0;
    const switchMs = to ? this.network.scheduleRouterUpdate(to) : offMs;
    const { address } = ip;
    this.options.onWrite({ address, from: toSlotAddress(from), to: toSlotAddress(to), apiMs, switchMs });
    return response;
  }

  /** Null detaches, and a body without `port_id` does so too. */
  private resolveTarget(ip: SimulatedFloatingIp, update: Update): SimulatedSlot | ApiResponse | null {
    const { port_id, fixed_ip_address } = update;
    if (!port_id)
      return fixed_ip_address ? toError(400, "BadRequest", "fixed_ip_address needs a port_id.") : null;
    const port = this.network.ports.get(port_id);
    if (!port) return createPortNotFound(port_id);
    if (!fixed_ip_address && port.slots.size > 1)
      return toError(400, "BadRequest", `Port ${port_id} has multiple fixed IPv4 addresses.`);
    const slot = port.slots.get(fixed_ip_address ?? port.fixedIps[0] ?? "");
    if (!slot)
      return toError(400, "BadRequest", `Port ${port_id} does not have fixed ip ${fixed_ip_address}.`);
    if (this.faults.refusingPorts.has(port_id))
      return toError(409, "Conflict", `Port ${port_id} is in a conflicting state.`);
    if (port.externalNetworkId !== ip.networkId) {
      const message = `External network ${ip.networkId} is not reachable from the subnet of port ${port_id}.`;
      return toError(404, "ExternalGatewayForFloatingIPNotFound", message);
    }
    if (slot.attached && slot.attached !== ip) {
      const message = `Fixed IP ${slot.fixedIp} of port ${port_id} already has a floating IP.`;
      return toError(409, "FloatingIPPortAlreadyAssociated", message);
    }
    if (ip.forwarded)
      return toError(409, "FipInUseByPortForwarding", `${ip.address} is in use by port forwarding.`);
    return slot;
  }

  /** A header in any other format is ignored, and the write is applied. */
  private checkRevision(ip: SimulatedFloatingIp, header = ""): ApiResponse | null {
    const [, expected] = /^revision_number=(.*)$/.exec(header) ?? [];
    if (expected === undefined || !this.options.revisions) return null;
    if (!/^\d+$/.test(expected))
      return toError(400, "BadRequest", "Revision number etag must be an integer.");
    if (Number(expected) === ip.revision) return null;
    const message = `Constrained to ${expected}, but current revision is ${ip.revision}`;
    return toError(412, "RevisionNumberConstraintFailed", message);
  }

  private listFloatingIps(request: ApiRequest): ApiResponse {
    const { network } = this;
    const { pageCap } = this.options;
    const query = request.url.searchParams;
    const unknown = [...query.keys()].find((name) => !FLOATING_IP_QUERY.has(name));
    if (unknown) return toError(400, "HTTPBadRequest", `${unknown} is invalid attribute for filtering`);

    const addresses = query.getAll("floating_ip_address");
    const portIds = query.getAll("port_id");
    const view = (ip: SimulatedFloatingIp) => this.toView(ip);
    if (!addresses.length && !portIds.length) {
      const indexOf = (id: string) => network.getFloatingIpById(id)?.index ?? -1;
      return paginate(request, "floatingips", network.floatingIps, { pageCap, indexOf, view });
    }
    const getSlots = (id: string) => [...(network.ports.get(id)?.slots.values() ?? [])];
    const candidates = addresses.length
      ? addresses.map((address) => network.byAddress.get(address))
      : portIds.flatMap(getSlots).map((slot) => slot.attached);
    const matches = [...new Set(candidates)]
      .filter((ip) => ip != null)
      .filter((ip) => !portIds.length || portIds.includes(ip.slot?.portId ?? "no port"))
      .sort((a, b) => a.index - b.index);
    return paginateRows(request, "floatingips", matches.map(view), pageCap);
  }

  private listPorts(request: ApiRequest): ApiResponse {
    const deviceIds = request.url.searchParams.getAll("device_id");
    const isMatch = ({ serverId }: SimulatedPort) => !deviceIds.length || deviceIds.includes(serverId);
    const rows = [...this.network.ports.values()].filter(isMatch).map(toPortView);
    return paginateRows(request, "ports", rows, this.options.pageCap);
  }

  private toView(ip: SimulatedFloatingIp) {
    return {
      id: createResourceId("floating_ip", ip.index),
      floating_ip_address: ip.address,
      floating_network_id: ip.networkId,
      qos_policy_id: ip.qosPolicyId,
      project_id: PROJECT.id,
      port_id: ip.slot?.portId ?? null,
      fixed_ip_address: ip.slot?.fixedIp ?? null,
      status: ip.status,
      revision_number: this.options.revisions ? ip.revision : undefined,
      port_forwardings: ip.forwarded ? [{ protocol: "tcp", external_port: 443, internal_port: 443 }] : [],
    };
  }
}
