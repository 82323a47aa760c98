//! The kinds of object that the operator watches or writes.

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident: $version:literal, $kind:literal, $plural:literal $(where $selector:literal)?;)+) => {
        /// A kind of object, and with it the part of that kind that is cached.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind { $($(#[$doc])* $name),+ }

        const ROWS: &[(Api, Option<&str>)] =
            &[$((Api { version: $version, kind: $kind, plural: $plural }, [$(Some($selector),)? None][0])),+];
    };
}

kinds! {
    RayCluster: "ray.io/v1", "RayCluster", "rayclusters";
    RayJob: "ray.io/v1", "RayJob", "rayjobs";
    RayService: "ray.io/v1", "RayService", "rayservices";
    RayCronJob: "ray.io/v1", "RayCronJob", "raycronjobs";
    /// Head, worker and Redis clean-up pods.
    Pod: "v1", "Pod", "pods" where "ray.io/node-type";
    /// Pods of a RayJob's submitter Job. They share no label with Ray pods, so they need a watch of their own.
    SubmitterPod: "v1", "Pod", "pods" where "ray.io/originated-from-crd=RayJob,!ray.io/node-type";
    Service: "v1", "Service", "services";
    Job: "batch/v1", "Job", "jobs" where "app.kubernetes.io/created-by=kuberay-operator";
    EndpointSlice: "discovery.k8s.io/v1", "EndpointSlice", "endpointslices" where "ray.io/serve";
    Secret: "v1", "Secret", "secrets" where "ray.io/cluster";
    /// Never watched. One is read only if it says where a head's token is.
    ConfigMap: "v1", "ConfigMap", "configmaps";
    ServiceAccount: "v1", "ServiceAccount", "serviceaccounts" where "ray.io/cluster";
    Role: "rbac.authorization.k8s.io/v1", "Role", "roles" where "ray.io/cluster";
    RoleBinding: "rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings" where "ray.io/cluster";
    PersistentVolumeClaim: "v1", "PersistentVolumeClaim", "persistentvolumeclaims" where "ray.io/cluster";
    Ingress: "networking.k8s.io/v1", "Ingress", "ingresses" where "ray.io/cluster";
    NetworkPolicy: "networking.k8s.io/v1", "NetworkPolicy", "networkpolicies" where "ray.io/cluster";
    PodDisruptionBudget: "policy/v1", "PodDisruptionBudget", "poddisruptionbudgets" where "ray.io/cluster";
    Route: "route.openshift.io/v1", "Route", "routes";
    Gateway: "gateway.networking.k8s.io/v1", "Gateway", "gateways";
    HttpRoute: "gateway.networking.k8s.io/v1", "HTTPRoute", "httproutes";
    Issuer: "cert-manager.io/v1", "Issuer", "issuers";
    Certificate: "cert-manager.io/v1", "Certificate", "certificates";
    VolcanoPodGroup: "scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups";
    PluginsPodGroup: "scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups";
    Workload: "scheduling.k8s.io/v1alpha2", "Workload", "workloads";
    WorkloadPodGroup: "scheduling.k8s.io/v1alpha2", "PodGroup", "podgroups";
    /// Only read, and only those that are cordoned are cached.
    Node: "v1", "Node", "nodes";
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
        ROWS[self as usize].0
    }

    pub const fn name(self) -> &'static str {
        self.api().kind
    }

    /// The label selector of this kind's watch. A kind without one is watched whole, because its objects share no
    /// label, and [`Object::is_rays`](crate::Object::is_rays) drops the rest on arrival.
    pub const fn selector(self) -> Option<&'static str> {
        ROWS[self as usize].1
    }

    /// Where a resource in `namespace` finds objects of this kind. Nodes are in no namespace.
    pub fn scope(self, namespace: &str) -> &str {
        if self == Kind::Node { "" } else { namespace }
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
