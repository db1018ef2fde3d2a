/** The keys of clouds.yaml that select an endpoint. Each is applied or rejected, never ignored. */
import { z } from "zod";
import { describeIssues } from "../../../shared/errors.ts";
import { createConfigError, type Mapping } from "./config-files.ts";

export type Service = "network" | "compute";

export interface CatalogFilter {
  /** Null matches any region. */
  region: string | null;
  /** In order of preference. */
  interfaces: string[];
  serviceName?: string;
  /** Defaults to the `Service` itself. */
  serviceType?: string;
  /** Set by `has_network: false` or `has_compute: false`. */
  disabled?: true;
}

export interface EndpointConfig {
  catalog: Record<Service, CatalogFilter>;
  /** URLs that override the catalog. */
  endpoints: Partial<Record<Service, string>>;
}

export const urlSchema = z
  .url({ protocol: /^https?$/, error: "must be a URL that starts with https:// or http://", abort: true })
  .refine((value) => !/[?#]|\/\/[^/]*@/.test(value), "must not contain a user, a password or a query")
  .refine(
    (value) => !value.includes("{"),
    "may contain only {region_name} and {project_id}, and they must be set",
  )
  .transform((value) => value.replace(/\/+$/, ""));

const interfaceSchema = z
  .string()
  .transform((value) => value.replace(/URL$/, ""))
  .pipe(z.enum(["public", "internal", "admin"]));
const interfaceListSchema = z.preprocess((value) => [value].flat(), z.array(interfaceSchema).min(1));

const createVersionSchema = (pattern: RegExp, version: string) =>
  z.string().regex(pattern, `selects an unsupported API; ipvet requires version ${version}`);
const createRejectingSchema = (remedy: string) => z.never(`is not supported; ${remedy}`);
/** For a key that keystoneauth defines for a single service, whereas ipvet calls two. */
const createUnprefixedSchema = (key: string) =>
  createRejectingSchema(`set network_${key} or compute_${key} instead`);

const endpointSchema = z
  .object({
    region_name: z.string(),
    network_region_name: z.string(),
    compute_region_name: z.string(),
    interface: interfaceListSchema,
    network_interface: interfaceListSchema,
    compute_interface: interfaceListSchema,
    network_service_name: z.string(),
    compute_service_name: z.string(),
    network_service_type: z.string(),
    compute_service_type: z.string(),
    network_endpoint_override: urlSchema,
    compute_endpoint_override: urlSchema,
    has_network: z.stringbool(),
    has_compute: z.stringbool(),

    // Only the major version selects an endpoint. The microversion is fixed by the client.
    identity_api_version: createVersionSchema(/^(v?3(\.\w+)?|latest)$/, "3"),
    network_api_version: createVersionSchema(/^(v?2(\.\w+)?|latest)$/, "2"),
    compute_api_version: createVersionSchema(/^(v?2(\.\w+)?|latest)$/, "2"),

    service_name: createUnprefixedSchema("service_name"),
    service_type: createUnprefixedSchema("service_type"),
    api_version: createUnprefixedSchema("api_version"),
    endpoint_override: createUnprefixedSchema("endpoint_override"),
    endpoint: createUnprefixedSchema("endpoint_override"),
    // An option of oslo.config files. openstacksdk does not read it from clouds.yaml.
    valid_interfaces: createRejectingSchema("set interface to a list instead"),
    network_valid_interfaces: createRejectingSchema("set network_interface to a list instead"),
    compute_valid_interfaces: createRejectingSchema("set compute_interface to a list instead"),
  })
  .partial();

export const ENDPOINT_KEYS: string[] = Object.keys(endpointSchema.shape);

export function parseEndpointConfig(values: Mapping): EndpointConfig {
  const { data: entry, error } = endpointSchema.safeParse(values);
  if (error) throw createConfigError(describeIssues(error));
  const getFilter = (service: Service): CatalogFilter => ({
    region: entry[`${service}_region_name`] ?? entry.region_name ?? null,
    interfaces: entry[`${service}_interface`] ?? entry.interface ?? ["public"],
    serviceName: entry[`${service}_service_name`],
    serviceType: entry[`${service}_service_type`],
    disabled: entry[`has_${service}`] === false || undefined,
  });
  return {
    catalog: { network: getFilter("network"), compute: getFilter("compute") },
    endpoints: { network: entry.network_endpoint_override, compute: entry.compute_endpoint_override },
  };
}
