# shellcheck shell=bash
# A worker's preStop hook. Its arguments: drain.py, that script's settings, and then the template's own hook, if any.
set -o pipefail
python=python3 raylet=
for process in /proc/[0-9]*; do
  # With hostPID, other pods' raylets are here too.
  [[ $(<"$process/comm") == raylet ]] || continue
  while read -r -d '' word; do
    [[ $word == "RAY_CLOUD_INSTANCE_ID=$RAY_CLOUD_INSTANCE_ID" ]] && raylet=$process && break 2
  done <"$process/environ"
done 2>/dev/null
# Ray's Python need not be on the PATH.
[[ $raylet ]] && while read -r -d '' word; do
  [[ $word == --python_worker_command=* ]] && word=${word#*=} && python=${word%% *}
done <"$raylet/cmdline"
py() { "$python" -c "$@"; }
# The template's hook starts when the script prints a line or ends, however it ends.
{ [[ ! $raylet ]] || py "$1" "$2" "$raylet"; } | {
  read -r
  "${@:3}" </dev/null
}
