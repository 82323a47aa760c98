# shellcheck shell=bash disable=SC2034
# Gives the node a cgroup tree of its own, on cgroup v1 and v2, and removes it afterwards.

CGROUP_ROOT=/sys/fs/cgroup
NEEDED_CONTROLLERS=(cpu cpuset memory pids)

cgroup_v2() { [[ -e $CGROUP_ROOT/cgroup.controllers ]]; }

has_controller() {
  if cgroup_v2; then
    grep -qw "$1" "$CGROUP_ROOT/cgroup.controllers"
  else
    cut -d: -f2 /proc/self/cgroup | grep -qw "$1"
  fi
}

# Prints the folders that the node's cgroups will occupy, as seen from outside it.
# On v1 containerd nests pods under the caller's cgroups. On v2 a cgroup that holds processes, as those do, cannot
# hand controllers to children, so the node gets one beside it at the top.
node_cgroups() {
  if cgroup_v2; then
    echo "$CGROUP_ROOT/rayward-$(cksum <<<"$LAB_HOME" | cut -d' ' -f1)"
  else
    awk -F: -v root="$CGROUP_ROOT" \
      '$2 != "" {sub("name=", "", $2); print root "/" $2 $3 "/k8s.io"}' /proc/self/cgroup
  fi
}

# Moves this process to the cgroup that will be the root of the node's cgroup namespace.
join_node_cgroup() {
  cgroup_v2 || return 0
  local controller
  for controller in "${NEEDED_CONTROLLERS[@]}"; do
    echo "+$controller" >"$CGROUP_ROOT/cgroup.subtree_control"
  done
  mkdir -p "$(node_cgroups)"
  echo 0 >"$(node_cgroups)/cgroup.procs"
}

# Inside the new cgroup namespace: fresh mounts show the node its own part of the tree only.
mount_node_cgroups() {
  if cgroup_v2; then mount_cgroup_v2; else mount_cgroup_v1; fi
}

mount_cgroup_v1() {
  local hierarchies hierarchy
  hierarchies=$(awk -F: '$2 != "" {print $2}' /proc/self/cgroup)
  mount -t tmpfs tmpfs "$CGROUP_ROOT"
  for hierarchy in $hierarchies; do
    mkdir "$CGROUP_ROOT/${hierarchy#name=}"
    mount -t cgroup -o "${hierarchy/#name=/none,name=}" cgroup "$CGROUP_ROOT/${hierarchy#name=}"
  done
}

mount_cgroup_v2() {
  local controller
  # Unmounted first, because the kubelet takes the first cgroup2 mount it finds.
  umount --lazy "$CGROUP_ROOT"
  mount -t cgroup2 cgroup2 "$CGROUP_ROOT"
  # The node's own processes move to a leaf, which frees its root to hand out controllers.
  mkdir -p "$CGROUP_ROOT/node"
  echo 0 >"$CGROUP_ROOT/node/cgroup.procs"
  for controller in $(<"$CGROUP_ROOT/cgroup.controllers"); do
    echo "+$controller" >"$CGROUP_ROOT/cgroup.subtree_control"
  done
}

# Reads folders from node_cgroups. The kernel refuses to remove a cgroup that is in use, so another runtime's are safe.
remove_cgroups() {
  local folder
  while read -r folder; do
    find "$folder" -depth -type d -delete 2>/dev/null || true
  done
}
