//! RayCluster: a head pod and groups of worker pods.

mod autoscaling;
mod group;
mod security;
mod status;
mod storage;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as k8s;
use serde_json::Value;

pub use self::{autoscaling::*, group::*, security::*, status::*, storage::*};
use crate::wire::{apply, choice, managed_by_rules, sparse};

/// The Ray cluster to run.
#[apply(sparse!)]
pub struct RayClusterSpec {
    /// The head pod and the ways to reach it.
    #[serde_with(skip_apply)]
    pub head_group_spec: HeadGroupSpec,
    /// Groups of identical worker pods.
    pub worker_group_specs: Vec<WorkerGroupSpec>,
    /// The version of Ray in the images. It selects the health probes, and some features need a minimum.
    pub ray_version: String,
    /// Deletes every pod of the cluster while true. Services and other objects stay.
    pub suspend: bool,
    /// Set by Ray's autoscaler to suspend a cluster that has gone idle. Clear it to resume.
    pub idle_suspend: bool,
    /// Lets Ray's autoscaler suspend or delete the cluster once no driver uses it.
    pub idle_termination_options: Option<IdleTerminationOptions>,
    /// The controller in charge: `ray.io/kuberay-operator` (this operator, also when unset) or
    /// `kueue.x-k8s.io/multikueue`. Cannot be changed.
    #[schemars(transform = managed_by_rules)]
    pub managed_by: String,
    /// Runs Ray's autoscaler beside the head. It then sets each group's `replicas`.
    pub enable_in_tree_autoscaling: bool,
    /// Settings of the autoscaler and its container.
    pub autoscaler_options: Option<AutoscalerOptions>,
    /// Annotations for the head Service.
    pub head_service_annotations: BTreeMap<String, String>,
    /// Keeps the cluster's state outside the head pod, so that it outlives the pod.
    pub gcs_fault_tolerance_options: Option<GcsFaultToleranceOptions>,
    /// How clients and nodes prove who they are to Ray.
    pub auth_options: Option<AuthOptions>,
    /// Mutual TLS between Ray's processes.
    pub tls_options: Option<TlsOptions>,
    /// Isolates the cluster's pods with NetworkPolicies.
    pub network_policy: Option<NetworkPolicyConfig>,
    /// Exports logs and events for Ray's history server.
    pub history_server_options: Option<HistoryServerOptions>,
    /// What happens to running pods when the spec changes.
    pub upgrade_strategy: Option<ClusterUpgradeStrategy>,
}

/// What happens to running pods when the spec changes.
#[apply(sparse!)]
pub struct ClusterUpgradeStrategy {
    /// `Recreate` replaces all pods. `None`, the default, applies a change to new pods only.
    #[serde(rename = "type")]
    pub type_: Option<ClusterUpgradeType>,
}

#[apply(choice!)]
pub enum ClusterUpgradeType {
    Recreate,
    None,
}

/// Export of logs and events for Ray's history server.
#[apply(sparse!)]
pub struct HistoryServerOptions {
    /// The collector container that is added to every pod.
    pub collector_options: Option<CollectorOptions>,
}

/// The container that uploads a pod's logs and events.
#[apply(sparse!)]
pub struct CollectorOptions {
    /// The collector's image. Required.
    pub image: String,
    /// When to pull the image.
    pub image_pull_policy: String,
    /// The collector's environment: `STORAGE_BACKEND` and that backend's settings.
    #[schemars(with = "Vec<k8s::EnvVar>")]
    pub env: Vec<Value>,
    /// Replaces the collector's default requests and limits.
    #[schemars(with = "Option<k8s::ResourceRequirements>")]
    pub resources: Option<Value>,
}
