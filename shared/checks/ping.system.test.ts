import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { createTempFilePath, formatVerdict, runTestCheck } from "./testing/servers.ts";

const check = { kind: "icmp", host: "127.0.0.1" };

test("the system's ping reports a pass, a timeout and a bind failure", async () => {
  const report = await runTestCheck({ ...check, replies: 2 }, { from: "127.0.0.1" });
  expect(report).toMatchObject({ status: "pass", evidence: { rtt_ms: expect.any(Number) } });
  expect(report.evidence.received).toBeGreaterThanOrEqual(2);
  expect(report.duration_ms).toBeLessThan(9000);
  expect(formatVerdict(await runTestCheck({ ...check, replies: 20, timeout_seconds: 0.5 }))).toBe(
    "fail icmp_no_reply",
  );
  expect(formatVerdict(await runTestCheck(check, { from: "192.0.2.77" }))).toBe("unknown ping_broken");
});

/** The gateway, 192.0.2.2, sends an ICMP redirect to 192.0.2.3, which has the target address. */
const REDIRECTING_NETWORK = `
  mount -t tmpfs none /run
  ip link add lan up type bridge
  ip address add 192.0.2.1/24 dev lan
  for n in 2 3; do
    ip netns add host$n
    ip link add to$n up master lan type veth peer name eth0 netns host$n
    ip -n host$n address add 192.0.2.$n/24 dev eth0
    ip -n host$n link set eth0 up
  done
  ip netns exec host2 sysctl -qw net.ipv4.ip_forward=1
  ip -n host2 route add default via 192.0.2.3
  ip -n host3 address add 198.51.100.1/32 dev eth0
  ip route add default via 192.0.2.2
  sysctl -qw net.ipv4.ping_group_range="0 0"`;

test("an ICMP redirect does not stop the ping", async () => {
  const pingPath = execFileSync("sh", ["-c", "command -v ping"], { encoding: "utf8" }).trim();
  const path = createTempFilePath("ping");
  const namespaceScript = `${REDIRECTING_NETWORK}; exec ${pingPath} "$@"`;
  const script = `#!/bin/sh\nexec unshare --map-root-user --net --mount sh -ec '${namespaceScript}' ping "$@"\n`;
  writeFileSync(path, script, { mode: 0o755 });
  vi.stubEnv("PATH", `${dirname(path)}:${process.env.PATH}:/usr/sbin`);
  onTestFinished(() => vi.unstubAllEnvs());
  expect(formatVerdict(await runTestCheck({ kind: "icmp", host: "198.51.100.1", replies: 3 }))).toBe(
    "pass ok",
  );
});
