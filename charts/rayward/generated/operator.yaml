# Written by: UPDATE_CHART=1 cargo test -p rayward -p rayward-install --test chart
gates:
  RayClusterStatusConditions: true
  RayJobDeletionPolicy: true
  RayMultiHostIndexing: true
  RayServiceIncrementalUpgrade: true
  RayCronJob: true
  SidecarSubmitterRestart: false
  RayClusterNetworkPolicy: false
  GCSFaultToleranceEmbeddedStorage: false
  RayClusterMTLS: false
  RayClusterHistoryServer: false
  KubernetesWAS: false
rules:
  - {feature: Core, rule: {"apiGroups":["ray.io"],"resources":["rayclusters"],"verbs":["get","list","watch","create","patch","delete"]}}
  - {feature: Core, rule: {"apiGroups":["ray.io"],"resources":["rayjobs"],"verbs":["get","list","watch","patch","delete"]}}
  - {feature: Core, rule: {"apiGroups":["ray.io"],"resources":["rayservices"],"verbs":["get","list","watch","patch"]}}
  - {feature: Core, rule: {"apiGroups":["ray.io"],"resources":["rayclusters/status"],"verbs":["patch"]}}
  - {feature: Core, rule: {"apiGroups":["ray.io"],"resources":["rayjobs/status"],"verbs":["patch"]}}
  - {feature: Core, rule: {"apiGroups":["ray.io"],"resources":["rayservices/status"],"verbs":["patch"]}}
  - {feature: Core, rule: {"apiGroups":["ray.io"],"resources":["rayclusters/finalizers"],"verbs":["update"]}}
  - {feature: Core, rule: {"apiGroups":["ray.io"],"resources":["rayjobs/finalizers"],"verbs":["update"]}}
  - {feature: Core, rule: {"apiGroups":["ray.io"],"resources":["rayservices/finalizers"],"verbs":["update"]}}
  - {feature: Core, rule: {"apiGroups":[""],"resources":["pods"],"verbs":["get","list","watch","create","patch","delete"]}}
  - {feature: Core, rule: {"apiGroups":[""],"resources":["services"],"verbs":["get","list","watch","create","update","delete"]}}
  - {feature: Core, rule: {"apiGroups":["batch"],"resources":["jobs"],"verbs":["get","list","watch","create","delete"]}}
  - {feature: Core, rule: {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["list","watch"]}}
  - {feature: Core, rule: {"apiGroups":[""],"resources":["secrets"],"verbs":["update","delete"]}}
  - {feature: Core, rule: {"apiGroups":["ray.io"],"resources":["rayclusters"],"verbs":["update"]}}
  - {feature: Core, rule: {"apiGroups":[""],"resources":["pods"],"verbs":["update"]}}
  - {feature: Core, rule: {"apiGroups":["batch"],"resources":["jobs"],"verbs":["update"]}}
  - {feature: LeaderElection, rule: {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["get","create","update"]}}
  - {feature: Rivals, rule: {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["list"]}}
  - {feature: Diagnostics, rule: {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}}
  - {feature: Diagnostics, rule: {"apiGroups":[""],"resources":["events"],"verbs":["list"]}}
  - {feature: CronJobs, rule: {"apiGroups":["ray.io"],"resources":["raycronjobs"],"verbs":["get","list","watch"]}}
  - {feature: CronJobs, rule: {"apiGroups":["ray.io"],"resources":["raycronjobs/status"],"verbs":["patch"]}}
  - {feature: CronJobs, rule: {"apiGroups":["ray.io"],"resources":["raycronjobs/finalizers"],"verbs":["update"]}}
  - {feature: CronJobs, rule: {"apiGroups":["ray.io"],"resources":["rayjobs"],"verbs":["create"]}}
  - {feature: CronJobs, rule: {"apiGroups":["ray.io"],"resources":["rayjobs"],"verbs":["update"]}}
  - {feature: Autoscaler, rule: {"apiGroups":[""],"resources":["serviceaccounts"],"verbs":["get","list","watch","create","delete"]}}
  - {feature: Autoscaler, rule: {"apiGroups":["rbac.authorization.k8s.io"],"resources":["roles"],"verbs":["get","list","watch","create","update","delete"]}}
  - {feature: Autoscaler, rule: {"apiGroups":["rbac.authorization.k8s.io"],"resources":["rolebindings"],"verbs":["get","list","watch","create","delete"]}}
  - {feature: Autoscaler, rule: {"apiGroups":["rbac.authorization.k8s.io"],"resources":["rolebindings"],"verbs":["update"]}}
  - {feature: Autoscaler, rule: {"apiGroups":[""],"resources":["serviceaccounts"],"verbs":["update"]}}
  - {feature: Autoscaler, rule: {"apiGroups":[""],"resources":["pods/resize"],"verbs":["patch"]}}
  - {feature: TokenAuth, rule: {"apiGroups":[""],"resources":["secrets"],"verbs":["get","list","watch","create"]}}
  - {feature: TokenAuth, rule: {"apiGroups":[""],"resources":["configmaps"],"verbs":["get"]}}
  - {feature: Ingress, rule: {"apiGroups":["networking.k8s.io"],"resources":["ingresses"],"verbs":["get","list","watch","create","update","delete"]}}
  - {feature: Ingress, rule: {"apiGroups":["route.openshift.io"],"resources":["routes"],"verbs":["get","list","watch","create","update","delete"]}}
  - {feature: HeadProtection, rule: {"apiGroups":["policy"],"resources":["poddisruptionbudgets"],"verbs":["get","list","watch","create","update","delete"]}}
  - {feature: Cordons, rule: {"apiGroups":[""],"resources":["nodes"],"verbs":["list","watch"]}}
  - {feature: Core, rule: {"apiGroups":["networking.k8s.io"],"resources":["networkpolicies"],"verbs":["get","list","watch","delete"]}}
  - {feature: NetworkPolicy, rule: {"apiGroups":["networking.k8s.io"],"resources":["networkpolicies"],"verbs":["create","update"]}}
  - {feature: MutualTls, rule: {"apiGroups":["cert-manager.io"],"resources":["issuers"],"verbs":["get","list","watch","create"]}}
  - {feature: MutualTls, rule: {"apiGroups":["cert-manager.io"],"resources":["issuers"],"verbs":["update"]}}
  - {feature: MutualTls, rule: {"apiGroups":["cert-manager.io"],"resources":["certificates"],"verbs":["get","list","watch","create","update"]}}
  - {feature: EmbeddedStorage, rule: {"apiGroups":[""],"resources":["persistentvolumeclaims"],"verbs":["get","list","watch","create","patch","delete"]}}
  - {feature: IncrementalUpgrade, rule: {"apiGroups":["gateway.networking.k8s.io"],"resources":["gateways"],"verbs":["get","list","watch","create","update","delete"]}}
  - {feature: IncrementalUpgrade, rule: {"apiGroups":["gateway.networking.k8s.io"],"resources":["httproutes"],"verbs":["get","list","watch","create","update","delete"]}}
  - {feature: KubernetesProxy, rule: {"apiGroups":[""],"resources":["pods/proxy"],"verbs":["get","update"]}}
  - {feature: KubernetesProxy, rule: {"apiGroups":[""],"resources":["pods/proxy"],"verbs":["create"]}}
  - {feature: Volcano, rule: {"apiGroups":["scheduling.volcano.sh"],"resources":["podgroups"],"verbs":["get","list","watch","create","update"]}}
  - {feature: SchedulerPlugins, rule: {"apiGroups":["scheduling.x-k8s.io"],"resources":["podgroups"],"verbs":["get","list","watch","create"]}}
  - {feature: SchedulerPlugins, rule: {"apiGroups":["scheduling.x-k8s.io"],"resources":["podgroups"],"verbs":["update","delete"]}}
  - {feature: WorkloadScheduling, rule: {"apiGroups":["scheduling.k8s.io"],"resources":["workloads"],"verbs":["get","list","watch","create","delete"]}}
  - {feature: WorkloadScheduling, rule: {"apiGroups":["scheduling.k8s.io"],"resources":["podgroups"],"verbs":["get","list","watch","create","patch","delete"]}}
  - {feature: WorkloadScheduling, rule: {"apiGroups":["scheduling.k8s.io"],"resources":["workloads"],"verbs":["update"]}}
  - {feature: WorkloadScheduling, rule: {"apiGroups":["scheduling.k8s.io"],"resources":["podgroups"],"verbs":["update"]}}
