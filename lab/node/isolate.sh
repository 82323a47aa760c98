# shellcheck shell=bash
# Keeps a node's files, kernel settings and packets away from the host.

# cover FILE: shows the node standard input in place of a host's file.
cover() {
  local copy=cover${1//\//.} target
  cat >"$copy"
  # With systemd-resolved, /etc/resolv.conf is a link into /run, which is empty here.
  target=$(readlink -m "$1")
  [[ -e $target ]] || install -D /dev/null "$target"
  mount --bind "$copy" "$target"
}

isolate_files() {
  mount -t proc proc /proc
  echo "$NODE" >/proc/sys/kernel/hostname
  mount -t tmpfs -o mode=755 tmpfs /run
  touch /run/rayward-node
  cover /etc/resolv.conf <<<"nameserver $CONTROL_IP"
  # Multicast DNS would otherwise claim names that end in .local.
  cover /etc/nsswitch.conf <<<$'passwd: files\ngroup: files\nhosts: files dns'
}

isolate_kernel() {
  local key value
  mount_node_cgroups
  # The kubelet would otherwise set these for the whole machine.
  for key in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_maxkeys,keys/root_maxbytes}; do
    value=$(cat "/proc/sys/$key" 2>/dev/null) || continue
    cover "/proc/sys/$key" <<<"$value"
  done
}

isolate_pod_files() {
  local folder
  for folder in /var/log /var/lib/cni /var/lib/kubelet; do
    mkdir -p "$folder" "fs$folder"
    mount --bind "fs$folder" "$folder"
  done
  mount --make-rshared /
}

# isolate_network KIND PREFIX_LENGTH
isolate_network() {
  local allowed="127.0.0.0/8, $POD_RANGE, $SERVICE_RANGE"
  ip link set lo up
  ip link add cni0 type bridge
  # A fixed address: by default a bridge takes that of a port, and changes it as pods come and go.
  ip link set cni0 address 02:00:0a:f4:00:01 up
  ip address add "$NODE_IP/$2" dev cni0
  ip route add "$SERVICE_RANGE" dev cni0
  ip route add unreachable default
  if [[ $1 == control-plane ]]; then
    # One listener can then answer for every pod that a stand-in node invents.
    ip route add local "$STAND_IN_RANGE" dev lo
    allowed+=", $STAND_IN_RANGE"
  fi
  echo 1 >/proc/sys/net/ipv4/ip_forward
  # Anything a pod sends beyond the cluster is refused at once, however often, rather than left to time out.
  echo 0 >/proc/sys/net/ipv4/icmp_ratemask
  nft -f - <<NFT
table ip seal {
  chain in {
    type filter hook prerouting priority -150;
    ip daddr != { $allowed } reject
  }
}
NFT
}
