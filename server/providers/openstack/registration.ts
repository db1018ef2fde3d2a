/** Builds validator specs from a Neutron port, or from the servers that match a search. */
import { parsePrefixRange, toNumber } from "../../../shared/address.ts";
import { AppError, toErrorMessage } from "../../../shared/errors.ts";
import type {
  BindingState,
  CallOptions,
  DiscoveredServer,
  Registration,
  Server,
  ServerSearch,
  ValidatorSpec,
} from "../provider.ts";
import type { Neutron } from "./neutron.ts";
import type { FloatingIp, Port } from "./neutron-rows.ts";
import type { Compute } from "./nova.ts";
import { describeDnsRisk, findDnsRisks } from "./port-faults.ts";

const MAX_SERVERS = 500;

export const toBindingState = ({ id, serverId, fixedIps }: Port): BindingState => ({
  binding: id,
  serverId,
  fixedIps,
});

/**
 * Returns the fixed IPs that become slots, or why there is none. An address under test may be filtered, so one fixed IP
 * is kept for the connection to the server: one that already has a floating IP, or else the first of several.
 */
function selectSlots(port: Port, floatingIps: FloatingIp[], allSlots: boolean): string[] | string {
  const attached = floatingIps.filter(({ portId }) => portId === port.id);
  const freeIps = port.fixedIps.filter((ip) => !attached.some(({ fixedIp }) => fixedIp === ip));
  if (freeIps.length === 0)
    return `It is in use: it has the floating IP ${attached[0]?.address}. Detach that, or add a fixed IP.`;
  return !allSlots && freeIps.length > 1 && attached.length === 0 ? freeIps.slice(1) : freeIps;
}

export async function resolveSlots(
  neutron: Neutron,
  { port_id, server_id, fixed_ips, all_slots }: Registration,
  options: CallOptions,
): Promise<ValidatorSpec> {
  const createError = (message: string): AppError => new AppError("invalid_input", message);
  const port = await neutron.getPort(port_id, options);
  if (!port) throw createError(`port_id: the project has no port ${port_id}`);
  // The port decides which server self-healing may reboot, so a mistyped `server_id` cannot name another.
  if (server_id && server_id !== port.serverId)
    throw createError(`server_id: the port belongs to ${port.serverId ?? "no server"}, not to ${server_id}`);
  if (port.fixedIps.length === 0) throw createError("port_id: the port has no IPv4 address");
  const dnsRisk = (await findDnsRisks(neutron, [port], options)).get(port.id);
  if (dnsRisk) throw createError(`port_id: ${describeDnsRisk(port.id, dnsRisk)}`);
  const foreignIp = fixed_ips?.find((fixedIp) => !port.fixedIps.includes(fixedIp));
  if (foreignIp)
    throw createError(`fixed_ips: the port has ${port.fixedIps.join(", ")}, and not ${foreignIp}`);

  const slots =
    !fixed_ips && all_slots === false
      ? selectSlots(port, await neutron.listFloatingIps({ portIds: [port.id] }, options), false)
      : [...new Set(fixed_ips ?? port.fixedIps)];
  if (typeof slots === "string") throw createError(`port_id: ${slots}`);
  return { ...toBindingState(port), projectId: (await neutron.getIdentity()).projectId, slots };
}

async function findServers(nova: Compute, search: ServerSearch, options: CallOptions): Promise<Server[]> {
  const { name, tag } = search;
  const servers = await nova.listServers({ name, tag }, options).catch((cause) => {
    const reason = toErrorMessage(cause).replace(/\.$/, "");
    const remedy =
      "Let the server's credential list servers, or add each by its port: ipvet fleet add ID --port PORT";
    throw new AppError("unavailable", `Nova cannot be read: ${reason}. ${remedy}`, { cause });
  });
  const filter = [name && `a name like ${name}`, tag && `the tag ${tag}`].filter(Boolean).join(" and ");
  if (servers.length === 0) throw new AppError("not_found", `The project has no server with ${filter}.`);
  if (servers.length <= MAX_SERVERS) return servers;
  const message = `${servers.length} servers have ${filter}. Register at most ${MAX_SERVERS} at a time.`;
  throw new AppError("too_large", message);
}

/** `network` is a network's id or a prefix. */
function isOnNetwork({ networkId, fixedIps }: Port, network: string): boolean {
  const range = parsePrefixRange(network);
  if (!range) return networkId === network;
  return fixedIps.map(toNumber).some((number) => range[0] <= number && number <= range[1]);
}

export async function discoverValidators(
  neutron: Neutron,
  nova: Compute,
  search: ServerSearch,
  options: CallOptions,
): Promise<DiscoveredServer[]> {
  const servers = await findServers(nova, search, options);
  const allPorts = await neutron.listPorts({ deviceIds: servers.map(({ id }) => id) }, options);
  const dnsRisks = await findDnsRisks(neutron, allPorts, options);
  const floatingIps = await neutron.listFloatingIps({ portIds: allPorts.map(({ id }) => id) }, options);
  const { projectId } = await neutron.getIdentity();

  function createSpec({ status }: Server, ports: Port[]): ValidatorSpec | string {
    if (ports.length === 0) return `It has no port with an IPv4 address; its status is ${status}.`;
    const { network } = search;
    const [port, secondPort] = network ? ports.filter((other) => isOnNetwork(other, network)) : ports;
    if (!port || secondPort) {
      const choices = ports.map(({ networkId, fixedIps }) => `${networkId} (${fixedIps[0]})`).join(", ");
      return `Choose one of its ports by naming its network: ${choices}.`;
    }
    const dnsRisk = dnsRisks.get(port.id);
    if (dnsRisk) return describeDnsRisk(port.id, dnsRisk);
    const slots = selectSlots(port, floatingIps, search.all_slots);
    return typeof slots === "string" ? slots : { ...toBindingState(port), projectId, slots };
  }

  return servers.map((server) => {
    const ports = allPorts.filter(({ serverId, fixedIps }) => serverId === server.id && fixedIps.length > 0);
    const { id, name } = server;
    return { id, name, bindings: ports.map(toBindingState), spec: createSpec(server, ports) };
  });
}
