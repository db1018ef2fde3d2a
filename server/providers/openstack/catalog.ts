/** Selects a service's URL from Keystone's catalog as keystoneauth does, and appends the API version. */
import { z } from "zod";
import { ProviderError } from "../provider.ts";
import type { CatalogFilter, EndpointConfig, Service } from "./config-endpoints.ts";

const API_VERSIONS: Record<Service, string> = { network: "v2.0", compute: "v2.1" };

const endpointSchema = z.object({
  interface: z.string(),
  region: z.string().nullish(),
  region_id: z.string().nullish(),
  url: z.string(),
});
export const catalogSchema = z.array(
  z.object({ type: z.string(), name: z.string().nullish(), endpoints: z.array(endpointSchema) }),
);
type Catalog = z.infer<typeof catalogSchema>;

function findCatalogUrl(catalog: Catalog, service: Service, filter: CatalogFilter): string {
  const { region, interfaces, serviceName, serviceType = service } = filter;
  const endpoints = catalog
    .filter(({ type }) => type === serviceType)
    .flatMap(({ name, endpoints }) =>
      endpoints.map((endpoint) => ({ ...endpoint, name, region: endpoint.region_id || endpoint.region })),
    )
    .filter(({ url }) => url !== "");
  const candidates = endpoints
    .filter((endpoint) => !region || endpoint.region === region)
    // As in keystoneauth, a service without a name matches any `serviceName`.
    .filter(({ name }) => !serviceName || !name || name === serviceName);
  const [selected] = interfaces.flatMap((name) =>
    candidates.filter((endpoint) => endpoint.interface === name),
  );
  if (selected) return selected.url;

  const formatName = (name?: string | null): string => (serviceName && name ? ` named "${name}"` : "");
  const requested = `${interfaces.join(" or ")} ${serviceType} endpoint${formatName(serviceName)}`;
  const available = endpoints
    .map(({ interface: type, name, region }) => `${type}${formatName(name)} in ${region ?? "no region"}`)
    .join(", ");
  throw new ProviderError(
    "unavailable",
    `The catalog has no ${requested} in ${region ?? "any region"} (it has ${available || "none"}). ` +
      `Check region_name, interface, ${service}_service_name and ${service}_service_type, or set ${service}_endpoint_override.`,
  );
}

/** A versioned URL ends in the version, or in the version and a project id. */
const VERSION_SUFFIX = /(?<=[^/])\/(v2(?:\.\d)?)(\/[^/]+)?$/;

function addApiVersion(url: string, service: Service, projectId: string): string {
  const baseUrl = url.replace(/\/+$/, "");
  const [, version, projectPath = ""] = VERSION_SUFFIX.exec(baseUrl) ?? [];
  if (!version) return `${baseUrl}/${API_VERSIONS[service]}`;
  // Nova's legacy /v2 discards the microversion header, and so omits `locked` and `tags`. /v2.1 is served beside it.
  const isComputeRoot = service === "compute" && ["", `/${projectId}`].includes(projectPath);
  return isComputeRoot ? baseUrl.replace(VERSION_SUFFIX, `/${API_VERSIONS.compute}$2`) : baseUrl;
}

/** Returns the versioned URL of `service`, without a trailing slash. Throws `ProviderError` if there is none. */
export function resolveEndpoint(
  config: EndpointConfig,
  service: Service,
  catalog: Catalog,
  projectId: string,
): string {
  const filter = config.catalog[service];
  if (filter.disabled)
    throw new ProviderError("unavailable", `The ${service} service is disabled: has_${service} is false`);
  const url = config.endpoints[service] ?? findCatalogUrl(catalog, service, filter);
  return addApiVersion(url, service, projectId);
}
