/** For the same configuration and catalog, ipvet must select the same URLs and CAs as openstacksdk. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { beforeAll, expect, test } from "vitest";
import { createSuiteDirectory } from "../../testing/suite-directory.ts";
import { ProviderError } from "../provider.ts";
import { resolveEndpoint } from "./catalog.ts";
import { type CloudConfig, loadCloudConfig, type Service } from "./config.ts";

const scratch = createSuiteDirectory();
const auth = { auth_url: "https://keystone.example.org/v3", user_id: "u", password: "p", project_id: "p1" };

const VERSIONS = { network: "v2.0", compute: "v2.1" };

/** Every URL is distinct. Region `c` has only public endpoints. */
const createService = (service: Service, type: string, name: string) => ({
  type,
  name,
  endpoints: ["first", "a", "b", "c", "v"].flatMap((region) =>
    (region === "c" ? ["public"] : ["admin", "public", "internal"]).map((endpointInterface) => ({
      interface: endpointInterface,
      region_id: region,
      url: `https://example.org/${type}/${name || "unnamed"}/${region}/${endpointInterface}/${VERSIONS[service]}`,
    })),
  ),
});
const CATALOG = [
  createService("network", "network", "production"),
  createService("network", "network", "staging"),
  createService("network", "sdn", ""),
  createService("compute", "compute_legacy", "nova_legacy"),
  createService("compute", "compute", "nova"),
  createService("compute", "compute", "nova-next"),
];
const caPath = scratch.write("ca.pem", rootCertificates[0]);
const otherCaPath = scratch.write("other-ca.pem", rootCertificates[1]);

const ENTRIES = {
  plain: {},
  older_names: {
    endpoint_type: "internal",
    interface: "admin",
    network_endpoint: "https://n.example.org/v2.0",
  },
  per_service: {
    region_name: "a",
    network_region_name: "b",
    network_interface: "admin",
    compute_endpoint_type: "internal",
  },
  both_region_keys: { region_name: "b", regions: ["a", "b"] },
  region_list: { region_name: ["a", "b"] },
  region_commas: { region_name: "a,b" },
  region_values: { regions: [{ name: "a", values: { auth: { auth_url: "https://a.example.org/v3" } } }] },
  templates: {
    region_name: "a",
    auth: { ...auth, auth_url: "https://{region_name}.example.org/v3" },
    network_endpoint_override: "https://network.{region_name}.example.org/v2.0",
  },
  profile: { profile: "vendor" },
  older_profile: { cloud: "vendor", region_name: "c" },
  unknown_profile: { profile: "undefined", region_name: "b" },
  service_names: { network_service_name: "staging", compute_service_name: "nova-next" },
  service_name_dashes: { "network-service-name": "staging" },
  service_name_unknown: { network_service_name: "typo" },
  service_name_in_profile: { profile: "named" },
  service_name_in_region: { regions: [{ name: "b", values: { network_service_name: "staging" } }] },
  service_types: { network_service_type: "sdn", compute_service_type: "compute_legacy" },
  unnamed_service: { network_service_type: "sdn", network_service_name: "any" },
  interface_list: { interface: ["internal", "public"], compute_interface: ["adminURL"] },
  interface_fallback: { interface: ["internal", "public"], region_name: "c" },
  interface_missing: { interface: "internal", region_name: "c" },
  override_precedence: {
    compute_endpoint_override: "https://new.example.org/v2.1/p1",
    compute_endpoint: "https://old.example.org/v2.1",
    compute_service_name: "nova-next",
  },
  api_versions: { identity_api_version: 3, network_api_version: "2.0", compute_api_version: "2.79" },
  identity_override: {
    identity_endpoint_override: "https://other.example.org/v3",
    identity_interface: "admin",
  },
  disabled_service: { has_compute: false },
  home: { cacert: "~/ca.pem" },
  verify_path: { verify: caPath },
  verify_path_and_cacert: { verify: otherCaPath, cacert: caPath },
  insecure: { insecure: true, verify: true },
};
const PROFILES = {
  vendor: { regions: ["v", "w"], interface: "internal" },
  named: { compute_service_name: "nova-next" },
};

const env = { HOME: scratch.directory };

function resolveWithOpenstacksdk(names: string[], variables: Record<string, string> = {}) {
  const script = join(import.meta.dirname, "testing/resolve-with-openstacksdk.py");
  const options = { env: { ...env, ...variables }, input: JSON.stringify(CATALOG) };
  return JSON.parse(execFileSync("/usr/bin/python3", ["-Wignore", script, ...names], options).toString());
}

function resolveUrl(config: CloudConfig, service: Service): string | null {
  try {
    return resolveEndpoint(config, service, CATALOG, auth.project_id);
  } catch (error) {
    if (error instanceof ProviderError) return null;
    throw error;
  }
}

function expectSameResult(config: CloudConfig, { verify, ...expected }): void {
  const [network, compute] = [resolveUrl(config, "network"), resolveUrl(config, "compute")];
  expect({ authUrl: config.authUrl, network, compute }).toEqual(expected);
  // In openstacksdk `verify` is a boolean or the path of the CA file.
  expect(config.tls).toEqual(
    typeof verify === "string" ? { verify: true, ca: readFileSync(verify, "utf8") } : { verify },
  );
}

let expectedByName: ReturnType<typeof resolveWithOpenstacksdk>;

beforeAll(() => {
  const writeJson = (name: string, content: object) =>
    scratch.write(`.config/openstack/${name}.json`, JSON.stringify(content));
  const entries = Object.entries(ENTRIES).map(([name, entry]) => [name, { auth, ...entry }]);
  writeJson("clouds", { clouds: Object.fromEntries(entries) });
  writeJson("clouds-public", { "public-clouds": PROFILES });
  expectedByName = resolveWithOpenstacksdk(Object.keys(ENTRIES));
});

test.each(Object.keys(ENTRIES))("the entry %s resolves as in openstacksdk", (name) => {
  expectSameResult(loadCloudConfig(env, name), expectedByName[name]);
});

test.each([
  { OS_NETWORK_SERVICE_NAME: "staging", OS_COMPUTE_SERVICE_TYPE: "compute_legacy", OS_REGION_NAME: "b" },
  { OS_INTERFACE: "internal", OS_COMPUTE_INTERFACE: "admin", OS_NETWORK_REGION_NAME: "a" },
  { OS_NETWORK_ENDPOINT_OVERRIDE: "https://n.example.org/v2.0", OS_VERIFY: caPath },
  { OS_PROFILE: "named" },
])("the variables %j resolve as in openstacksdk", (overrides) => {
  const login = Object.entries(auth).map(([key, value]) => [`OS_${key.toUpperCase()}`, value]);
  const variables = { ...Object.fromEntries(login), ...overrides };
  const expected = resolveWithOpenstacksdk(["envvars"], variables).envvars;
  expectSameResult(loadCloudConfig({ ...env, ...variables }), expected);
});
