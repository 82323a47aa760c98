# shellcheck shell=bash disable=SC2034
# What every node's PID 1 needs: the addresses, and a way to start components and wait for them.

# The first node's address, where the API server and DNS listen.
CONTROL_IP=10.244.0.1
POD_RANGE=10.244.0.0/16
STAND_IN_RANGE=10.245.0.0/16
SERVICE_RANGE=10.96.0.0/16
declare -A COMPONENTS=()

# be_node NUMBER
be_node() {
  NODE=$(node_name "$1")
  NODE_IP=10.244.$(($1 - 1)).1
  NODE_RANGE=10.244.$(($1 - 1)).0/24
  LOGS=$LAB_RUN
  [[ $1 == 1 ]] || LOGS+=/$NODE
  mkdir -p "$LOGS"
}

# start NAME COMMAND...: runs a component, with its output in NAME.log.
start() {
  "${@:2}" >>"$LOGS/$1.log" 2>&1 &
  COMPONENTS[$1]=$!
}

# await COMMAND...: retries until it succeeds, a component dies or five minutes pass.
await() {
  local deadline=$((SECONDS + 300)) name
  until "$@" >await.out 2>&1; do
    for name in "${!COMPONENTS[@]}"; do
      kill -0 "${COMPONENTS[$name]}" 2>/dev/null || die "$name stopped:"$'\n'"$(tail -n 20 "$LOGS/$name.log")"
    done
    ((SECONDS < deadline)) || die "timed out waiting for: $*"$'\n'"$(<await.out)"
    sleep 0.25
  done
  echo "${SECONDS}s: $*"
}

stay_ready() {
  touch ready
  # Waiting is what reaps the orphans that PID 1 inherits.
  sleep infinity &
  wait
}
