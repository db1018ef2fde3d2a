import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { rootCertificates } from "node:tls";
import { inspect } from "node:util";
import { expect, test } from "vitest";
import { createSuiteDirectory } from "../../testing/suite-directory.ts";
import { loadCloudConfig } from "./config.ts";

const scratch = createSuiteDirectory();
const sample = join(import.meta.dirname, "fixtures/clouds.yaml");
const sampleEnv = { OS_CLIENT_CONFIG_FILE: sample, OS_CLOUD: "openstack" };
const AUTH = "auth_url: https://k.example.org, username: u, project_id: p";
const loadYaml = (yaml, env = {}, name = undefined) =>
  loadCloudConfig({ OS_CLIENT_CONFIG_FILE: scratch.write("one.yaml", yaml), ...env }, name);
const createEntry = (settings = "", auth = `${AUTH}, password: hunter2`) =>
  `clouds:\n  c: {auth: {${auth}}, ${settings}}`;
const withCatalogFilter = (filter) => ({ catalog: { network: filter, compute: filter } });

test("parses the dashboard's clouds.yaml and keeps numeric values as strings", () => {
  expect(loadCloudConfig(sampleEnv)).toEqual({
    name: "openstack",
    authUrl: "https://keystone.example.org:5000/v3",
    credential: {
      kind: "password",
      user: { name: "ipvet", domain: { name: "Users" } },
      password: "00123",
      project: { id: "12345678901234567890123456789012" },
    },
    ...withCatalogFilter({ region: "RegionOne", interfaces: ["public"] }),
    endpoints: {},
    tls: { verify: true },
    headers: {},
  });
});

test("parses a file with a BOM and CRLF line endings", () => {
  const text = `\uFEFF${readFileSync(sample, "utf8").replaceAll("\n", "\r\n")}`;
  expect(loadYaml(text, { OS_CLOUD: "openstack" })).toEqual(loadCloudConfig(sampleEnv));
});

test("the name parameter selects another entry", () => {
  expect(loadCloudConfig(sampleEnv, "healer")).toMatchObject({
    authUrl: "https://keystone.example.org:5000/v3",
    credential: { kind: "application", id: "abc", secret: "hunter2" },
    headers: { "x-sdn": "sprut" },
  });
});

test("returns null if no cloud is configured, or none of several is selected", () => {
  expect(loadCloudConfig({ HOME: scratch.directory, OS_CLOUD: "", OS_REGION_NAME: "r" })).toBeNull();
  scratch.write("several/.config/openstack/clouds.yaml", readFileSync(sample, "utf8"));
  expect(loadCloudConfig({ HOME: join(scratch.directory, "several") })).toBeNull();
});

test("the user's configuration directory is searched, and the profile, the entry and secure.yaml are merged", () => {
  const write = (name, text) => scratch.write(`home/.config/openstack/${name}`, text);
  write(
    "clouds-public.yaml",
    "public-clouds: {vendor: {auth: {auth_url: https://v.example.org}, region_name: A}}",
  );
  write(
    "clouds.yml",
    "clouds: {c: {profile: vendor, region_name: B, auth: {user_id: u, project_id: p, password: a}}}",
  );
  write("secure.json", '{"clouds": {"c": {"auth": {"password": "b"}}}}');
  expect(loadCloudConfig({ HOME: join(scratch.directory, "home") })).toMatchObject({
    authUrl: "https://v.example.org/v3",
    ...withCatalogFilter({ region: "B" }),
    credential: { user: { id: "u" }, password: "b" },
  });
});

test("loads a cloud from openrc variables, including legacy names", () => {
  const env = {
    OS_AUTH_URL: "https://k.example.org/v3/",
    OS_USERNAME: "u",
    OS_PASSWORD: "p",
    OS_TENANT_NAME: "t",
    OS_PROJECT_ID: "",
    OS_DOMAIN_NAME: "d",
    OS_ENDPOINT_TYPE: "internalURL",
    OS_INSECURE: "True",
  };
  const domain = { name: "d" };
  expect(loadCloudConfig(env)).toMatchObject({
    name: "envvars",
    credential: { user: { name: "u", domain }, project: { name: "t", domain } },
    ...withCatalogFilter({ interfaces: ["internal"] }),
    tls: { verify: false },
  });
  expect(loadCloudConfig({ ...env, ...sampleEnv })).toMatchObject({
    name: "openstack",
    ...withCatalogFilter({ interfaces: ["public"] }),
  });
});

