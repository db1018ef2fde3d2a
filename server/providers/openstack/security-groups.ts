/** Checks whether a port's security groups allow the traffic that echoes and profiles require. */

import type { Traffic } from "../../../shared/checks/kind.ts";
import type { DoctorLine } from "../../../shared/contracts/doctor.ts";
import type { DoctorLineFactory } from "../../../shared/diagnostics.ts";
import type { RequiredTraffic } from "../provider.ts";
import type { Port, SecurityGroup, SecurityRule } from "./neutron-rows.ts";

const PROTOCOL_NUMBERS = { icmp: "1", tcp: "6", udp: "17" };
const ICMP_ECHO_REQUEST = 8;

/**
 * The server does not know the sites' addresses, so a rule for any prefix or address group counts, and address groups
 * need not be read. A rule for a remote security group does not count: it matches only ports of this cloud.
 */
function allowsTraffic(rule: SecurityRule, { direction, protocol, port }: Traffic): boolean {
  if (rule.direction !== direction || rule.ethertype !== "IPv4" || rule.remoteGroupId) return false;
  if (rule.protocol === null || rule.protocol === "0") return true;
  if (rule.protocol !== protocol && rule.protocol !== PROTOCOL_NUMBERS[protocol]) return false;
  // For ICMP, the lower bound is the type.
  if (port === null) return (rule.portMin ?? ICMP_ECHO_REQUEST) === ICMP_ECHO_REQUEST;
  return (rule.portMin ?? 0) <= port && port <= (rule.portMax ?? 65_535);
}

export function diagnoseBlockedTraffic(
  createLine: DoctorLineFactory,
  port: Port,
  groups: SecurityGroup[],
  flows: RequiredTraffic[],
) {
  const applied = groups.filter(({ id }) => port.securityGroupIds.includes(id));
  // A group that the credential cannot see may hold the rule.
  if (!port.portSecurity || applied.length < port.securityGroupIds.length) return [];

  const lines = new Map<string, DoctorLine>();
  for (const flow of flows.toSorted((a, b) => Number(b.isCritical) - Number(a.isCritical))) {
    const traffic = [flow.protocol, flow.port].filter(Boolean).join("/");
    const key = `${flow.direction} ${traffic}`;
    if (lines.has(key) || applied.some(({ rules }) => rules.some((rule) => allowsTraffic(rule, flow))))
      continue;
    const rule = `--protocol ${flow.protocol}${flow.port ? ` --dst-port ${flow.port}` : ""} ${applied[0]?.id ?? "GROUP"}`;
    const parameters = { traffic, needed_by: flow.requiredBy, rule };
    lines.set(key, createLine(`${flow.direction}_closed`, parameters, { mild: !flow.isCritical }));
  }
  return [...lines.values()];
}
