import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";

const exec = (program, ...args) => spawnSync(program, args, { encoding: "utf8", timeout: 60_000 });

const PROBE = `
  import { hostNetwork } from "./shared/network.ts";
  const works = (promise) => promise.then(() => true, () => false);
  const signal = AbortSignal.timeout(10_000);
  console.log(JSON.stringify({
    pings: await works(hostNetwork.ping({ address: "127.0.0.1", from: "127.0.0.1", replies: 1, signal })),
    listens: await works(hostNetwork.listen({ address: "127.0.0.1", port: 25 }, () => {}).then((stop) => stop())),
  }));`;

/** Runs the probe as systemd would, in a new network namespace, where `ping_group_range` allows no group. */
function runProbe({ ambient, bounding }) {
  const toSet = (names) =>
    ["-all", ...names.map((name) => `+${name.slice("CAP_".length).toLowerCase()}`)].join();
  const { stdout, stderr } = exec(
    "unshare",
    ...["--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"],
    // With noroot, user 0 is like any other.
    ...["setpriv", "--securebits=+noroot", "--no-new-privs", `--bounding-set=${toSet(bounding)}`],
    ...[`--inh-caps=${toSet(ambient)}`, `--ambient-caps=${toSet(ambient)}`],
    ...[process.execPath, "--import=tsx", "--input-type=module", "--eval", PROBE],
  );
  expect(stdout, stderr).not.toBe("");
  return JSON.parse(stdout);
}

describe.each(["ipvet", "ipvet-validator", "ipvet-prober"])("%s.service", (name) => {
  const file = `deploy/systemd/${name}.service`;
  const readSetting = (key) => new RegExp(`^${key}=(.*)`, "m").exec(readFileSync(file, "utf8"))[1].split(" ");

  test("systemd-analyze reports no error and an exposure of at most 2.5", () => {
    expect(exec("systemd-analyze", "verify", file)).toMatchObject({ status: 0, stdout: "", stderr: "" });
    const { status, stdout } = exec("systemd-analyze", "security", "--offline=yes", "--threshold=25", file);
    expect(status, stdout).toBe(0);
  });

  test("its capabilities are necessary and sufficient to ping and to listen on a privileged port", () => {
    const bounding = readSetting("CapabilityBoundingSet");
    expect(runProbe({ bounding, ambient: readSetting("AmbientCapabilities") })).toEqual({
      pings: true,
      listens: true,
    });
    expect(runProbe({ bounding, ambient: [] })).toEqual({ pings: false, listens: false });
  });
});
