/** The script that configures a validator's addresses, run in private namespaces. */
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { createSuiteDirectory } from "../server/testing/suite-directory.ts";
import { createSetupRenderer } from "./vm-setup.ts";

const tempDirectory = createSuiteDirectory();
const validator = { id: "v1", token: "secret", slots: ["192.0.2.12", "192.0.2.13"], kept_ip: "192.0.2.11" };
const { write_files } = parse(createSetupRenderer("https://198.51.100.1", "cloud-init", "")(validator));
const getContent = (suffix: string): string => write_files.find(({ path }) => path.endsWith(suffix)).content;
const script = getContent("/addresses");

function runAfterDhcp(leasedAddress: string) {
  const steps = `ip link add eth0 type veth peer name router; ip link set router up; ip link set eth0 up
    ip address add ${leasedAddress}/24 dev eth0; ip route add default via 192.0.2.1
    sh -c "$0"; sh -c "$0"
    ip -4 -brief address show dev eth0; ip route get 198.51.100.1`;
  return spawnSync("unshare", ["--map-root-user", "--net", "sh", "-ec", steps, script], { encoding: "utf8" });
}

test.each(["192.0.2.11", "192.0.2.13"])(
  "a VM with a DHCP lease of %s gets all addresses, and reaches the server from kept_ip",
  (leasedAddress) => {
    const { stdout, stderr } = runAfterDhcp(leasedAddress);
    expect(stderr).toBe("");
    expect(stdout.match(/[\d.]+(?=\/)/g).sort()).toEqual(["192.0.2.11", "192.0.2.12", "192.0.2.13"]);
    expect(stdout).toContain("via 192.0.2.1 dev eth0 src 192.0.2.11");
  },
);

test("the script fails on a VM that has none of the addresses", () => {
  expect(runAfterDhcp("192.0.2.99")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("Is it the right VM?"),
  });
});

test("the validator's unit starts the watcher, and systemd accepts both", () => {
  const writeUnit = (name: string) =>
    tempDirectory.write(name, getContent(name).replace("/opt/ipvet/addresses", "/bin/true"));
  writeUnit("ipvet-validator.service.d/addresses.conf");
  const units = [
    writeUnit("ipvet-addresses.service"),
    tempDirectory.write(
      "ipvet-validator.service",
      readFileSync("deploy/systemd/ipvet-validator.service", "utf8"),
    ),
  ];
  const result = spawnSync("systemd-analyze", ["verify", ...units], { encoding: "utf8" });
  expect(result).toMatchObject({ status: 0, stdout: "", stderr: "" });
  expect(getContent("addresses.conf")).toContain("Wants=ipvet-addresses.service\n");
});

/** Runs `steps` in Bash on a simulated VM that has leased 192.0.2.`leasedOctet`, and returns their output. */
function runOnVm(leasedOctet: number, steps: string): string {
  const prelude = `source "$FUNCTIONS"; boot_vm ${leasedOctet}
    configure_addresses() { sh -c "$SCRIPT" addresses "$@"; }
    is_complete() {
      for octet in 11 12 13; do ip -4 address show dev eth0 | grep -q "inet 192.0.2.$octet/" || return 1; done
      ip -4 -o address show dev eth0 dynamic | grep -q 192.0.2.${leasedOctet}/24 &&
        ip route show 198.51.100.1 | grep -q 'src 192.0.2.11'
    }`;
  // As user 0, systemd-networkd would switch to a user that the namespace does not map.
  const namespaces = "--map-user=1 --map-group=1 --keep-caps --net --mount-proc --pid --kill-child".split(
    " ",
  );
  const FUNCTIONS = join(import.meta.dirname, "testing/networkd-vm.sh");
  const { status, stdout, stderr } = spawnSync(
    "unshare",
    [...namespaces, "bash", "-ec", `${prelude}\n${steps}`],
    { env: { PATH: process.env.PATH, FUNCTIONS, SCRIPT: script }, encoding: "utf8" },
  );
  expect(status, stderr).toBe(0);
  return stdout;
}

describe.each([11, 13])("with systemd-networkd and a lease of 192.0.2.%i", (leasedOctet) => {
  const SERVER_ROUTE = "198.51.100.1 via 192.0.2.1 dev eth0 proto static src 192.0.2.11";
  const START_WATCHER = "configure_addresses --watch & wait_until is_complete; start_recording";

  test("the set-up deletes no address or route", () => {
    expect(runOnVm(leasedOctet, "start_recording; configure_addresses; is_complete; print_deletions")).toBe(
      "",
    );
  });

  test.each([
    ["a restart", "restart_networkd"],
    [
      "netplan's reload",
      "drop_lease 'write_network_file 10-netplan-eth0.network; networkctl reload; networkctl reconfigure eth0'",
    ],
  ])("%s never deletes the added addresses", (_, action) => {
    const steps = `${START_WATCHER}; ${action}; wait_until is_configured
      wait_until is_complete; print_state; print_deletions`;
    const output = runOnVm(leasedOctet, steps);
    expect(output).toContain(SERVER_ROUTE);
    expect(output).not.toMatch(/^Deleted.*inet 192\.0\.2\.\d+\/32/m);
  });

  test.each([
    ["a reconfiguration", "networkctl reconfigure eth0"],
    ["a switch to another network file", "write_network_file 05-other.network; networkctl reload"],
    ["a flush by another program", "ip -4 address flush dev eth0; networkctl reconfigure eth0"],
  ])("addresses and route are restored after %s", (_, action) => {
    const steps = `${START_WATCHER}; drop_lease '${action}'; wait_until is_complete; print_state`;
    expect(runOnVm(leasedOctet, steps)).toContain(SERVER_ROUTE);
  });
});

test("the drop-in is readable by systemd-networkd under the validator's umask", () => {
  const steps = "umask 077; configure_addresses; stat -c %a /run/systemd/network/*.d{,/00-ipvet.conf}";
  expect(runOnVm(11, steps)).toBe("755\n644\n");
});

test("an operator's KeepConfiguration is not overridden", () => {
  const steps = `configure_addresses; write_network_file 10-netplan-eth0.network KeepConfiguration=yes
    configure_addresses; ls /run/systemd/network/10-netplan-eth0.network.d`;
  expect(runOnVm(11, steps)).toBe("");
});

test("repeating the script emits no event, so the watcher does not loop", () => {
  const steps = `configure_addresses; start_recording; configure_addresses; print_deletions
    grep -v 203.0.113. /run/events || true`;
  expect(runOnVm(11, steps)).toBe("");
});
