# shellcheck shell=bash
# Throwaway PostgreSQL and RabbitMQ servers on free loopback ports, for tests/run.

scratch=
rabbitmq_pid=
epmd_pid=

# Neither server will run as root.
as_server_user() {
  if [ "$(id -u)" = 0 ]; then
    setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
  else
    "$@"
  fi
}

install_package() {
  local sudo=()
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  if ! command -v apt-get >/dev/null || ! "${sudo[@]}" true; then
    echo "tests/run needs $1: install it (on Debian: apt-get install $1)${2:+, or set $2 to a running server}." >&2
    exit 2
  fi
  echo "Installing $1" >&2
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$1" >&2
}

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# Below the range that the kernel hands to outgoing connections.
free_port() {
  local port
  while port=$((10000 + RANDOM % 20000)) && listening "$port"; do :; done
  echo "$port"
}

find_program() {
  local name=$1 folder
  shift
  for folder in "$@"; do
    [ -x "$folder/$name" ] && echo "$folder/$name" && return
  done
  command -v "$name"
}

find_initdb() { find_program initdb /usr/lib/postgresql/*/bin; }
find_rabbitmq() { find_program rabbitmq-server /usr/lib/rabbitmq/bin; }

start_postgres() {
  find_initdb >/dev/null || install_package postgresql DATABASE_URL
  postgres_bin=$(dirname "$(find_initdb)")
  local port
  port=$(free_port)
  (
    cd "$scratch" || exit
    as_server_user "$postgres_bin/initdb" -D postgres -U postgres -A trust -E UTF8 --locale=C --no-sync >/dev/null
    as_server_user "$postgres_bin/pg_ctl" -D postgres -l postgres.log --silent --wait \
      -o "-p $port -c listen_addresses=127.0.0.1 -c max_connections=300 -k $scratch" start
  )
  export DATABASE_URL=postgres://postgres@127.0.0.1:$port/postgres
}

start_rabbitmq() {
  find_rabbitmq >/dev/null || install_package rabbitmq-server AMQP_URL
  local port
  port=$(free_port)
  echo "[]." >"$scratch/plugins"
  local settings=(
    HOME="$scratch" ERL_EPMD_PORT="$(free_port)" ERL_EPMD_ADDRESS=127.0.0.1
    RABBITMQ_NODENAME="clerkd$port@localhost" RABBITMQ_NODE_IP_ADDRESS=127.0.0.1 RABBITMQ_NODE_PORT="$port"
    RABBITMQ_DIST_PORT="$(free_port)" RABBITMQ_MNESIA_BASE="$scratch/rabbitmq" RABBITMQ_LOG_BASE="$scratch"
    RABBITMQ_ENABLED_PLUGINS_FILE="$scratch/plugins" RABBITMQ_CONFIG_FILE="$scratch/none"
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
  )
  epmd_pid=$(in_background epmd.log env "${settings[@]}" epmd)
  rabbitmq_pid=$(in_background rabbitmq.log env "${settings[@]}" "$(find_rabbitmq)")
  for _ in $(seq 240); do
    listening "$port" && export AMQP_URL=amqp://guest:guest@127.0.0.1:$port && return
    sleep 0.5
  done
  echo "RabbitMQ did not start:" >&2
  tail -n 20 "$scratch/rabbitmq.log" >&2
  exit 1
}

# Starts a command in a process group of its own, and prints the group's id.
in_background() {
  local log=$1
  shift
  set -m
  (cd "$scratch" && as_server_user "$@") >"$scratch/$log" 2>&1 </dev/null &
  echo $!
}

start_servers() {
  scratch=$(mktemp -d /tmp/clerkd-servers.XXXXXX)
  [ "$(id -u)" != 0 ] || chown nobody "$scratch"
  [ -n "${DATABASE_URL:-}" ] || start_postgres
  [ -n "${AMQP_URL:-}" ] || start_rabbitmq
  # Each test of a mailbox starts its own.
  [ -x /usr/sbin/dovecot ] || install_package dovecot-imapd
}

stop_servers() {
  local group
  for group in $rabbitmq_pid $epmd_pid; do
    kill -KILL -- "-$group" 2>/dev/null || true
  done
  if [ -f "$scratch/postgres/postmaster.pid" ]; then
    (cd "$scratch" && as_server_user "$postgres_bin/pg_ctl" -D postgres --silent -m immediate stop) || true
  fi
  rm -rf "$scratch"
}
