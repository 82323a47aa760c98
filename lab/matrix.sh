# shellcheck shell=bash
# The matrix tier: the main paths on each Ray and Kubernetes that is supported. Sourced by lab/test.

# Ray and Kubernetes. Each Kubernetes meets an old Ray and a new one.
MATRIX_ROWS=(2.9.3/1.30.3 2.46.0/1.34.3 2.55.0/1.30.3 2.61.0/1.34.3)
# A heading, and the end-to-end test that fills the column.
MATRIX_COLUMNS=(
  K8sJobMode=modes::a_job_runs_across_head_and_worker_and_leaves_no_ray_pod
  HTTPMode=modes::http_mode_passes_the_runtime_env_and_metadata
  SidecarMode=modes::sidecar_mode_submits_from_the_head_pod
  InteractiveMode=modes::interactive_mode_follows_a_job_that_the_user_submits
  Autoscaler=autoscaler::v1_scales_up_for_pending_work_and_down_when_idle
  'Serve upgrade=serve::no_request_fails_during_an_upgrade'
  'Lost head=resilience::a_deleted_head_reruns_the_driver_once_in_k8s_job_mode'
)

table_line() {
  printf '| %s ' "$@"
  echo '|'
}

# matrix_row RAY KUBERNETES: adds a line to the table. A test that did not run has failed.
matrix_row() {
  local column cells=() log=$BINARIES/matrix.log
  say "matrix: Ray $1 on Kubernetes $2"
  RAYWARD_LAB_RAY=$1 RAYWARD_LAB_KUBERNETES=$2 run_e2e --include-ignored --exact "${MATRIX_COLUMNS[@]#*=}" | tee "$log"
  for column in "${MATRIX_COLUMNS[@]}"; do
    if grep -qxF "test ${column#*=} ... ok" "$log"; then cells+=(passes); else cells+=(FAILS); fi
  done
  table_line "$1" "$2" "${cells[@]}" >>"$BINARIES/matrix.md"
  [[ ${cells[*]} != *FAILS* ]]
}

# Its arguments select rows, each by its Ray or as any RAY/KUBERNETES.
tier_matrix() {
  local argument row rows=() status=0 headings=(Ray Kubernetes "${MATRIX_COLUMNS[@]%%=*}")
  for argument; do
    [[ $argument != --include-ignored ]] || continue
    for row in "${MATRIX_ROWS[@]}"; do [[ ${row%/*} != "$argument" ]] || argument=$row; done
    [[ $argument == */* ]] || {
      say "no matrix row '$argument'; name the Ray of one of ${MATRIX_ROWS[*]}, or any RAY/KUBERNETES"
      return 1
    }
    rows+=("$argument")
  done
  [[ ${#rows[@]} != 0 ]] || rows=("${MATRIX_ROWS[@]}")
  build_cluster_tests e2e || return
  { table_line "${headings[@]}" && table_line "${headings[@]/*/---}"; } >"$BINARIES/matrix.md"
  for row in "${rows[@]}"; do matrix_row "${row%/*}" "${row#*/}" || status=1; done
  printf '\n%s\n' "$(<"$BINARIES/matrix.md")"
  return "$status"
}
