//! The head group and the worker groups.

use std::collections::BTreeMap;

use k8s_openapi::api::{core::v1 as k8s, networking::v1::IngressTLS};
use serde_json::Value;

use crate::wire::{apply, choice, int, is_default, sparse};

/// The head pod and the ways to reach it.
#[apply(sparse!)]
pub struct HeadGroupSpec {
    /// The head pod. Its first container runs Ray.
    #[schemars(with = "k8s::PodTemplateSpec")]
    #[serde_with(skip_apply)]
    pub template: Value,
    /// Options for `ray start`, without the leading dashes.
    pub ray_start_params: BTreeMap<String, String>,
    /// The resources that the node offers to Ray, in place of those read from its container.
    pub resources: BTreeMap<String, String>,
    /// Labels for both the Ray node and its pod.
    pub labels: BTreeMap<String, String>,
    /// The type of the head Service. When unset or `ClusterIP`, the Service is headless.
    pub service_type: String,
    /// A Service to start from when building the head Service.
    #[schemars(with = "Option<k8s::Service>")]
    pub head_service: Option<Value>,
    /// Exposes the dashboard through an Ingress, or a Route on OpenShift.
    pub enable_ingress: bool,
    /// Settings of that Ingress.
    pub ingress_options: Option<IngressOptions>,
}

/// Settings of the dashboard's Ingress.
#[apply(sparse!)]
pub struct IngressOptions {
    /// The host name to match. Any host when unset.
    pub host: String,
    /// The path to match. Defaults to `/`.
    pub path: String,
    /// How the path is matched. Defaults to `Prefix`.
    pub path_type: Option<IngressPathType>,
    /// The Ingress's TLS settings.
    #[schemars(with = "Vec<IngressTLS>")]
    pub tls: Vec<Value>,
}

#[apply(choice!)]
pub enum IngressPathType {
    Exact,
    Prefix,
    ImplementationSpecific,
}

/// A group of identical worker pods.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("required" = ["groupName", "maxReplicas", "minReplicas", "template"]))]
pub struct WorkerGroupSpec {
    /// The group's name, unique in the cluster.
    pub group_name: String,
    /// A worker pod. Its first container runs Ray.
    #[schemars(with = "k8s::PodTemplateSpec")]
    pub template: Value,
    /// How many replicas to run, held between `minReplicas` and `maxReplicas`.
    #[serde(default)]
    pub replicas: i32,
    /// The fewest replicas to run.
    #[serde(default)]
    pub min_replicas: i32,
    /// The most replicas to run.
    #[serde(default = "int::<{ i32::MAX }>")]
    pub max_replicas: i32,
    /// How many pods make one replica. They are created and deleted together.
    #[serde(default = "int::<1>")]
    pub num_of_hosts: i32,
    /// Among groups that fit equally well, the autoscaler grows the one with the highest priority. Needs autoscaler v2
    /// and Ray 2.56.
    #[serde(default)]
    pub priority: i32,
    /// How long a worker of this group may idle before the autoscaler removes it. Needs autoscaler v2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_timeout_seconds: Option<i32>,
    /// Options for `ray start`, without the leading dashes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ray_start_params: BTreeMap<String, String>,
    /// The resources that each node offers to Ray, in place of those read from its container.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, String>,
    /// Labels for both the Ray nodes and their pods.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Which pods to remove when the group shrinks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale_strategy: Option<ScaleStrategy>,
    /// Deletes the group's pods while true.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
}

/// Which pods to remove when a group shrinks.
#[apply(sparse!)]
pub struct ScaleStrategy {
    /// Names of this group's pods to delete. Lower `replicas` with it, or they are replaced.
    pub workers_to_delete: Vec<String>,
}
