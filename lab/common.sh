# shellcheck shell=bash disable=SC2034
# Paths, versions and small helpers that every script sources.

LAB=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
REPO=$(dirname "$LAB")
LAB_HOME=${RAYWARD_LAB_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/rayward}
[[ $LAB_HOME == /* ]] || LAB_HOME=$PWD/$LAB_HOME
LAB_RUN=$LAB_HOME/run
export RAYWARD_LAB_HOME=$LAB_HOME

# Debian leaves these out of an ordinary user's PATH.
[[ :$PATH: == *:/usr/sbin:* ]] || PATH=$PATH:/usr/sbin:/sbin

export RAYWARD_LAB_KUBERNETES=${RAYWARD_LAB_KUBERNETES:-1.34.3} RAYWARD_LAB_RAY=${RAYWARD_LAB_RAY:-2.61.0}
# The images' Python is the one this Debian release ships.
IMAGE_DEBIAN=bookworm
IMAGE_PYTHON=3.11

say() { echo "dev: $*" >&2; }

die() {
  say "$@"
  exit 1
}

node_name() { if [[ $1 == 1 ]]; then echo lab; else echo "lab-$1"; fi; }

# A node has a /run of its own, so this file is invisible from outside.
on_node() { [[ -e /run/rayward-node ]]; }

# sudo resets PATH and HOME even when it keeps the rest.
AS_ROOT=()
[[ $EUID == 0 ]] || AS_ROOT=(sudo --preserve-env env "PATH=$PATH" "HOME=$HOME")
as_root() { ${AS_ROOT[@]+"${AS_ROOT[@]}"} "$@"; }
exec_as_root() { exec ${AS_ROOT[@]+"${AS_ROOT[@]}"} "$@"; }

# Points this process's tools at the local cluster, and away from the user's own configuration and caches.
use_cluster() {
  export PATH=$LAB_HOME/kubernetes-$RAYWARD_LAB_KUBERNETES/bin:$LAB_HOME/containerd/usr/bin:$LAB_HOME/containerd/usr/sbin:$PATH
  export RAYWARD_LAB_RUN=$LAB_RUN KUBECONFIG=$LAB_RUN/admin.kubeconfig KUBECACHEDIR=$LAB_RUN/state/kubectl KUBERC=off
  export HELM_CACHE_HOME=$LAB_RUN/state/helm HELM_CONFIG_HOME=$LAB_RUN/state/helm HELM_DATA_HOME=$LAB_RUN/state/helm
  unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
  unset KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT "${!HELM_KUBE@}" "${!ETCD_@}" "${!CONTAINERD_@}"
}
