import { homedir } from "node:os";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { AppError, describeIssues } from "../../../shared/errors.ts";
import { ENDPOINT_KEYS, type EndpointConfig, parseEndpointConfig, urlSchema } from "./config-endpoints.ts";
import type { Env, Mapping } from "./config-files.ts";
import { createConfigError, isMapping, mergeMappings, readClouds, readProfile } from "./config-files.ts";
import { hasVerifyPath, loadTlsConfig, type TlsConfig } from "./config-tls.ts";

export type { Service } from "./config-endpoints.ts";

/** A user or a project, in the form that Keystone takes. */
export type Reference = { id: string } | { name: string; domain: { id: string } | { name: string } };

export type Credential =
  | { kind: "password"; user: Reference; password: string; project: Reference }
  | { kind: "application"; id: string; secret: string }
  | { kind: "application"; name: string; user: Reference; secret: string };

/** Contains secrets: log only its `name` and `authUrl`. */
export interface CloudConfig extends EndpointConfig {
  /** The entry of clouds.yaml, or `envvars`. */
  name: string;
  /** Ends in `/v3`. */
  authUrl: string;
  credential: Credential;
  tls: TlsConfig;
  /** Sent with every request. Names are in lower case. */
  headers: Record<string, string>;
}

const ENVIRONMENT_CLOUD = "envvars";

const LEGACY_NAMES: Record<string, string> = {
  tenant_id: "project_id",
  tenant_name: "project_name",
  user_name: "username",
  auth_plugin: "auth_type",
  network_endpoint: "network_endpoint_override",
  compute_endpoint: "compute_endpoint_override",
};

const text = z.string().optional();
const headers = z.record(
  z.string().regex(/^[\w-]+$/),
  z.string().regex(/^[ -~]*$/, "must be one line of ASCII text"),
);

const entrySchema = z.object({
  auth_type: text,
  auth_url: urlSchema.optional(),
  username: text,
  user_id: text,
  password: text,
  project_id: text,
  project_name: text,
  domain_id: text,
  domain_name: text,
  default_domain: text,
  default_domain_id: text,
  default_domain_name: text,
  user_domain_id: text,
  user_domain_name: text,
  project_domain_id: text,
  project_domain_name: text,
  application_credential_id: text,
  application_credential_name: text,
  application_credential_secret: text,
  additional_headers: headers.default({}),
});
type Entry = z.infer<typeof entrySchema>;

/** Flattens `auth` into the entry, maps legacy key names and drops empty values. */
function flattenEntry(entry: Mapping): Mapping {
  const pairs = Object.entries({ ...entry, ...(isMapping(entry.auth) ? entry.auth : {}) })
    .filter(([, value]) => value !== "" && value != null)
    .map(([key, value]) => [key.replaceAll("-", "_"), value] as const);
  const renamed = pairs.map(([key, value]) => [LEGACY_NAMES[key] ?? key, value] as const);
  // In openstacksdk, this is the only legacy name that overrides the current one.
  const types = pairs
    .filter(([key]) => key.endsWith("endpoint_type"))
    .map(([key, value]) => [key.replace("endpoint_type", "interface"), value] as const);
  return Object.fromEntries([...renamed, ...pairs, ...types]);
}

/** As in openstacksdk, a URL may hold `{region_name}` and a path may start with `~`. */
function expandValues(env: Env, values: Mapping): Mapping {
  const expanded = Object.entries(values).map(([key, value]) => {
    if (typeof value !== "string") return [key, value];
    if (["cacert", "cert", "key", "verify"].includes(key))
      return [key, value.replace(/^~(?=\/)/, () => env.HOME ?? homedir())];
    if (!/(auth_url|endpoint_override)$/.test(key)) return [key, value];
    const expandField = (field: string, name: string) => String(values[name] ?? field);
    return [key, value.replace(/\{(region_name|project_id)\}/g, expandField)];
  });
  return Object.fromEntries(expanded);
}

