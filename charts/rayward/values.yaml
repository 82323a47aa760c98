# Every value of KubeRay 1.7.0's kuberay-operator chart works here. Those marked "added" are Rayward's own.

image:
  # Required: there is no published image. Build one from the Containerfile, and push it to a registry of yours.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # Added. sha256:..., which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Added. No uninstall, rollback or prune deletes the CRDs.
crds:
  # Install and upgrade them. Those that something else installed are left as they are.
  enabled: true
  # Replace those too. Pass Helm --take-ownership with it, and Helm 4 also --force-conflicts.
  adopt: false

# These are KubeRay's names, so that its release upgrades in place and `kubectl ray` finds the operator.
nameOverride: kuberay-operator
fullnameOverride: kuberay-operator
componentOverride: kuberay-operator

# --- What is watched, and with which permissions

# All namespaces if empty.
watchNamespace: []
# Grant Roles in the watched namespaces and no ClusterRole. Without watchNamespace, watch the release's own.
singleNamespaceInstall: false
# false makes no role or binding at all.
rbacEnable: true
# false leaves out the Roles of singleNamespaceInstall, and keeps the one for leader election.
crNamespacedRbacEnable: true
serviceAccount:
  create: true
  name: kuberay-operator
  # Added.
  annotations: {}

# --- The operator

# Entries such as {name: RayClusterMTLS, enabled: true}. `rayward run --help` lists the gates and their defaults.
featureGates: []
batchScheduler:
  # volcano, yunikorn, kai-scheduler or scheduler-plugins.
  name: ""
  # The same as `name: volcano`.
  enabled: false
leaderElectionEnabled: true
# Added. The Lease's name; KubeRay's if empty. Two releases in one namespace need different ones.
leaderElectionId: ""
# Reach Ray through the API server, where the network keeps the operator from the pods.
useKubernetesProxy: false
# Can only raise the operator's own number of requests in flight.
reconcileConcurrency: 1
# At most 32 requests are in flight, so a busy API server slows the operator down well before this does.
kubeClient:
  qps: 500
  burst: 1000
# Added. Options for every resource that lacks the annotation, such as {rayward/protect-head: "true"}.
defaultOptions: {}
# Added. More flags. The roles follow the values above, and not these.
extraArgs: []
# Entries of a container's `env`.
env: []
operatorCommand: /manager

# Settings for the pods that the operator makes. They apply only if `enabled`.
configuration:
  enabled: false
  defaultContainerEnvs: []
  defaultPodAnnotations: {}
  defaultPodLabels: {}
  headSidecarContainers: []
  workerSidecarContainers: []

logging:
  # json or console.
  stdoutEncoder: json
  fileEncoder: json
  # With both, the log also goes to that file, on an emptyDir of at most sizeLimit.
  baseDir: ""
  fileName: ""
  sizeLimit: ""

metrics:
  # KubeRay's kuberay_* series for each resource. The other metrics are always served.
  enabled: true
  # Needs the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    # The release's if empty.
    namespace: ""
    interval: 30s
    honorLabels: true
    additionalLabels: {}
service:
  type: ClusterIP
  port: 8080

# Added. Refuse an invalid resource when it is applied, instead of reporting it in its status.
webhooks:
  enabled: false
  # Fail refuses every change to a Ray resource while no operator pod runs or, with standbys or RollingUpdate, none is
  # ready. Ignore lets it pass unchecked.
  failurePolicy: Fail
  # A kubernetes.io/tls Secret for FULLNAME-webhook.NAMESPACE.svc. If empty, cert-manager makes one.
  secretName: ""
  # With secretName: the certificate of the authority that signed it, as PEM.
  caBundle: ""

# Added. Keep each run's record, log and working folder. Set either store or persistence.enabled.
history:
  # s3://BUCKET/PREFIX, gs://... or az://... Its credentials go into env or serviceAccount.annotations.
  store: ""
  # A volume claim, for one replica. It stays when the release is uninstalled.
  persistence:
    enabled: false
    # In Mi, Gi or Ti.
    size: 10Gi
    # The cluster's default if empty.
    storageClass: ""
  # 30d if empty.
  retention: ""
  # Four fifths of the claim if empty, and for a bucket no limit.
  maxSize: ""
  # 128Mi if empty.
  maxLogSize: ""
  # Let users read it through the API server. This takes cluster-wide objects, so only one release in a cluster can,
  # and none with singleNamespaceInstall or without rbacEnable.
  serve: true

# --- The pod

# More than one are standbys, and need leader election.
replicas: 1
# Added. RollingUpdate hands over to a warm standby, and needs leader election.
strategy:
  type: Recreate
# For the Deployment and its pods.
labels: {}
# For the pods.
annotations: {}
resources:
  requests:
    cpu: 100m
  limits:
    cpu: "1"
    memory: 512Mi
livenessProbe:
  initialDelaySeconds: 10
  periodSeconds: 5
  failureThreshold: 5
readinessProbe:
  initialDelaySeconds: 0
  periodSeconds: 5
  failureThreshold: 5
podSecurityContext: {}
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault
priorityClassName: ""
nodeSelector: {}
affinity: {}
tolerations: []
# Added.
topologySpreadConstraints: []
