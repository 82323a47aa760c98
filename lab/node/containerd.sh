# shellcheck shell=bash
# The container runtime. Images are unpacked once, into a store where no pod ever runs. Each node starts from a
# copy of the store's databases and links to its layers, so it inherits the images and no earlier cluster's pods.

STORE=$LAB_HOME/store
SNAPSHOTTER=io.containerd.snapshotter.v1.overlayfs

# Marks are links to the archives they stand for, so a repacked archive no longer matches its mark.
import_new_images() {
  local archive new=()
  for archive in "$LAB_HOME"/images/*.tar; do
    [[ $archive -ef $STORE/imported/${archive##*/} ]] || new+=("$archive")
  done
  [[ ${#new[@]} != 0 ]] || return 0
  mkdir -p "$STORE/imported"
  cat >import.toml <<TOML
version = 2
root = "$STORE"
state = "/run/import"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
TOML
  start import containerd --config import.toml
  await ctr version
  for archive in "${new[@]}"; do
    ctr --namespace k8s.io images import "$archive"
    ln -f "$archive" "$STORE/imported/"
  done
  kill "${COMPONENTS[import]}"
  wait "${COMPONENTS[import]}"
  unset 'COMPONENTS[import]'
}

copy_store() {
  mkdir -p "containerd/$SNAPSHOTTER/snapshots"
  cp -a "$STORE/io.containerd.metadata.v1.bolt" containerd/
  cp -a --link "$STORE/io.containerd.content.v1.content" containerd/
  cp -a "$STORE/$SNAPSHOTTER/metadata.db" "containerd/$SNAPSHOTTER/"
  ln -s "$STORE/$SNAPSHOTTER"/snapshots/* "containerd/$SNAPSHOTTER/snapshots/"
}

start_containerd() {
  # A node that was killed still has its own.
  [[ -d containerd ]] || copy_store
  mkdir -p cni
  cat >cni/10-lab.conflist <<JSON
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0", "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "$NODE_RANGE", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  # restrict_oom_score_adj lets pods start where root lacks CAP_SYS_RESOURCE.
  cat >containerd.toml <<TOML
version = 2
root = "$PWD/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "lab.local/pause:1"
  restrict_oom_score_adj = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  cni = { bin_dir = "$LAB_HOME/kubernetes-$RAYWARD_LAB_KUBERNETES/lib/cni", conf_dir = "$PWD/cni" }
TOML
  start containerd containerd --config containerd.toml
  await ctr version
}