function readEnvironmentEntry(env: Env): Mapping {
  const variables = Object.entries(env).filter(([name]) => name.startsWith("OS_"));
  const pairs = variables.map(([name, value]) => [name.slice(3).toLowerCase(), value]);
  return flattenEntry(Object.fromEntries(pairs));
}

function requireKey(entry: Entry, key: "auth_url" | "password" | "application_credential_secret"): string {
  const value = entry[key];
  if (value) return value;
  throw createConfigError(`${key} (OS_${key.toUpperCase()}) is missing`);
}

function getReference(kind: "user" | "project", entry: Entry): Reference {
  const id = entry[`${kind}_id`];
  if (id) return { id };
  const nameKey = kind === "user" ? "username" : "project_name";
  const name = entry[nameKey];
  if (!name) throw createConfigError(`${nameKey} or ${kind}_id is missing`);
  for (const [domainId, domainName] of [
    [entry[`${kind}_domain_id`], entry[`${kind}_domain_name`]],
    [entry.domain_id, entry.domain_name],
    [entry.default_domain_id ?? entry.default_domain, entry.default_domain_name],
  ]) {
    if (domainId) return { name, domain: { id: domainId } };
    if (domainName) return { name, domain: { name: domainName } };
  }
  // OpenStack's command-line client assumes this domain too.
  return { name, domain: { id: "default" } };
}

function parseCredential(entry: Entry): Credential {
  const { application_credential_id: id, application_credential_name: name } = entry;
  const type = entry.auth_type ?? ((id ?? name) ? "v3applicationcredential" : "password");
  if (type === "password" || type === "v3password") {
    const user = getReference("user", entry);
    const password = requireKey(entry, "password");
    return { kind: "password", user, password, project: getReference("project", entry) };
  }
  if (type !== "v3applicationcredential")
    throw createConfigError("auth_type must be password or v3applicationcredential");
  const secret = requireKey(entry, "application_credential_secret");
  if (id) return { kind: "application", id, secret };
  if (name) return { kind: "application", name, user: getReference("user", entry), secret };
  throw createConfigError("application_credential_id is missing");
}

function parseCloudConfig(name: string, values: Mapping): CloudConfig {
  const { data: entry, error } = entrySchema.safeParse(values);
  if (error) throw createConfigError(describeIssues(error));
  const authUrl = requireKey(entry, "auth_url");
  if (authUrl.endsWith("/v2.0")) throw createConfigError("auth_url names Keystone v2.0; ipvet needs /v3");
  const headerPairs = Object.entries(entry.additional_headers);
  return {
    name,
    authUrl: authUrl.endsWith("/v3") ? authUrl : `${authUrl}/v3`,
    credential: parseCredential(entry),
    ...parseEndpointConfig(values),
    tls: loadTlsConfig(values),
    headers: Object.fromEntries(headerPairs.map(([header, value]) => [header.toLowerCase(), value])),
  };
}

/** Runs `load`, and prefixes the message of any `AppError` with `source`. */
function prefixErrors<Result>(source: string, load: () => Result): Result {
  try {
    return load();
  } catch (error) {
    throw error instanceof AppError ? createConfigError(`${source}: ${error.message}`) : error;
  }
}

const regionListSchema = z.array(
  z.preprocess(
    (region) => (typeof region === "string" ? { name: region } : region),
    z.strictObject({ name: z.string(), values: z.record(z.string(), z.unknown()).nullish() }),
  ),
);
type Region = z.infer<typeof regionListSchema>[number];

/** Parses `regions`, or else `region_name`. Each may be a list or a comma-separated string. */
function parseRegions(values: Mapping): Region[] | undefined {
  for (const key of ["regions", "region_name"]) {
    const value = values[key] ?? [];
    const { data } = regionListSchema.safeParse(typeof value === "string" ? value.split(",") : value);
    if (!data)
      throw createConfigError(`${key} must list region names, or mappings with only "name" and "values"`);
    if (data.length > 0) return data;
  }
  return undefined;
}

