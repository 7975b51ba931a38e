# PostgreSQL and Redis for one run of .ci/run: on free loopback ports, with data that is thrown away.

free_port() {
  .venv/bin/python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# Runs one of PostgreSQL's programs, which refuse to run as root.
postgres_do() {
  local program
  program=$(printf '%s\n' /usr/lib/postgresql/*/bin/"$1" | sort -V | tail -n 1)
  shift
  if [ "$(id -u)" -eq 0 ]; then (cd / && runuser -u postgres -- "$program" "$@"); else "$program" "$@"; fi
}

start_services() {
  local port
  postgres_data=$(mktemp -d /tmp/fluksio-postgres.XXXXXX)
  [ "$(id -u)" -ne 0 ] || chown postgres "$postgres_data"
  port=$(free_port)
  postgres_do initdb -D "$postgres_data" -U postgres --auth trust -E UTF8 --locale C.UTF-8 --no-sync >/dev/null
  postgres_do pg_ctl start -D "$postgres_data" --silent --log "$postgres_data/log" \
    -o "-h 127.0.0.1 -p $port -k $postgres_data -c fsync=off -c max_connections=300"
  export TEST_POSTGRES_URL=postgres://postgres@127.0.0.1:$port/postgres

  port=$(free_port)
  redis-server --bind 127.0.0.1 --port "$port" --save "" --dir "$scratch" >"$scratch/redis.log" &
  redis_pid=$!
  export TEST_REDIS_URL=redis://127.0.0.1:$port/0
  for _ in {1..100}; do
    redis-cli -p "$port" ping >/dev/null 2>&1 && return
    sleep 0.1
  done
  cat "$scratch/redis.log"
  return 1
}

stop_services() {
  [ -z "${redis_pid:-}" ] || kill "$redis_pid" || true
  [ -n "${postgres_data:-}" ] || return 0
  postgres_do pg_ctl stop -D "$postgres_data" --silent --mode immediate || true
  rm -rf "$postgres_data"
}
