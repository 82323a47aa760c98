# shellcheck shell=bash
# etcd, the API server, the controller manager and DNS.

# A separate authority, because rustls refuses a server certificate that is its own.
write_certificates() {
  local key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes)
  openssl req -x509 "${key[@]}" -days 365 -subj /CN=lab-ca -keyout ca.key -out ca.crt
  openssl req "${key[@]}" -subj /CN=lab -keyout tls.key -out tls.csr
  printf 'extendedKeyUsage=serverAuth\nsubjectAltName=%s,%s\n' "IP:$NODE_IP,IP:10.96.0.1,IP:127.0.0.1" \
    DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local >tls.ext
  openssl x509 -req -in tls.csr -CA ca.crt -CAkey ca.key -set_serial 1 -days 365 -extfile tls.ext -out tls.crt
  openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
  openssl ec -in accounts.key -pubout -out accounts.pub
}

write_kubeconfig() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,$1,$1,system:masters" >>tokens.csv
  cat >"$LAB_RUN/$1.kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: lab
clusters:
- name: lab
  cluster:
    server: https://$NODE_IP:6443
    certificate-authority-data: $(base64 -w0 ca.crt)
contexts:
- name: lab
  context:
    cluster: lab
    user: $1
users:
- name: $1
  user:
    token: $token
YAML
}

# restartable PROGRAM ARGS...: records its process ID in PROGRAM.pid, and starts it again after a SIGKILL, but not while
# PROGRAM.down exists.
restartable() {
  local status=137
  while ((status == 137)); do
    while [[ -e $1.down ]]; do sleep 0.1; done
    "$@" &
    echo $! >"$1.pid"
    status=0
    wait $! || status=$?
  done
  return "$status"
}

start_api_server() {
  local user
  umask 077
  write_certificates >openssl.out 2>&1 || die "openssl failed: $(<openssl.out)"
  for user in admin operator system; do write_kubeconfig "$user"; done
  umask 022
  # /run is in memory, so no write waits for a disk. The short election timeout only speeds up the start.
  start etcd "${RAYWARD_LAB_ETCD:-etcd}" --data-dir /run/etcd --quota-backend-bytes 8589934592 \
    --heartbeat-interval 20 --election-timeout 100 \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
    --listen-peer-urls http://127.0.0.1:2380
  start kube-apiserver restartable kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --advertise-address "$NODE_IP" --bind-address 0.0.0.0 --tls-cert-file tls.crt --tls-private-key-file tls.key \
    --token-auth-file tokens.csv --authorization-mode RBAC --allow-privileged \
    --enable-priority-and-fairness="${RAYWARD_LAB_FAIRNESS:-true}" \
    --service-cluster-ip-range "$SERVICE_RANGE" --kubelet-preferred-address-types InternalIP \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file accounts.pub --service-account-signing-key-file accounts.key \
    --audit-policy-file "$LAB/node/audit.yaml" --audit-log-path "$LAB_RUN/audit.log" --audit-log-maxsize 10000
}

start_controllers() {
  local controllers='*'
  # With no kubelet to report on them, these two would mark a stand-in's pods unready and delete them.
  [[ $1 == node ]] || controllers+=,-node-lifecycle-controller,-pod-garbage-collector-controller
  start kube-controller-manager kube-controller-manager --kubeconfig "$LAB_RUN/system.kubeconfig" \
    --leader-elect=false --secure-port 0 --controllers "$controllers" --kube-api-qps 200 --kube-api-burst 400 \
    --service-account-private-key-file accounts.key --root-ca-file ca.crt --flex-volume-plugin-dir "$PWD/volume-plugins"
}

start_dns() {
  cat >Corefile <<CONF
.:53 {
  bind $NODE_IP
  kubernetes cluster.local in-addr.arpa {
    kubeconfig "$LAB_RUN/system.kubeconfig" lab
    pods insecure
    ttl 1
  }
}
CONF
  start coredns coredns -conf Corefile
}
