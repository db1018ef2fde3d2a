# Shell functions that simulate a VM managed by systemd-networkd, and its DHCP server.
# Source this only inside new user, network, mount and PID namespaces, as a user other than 0.

wait_until() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    if ((SECONDS > deadline)); then
      { echo "Timed out waiting for: $*"; print_state; } >&2
      return 1
    fi
    sleep 0.05
  done
}

# Hides the host's configuration.
mount_private_directories() {
  mount -t tmpfs tmpfs /run
  mount -t tmpfs tmpfs /etc/systemd
  mount -t sysfs sysfs /sys
  mkdir -p /run/systemd/network /run/systemd/netif /run/dbus /run/udev/data
}

has_link() { ip link show "$1" &>/dev/null; }

# Writes udev's record for the link $1. With a read-only /sys instead, systemd-networkd deletes nothing at start-up.
mark_link_initialized() { echo I:1 >"/run/udev/data/n$(cat "/sys/class/net/$1/ifindex")"; }

# Serves a lease of the address 192.0.2.$1 from a second network namespace.
run_dhcp_server() {
  mount_private_directories
  ip link add router type veth peer name eth0 netns 1
  mark_link_initialized router
  printf '%s\n' '[Match]' Name=router '[Network]' Address=192.0.2.1/24 DHCPServer=yes \
    '[DHCPServer]' "PoolOffset=$1" PoolSize=1 EmitDNS=no EmitNTP=no EmitTimezone=no >/run/systemd/network/router.network
  exec /lib/systemd/systemd-networkd &>/dev/null
}

start_networkd() {
  /lib/systemd/systemd-networkd &>/dev/null &
  networkd_pid=$!
}

# SIGUSR2 is the unit's RestartKillSignal.
restart_networkd() {
  kill -USR2 "$networkd_pid"
  wait "$networkd_pid"
  rm -f /run/systemd/netif/links/*
  start_networkd
  wait_until is_configured
}

# $1 is the file's name, and any further arguments are lines of its [Network] section.
write_network_file() {
  printf '%s\n' '[Match]' Name=eth0 '[DHCPv4]' ClientIdentifier=mac \
    '[Network]' DHCP=ipv4 LinkLocalAddressing=no IPv6AcceptRA=no "${@:2}" >"/run/systemd/network/$1"
}

is_configured() { grep -qs ADMIN_STATE=configured /run/systemd/netif/links/*; }

# $1 is the last octet of the address that DHCP assigns.
boot_vm() {
  mount_private_directories
  export -f mount_private_directories mark_link_initialized run_dhcp_server
  unshare --net --mount bash -ec "run_dhcp_server $1" &
  dhcp_server_pid=$!
  wait_until has_link eth0
  mark_link_initialized eth0
  # networkctl reaches systemd-networkd over this private bus.
  dbus-daemon --session --address=unix:path=/run/dbus/system_bus_socket --fork 2>/dev/null
  write_network_file 10-netplan-eth0.network
  start_networkd
  wait_until is_configured
}

# Records address and route events in /run/events.
start_recording() {
  ip -4 -o monitor address route >/run/events &
  wait_until has_recorded_marker 203.0.113.1
}

# Emits an event for the address $1. Events are ordered, so all earlier ones are recorded once it is.
has_recorded_marker() {
  ip address replace "$1/32" dev lo
  grep -qF "$1" /run/events
}

print_deletions() {
  wait_until has_recorded_marker 203.0.113.2
  grep ^Deleted /run/events || true
}

has_deleted_lease() { grep -q '^Deleted.*/24.* dynamic' /run/events; }

# Runs the commands $1, which make systemd-networkd drop its lease. The DHCP server is paused meanwhile, because
# systemd-networkd 252 can lose its default route if a new lease arrives before it has processed the old one's removal.
drop_lease() {
  kill -STOP "$dhcp_server_pid"
  eval "$1"
  wait_until has_deleted_lease
  # A request over the bus is handled after the pending netlink events.
  networkctl status eth0 &>/dev/null || true
  kill -CONT "$dhcp_server_pid"
}

print_state() {
  ip -4 -o address show dev eth0
  ip -4 route show
}
