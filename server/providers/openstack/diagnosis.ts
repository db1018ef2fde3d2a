/** The part of `ipvet doctor` that examines the project: its credential, ports, routers and security groups. */
import type { DoctorLine } from "../../../shared/contracts/doctor.ts";
import { createDoctorLineFactory } from "../../../shared/diagnostics.ts";
import { toErrorMessage } from "../../../shared/errors.ts";
import type { CallOptions, DiagnosedValidator, Diagnosis, RequiredTraffic } from "../provider.ts";
import { toPresentAddress } from "./attachment.ts";
import type { Identity } from "./keystone.ts";
import type { Neutron } from "./neutron.ts";
import type { FloatingIp, Port, Router, SecurityGroup } from "./neutron-rows.ts";
import { type DnsRisk, findDnsRisks } from "./port-faults.ts";
import { diagnoseBlockedTraffic } from "./security-groups.ts";

interface Project {
  identity: Identity;
  floatingIps: FloatingIp[];
  ports: Port[];
  validatorPorts: Port[];
  dnsRisks: Map<string, DnsRisk>;
  /** Null where the credential may not list them. */
  routers: Router[] | null;
  groups: SecurityGroup[] | null;
}

const createCloudLine = createDoctorLineFactory("cloud");

export async function diagnoseProject(
  neutron: Neutron,
  validators: DiagnosedValidator[],
  traffic: RequiredTraffic[],
  options: CallOptions,
): Promise<Diagnosis> {
  const readErrors: DoctorLine[] = [];
  const recordReadError = (resource: string) => (error: unknown) => {
    readErrors.push(createCloudLine("cloud_partly_readable", { resource, error: toErrorMessage(error) }));
    return null;
  };
  try {
    const [floatingIps, ports, routers, groups] = await Promise.all([
      neutron.listFloatingIps({}, options),
      neutron.listPorts({}, options),
      neutron.listRouters(options).catch(recordReadError("routers")),
      neutron.listSecurityGroups(options).catch(recordReadError("security groups")),
    ]);
    const validatorPorts = ports.filter(({ id }) => validators.some(({ binding }) => binding === id));
    const dnsRisks = await findDnsRisks(neutron, validatorPorts, options);
    const identity = await neutron.getIdentity();
    const project = { identity, floatingIps, ports, validatorPorts, dnsRisks, routers, groups };
    const portLines = validators.flatMap((validator) => [...diagnosePort(project, validator, traffic)]);
    return {
      lines: [...diagnoseCredential(project, readErrors), ...portLines],
      addresses: floatingIps.map(toPresentAddress),
      isComplete: readErrors.length === 0,
    };
  } catch (error) {
    const lines = [createCloudLine("cloud_unreadable", { error: toErrorMessage(error) })];
    return { lines, addresses: null, isComplete: false };
  }
}

function* diagnoseCredential(resources: Project, readErrors: DoctorLine[]): Generator<DoctorLine> {
  const { identity, floatingIps, ports, validatorPorts } = resources;
  const { userName: user, projectName: project, roles } = identity;
  yield roles.length > 0 && roles.every((role) => role === "reader")
    ? createCloudLine("credential_read_only", { user, project })
    : createCloudLine("cloud_ok", { user, project, floating_ips: floatingIps.length });
  yield* readErrors;
  const isAdmin = roles.includes("admin");
  if (isAdmin) yield createCloudLine("credential_admin", { user });

  // The admin role lists all projects' ports, so `ports` is not project-scoped.
  const serverPorts = isAdmin ? [] : ports.filter(({ deviceOwner }) => deviceOwner.startsWith("compute:"));
  const otherServerIds = new Set(serverPorts.map(({ serverId }) => serverId));
  for (const { serverId } of validatorPorts) otherServerIds.delete(serverId);
  const inUseIps = floatingIps.filter(
    ({ portId, forwarded }) => forwarded || (portId && !validatorPorts.some(({ id }) => id === portId)),
  );
  if (otherServerIds.size + inUseIps.length > 0)
    yield createCloudLine("project_shared", { servers: otherServerIds.size, floating_ips: inUseIps.length });
}

function* diagnosePort(
  project: Project,
  validator: DiagnosedValidator,
  traffic: RequiredTraffic[],
): Generator<DoctorLine> {
  const { binding: port_id, serverId: server_id, slots } = validator;
  const createLine = createDoctorLineFactory("validator", validator.id);
  const port = project.validatorPorts.find(({ id }) => id === port_id);
  if (!port) return yield createLine("port_missing", { port_id });
  if (server_id && port.serverId !== server_id) yield createLine("port_moved", { port_id, server_id });
  if (!port.enabled) yield createLine("port_disabled", { port_id });
  const dnsRisk = project.dnsRisks.get(port_id);
  if (dnsRisk) yield createLine(dnsRisk.code, { port_id, dns_name: dnsRisk.dnsName });
  const fixed_ips = slots.filter((fixedIp) => !port.fixedIps.includes(fixedIp)).join(", ");
  if (fixed_ips) yield createLine("slot_not_on_port", { port_id, fixed_ips });

  // If every fixed IP is a slot, the agent's source address must be one, even before it is reported.
  if (!validator.isHostKnown && slots.length > 1 && port.fixedIps.length === slots.length)
    yield createLine("server_way_is_slot", { fixed_ip: port.fixedIps[0] ?? "" });

  const routers = project.routers?.filter(({ networkIds }) => networkIds.includes(port.networkId));
  if (routers && !routers.some(({ gatewayNetworkId }) => gatewayNetworkId)) {
    // Another project's router is not listed, but a successful attach shows that it exists.
    const hasForeignRouter = routers.length === 0 && validator.hasAttached;
    if (!hasForeignRouter || validator.hasFailedAttach)
      yield createLine("no_router", { network_id: port.networkId });
  }
  for (const { id, name, snatAddresses } of project.routers ?? []) {
    const address = snatAddresses.find((snatAddress) => validator.seenAddresses.includes(snatAddress));
    if (address) yield createLine("leaves_by_router", { address, router: name || id, port_id });
  }
  if (project.groups) yield* diagnoseBlockedTraffic(createLine, port, project.groups, traffic);
}
