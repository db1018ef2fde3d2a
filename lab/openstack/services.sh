# Sourced by openstack-lab: configures, starts and stops one service.

readonly START_TIMEOUT_SECONDS=300

# run_logged NAME COMMAND...: appends the output to DIR/log/NAME.log, and prints its tail on failure.
run_logged() {
  "${@:2}" &>>"$LAB_DIRECTORY/log/$1.log" || exit_with_log "$1" "failed"
}

# exit_with_log NAME MESSAGE
exit_with_log() {
  tail -n 20 "$LAB_DIRECTORY/log/$1.log" >&2
  exit_with_error "$1 $2, see $LAB_DIRECTORY/log/$1.log"
}

# prepare_database SERVICE: runs prepare_SERVICE.py unless it has succeeded before.
prepare_database() {
  [[ ! -e $LAB_STATE/$1.ready ]] || return 0
  rm -f "$LAB_STATE/$1".db{,-wal,-shm}
  run_logged "$1-setup" "$PYTHON" -m "prepare_$1" "$LAB_DIRECTORY/etc/$1.conf"
  touch "$LAB_STATE/$1.ready"
}

# write_config SERVICE PART...
write_config() {
  "$PYTHON" -m render_config common "${@:2}" >"$LAB_DIRECTORY/etc/$1.conf"
}

# get_pid SERVICE: fails unless the service is running. A process id can be reused, so the environment is checked too.
get_pid() {
  local pid
  pid=$(cat "$pid_directory/$1.pid" 2>/dev/null) || return 1
  grep -qszxF -- "LAB_SERVICE=$LAB_DIRECTORY/$1" "/proc/$pid/environ" || return 1
  echo "$pid"
}

is_running() { get_pid "$1" >/dev/null; }
is_listening() { : <>"/dev/tcp/127.0.0.1/$1"; }

# start_service SERVICE COMMAND...
start_service() {
  is_running "$1" && return 0
  # Detached from the terminal, and without the lock on descriptor 9.
  # SPT_NOENV keeps Neutron's process title from overwriting the environment that get_pid reads.
  SPT_NOENV=1 LAB_SERVICE=$LAB_DIRECTORY/$1 setsid "${@:2}" </dev/null &>>"$LAB_DIRECTORY/log/$1.log" 9>&- &
  echo $! >"$pid_directory/$1.pid"
  disown
}

# start_wsgi_service SERVICE PORT
start_wsgi_service() {
  start_service "$1" "$PYTHON" -m serve_wsgi "$1" "$2" "$LAB_DIRECTORY/etc/$1.conf"
}

# wait_until SERVICE CONDITION...: fails if the service exits first.
wait_until() {
  local deadline=$((SECONDS + START_TIMEOUT_SECONDS))
  until "${@:2}" &>/dev/null; do
    kill -0 "$(<"$pid_directory/$1.pid")" 2>/dev/null || exit_with_log "$1" "exited"
    ((SECONDS < deadline)) || exit_with_log "$1" "did not start within $START_TIMEOUT_SECONDS s"
    sleep 0.1
  done
}

stop_service() {
  local pid deadline=$((SECONDS + 10))
  if pid=$(get_pid "$1"); then
    kill "$pid" 2>/dev/null || true
    while is_running "$1"; do
      ((SECONDS < deadline)) || kill -KILL "$pid" 2>/dev/null || true
      sleep 0.1
    done
  fi
  rm -f "$pid_directory/$1.pid"
}
