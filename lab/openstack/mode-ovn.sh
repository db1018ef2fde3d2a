# Sourced by openstack-lab: Keystone, Neutron with OVN, placement and Nova, in a sandbox.
#
# The sandbox is a user, mount and PID namespace with its own /run. So it needs no root, its network namespaces and
# sockets cannot collide with another lab's, and the kernel removes its processes and data when its init process exits.

readonly PACKAGES=(python3-keystone python3-neutron python3-nova python3-placement python3-pymysql
  mariadb-server-core mariadb-client-core openvswitch-switch ovn-central ovn-host
  ethtool iproute2 jq procps util-linux)
export LAB_STATE=/run/state
export LAB_NEUTRON_DATABASE_URL='mysql+pymysql://root@localhost/neutron?unix_socket=/run/mariadb.sock'
export LAB_COMPUTE_URL=http://127.0.0.1:$LAB_NOVA_PORT/v2.1 LAB_PLACEMENT_URL=http://127.0.0.1:$LAB_PLACEMENT_PORT
export LAB_IMAGE_URL=http://127.0.0.1:$LAB_GLANCE_PORT

source "$LAB_SOURCE/ovn.sh"

# Open vSwitch and OVN add system services, so their installation is left to the user.
require_packages() {
  has_packages || exit_with_error "--ovn needs: apt-get install --no-install-recommends ${PACKAGES[*]}"
}

# --- On the host -------------------------------------------------------------

get_init_pid() {
  local pid
  pid=$(get_pid sandbox) && pgrep --parent "$pid"
}

is_sandbox_ready() { [[ -e /proc/$(get_init_pid)/root/run/sandbox.ready ]]; }

start_lab() {
  is_running sandbox || rm -rf "$LAB_DIRECTORY"/{log/*.jsonl,hypervisor}
  mkdir -p "$LAB_DIRECTORY/hypervisor"
  # The init process reaps orphans while it waits.
  start_service sandbox unshare --map-root-user --mount --pid --kill-child --mount-proc \
    bash -ec 'mount -t tmpfs none /run; touch /run/sandbox.ready; sleep infinity & wait'
  wait_until sandbox is_sandbox_ready
  nsenter --target "$(get_init_pid)" --user --mount --pid --preserve-credentials \
    "$LAB_SOURCE/../openstack-lab" continue-up "$LAB_DIRECTORY" "${options[@]}"
}

stop_lab() {
  local pid
  if pid=$(get_init_pid); then
    kill -KILL "$pid"
    # unshare exits after the last process of the PID namespace.
    while is_running sandbox; do sleep 0.1; done
  fi
  rm -rf "$LAB_DIRECTORY"/{sandbox.pid,clouds.yaml,inventory.json,domains,hypervisor}
}

# run_in_namespace NAMESPACE COMMAND...: the command replaces this process, and so receives the caller's signals.
run_in_namespace() {
  local pid
  pid=$(get_init_pid) || exit_with_error "the lab in $LAB_DIRECTORY is not running"
  exec nsenter --target "$pid" --user --net="/proc/$pid/root/run/netns/$1" --preserve-credentials "${@:2}"
}

# --- In the sandbox ----------------------------------------------------------

run_sql() { mariadb --no-defaults --socket=/run/mariadb.sock --user=root --execute="$1"; }

# Without grant tables the server starts on an empty directory, so mariadb-install-db is not needed.
start_mariadb() {
  mkdir -p "$LAB_STATE/mariadb"
  start_service mariadb mariadbd --no-defaults --user=root --datadir="$LAB_STATE/mariadb" --socket=/run/mariadb.sock \
    --skip-networking --skip-grant-tables --character-set-server=utf8mb3 --innodb-file-per-table=0 \
    --innodb-log-file-size=16M --innodb-use-native-aio=0
  wait_until mariadb run_sql "select 1"
  run_sql "$(printf 'create database if not exists %s;' neutron nova_api nova_cell0 nova)"
}

# start_neutron_server SERVICE PORT PART...
start_neutron_server() {
  write_config "$1" service neutron neutron-ovn "${@:3}"
  start_service "$1" "$PYTHON" -c 'from neutron.cmd.eventlet.server import main; main()' \
    --config-file "$LAB_DIRECTORY/etc/$1.conf"
  wait_until "$1" is_listening "$2"
}

start_neutron() {
  prepare_database neutron
  start_neutron_server neutron "$LAB_NEUTRON_PORT"
}

# The services run in the namespace `outside`, and forward_ports.py publishes their APIs on the host's loopback.
continue_up() {
  pid_directory=$LAB_STATE
  mkdir -p "$LAB_STATE"
  if [[ $(ip netns identify) != outside ]]; then
    create_namespaces
    start_service forwarder "$PYTHON" -m forward_ports /run/netns/outside \
      "$LAB_KEYSTONE_PORT" "$LAB_NEUTRON_PORT" "$LAB_NEUTRON_NEW_DEFAULTS_PORT" "$LAB_NOVA_PORT"
    exec nsenter --net=/run/netns/outside "$0" continue-up "$LAB_DIRECTORY" "${options[@]}"
  fi

  start_keystone &
  local keystone_job=$!
  start_mariadb
  start_ovn
  start_neutron &
  local neutron_job=$!
  write_config placement service placement
  start_wsgi_service placement "$LAB_PLACEMENT_PORT"
  write_config nova service nova
  prepare_database nova
  wait "$keystone_job"
  wait_until placement is_listening "$LAB_PLACEMENT_PORT"
  start_service nova "$PYTHON" -m serve_nova "$LAB_DIRECTORY/etc/nova.conf"
  wait "$neutron_job"
  wait_until nova is_listening "$LAB_NOVA_PORT"
  is_running forwarder || exit_with_log forwarder "exited"
  if $has_new_defaults; then
    start_neutron_server neutron-new-defaults "$LAB_NEUTRON_NEW_DEFAULTS_PORT" neutron-new-defaults
  fi

  populate_project
  bind_ports "$output_directory/inventory.json"
}
