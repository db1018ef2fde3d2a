/** The demo: a small cloud with one broken validator and a few defective addresses. */
import { toAddress, toNumber } from "../../shared/address.ts";
import { startTestEnvironment, type TestEnvironment } from "../environment/environment.ts";
import { type Defects, DNSBL_ZONE } from "../environment/external-services.ts";

const VALIDATOR_SLOTS = { v1: 2, v2: 2, v3: 1, v4: 1, v5: 1 };
const BROKEN_VALIDATOR = "v3";
const SITES = ["amsterdam", "frankfurt", "moscow"];

const FIRST_RUN = ["198.51.100.10-33", "203.0.113.10-33"];
/** The project owns the hosts .10 to .250 of both blocks, so most remain for further runs. */
const FLOATING_IPS = ["198.51.100.10", "203.0.113.10"].flatMap((first) =>
  Array.from({ length: 241 }, (_, offset) => toAddress(toNumber(first) + offset)),
);
export const SPARE_RANGE = "203.0.113.100-120";
const CONTROL_ADDRESS = "203.0.113.250";
const CUSTOMER_ADDRESS = "203.0.113.20";

const DEFECTS: Record<string, Defects> = {
  "198.51.100.13": { blockedInbound: true },
  "198.51.100.17": { listed: true },
  "198.51.100.21": { blockedInbound: ["moscow"] },
  "198.51.100.28": { noPtr: true },
  "203.0.113.12": { blockedByTarget: true },
  "203.0.113.104": { blockedInbound: true },
  "203.0.113.109": { noPtr: true },
  "203.0.113.115": { unrouted: true },
};

/** Several times faster than a real cloud, but slow enough to watch. */
const DELAYS = {
  readMs: 5,
  attachMs: 80,
  detachMs: 50,
  switchOnMs: [200, 600],
  switchOffMs: [200, 600],
  statusMs: [50, 200],
  rebootMs: 3000,
  rebuildMs: 6000,
} as const;
const TIMEOUT_SECONDS = 3;
/** Long enough that working validators do not time out on a loaded machine. */
const SELF_CHECK_SECONDS = 6;

export interface Demo extends TestEnvironment {
  /** The first run, which is in progress. */
  runId: number;
}

export async function startDemo(port: number): Promise<Demo> {
  const env = await startTestEnvironment({
    port,
    cloud: { delays: DELAYS },
    settings: { self_check_timeout_seconds: SELF_CHECK_SECONDS, control_addresses: [CONTROL_ADDRESS] },
    server: { healingVariable: process.env.IPVET_HEALING },
  });
  try {
    return { ...env, runId: await startFirstRun(env) };
  } catch (error) {
    await env.close();
    throw error;
  }
}

async function startFirstRun({ cloud, external, fleet, api }: TestEnvironment): Promise<number> {
  cloud.addFloatingIps(FLOATING_IPS);
  cloud.customerAttach(CUSTOMER_ADDRESS);
  for (const [address, defects] of Object.entries(DEFECTS)) external.defects.set(address, defects);

  for (const [id, slots] of Object.entries(VALIDATOR_SLOTS)) {
    const { port } = await fleet.addValidator(id, { slots });
    if (id === BROKEN_VALIDATOR) cloud.faults.sharedAddressPorts.add(port.id);
  }
  for (const site of SITES) await fleet.addSite(site);
  await fleet.waitUntilConnected();

  const { resolver, targetUrl } = external;
  const { name: profile } = await api.profiles.put.mutate({
    name: "demo",
    description: "Every site reaches the address, a web target serves it, and no block list contains it.",
    checks: [
      { id: "reachable", kind: "inbound_tcp", timeout_seconds: TIMEOUT_SECONDS },
      { id: "portal", kind: "http", url: targetUrl, min_bytes: 65_536 },
      { id: "spam", kind: "dnsbl", zone: DNSBL_ZONE, resolver },
      { id: "reverse", kind: "ptr", resolver, level: "advisory" },
    ],
  });
  const run = { addresses: FIRST_RUN, profile, name: "Demo on a simulated cloud" };
  return (await api.runs.create.mutate(run)).id;
}
