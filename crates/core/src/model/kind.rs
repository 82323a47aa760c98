//! The kinds of object that the operator watches or writes.

/// A kind of object, and with it the part of that kind that is cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    RayCluster,
    RayJob,
    RayService,
    RayCronJob,
    /// Head, worker and Redis clean-up pods.
    Pod,
    /// Pods of a RayJob's submitter Job. They share no label with Ray pods, so they need a watch of their own.
    SubmitterPod,
    Service,
    Job,
    EndpointSlice,
    Secret,
    /// Never watched. One is read only if it says where a head's token is.
    ConfigMap,
    ServiceAccount,
    Role,
    RoleBinding,
    PersistentVolumeClaim,
    Ingress,
    NetworkPolicy,
    PodDisruptionBudget,
    Route,
    Gateway,
    HttpRoute,
    Issuer,
    Certificate,
    VolcanoPodGroup,
    PluginsPodGroup,
    Workload,
    WorkloadPodGroup,
}

/// Where a kind lives in the Kubernetes API.
#[derive(Clone, Copy, Debug)]
pub struct Api {
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Kind {
    /// The kinds that have a planner.
    pub const RESOURCES: [Kind; 4] = [Kind::RayCluster, Kind::RayJob, Kind::RayService, Kind::RayCronJob];

    pub const fn api(self) -> Api {
        let (version, kind, plural) = match self {
            Kind::RayCluster => ("ray.io/v1", "RayCluster", "rayclusters"),
            Kind::RayJob => ("ray.io/v1", "RayJob", "rayjobs"),
            Kind::RayService => ("ray.io/v1", "RayService", "rayservices"),
            Kind::RayCronJob => ("ray.io/v1", "RayCronJob", "raycronjobs"),
            Kind::Pod | Kind::SubmitterPod => ("v1", "Pod", "pods"),
            Kind::Service => ("v1", "Service", "services"),
            Kind::Job => ("batch/v1", "Job", "jobs"),
            Kind::EndpointSlice => ("discovery.k8s.io/v1", "EndpointSlice", "endpointslices"),
            Kind::Secret => ("v1", "Secret", "secrets"),
            Kind::ConfigMap => ("v1", "ConfigMap", "configmaps"),
            Kind::ServiceAccount => ("v1", "ServiceAccount", "serviceaccounts"),
            Kind::Role => ("rbac.authorization.k8s.io/v1", "Role", "roles"),
            Kind::RoleBinding => ("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings"),
            Kind::PersistentVolumeClaim => ("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
            Kind::Ingress => ("networking.k8s.io/v1", "Ingress", "ingresses"),
            Kind::NetworkPolicy => ("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies"),
            Kind::PodDisruptionBudget => ("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
            Kind::Route => ("route.openshift.io/v1", "Route", "routes"),
            Kind::Gateway => ("gateway.networking.k8s.io/v1", "Gateway", "gateways"),
            Kind::HttpRoute => ("gateway.networking.k8s.io/v1", "HTTPRoute", "httproutes"),
            Kind::Issuer => ("cert-manager.io/v1", "Issuer", "issuers"),
            Kind::Certificate => ("cert-manager.io/v1", "Certificate", "certificates"),
            Kind::VolcanoPodGroup => ("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups"),
            Kind::PluginsPodGroup => ("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups"),
            Kind::Workload => ("scheduling.k8s.io/v1alpha2", "Workload", "workloads"),
            Kind::WorkloadPodGroup => ("scheduling.k8s.io/v1alpha2", "PodGroup", "podgroups"),
        };
        Api { version, kind, plural }
    }

    pub const fn name(self) -> &'static str {
        self.api().kind
    }

    /// The label selector of this kind's watch. A kind without one is watched whole, because its objects share no
    /// label, and [`Object::is_rays`](crate::Object::is_rays) drops the rest on arrival.
    pub const fn selector(self) -> Option<&'static str> {
        match self {
            Kind::Pod => Some("ray.io/node-type"),
            Kind::SubmitterPod => Some("ray.io/originated-from-crd=RayJob,!ray.io/node-type"),
            Kind::Job => Some("app.kubernetes.io/created-by=kuberay-operator"),
            Kind::EndpointSlice => Some("ray.io/serve"),
            Kind::Secret
            | Kind::ServiceAccount
            | Kind::Role
            | Kind::RoleBinding
            | Kind::PersistentVolumeClaim
            | Kind::Ingress
            | Kind::NetworkPolicy
            | Kind::PodDisruptionBudget => Some("ray.io/cluster"),
            _ => None,
        }
    }

    pub fn is_resource(self) -> bool {
        Self::RESOURCES.contains(&self)
    }

    /// Whether planning must wait for this kind. Without any other kind, only the feature that needs it is off.
    pub const fn is_essential(self) -> bool {
        matches!(self, Kind::RayCluster | Kind::Pod | Kind::SubmitterPod | Kind::Service | Kind::Job)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

/// What a pod is to its cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Head,
    Worker,
    #[default]
    Other,
}
