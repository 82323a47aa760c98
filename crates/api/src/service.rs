//! RayService: Ray Serve applications, and the clusters that they run on.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Service;
use serde_json::Value;

use crate::error::quoted;
use crate::wire::{apply, int, managed_by_rules, sparse, time};
use crate::{Conditions, FieldError, RayClusterSpec, RayClusterStatus, parse_duration};

/// The Serve applications to run, and the cluster to run them on.
#[apply(sparse!)]
pub struct RayServiceSpec {
    /// The cluster to serve from.
    #[serde_with(skip_apply)]
    pub ray_cluster_config: RayClusterSpec,
    /// Ray Serve's configuration of the applications, as YAML.
    pub serve_config_v2: String,
    /// A Service to start from when building the one that takes requests.
    #[schemars(with = "Option<Service>")]
    pub serve_service: Option<Value>,
    /// Sends requests to workers only.
    pub exclude_head_pod_from_serve_svc: bool,
    /// How a change to `rayClusterConfig` is rolled out.
    pub upgrade_strategy: Option<ServiceUpgradeStrategy>,
    /// How long a replaced cluster is kept. Defaults to 60.
    #[schemars(range(min = 0))]
    pub ray_cluster_deletion_delay_seconds: Option<i32>,
    /// Deletes the clusters and Services while true.
    pub suspend: bool,
    /// The controller in charge: `ray.io/kuberay-operator` (this operator, also when unset) or
    /// `kueue.x-k8s.io/multikueue`. Cannot be changed.
    #[schemars(transform = managed_by_rules)]
    pub managed_by: String,
    /// Has no effect. Accepted for older manifests.
    pub service_unhealthy_second_threshold: Option<i32>,
    /// Has no effect. Accepted for older manifests.
    pub deployment_unhealthy_second_threshold: Option<i32>,
}

/// How long a service may take to become ready for the first time, if its annotations set a limit.
pub fn initializing_timeout(annotations: &BTreeMap<String, String>) -> Result<Option<SignedDuration>, FieldError> {
    const KEY: &str = "ray.io/initializing-timeout";
    let Some(text) = annotations.get(KEY).filter(|text| !text.is_empty()) else { return Ok(None) };
    let timeout = parse_duration(text).ok().or_else(|| text.parse().ok().map(SignedDuration::from_secs));
    timeout.filter(SignedDuration::is_positive).map(Some).ok_or_else(|| {
        let message = format!("must be a positive duration such as 5m, or a number of seconds, not {}", quoted(text));
        FieldError::new(format_args!("metadata.annotations[{KEY}]"), message).of_kind(crate::Violation::NotPositive)
    })
}

/// How a change to the cluster is rolled out.
#[apply(sparse!)]
pub struct ServiceUpgradeStrategy {
    /// `NewCluster` moves all traffic once a new cluster is ready. `NewClusterWithIncrementalUpgrade` moves it in
    /// steps. `None` leaves the running cluster as it is.
    #[serde(rename = "type")]
    #[schemars(with = "Option<String>")]
    pub type_: Option<ServiceUpgradeType>,
    /// The steps of an incremental upgrade.
    pub cluster_upgrade_options: Option<ClusterUpgradeOptions>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum ServiceUpgradeType {
    NewCluster,
    NewClusterWithIncrementalUpgrade,
    None,
}

/// The steps of an incremental upgrade.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterUpgradeOptions {
    /// The class of the Gateway that splits the traffic.
    pub gateway_class_name: String,
    /// How much of the traffic moves in one step.
    pub step_size_percent: i32,
    /// The time between two steps.
    pub interval_seconds: i32,
    /// How much capacity the two clusters together may have beyond that of one.
    #[serde(default = "int::<100>")]
    pub max_surge_percent: i32,
}

/// The state of a service.
#[apply(sparse!)]
pub struct RayServiceStatus {
    /// What holds for the service now.
    pub conditions: Conditions,
    /// `Running` while the Ready condition is true.
    pub service_status: String,
    /// How many pods take requests.
    pub num_serve_endpoints: Option<i32>,
    /// The cluster that serves.
    pub active_service_status: Option<ServeClusterStatus>,
    /// The cluster that is being prepared to take over.
    pub pending_service_status: Option<ServeClusterStatus>,
    /// When this status last changed.
    pub last_update_time: Option<Timestamp>,
    /// The generation of the spec that this status describes.
    pub observed_generation: Option<i64>,
}

/// One cluster of a service, and the applications on it.
#[apply(sparse!)]
pub struct ServeClusterStatus {
    /// The RayCluster's name.
    pub ray_cluster_name: String,
    /// A copy of the cluster's status.
    pub ray_cluster_status: Option<RayClusterStatus>,
    /// The Serve applications by name.
    pub application_statuses: BTreeMap<String, ApplicationStatus>,
    /// The percentage of its Serve replicas that the cluster runs, in an incremental upgrade.
    pub target_capacity: Option<i32>,
    /// The percentage of requests that the cluster gets, in an incremental upgrade.
    pub traffic_routed_percent: Option<i32>,
    /// When that share last changed.
    pub last_traffic_migrated_time: Option<Timestamp>,
}

/// A Serve application, as Ray reports it.
#[apply(sparse!)]
pub struct ApplicationStatus {
    /// The application's state, such as RUNNING.
    pub status: String,
    /// Ray's explanation of that state.
    pub message: String,
    /// The application's deployments by name.
    pub serve_deployment_statuses: BTreeMap<String, ServeDeploymentStatus>,
}

/// A Serve deployment, as Ray reports it.
#[apply(sparse!)]
pub struct ServeDeploymentStatus {
    /// The deployment's state, such as HEALTHY.
    pub status: String,
    /// Ray's explanation of that state.
    pub message: String,
}
