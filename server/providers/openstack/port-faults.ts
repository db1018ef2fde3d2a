/** What makes a validator's port unusable for tests. Registration, `doctor` and every attach use these rules. */

import { type CallOptions, ProviderError } from "../provider.ts";
import type { Neutron } from "./neutron.ts";
import type { Port } from "./neutron-rows.ts";

/**
 * With Designate, Neutron publishes the port's name for each floating IP that is attached, and at the detach deletes
 * the address's PTR record, whatever it holds. That needs a `dns_name` on the port and a `dns_domain` on its network.
 */
export type DnsRisk = { code: "port_dns_name" | "port_dns_unknown"; dnsName: string };

/** The ports that have a risk, by id. Each network is read once. */
export async function findDnsRisks(
  neutron: Neutron,
  ports: Port[],
  options: CallOptions,
): Promise<Map<string, DnsRisk>> {
  const namedPorts = ports.filter(({ dnsName }) => dnsName);
  const dnsDomains = new Map<string, string | null>();
  for (const networkId of new Set(namedPorts.map((port) => port.networkId)))
    dnsDomains.set(networkId, await neutron.getDnsDomain(networkId, options));
  const risks = new Map<string, DnsRisk>();
  for (const { id, networkId, dnsName } of namedPorts) {
    const dnsDomain = dnsDomains.get(networkId);
    if (dnsDomain !== "") risks.set(id, { code: dnsDomain ? "port_dns_name" : "port_dns_unknown", dnsName });
  }
  return risks;
}

export function describeDnsRisk(portId: string, { code, dnsName }: DnsRisk): string {
  const remedy = `Run \`openstack port set --dns-name "" ${portId}\``;
  return code === "port_dns_name"
    ? `The port has the dns_name ${dnsName} and its network has a dns_domain, so Neutron would delete the PTR record of each tested address. ${remedy}.`
    : `The port has the dns_name ${dnsName}. If its network has a dns_domain, which the credential may not read, Neutron would delete the PTR record of each tested address. ${remedy}, or allow GET /v2.0/networks/*.`;
}

/** Reads the port, and returns a function that gives the fault of each of its fixed IPs, or null. */
export async function readPortFaults(
  neutron: Neutron,
  portId: string,
  options: CallOptions,
): Promise<(fixedIp: string) => string | null> {
  const port = await neutron.getPort(portId, options).catch((error) => {
    // Any 4xx but 401 and 403 is about this port. Other errors may concern the whole cloud.
    const status = error instanceof ProviderError && error.failure === "refused" && error.details.status;
    if (!status || status === 401 || status === 403) throw error;
    return `The port ${portId} cannot be read: ${error.message}`;
  });
  if (typeof port === "string") return () => port;
  if (!port) return () => `The port ${portId} no longer exists.`;
  const dnsRisk = (await findDnsRisks(neutron, [port], options)).get(port.id);
  return (fixedIp) => {
    if (!port.fixedIps.includes(fixedIp)) return `The port ${portId} no longer has ${fixedIp}.`;
    return dnsRisk ? describeDnsRisk(portId, dnsRisk) : null;
  };
}
