/**
 * Emulates Neutron's L3 agent for nat-lab's router: syncs the NAT maps with the floating IPs, and deletes an
 * address's conntrack entries when it is detached, but not when it is attached.
 * It runs in the namespace `outside`, with `OS_*` naming the cloud, until it is terminated.
 */
import { execFileSync, spawnSync } from "node:child_process";
import { loadCloudConfig } from "../../server/providers/openstack/config.ts";
import { createNeutron } from "../../server/providers/openstack/neutron.ts";
import { sleep, systemClock } from "../../shared/clock.ts";

const POLL_MS = 300;
const IN_ROUTER = ["netns", "exec", "router"];

const runNft = (lines: string[]) =>
  execFileSync("ip", [...IN_ROUTER, "nft", "-f", "-"], { input: lines.join("\n") });

function deleteConntrackEntries(address: string): void {
  // Its exit status is 1 when there was nothing to delete.
  for (const side of ["--orig-dst", "--reply-dst"])
    spawnSync("ip", [...IN_ROUTER, "conntrack", "-D", side, address]);
}

const config = loadCloudConfig(process.env);
const [sharedAddress] = process.argv.slice(2);
if (!config || !sharedAddress) throw new Error("usage: OS_CLOUD=NAME l3-agent.ts SHARED_ADDRESS");
const cloud = createNeutron(config, { clock: systemClock, random: Math.random });
runNft(["flush chain ip fip shared", `add rule ip fip shared snat to ${sharedAddress}`]);
console.error("following Neutron");

for (let applied = new Map<string, string>(); ; await sleep(systemClock, POLL_MS)) {
  const floatingIps = await cloud.listFloatingIps().catch((error) => console.error(String(error)));
  // While Neutron is unavailable, the router keeps its rules.
  if (!floatingIps) continue;
  const attached = new Map(
    floatingIps.flatMap(({ address, fixedIp }) => (fixedIp ? [[address, fixedIp]] : [])),
  );
  runNft([
    "flush map ip fip inbound",
    "flush map ip fip outbound",
    ...[...attached].flatMap(([address, fixedIp]) => [
      `add element ip fip inbound { ${address} : ${fixedIp} }`,
      `add element ip fip outbound { ${fixedIp} : ${address} }`,
    ]),
  ]);
  for (const [address, fixedIp] of applied)
    if (attached.get(address) !== fixedIp) deleteConntrackEntries(address);
  applied = attached;
}
