# Sourced by mode-ovn.sh: the data plane, which is one OVN chassis on Open vSwitch's userspace datapath.

run_vsctl() { ovs-vsctl --timeout="$START_TIMEOUT_SECONDS" "$@"; }

# The short timeout lets wait_until detect that ovn-controller has exited.
wait_for_chassis() { wait_until ovn-controller ovn-nbctl --timeout=3 --wait=hv sync; }

add_namespace() {
  # `ip netns add` returns to its caller's network namespace, and the sandbox has no right to enter the host's.
  unshare --net ip netns add "$1"
  ip -n "$1" link set lo up
}

# add_veth_pair NAMESPACE INTERFACE: connects eth0 of the namespace to an interface of the chassis.
add_veth_pair() {
  ip -n chassis link add "$2" type veth peer eth0 netns "$1"
  ip -n chassis link set "$2" up
  # The userspace datapath does not complete offloaded checksums.
  ip netns exec "$1" ethtool -K eth0 tx off >/dev/null
}

create_namespaces() {
  [[ ! -e /run/netns/outside ]] || return 0
  add_namespace outside
  add_namespace chassis
  add_veth_pair outside uplink
  ip -n outside -batch - <<END
addr add 198.51.100.1/32 dev lo
addr add 203.0.113.1/24 dev eth0
link set eth0 up
END
}

start_chassis_service() { start_service "$1" nsenter --net=/run/netns/chassis "${@:2}"; }

# start_ovsdb SERVICE SCHEMA SOCKET
start_ovsdb() {
  ovsdb-tool create "$LAB_STATE/$1.db" "$2"
  start_chassis_service "$1" ovsdb-server "$LAB_STATE/$1.db" --remote="punix:$3"
  wait_until "$1" test -S "$3"
}

start_ovn() {
  [[ ! -d /run/ovn ]] || return 0
  mkdir /run/{openvswitch,ovn}
  export OVS_SYSCONFDIR=$LAB_STATE OVN_SYSCONFDIR=$LAB_STATE
  start_ovsdb ovsdb /usr/share/openvswitch/vswitch.ovsschema /run/openvswitch/db.sock
  start_ovsdb ovn-nb /usr/share/ovn/ovn-nb.ovsschema /run/ovn/ovnnb_db.sock
  start_ovsdb ovn-sb /usr/share/ovn/ovn-sb.ovsschema /run/ovn/ovnsb_db.sock
  run_vsctl --no-wait init -- set open . external_ids:{system-id=chassis-1,hostname=compute-1} \
    external_ids:ovn-{remote=unix:/run/ovn/ovnsb_db.sock,encap-type=geneve,encap-ip=127.0.0.1} \
    external_ids:ovn-{bridge-datapath-type=netdev,bridge-mappings=public:br-ex,cms-options=enable-chassis-as-gw}
  start_chassis_service ovs-vswitchd ovs-vswitchd
  run_vsctl add-br br-int -- set bridge br-int datapath_type=netdev fail_mode=secure \
    -- add-br br-ex -- set bridge br-ex datapath_type=netdev -- add-port br-ex uplink
  # OVN's all-zero SNAT aborts the userspace connection tracker of Open vSwitch 3.1.0, so the capability is disabled.
  run_vsctl --id=@datapath create datapath datapath_version=0 -- set open . datapaths:netdev=@datapath >/dev/null
  run_vsctl set datapath "$(run_vsctl get open . datapaths:netdev)" capabilities:ct_zero_snat=false
  start_chassis_service ovn-northd ovn-northd
  # ovn-controller 23.03 can crash if it starts before ovn-northd has initialized the southbound database.
  wait_until ovn-northd ovn-nbctl --timeout=3 --wait=sb sync
  start_chassis_service ovn-controller ovn-controller
  # Neutron binds no port to a chassis without a heartbeat, and the chassis writes its first on this synchronization.
  wait_until ovn-controller ovn-sbctl get chassis_private chassis-1 name
  wait_for_chassis
}

# bind_port NAMESPACE PORT_ID MAC_ADDRESS FIXED_IP...: does the work of the hypervisor and of the guest's network set-up.
bind_port() {
  local interface=tap${2:0:11} address
  [[ ! -e /run/netns/$1 ]] || return 0
  add_namespace "$1"
  add_veth_pair "$1" "$interface"
  ip -n "$1" link set eth0 address "$3" mtu 1442 up
  for address in "${@:4}"; do ip -n "$1" addr add "$address/24" dev eth0; done
  ip -n "$1" route add default via 192.0.2.1
  run_vsctl add-port br-int "$interface" -- set interface "$interface" external_ids:iface-id="$2"
}

# bind_ports INVENTORY_FILE
bind_ports() {
  local fields
  jq -r '.validators[] | [.namespace, .port_id, .mac_address] + .fixed_ips | join(" ")' "$1" |
    while read -ra fields; do bind_port "${fields[@]}"; done
  wait_for_chassis
}
