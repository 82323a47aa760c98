# shellcheck shell=bash
# What each node runs beside containerd: the kubelet and kube-proxy.

write_kubelet_config() {
  # KubeletInUserNamespace makes the kubelet tolerate the settings it may not change, as without CAP_SYS_RESOURCE.
  # It can take a pod for resized when none was, and without cgroupsPerQOS it then crashes.
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [$CONTROL_IP]
clusterDomain: cluster.local
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: "$PWD/volume-plugins"
cgroupsPerQOS: false
cpuCFSQuota: ${RAYWARD_LAB_CPU_LIMITS:-false}
enforceNodeAllocatable: []
failSwapOn: false
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
volumeStatsAggPeriod: 2s
featureGates: {KubeletInUserNamespace: true, InPlacePodVerticalScaling: false}
YAML
}

# The kubelet alone sees 64 processors, so stock manifests schedule unchanged and share the real ones.
run_large_kubelet() {
  local cpu
  mkdir -p system/node/node0/cpu{0..63}/topology system/cpu
  for cpu in {0..63}; do
    echo "$cpu" >"system/node/node0/cpu$cpu/topology/core_id"
    echo 0 >"system/node/node0/cpu$cpu/topology/physical_package_id"
  done
  sed 's/^/Node 0 /' /proc/meminfo >system/node/node0/meminfo
  echo 0-63 >system/cpu/online
  exec unshare --mount --propagation unchanged bash -ec '
    mount --make-rprivate /sys
    mount --bind system /sys/devices/system
    exec kubelet "$@"' kubelet --config kubelet.yaml --kubeconfig "$LAB_RUN/system.kubeconfig" --node-ip "$NODE_IP"
}

start_kubelet() {
  # Without br_netfilter, a reply from one pod to another bypasses a Service's address translation unless every
  # connection is masqueraded. Loading the module would change how the host's own bridges behave.
  local masquerade=true
  if [[ -e /proc/sys/net/bridge/bridge-nf-call-iptables ]]; then
    echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
    masquerade=false
  fi
  write_kubelet_config
  start kubelet run_large_kubelet
  # The zeros keep kube-proxy from changing the host's connection tracking.
  start kube-proxy kube-proxy --kubeconfig "$LAB_RUN/system.kubeconfig" --cluster-cidr "$POD_RANGE" \
    --masquerade-all="$masquerade" --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
}
