/** Schemas that validate Neutron's resources and map their field names. */
import { isIPv4 } from "node:net";
import { z } from "zod";

export interface FloatingIp {
  id: string;
  address: string;
  portId: string | null;
  fixedIp: string | null;
  /** Null where the cloud has no revisions. A new floating IP has 0. */
  revision: number | null;
  /** It has port forwardings, and so is in use although it has no port. */
  forwarded: boolean;
  /** The external network. */
  networkId: string;
  status: string;
  qosPolicyId: string | null;
}

export interface Port {
  id: string;
  name: string;
  networkId: string;
  /** The port's `device_id`. */
  serverId: string | null;
  /** IPv4 only. */
  fixedIps: string[];
  securityGroupIds: string[];
  /** Empty where the port has none, or the cloud has no DNS integration. */
  dnsName: string;
  /** `compute:…` for a VM, `network:…` for the cloud's own. */
  deviceOwner: string;
  /** `admin_state_up`. */
  enabled: boolean;
  /** False where the port's security groups do not apply. */
  portSecurity: boolean;
}

export interface Router {
  id: string;
  name: string;
  /** The external network of its gateway. Without one, no floating IP works behind this router. */
  gatewayNetworkId: string | null;
  /** The source addresses of ports without a floating IP. Empty if SNAT is disabled. */
  snatAddresses: string[];
  /** The networks that it has an interface on. */
  networkIds: string[];
}

export interface SecurityRule {
  direction: "ingress" | "egress";
  ethertype: string;
  /** A name such as `tcp`, or a number as text. Null means any, here and below. */
  protocol: string | null;
  portMin: number | null;
  portMax: number | null;
  remotePrefix: string | null;
  /** A security group, which matches only ports of this cloud. Null for a rule with an address group. */
  remoteGroupId: string | null;
}

export interface SecurityGroup {
  id: string;
  name: string;
  rules: SecurityRule[];
}

const id = z.string().min(1);
const textOrNull = z
  .string()
  .nullish()
  .transform((text) => text || null);
const text = textOrNull.transform((value) => value ?? "");
const numberOrNull = z.number().nullable().default(null);
const ipv4s = z
  .array(z.object({ ip_address: z.string() }))
  .default([])
  .transform((ips) => ips.map(({ ip_address }) => ip_address).filter(isIPv4));

export const floatingIpRow = z.object({
  id,
  floating_ip_address: z.string(),
  // Required, so that a row without `port_id` is not treated as a free address.
  port_id: z.string().nullable(),
  fixed_ip_address: z.string().nullish(),
  revision_number: z.int().nullish(),
  port_forwardings: z.array(z.unknown()).nullish(),
  floating_network_id: text,
  status: text,
  qos_policy_id: textOrNull,
  project_id: z.string().nullish(),
  tenant_id: z.string().nullish(),
});
export type FloatingIpRow = z.infer<typeof floatingIpRow>;

export const toFloatingIp = (row: FloatingIpRow): FloatingIp => ({
  id: row.id,
  address: row.floating_ip_address,
  portId: row.port_id || null,
  fixedIp: row.fixed_ip_address || null,
  revision: row.revision_number ?? null,
  forwarded: Boolean(row.port_forwardings?.length),
  networkId: row.floating_network_id,
  status: row.status,
  qosPolicyId: row.qos_policy_id,
});

export const portRow = z
  .object({
    id,
    name: text,
    network_id: text,
    device_id: textOrNull,
    device_owner: text,
    dns_name: text,
    admin_state_up: z.boolean().default(true),
    port_security_enabled: z.boolean().nullish(),
    fixed_ips: ipv4s,
    security_groups: z.array(z.string()).nullish(),
  })
  .transform(
    (row): Port => ({
      id: row.id,
      name: row.name,
      networkId: row.network_id,
      serverId: row.device_id,
      fixedIps: row.fixed_ips,
      securityGroupIds: row.security_groups ?? [],
      deviceOwner: row.device_owner,
      enabled: row.admin_state_up,
      portSecurity: row.port_security_enabled ?? true,
      dnsName: row.dns_name,
    }),
  );

const gateway = z.object({
  network_id: id,
  enable_snat: z.boolean().default(true),
  external_fixed_ips: ipv4s,
});

export const routerRow = z.object({ id, name: text, external_gateway_info: gateway.nullish() }).transform(
  ({ id, name, external_gateway_info: info }): Omit<Router, "networkIds"> => ({
    id,
    name,
    gatewayNetworkId: info?.network_id ?? null,
    snatAddresses: info?.enable_snat ? info.external_fixed_ips : [],
  }),
);

const ruleRow = z
  .object({
    direction: z.enum(["ingress", "egress"]),
    ethertype: z.string(),
    protocol: z.coerce.string().nullish(),
    port_range_min: numberOrNull,
    port_range_max: numberOrNull,
    remote_ip_prefix: textOrNull,
    remote_group_id: textOrNull,
  })
  .transform(
    (row): SecurityRule => ({
      direction: row.direction,
      ethertype: row.ethertype,
      protocol: row.protocol ?? null,
      portMin: row.port_range_min,
      portMax: row.port_range_max,
      remotePrefix: row.remote_ip_prefix,
      remoteGroupId: row.remote_group_id,
    }),
  );

export const securityGroupRow = z
  .object({ id, name: text, security_group_rules: z.array(ruleRow) })
  .transform(
    ({ id, name, security_group_rules }): SecurityGroup => ({ id, name, rules: security_group_rules }),
  );
