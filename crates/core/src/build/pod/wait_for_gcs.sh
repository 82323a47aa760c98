# shellcheck shell=bash disable=SC2016,SC2154
# Waits for the GCS at $host:$port. $absolute_host ends in a dot, which spares DNS the search list.
trap 'exit 143' TERM
# DNS caches "no such name" for up to 30 s, so a new head gets a moment to publish its address.
sleep "${RAYWARD_HEAD_START_SECONDS:-0}"
next_report=0
limit=2
while :; do
  # A gRPC server speaks first, starting with a zero byte. A mesh's proxy with nobody behind it does not.
  error=$(timeout "$limit" bash -c 'read -r -t 1 -d "" <"/dev/tcp/$0/$1"' "$absolute_host" "$port" 2>&1)
  case $? in
    0) break ;;
    1) error=${error%%$'\n'*} ;;
    124)
      # A try includes the lookup, and a resolver takes up to 30 s to get past name servers that do not answer.
      error="no answer within $limit s"
      ((limit > 30)) || limit=$((limit * 2))
      ;;
    *)
      # Something listens in silence, as TLS does. Only Ray's own check, which is slow, can tell what it is.
      ray health-check --address "$host:$port" &
      wait $! && break
      error="ray health-check failed"
      sleep 1
      ;;
  esac
  if ((SECONDS >= next_report)); then
    echo "Waiting for the GCS at $host:$port, $SECONDS s so far: ${error:-the connection was closed}"
    next_report=$((SECONDS + 10))
  fi
  if ((SECONDS < 120)); then sleep 0.2; else sleep 1; fi
done
echo "The GCS is ready."
