# shellcheck shell=bash
# The nodes after the first. Their namespaces lie within the first's, so they end with it, and it sees their processes.

# Starts a node again when lab/power, which has killed it, removes the file `off`.
run_node() {
  mkdir -p "nodes/$(node_name "$1")"
  cd "nodes/$(node_name "$1")" || return
  while true; do
    unshare --net --mount --pid --uts --ipc --fork --kill-child "$LAB/node/join" "$1" || true
    [[ -e off ]] || break
    rm pid ready
    while [[ -e off ]]; do sleep 0.5; done
  done
  rm -f pid ready
  touch failed
  return 1
}

start_other_nodes() {
  local number
  for ((number = 2; number <= RAYWARD_LAB_NODES; number++)); do
    start "$(node_name "$number")" run_node "$number"
  done
}

await_nodes() {
  local number
  for ((number = 1; number <= RAYWARD_LAB_NODES; number++)); do
    [[ $number == 1 ]] || await test -e "nodes/$(node_name "$number")/ready"
    await node_takes_pods "$(node_name "$number")"
  done
}

node_takes_pods() {
  [[ $(kubectl get node "$1" -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}') == True ]]
}