test("OS_PASSWORD completes the server's entry, and never one selected by name", () => {
  const env = { OS_PASSWORD: "from-env" };
  expect(loadYaml(createEntry("", AUTH), env).credential.password).toBe("from-env");
  expect(loadYaml(createEntry(), env).credential.password).toBe("hunter2");
  expect(() => loadYaml(createEntry("", AUTH), env, "c")).toThrow(/password.* is missing/);
});

test.each([
  ["verify: no", {}, { tls: { verify: false } }],
  ["cacert: null, region_name: ~", {}, { ...withCatalogFilter({ region: null }), tls: { verify: true } }],
  ["<<: {region_name: A}", {}, withCatalogFilter({ region: "A" })],
  ["regions: A", {}, withCatalogFilter({ region: "A" })],
  ["regions: [], region_name: A", {}, withCatalogFilter({ region: "A" })],
  ["profile: builtin, region_name: A", {}, withCatalogFilter({ region: "A" })],
  ["interface: [internalURL, public]", {}, withCatalogFilter({ interfaces: ["internal", "public"] })],
  ["interface: internal", { OS_INTERFACE: "internal" }, withCatalogFilter({ interfaces: ["internal"] })],
  [
    "compute_api_version: 2.79",
    { OS_IDENTITY_API_VERSION: "3" },
    withCatalogFilter({ interfaces: ["public"] }),
  ],
  ["regions: [A, B]", {}, withCatalogFilter({ region: "A" })],
  [
    "regions: [A, {name: B, values: {interface: admin}}]",
    { OS_REGION_NAME: "B" },
    withCatalogFilter({ region: "B", interfaces: ["admin"] }),
  ],
  [
    "network_endpoint_override: https://n.example.org/",
    {},
    { endpoints: { network: "https://n.example.org" } },
  ],
])("%s is parsed", (settings, env, expected) => {
  expect(loadYaml(createEntry(settings), env)).toMatchObject(expected);
});

test.each([
  ["clouds:\n  c:\n    password: hunter2: x\n", /not valid YAML or JSON at line 3/],
  ['clouds:\n  c:\n    password: "hunter2\\q"\n', /not valid YAML or JSON at line 3/],
  ["clouds:\n  c:\n    password: !hunter2\n", /line 3: .*single quotes/],
  ["clouds:\n  c:\n    password: *hunter2\n", /starts with \*/],
  ["export OS_PASSWORD=hunter2", /top-level "clouds:"/],
  ["", /Set OS_CLOUD.*none/],
  ["# Lines that end in CR are read.\rclouds:\r  a: {}\r  b: {}\r", /Set OS_CLOUD.*a, b/],
  ["clouds: {a: {}, b: {}}", /Set OS_CLOUD.*a, b/],
  [createEntry("", `${AUTH}, password: {hunter2}`), /password: .*expected string/],
  [createEntry("", "auth_url: 'https://u:hunter2@k.example.org'"), /auth_url: must not contain/],
  [createEntry("", "auth_url: k.example.org"), /Cloud "c" in .*auth_url: must be a URL/],
  [createEntry("", "auth_url: https://k.example.org/v2.0"), /needs \/v3/],
  [
    createEntry("", "auth_url: https://k.example.org, username: u, password: hunter2"),
    /project_name or project_id/,
  ],
  [createEntry("profile: vendor", "username: u"), /clouds-public.yaml.*auth_url/],
  [createEntry("profile: builtin"), /profile is not defined.*region_name must be set/],
  [createEntry("regions: [{name: A, interface: admin}]"), /regions must list/],
  [createEntry("region_name: {A: B}"), /region_name must list/],
  [createEntry("interface: []"), /interface: /],
  [createEntry("interface: [public, private]"), /interface.1: /],
  [createEntry("identity_api_version: 2"), /identity_api_version: .*version 3/],
  [createEntry("network_api_version: 3"), /network_api_version: .*version 2/],
  [createEntry("compute_api_version: 1.1"), /compute_api_version: .*version 2/],
  [
    createEntry("", `${AUTH}, password: a, endpoint: "https://u:hunter2@n.example.org"`),
    /: endpoint: is not supported/,
  ],
  [createEntry("auth_type: v3oidcpassword"), /auth_type must be/],
  [createEntry("auth_type: v3applicationcredential"), /application_credential_secret/],
  [createEntry("network_endpoint_override: 'https://n.example.org/{region_name}'"), /they must be set/],
  [createEntry("verify: maybe"), /Cannot read verify .*maybe/],
  [createEntry('additional_headers: {X-Key: "hunter2\\r\\nX: y"}'), /X-Key: must be one line/],
  [createEntry("cacert: missing.pem"), /Cannot read cacert .*missing.pem \(ENOENT\)/],
  [createEntry(`cacert: ${JSON.stringify(sample)}`), /cacert .* must be a PEM file/],
  [createEntry(`cert: ${JSON.stringify(sample)}`), /cert and key must be PEM files/],
  [createEntry(`cacert: ${JSON.stringify(dirname(sample))}`), /cacert directory .*openssl rehash/],
])("%j is rejected with its cause and no secret", async (yaml, cause) => {
  const error = await Promise.resolve(yaml)
    .then(loadYaml)
    .catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "invalid_input", message: expect.stringMatching(cause) });
  expect(inspect(error)).not.toContain("hunter2");
});

