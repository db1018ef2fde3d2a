# Sourced by openstack-lab: Keystone and Neutron on SQLite, as plain processes, with no data plane.

readonly PACKAGES=(python3-keystone python3-neutron)
export LAB_STATE=$LAB_DIRECTORY/state
export LAB_NEUTRON_DATABASE_URL=sqlite:///$LAB_STATE/neutron.db

# These packages are libraries only: they add no system service, account or debconf question.
require_packages() {
  has_packages && return 0
  log_message "installing ${PACKAGES[*]}"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  run_logged install "${apt[@]}" update
  run_logged install "${apt[@]}" install -y --no-install-recommends "${PACKAGES[@]}"
}

start_lab() {
  mkdir -p "$LAB_STATE"
  write_config neutron service neutron neutron-sqlite
  start_keystone &
  local keystone_job=$!
  prepare_database neutron
  start_wsgi_service neutron "$LAB_NEUTRON_PORT"
  wait "$keystone_job"
  wait_until neutron is_listening "$LAB_NEUTRON_PORT"
  populate_project
}

stop_lab() {
  stop_service neutron
  stop_service keystone
}

run_in_namespace() { exit_with_error "exec needs a lab that was started with --ovn"; }
