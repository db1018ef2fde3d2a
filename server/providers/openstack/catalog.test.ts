import { expect, test } from "vitest";
import { resolveEndpoint } from "./catalog.ts";
import { parseEndpointConfig } from "./config-endpoints.ts";

const createService = (type: string, name: string, url: string, endpointInterface = "public") => ({
  type,
  name,
  endpoints: [{ interface: endpointInterface, region_id: "one", url }],
});
const CATALOG = [
  createService("network", "production", "https://production.example.org"),
  createService("network", "staging", "https://staging.example.org"),
  createService("network", "staging", "https://internal.example.org", "internal"),
  createService("sdn", "other", "https://sdn.example.org"),
];
const resolveNetwork = (values: Record<string, unknown>): string =>
  resolveEndpoint(parseEndpointConfig(values), "network", CATALOG, "p1");

test.each([
  [{}, "production"],
  [{ network_service_name: "staging" }, "staging"],
  [{ network_service_type: "sdn" }, "sdn"],
  [{ interface: ["admin", "internal", "public"] }, "internal"],
  [{ has_compute: "false", compute_service_name: "staging" }, "production"],
])("%j selects the %s endpoint", (values, host) => {
  expect(resolveNetwork(values)).toBe(`https://${host}.example.org/v2.0`);
});

test.each([
  [
    { network_service_name: "typo" },
    /no public network endpoint named "typo".*named "staging".*network_service_name/,
  ],
  [{ network_service_type: "typo" }, /no public typo endpoint.*network_service_type/],
  [{ has_network: "false", network_endpoint_override: "https://n.example.org" }, /has_network is false/],
])("%j selects no endpoint, and the error names the key", (values, expected) => {
  expect(() => resolveNetwork(values)).toThrow(expected);
});

test.each([
  ["", "/v2.1"],
  ["/v2", "/v2.1"],
  ["/v2.0/", "/v2.1"],
  ["/compute/v2/p1", "/compute/v2.1/p1"],
  ["/v2/compute/v2/p1/", "/v2/compute/v2.1/p1"],
  ["/v2.1/p1", "/v2.1/p1"],
  ["/v2/gateway-route", "/v2/gateway-route"],
])("the compute path %j is called as %s, from the catalog or an override", (path, expectedPath) => {
  const origin = "https://nova.example.org";
  const catalog = [createService("compute", "nova", origin + path)];
  const overrideConfig = parseEndpointConfig({ compute_endpoint_override: origin + path });
  expect(resolveEndpoint(parseEndpointConfig({}), "compute", catalog, "p1")).toBe(origin + expectedPath);
  expect(resolveEndpoint(overrideConfig, "compute", [], "p1")).toBe(origin + expectedPath);
});
