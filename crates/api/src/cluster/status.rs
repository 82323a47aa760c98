//! What is known about a RayCluster.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::wire::{apply, object, sparse, status_enum, time};
use crate::{Conditions, Quantity};

/// The state of a Ray cluster.
#[apply(sparse!)]
pub struct RayClusterStatus {
    /// `ready` from when all pods were first ready, until `suspended`. The conditions tell the present state.
    pub state: ClusterState,
    /// Why the cluster is in this state.
    pub reason: String,
    /// What holds for the cluster now.
    pub conditions: Conditions,
    /// Where the head is.
    pub head: HeadInfo,
    /// The head Service's ports by name.
    pub endpoints: BTreeMap<String, String>,
    /// How many worker pods should run.
    pub desired_worker_replicas: Option<i32>,
    /// The fewest worker pods that the groups allow.
    pub min_worker_replicas: Option<i32>,
    /// The most worker pods that the groups allow.
    pub max_worker_replicas: Option<i32>,
    /// How many worker pods are running.
    pub available_worker_replicas: Option<i32>,
    /// How many worker pods are ready.
    pub ready_worker_replicas: Option<i32>,
    /// The CPUs that the head and all desired workers ask for.
    #[serde(rename = "desiredCPU")]
    pub desired_cpu: Option<Quantity>,
    /// The memory that the head and all desired workers ask for.
    pub desired_memory: Option<Quantity>,
    /// The GPUs that the head and all desired workers ask for.
    #[serde(rename = "desiredGPU")]
    pub desired_gpu: Option<Quantity>,
    /// The TPUs that the head and all desired workers ask for.
    #[serde(rename = "desiredTPU")]
    pub desired_tpu: Option<Quantity>,
    /// When each state was last entered.
    #[serde(serialize_with = "time::map")]
    #[schemars(with = "BTreeMap<String, time::Schema>")]
    pub state_transition_times: BTreeMap<String, Timestamp>,
    /// When this status last changed.
    #[schemars(extend("nullable" = true))]
    pub last_update_time: Option<Timestamp>,
    /// The generation of the spec that this status describes.
    pub observed_generation: Option<i64>,
    /// Fields that KubeRay's CRDs prune. No decision may depend on them.
    #[serde(flatten)]
    #[serde_with(skip_apply)]
    pub added: RayClusterStatusAdditions,
}

status_enum! {
    /// The value of `status.state`.
    ClusterState { Unset, Ready = "ready", Suspended = "suspended" }
}

/// Where the head is.
#[apply(sparse!)]
pub struct HeadInfo {
    /// The head pod's name.
    pub pod_name: String,
    /// The head pod's address.
    #[serde(rename = "podIP")]
    pub pod_ip: String,
    /// The head Service's name.
    pub service_name: String,
    /// The head Service's address, or the pod's if the Service is headless.
    #[serde(rename = "serviceIP")]
    pub service_ip: String,
}

/// The status fields of a RayCluster that KubeRay lacks.
#[apply(sparse!)]
pub struct RayClusterStatusAdditions {
    /// What the cluster is waiting for, or what is wrong with it.
    pub message: String,
    /// The pods of each worker group.
    pub worker_groups: Vec<GroupStatus>,
    /// The last pod that ended without being asked to.
    pub last_termination: Option<Termination>,
}

/// The pods of one worker group.
#[apply(object!)]
pub struct GroupStatus {
    /// The group's name.
    pub name: String,
    /// How many pods should run.
    #[serde(default)]
    pub desired: i32,
    /// How many pods are ready.
    #[serde(default)]
    pub ready: i32,
    /// How many pods have not started yet.
    #[serde(default)]
    pub pending: i32,
    /// How many pods were made from an earlier version of the group.
    #[serde(default)]
    pub outdated: i32,
    /// The fields in which those pods differ from the group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outdated_fields: Vec<String>,
}

/// How a pod ended.
#[apply(object!)]
pub struct Termination {
    /// The pod's name.
    pub pod: String,
    /// The cause in one word, such as `Evicted` or `OOMKilled`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What Kubernetes said about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The exit code of the Ray container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// When it ended.
    #[serde(serialize_with = "time::seconds")]
    #[schemars(with = "time::Schema")]
    pub time: Timestamp,
}
