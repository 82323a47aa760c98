//! The rules themselves.
//!
//! Whatever is written needs `get` too, because an object is read back after a write whose fate is unclear.

use super::Feature::{self, *};
use super::Rule;

const RAY: &str = "ray.io";
const RBAC: &str = "rbac.authorization.k8s.io";
const NETWORKING: &str = "networking.k8s.io";
const GATEWAY: &str = "gateway.networking.k8s.io";

/// For a child that is made once and never changed.
const MAKE: &[&str] = &["get", "list", "watch", "create"];
const MAKE_AND_DELETE: &[&str] = &["get", "list", "watch", "create", "delete"];
const MAKE_AND_UPDATE: &[&str] = &["get", "list", "watch", "create", "update"];
const MANAGE: &[&str] = &["get", "list", "watch", "create", "update", "delete"];
const MANAGE_BY_PATCH: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];

const NO_OWNERS: &str =
    "no child can be made on a cluster that enforces owner reference permissions, as OpenShift does";
const ORPHANS: &str = "after a restore these get no owner, and stay when their resource is deleted";

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule(Core, RAY, "rayclusters", MANAGE_BY_PATCH, "no cluster runs"),
    rule(Core, RAY, "rayjobs", &["get", "list", "watch", "patch", "delete"], "no RayJob runs"),
    rule(Core, RAY, "rayservices", &["get", "list", "watch", "patch"], "no RayService runs"),
    rule(Core, RAY, "rayclusters/status", &["patch"], "no cluster is reported ready, so no job or service starts"),
    rule(Core, RAY, "rayjobs/status", &["patch"], "no RayJob runs"),
    rule(Core, RAY, "rayservices/status", &["patch"], "no RayService runs"),
    rule(Core, RAY, "rayclusters/finalizers", &["update"], NO_OWNERS),
    rule(Core, RAY, "rayjobs/finalizers", &["update"], NO_OWNERS),
    rule(Core, RAY, "rayservices/finalizers", &["update"], NO_OWNERS),
    rule(Core, "", "pods", MANAGE_BY_PATCH, "no cluster runs"),
    rule(Core, "", "services", MANAGE, "no cluster runs"),
    rule(Core, "batch", "jobs", MAKE_AND_DELETE, "the operator does not become ready, and nothing runs"),
    rule(Core, "discovery.k8s.io", "endpointslices", &["list", "watch"], "a RayService cannot see which pods get its traffic"),

    rule(Core, "", "secrets", &["update", "delete"], "a restored cluster does not own its Secrets, and copies of earlier Serve configurations stay"),
    rule(Core, RAY, "rayclusters", &["update"], ORPHANS),
    rule(Core, "", "pods", &["update"], ORPHANS),
    rule(Core, "batch", "jobs", &["update"], ORPHANS),

    rule(LeaderElection, "coordination.k8s.io", "leases", &["get", "create", "update"], "the operator never leads, and does nothing"),
    rule(Rivals, "coordination.k8s.io", "leases", &["list"], "the operator cannot tell that a running KubeRay watches one of its namespaces"),

    rule(Diagnostics, "events.k8s.io", "events", &["create"], "no events are recorded"),
    added(Diagnostics, "", "events", &["list"], "a stuck pod's or Job's status lacks the cause that only its events give, such as a failed mount or a full quota"),

    rule(CronJobs, RAY, "raycronjobs", &["get", "list", "watch"], "no RayCronJob runs"),
    rule(CronJobs, RAY, "raycronjobs/status", &["patch"], "a RayCronJob cannot record its runs"),
    rule(CronJobs, RAY, "raycronjobs/finalizers", &["update"], NO_OWNERS),
    rule(CronJobs, RAY, "rayjobs", &["create"], "a RayCronJob starts no job"),
    rule(CronJobs, RAY, "rayjobs", &["update"], ORPHANS),

    rule(Autoscaler, "", "serviceaccounts", MAKE_AND_DELETE, "an autoscaling cluster does not start, unless it names its own account"),
    rule(Autoscaler, RBAC, "roles", MANAGE, "the autoscaler may not scale its cluster"),
    rule(Autoscaler, RBAC, "rolebindings", MAKE_AND_DELETE, "the autoscaler may not scale its cluster"),
    added(Autoscaler, RBAC, "rolebindings", &["update"], "the autoscaler loses its permissions when the head's serviceAccountName changes"),
    added(Autoscaler, "", "serviceaccounts", &["update"], ORPHANS),
    // The operator resizes nothing, but Kubernetes lets it grant only what it holds.
    rule(Autoscaler, "", "pods/resize", &["patch"], "the autoscaler of a cluster with ray.io/ippr gets no Role"),

    rule(TokenAuth, "", "secrets", MAKE, "no token or TLS Secret is made, so Ray 2.61 and later do not start; a dashboard that wants a token cannot be called; and no Serve configuration is kept"),
    added(TokenAuth, "", "configmaps", &["get"], "a head whose own token is named by a ConfigMap cannot be called"),

    rule(Ingress, NETWORKING, "ingresses", MANAGE, "enableIngress makes no Ingress"),
    rule(Ingress, "route.openshift.io", "routes", MANAGE, "enableIngress makes no Route on OpenShift"),

    added(HeadProtection, "policy", "poddisruptionbudgets", MANAGE, "rayward/protect-head and rayward/protect-workers refuse no eviction"),
    added(Cordons, "", "nodes", &["list", "watch"], "under rayward/protect-workers, a worker on a cordoned node still takes new work, and the limit counts from when it became busy"),

    // Policies that were made while the gate was on must still go when their cluster stops asking for them.
    rule(Core, NETWORKING, "networkpolicies", &["get", "list", "watch", "delete"], "a cluster's network policies are neither made nor removed"),
    rule(NetworkPolicy, NETWORKING, "networkpolicies", &["create", "update"], "a cluster that asks for isolation does not start"),

    rule(MutualTls, "cert-manager.io", "issuers", MAKE, "a cluster with tlsOptions does not start"),
    added(MutualTls, "cert-manager.io", "issuers", &["update"], ORPHANS),
    rule(MutualTls, "cert-manager.io", "certificates", MAKE_AND_UPDATE, "a cluster with tlsOptions does not start"),

    // No claim is deleted, but changing an object's owners takes `delete` where their permissions are enforced.
    rule(EmbeddedStorage, "", "persistentvolumeclaims", MANAGE_BY_PATCH, "a cluster with GCS storage does not start, unless it names its own claim"),

    rule(IncrementalUpgrade, GATEWAY, "gateways", MANAGE, "a RayService cannot upgrade incrementally"),
    rule(IncrementalUpgrade, GATEWAY, "httproutes", MANAGE, "a RayService cannot upgrade incrementally"),

    rule(KubernetesProxy, "", "pods/proxy", &["get", "update"], "no job is followed, and no Serve application deployed"),
    added(KubernetesProxy, "", "pods/proxy", &["create"], "jobs are submitted and stopped through the head's Service, which takes create on services/proxy"),

    rule(Volcano, "scheduling.volcano.sh", "podgroups", MAKE_AND_UPDATE, "no cluster starts"),

    rule(SchedulerPlugins, "scheduling.x-k8s.io", "podgroups", MAKE, "no gang-scheduled cluster starts"),
    added(SchedulerPlugins, "scheduling.x-k8s.io", "podgroups", &["update", "delete"], "a PodGroup does not follow its cluster's size"),

    rule(WorkloadScheduling, "scheduling.k8s.io", "workloads", MAKE_AND_DELETE, "no gang-scheduled cluster starts"),
    rule(WorkloadScheduling, "scheduling.k8s.io", "podgroups", MANAGE_BY_PATCH, "no gang-scheduled cluster starts"),
    added(WorkloadScheduling, "scheduling.k8s.io", "workloads", &["update"], ORPHANS),
    added(WorkloadScheduling, "scheduling.k8s.io", "podgroups", &["update"], ORPHANS),
];

type Text = &'static str;

/// One that KubeRay's chart grants too.
const fn rule(feature: Feature, group: Text, resource: Text, verbs: &'static [Text], without: Text) -> Rule {
    Rule { group, resource, verbs, feature, granted_by_kuberay: true, without }
}

const fn added(feature: Feature, group: Text, resource: Text, verbs: &'static [Text], without: Text) -> Rule {
    Rule { granted_by_kuberay: false, ..rule(feature, group, resource, verbs, without) }
}