/** Merges `entry` over its profile, then the `values` of the region `regionName` (default: the first) over both. */
function resolveEntry(env: Env, entry: Mapping, regionName?: unknown): Mapping {
  const profileName = entry.profile ?? entry.cloud;
  const profile = typeof profileName === "string" ? readProfile(env, profileName) : {};
  const [defaults, entryValues] = [flattenEntry(profile ?? {}), flattenEntry(entry)];
  const regions = parseRegions(entryValues) ?? parseRegions(defaults) ?? [];
  const region_name = regionName ?? regions[0]?.name;
  const regionValues = flattenEntry(regions.find(({ name }) => name === region_name)?.values ?? {});
  const values = mergeMappings(mergeMappings(defaults, entryValues), regionValues);
  // In openstacksdk a built-in vendor profile would supply these two.
  if (!profile && !(values.auth_url && region_name))
    throw createConfigError(
      "profile is not defined in clouds-public.yaml, so auth_url and region_name must be set",
    );
  return { ...values, region_name };
}

/** Throws if an OS_* variable, which a file's entry does not inherit, would select another endpoint than `values`. */
function rejectConflictingVariables(env: Env, values: Mapping): void {
  const getEndpoints = (overrides: Mapping): EndpointConfig =>
    parseEndpointConfig(expandValues(env, { ...values, ...overrides }));
  const expected = getEndpoints({});
  for (const [variable, value] of Object.entries(env)) {
    const overrides = readEnvironmentEntry({ [variable]: value });
    const key = ENDPOINT_KEYS.find((key) => key in overrides);
    if (!key) continue;
    const actual = prefixErrors(variable, () => getEndpoints(overrides));
    if (!isDeepStrictEqual(actual, expected))
      throw createConfigError(
        `${variable} selects another endpoint; set ${key} in the entry, or unset the variable`,
      );
  }
}

/**
 * The cloud named by `name`, else by OS_CLOUD, else described by OS_* variables, else the only one in clouds.yaml.
 * Null when there is none of these.
 */
export function loadCloudConfig(env: Env, name?: string): CloudConfig | null {
  const { cloud: _, ...variables } = readEnvironmentEntry(env);
  const requestedName = name ?? (env.OS_CLOUD || undefined);
  const hasOpenrc = ["auth_url", "username", "application_credential_id"].some((key) => key in variables);
  if (hasOpenrc && (requestedName ?? ENVIRONMENT_CLOUD) === ENVIRONMENT_CLOUD) {
    return prefixErrors("The OS_* variables", () =>
      parseCloudConfig(ENVIRONMENT_CLOUD, expandValues(env, resolveEntry(env, variables))),
    );
  }

  const file = readClouds(env);
  const names = Object.keys(file?.clouds ?? {});
  const selectedName = requestedName ?? (names.length === 1 ? names[0] : undefined);
  if (selectedName === undefined && !env.OS_CLIENT_CONFIG_FILE) return null;
  if (!file) {
    throw createConfigError(
      `Cloud "${selectedName}" needs a clouds.yaml, and there is none in the working directory, ` +
        "~/.config/openstack or /etc/openstack. OS_CLIENT_CONFIG_FILE can name one.",
    );
  }
  const entry = selectedName === undefined ? undefined : file.clouds[selectedName];
  if (selectedName === undefined || !isMapping(entry)) {
    const problem =
      selectedName === undefined ? "Set OS_CLOUD to a cloud of" : `There is no cloud "${selectedName}" in`;
    throw createConfigError(`${problem} ${file.path}, which has: ${names.join(", ") || "none"}`);
  }

  return prefixErrors(`Cloud "${selectedName}" in ${file.path}`, () => {
    const { password, application_credential_secret, cacert, cert, key, insecure, region_name } = variables;
    const values = resolveEntry(env, entry, region_name);
    // With a complete openrc in the environment, the variables describe that other cloud.
    if (!name && !hasOpenrc) rejectConflictingVariables(env, values);
    const fallback = {
      ...(!hasVerifyPath(values) && { cacert }),
      // A secret in the environment belongs to the server's own cloud, never to an entry selected by name.
      ...(!name && { password, application_credential_secret, cert, key, insecure }),
    };
    return parseCloudConfig(selectedName, expandValues(env, { ...fallback, ...values }));
  });
}
