# shellcheck shell=bash
# Builds with cargo while the cluster's downloads go on. Sourced by lab/test, lab/demo and lab/package.

# prefetch NEEDS: runs lab/install in the background. A failure shows again when a cluster asks for the same thing.
prefetch() {
  [[ $(uname -s) == Linux ]] || return 0
  # If sudo wants a password, it must ask now, in the foreground.
  as_root true || return 0
  env --default-signal=INT "$LAB/install" "$1" </dev/null &
}

# build_into FILE CARGO_ARGS...: copies the executable that cargo builds, so that a later build cannot disturb a run.
# FILE is named as the target is, because cargo builds a package's binary along with its tests.
build_into() {
  local built
  built=$(cargo "${@:2}" --message-format=json-render-diagnostics |
    sed -n 's|.*"executable":"\([^"]*/'"${1##*/}"'\(-[0-9a-f]*\)\?\)".*|\1|p') || return
  cp "$built" "$1"
}

# build_operator FILE DEFAULT_PROFILE [CARGO_ARGS...]
build_operator() {
  case ${RAYWARD_PROFILE:-$2} in
    dev | quick | release) build_into "$1" build -p rayward --bin rayward --profile "${RAYWARD_PROFILE:-$2}" "${@:3}" ;;
    *) die "RAYWARD_PROFILE must be dev, quick or release, not '$RAYWARD_PROFILE'" ;;
  esac
}
