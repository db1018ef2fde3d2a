/**
 * The files that keep a validator's slot addresses, and its route to the server, configured.
 *
 * The addresses are not written into the network manager's configuration: loading it would drop the DHCP lease, and
 * a VM made from a snapshot would inherit them. Nothing is persistent but the script, which runs again at each boot.
 */
const SCRIPT_PATH = "/opt/ipvet/addresses";
const WATCHER_UNIT_NAME = "ipvet-addresses.service";

export type SetupFile = [path: string, permissions: string, content: string];

export interface AddressPlan {
  slots: string[];
  /** The fixed IP that is not a slot, if any. */
  reservedIp: string | null;
  /** The server's host name or address, quoted for the shell. */
  quotedServerHost: string;
}

/** DHCP assigns a VM any one of its port's addresses, so the script lists all of them. */
const renderScript = ({ slots, reservedIp, quotedServerHost }: AddressPlan): string => `#!/bin/sh
# Adds all addresses of the validator's port to its interface, and the route to the server.
# With --watch, repeats this after every change of an IPv4 address or route.
set -eu
# systemd-networkd reads its drop-in as an unprivileged user.
umask 022
addresses='${[...(reservedIp ? [reservedIp] : []), ...slots].join(" ")}'
source_address='${reservedIp ?? ""}'
server_host=${quotedServerHost}
server_address=

get_device() { ip -4 -o address show to "$1/32" | awk '{ print $2; exit }'; }
find_port_device() { for address in $addresses; do get_device "$address"; done | head -n 1; }

# By default systemd-networkd deletes the addresses and routes that it did not configure.
write_networkd_drop_in() {
  link_state=/run/systemd/netif/links/$(ip -o link show dev "$device" | cut -d : -f 1)
  network_file=$(grep -s '^NETWORK_FILE=' "$link_state" | cut -d = -f 2-)
  [ -n "$network_file" ] || return 0
  drop_in=/run/systemd/network/$(basename "$network_file").d/00-ipvet.conf
  if grep -qsE '^ *(KeepConfiguration|CriticalConnection) *=' "$network_file"; then
    rm -f "$drop_in"
  elif [ ! -s "$drop_in" ]; then
    mkdir -p "$(dirname "$drop_in")"
    printf '[Network]\\nKeepConfiguration=static\\n' >"$drop_in"
  fi
}

add_addresses() {
  for address in $addresses; do
    [ -n "$(get_device "$address")" ] || ip address replace "$address/32" dev "$device"
  done
}

# Requests to the server must not originate from a slot, whose public address changes.
add_server_route() {
  [ -n "$source_address" ] || return 0
  [ -n "$server_address" ] || server_address=$(getent ahostsv4 "$server_host" | awk '{ print $1; exit }')
  next_hop=$(ip -4 -o route get "$server_address" 2>/dev/null | grep -oE '(via [^ ]+ )?dev [^ ]+') || return 0
  [ "\${next_hop##*dev }" = "$device" ] || return 0
  # Replacing a route with an identical one emits no event, so --watch does not trigger itself.
  ip route replace "$server_address" $next_hop proto static src "$source_address"
}

configure_device() {
  write_networkd_drop_in
  add_addresses
  add_server_route
}

if [ "\${1-}" = --watch ]; then
  # dd reads all pending events at once.
  { echo start; exec ip -4 monitor address route; } | while [ -n "$(dd bs=64k count=1 2>/dev/null)" ]; do
    device=$(find_port_device)
    # A step can fail while the interface is being reconfigured. The next event retries it.
    [ -z "$device" ] || configure_device || true
  done
else
  device=$(find_port_device)
  if [ -z "$device" ]; then
    echo "This host has none of $addresses. Is it the right VM?" >&2
    exit 1
  fi
  configure_device
fi
`;

const WATCHER_UNIT = `[Unit]
Description=ipvet validator's addresses and route
PartOf=ipvet-validator.service
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=${SCRIPT_PATH} --watch
Restart=always
RestartSec=5
CapabilityBoundingSet=CAP_NET_ADMIN
NoNewPrivileges=yes
ProtectHome=yes
ProtectSystem=full
`;

/** The `+` prefix runs the script as root, outside the validator's sandbox. */
const VALIDATOR_DROP_IN = `[Unit]
Wants=${WATCHER_UNIT_NAME}

[Service]
ExecStartPre=+${SCRIPT_PATH}
`;

export const renderAddressFiles = (plan: AddressPlan): SetupFile[] => [
  ["/etc/systemd/system/ipvet-validator.service.d/addresses.conf", "0644", VALIDATOR_DROP_IN],
  [`/etc/systemd/system/${WATCHER_UNIT_NAME}`, "0644", WATCHER_UNIT],
  [SCRIPT_PATH, "0755", renderScript(plan)],
];