const OPENRC = {
  OS_AUTH_URL: "https://k.example.org",
  OS_USERNAME: "u",
  OS_PASSWORD: "p",
  OS_PROJECT_ID: "p",
};

test.each([
  "service_name",
  "service_type",
  "api_version",
  "endpoint",
  "endpoint_override",
  "valid_interfaces",
  "network_valid_interfaces",
  "compute_valid_interfaces",
])("%s is rejected by name, as a key and as a variable", (key) => {
  const expected = `: ${key}: is not supported; set `;
  const variable = { [`OS_${key.toUpperCase()}`]: "public" };
  expect(() => loadYaml(createEntry(`${key}: public`))).toThrow(expected);
  expect(() => loadYaml(createEntry(), variable)).toThrow(expected);
  expect(() => loadCloudConfig({ ...OPENRC, ...variable })).toThrow(expected);
});

test.each([
  ["OS_INTERFACE", "internal"],
  ["OS_ENDPOINT_TYPE", "internalURL"],
  ["OS_NETWORK_SERVICE_NAME", "staging"],
  ["OS_COMPUTE_REGION_NAME", "B"],
  ["OS_NETWORK_ENDPOINT_OVERRIDE", "https://n.example.org"],
])("%s is rejected if it conflicts with the server's entry", (variable, value) => {
  const env = { [variable]: value };
  expect(() => loadYaml(createEntry(), env)).toThrow(`${variable} selects another endpoint`);
  expect(loadYaml(createEntry(), env, "c")).toEqual(loadYaml(createEntry()));
});

test("OS_CACERT does not override a path in verify", () => {
  const verifyPath = scratch.write("verify.pem", rootCertificates[0]);
  const env = { OS_CACERT: scratch.write("variable.pem", rootCertificates[1]) };
  expect(loadYaml(createEntry(`verify: ${JSON.stringify(verifyPath)}`), env).tls.ca).toBe(
    rootCertificates[0],
  );
  expect(loadYaml(createEntry("verify: true"), env).tls.ca).toBe(rootCertificates[1]);
});

test("the error names a missing entry or file", () => {
  expect(() => loadCloudConfig(sampleEnv, "typo")).toThrow(/no cloud "typo".*openstack, healer/);
  expect(() => loadCloudConfig({ OS_CLOUD: "c" })).toThrow("needs a clouds.yaml");
  expect(() => loadCloudConfig({ OS_CLIENT_CONFIG_FILE: "typo.yaml" })).toThrow(/typo.yaml \(ENOENT\)/);
});
