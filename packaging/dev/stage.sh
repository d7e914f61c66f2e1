# shellcheck shell=bash
# The demonstrations share these: a scratch folder, daemons that end with the script, and commands shown as they run.

source packaging/dev/common.sh
export PATH=$LARDER_BUILD/bin:$PATH

scratch=$(mktemp -d /dev/shm/larder-demo.XXXXXX)
export LARDER_DIR=$scratch/cache

clean_up() {
  local running
  trap '' INT TERM
  mapfile -t running < <(jobs -p)
  if ((${#running[@]})); then kill "${running[@]}" 2>/dev/null || true; fi
  wait
  rm -rf "$scratch"
}
trap clean_up EXIT

step() {
  if [[ -t 1 && -z ${NO_COLOR:-} ]]; then printf '\n\e[1m# %s\e[0m\n' "$*"; else printf '\n# %s\n' "$*"; fi
}

show() {
  echo "\$ $*"
  "$@"
}

# wait_until WHAT COMMAND...
wait_until() {
  local deadline=$((SECONDS + 30))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "waited 30 s for $1"
    sleep 0.05
  done
}

free_port() {
  local port
  while port=$((10000 + RANDOM % 2000)) && grep -qs "$(printf ':%04X ' "$port")" /proc/net/{udp,tcp}{,6}; do :; done
  echo "$port"
}

# start NAME PATTERN COMMAND...: starts a daemon, which is then $!, and waits until its log has the pattern.
start() {
  echo "\$ ${*:3} &"
  : >"$scratch/$1.log"
  "${@:3}" >>"$scratch/$1.log" 2>&1 &
  wait_until "$1 to start" has_started $! "$scratch/$1.log" "$2"
}

has_started() {
  grep -qw "$3" "$2" && return
  kill -0 "$1" 2>/dev/null || fail "it did not start: $(cat "$2")"
  return 1
}

# start_nsd PORT: serves example.com on loopback.
start_nsd() {
  cat >"$scratch/nsd.conf" <<EOF
server:
  ip-address: 127.0.0.1@$1
  username: ""
  database: ""
  pidfile: ""
  zonelistfile: $scratch/zone.list
  xfrdfile: $scratch/xfrd.state
  xfrdir: $scratch
  minimal-responses: yes
remote-control:
  control-enable: yes
  control-interface: $scratch/nsd.control
zone:
  name: example.com
  zonefile: "$PWD/packaging/dev/example.com.zone"
EOF
  start nsd "nsd started" nsd -d -c "$scratch/nsd.conf"
}

upstream_queries() { nsd-control -c "$scratch/nsd.conf" stats_noreset | sed -n 's/^num.queries=//p'; }

# ask hit|miss PORT NAME [TYPE]: asks with dig, and fails unless NSD's own count shows a hit or a miss, as expected.
ask() {
  local before answer outcome=miss
  before=$(upstream_queries)
  answer=$(HOME=$scratch show dig @127.0.0.1 -p "$2" +noall +answer "${@:3}") # This HOME has no .digrc.
  echo "$answer"
  [[ $answer == *$'\tIN\t'* ]] || fail "there was no answer"
  if [[ $(upstream_queries) == "$before" ]]; then outcome=hit; fi
  echo "  -> a $outcome (queries that have reached NSD: $(upstream_queries))"
  [[ $outcome == "$1" ]] || fail "that should have been a $1"
}
