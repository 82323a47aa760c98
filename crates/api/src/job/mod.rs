//! RayJob: one run of a program on a Ray cluster.

mod deletion;
mod status;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::Value;

pub use self::{deletion::*, status::*};
use crate::RayClusterSpec;
use crate::wire::{apply, managed_by_rules, sparse};

/// The program to run, and the cluster to run it on.
#[apply(sparse!)]
pub struct RayJobSpec {
    /// The shell command that starts the driver.
    pub entrypoint: String,
    /// Ray's runtime environment for the job, as YAML.
    #[serde(rename = "runtimeEnvYAML")]
    pub runtime_env_yaml: String,
    /// Metadata that Ray stores with the job.
    pub metadata: BTreeMap<String, String>,
    /// Ray's submission ID, generated when unset. In InteractiveMode, set it after you submit.
    pub job_id: String,
    /// CPUs to reserve for the driver.
    pub entrypoint_num_cpus: Option<f64>,
    /// GPUs to reserve for the driver.
    pub entrypoint_num_gpus: Option<f64>,
    /// Other resources to reserve for the driver, as a JSON map of names to numbers.
    pub entrypoint_resources: String,
    /// A cluster to create for this job.
    pub ray_cluster_spec: Option<RayClusterSpec>,
    /// An existing RayCluster to run on, named under the key `ray.io/cluster`. Wins over `rayClusterSpec`.
    pub cluster_selector: BTreeMap<String, String>,
    /// Who submits the job to Ray: a Kubernetes Job (`K8sJobMode`), the operator (`HTTPMode`), a container in the head
    /// pod (`SidecarMode`) or you (`InteractiveMode`).
    #[serde(default)]
    #[schemars(with = "String")]
    #[serde_with(skip_apply)]
    pub submission_mode: SubmissionMode,
    /// Replaces the pod that submits the job in K8sJobMode.
    #[schemars(with = "Option<PodTemplateSpec>")]
    pub submitter_pod_template: Option<Value>,
    /// Settings of the Kubernetes Job that submits in K8sJobMode.
    pub submitter_config: Option<SubmitterConfig>,
    /// How many times a failed job is retried, each time on a new cluster.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub backoff_limit: i32,
    /// Fails the job if it has not ended this long after it started.
    pub active_deadline_seconds: Option<i32>,
    /// Fails the job if it is not running this long after it started.
    #[schemars(range(min = 1))]
    pub pre_running_deadline_seconds: Option<i32>,
    /// Deletes the cluster when the job has ended.
    pub shutdown_after_job_finishes: bool,
    /// How long that deletion waits.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub ttl_seconds_after_finished: i32,
    /// What to delete after the job, depending on how it ended.
    pub deletion_strategy: Option<DeletionStrategy>,
    /// Deletes the cluster while true. The job starts afresh when it is resumed.
    pub suspend: bool,
    /// The controller in charge: `ray.io/kuberay-operator` (this operator, also when unset) or
    /// `kueue.x-k8s.io/multikueue`. Cannot be changed.
    #[schemars(transform = managed_by_rules)]
    pub managed_by: String,
}

/// Who submits the job to Ray.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum SubmissionMode {
    #[default]
    #[serde(rename = "K8sJobMode")]
    K8sJob,
    #[serde(rename = "HTTPMode")]
    Http,
    #[serde(rename = "SidecarMode")]
    Sidecar,
    #[serde(rename = "InteractiveMode")]
    Interactive,
}

impl SubmissionMode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::K8sJob => "K8sJobMode",
            Self::Http => "HTTPMode",
            Self::Sidecar => "SidecarMode",
            Self::Interactive => "InteractiveMode",
        }
    }
}

impl std::fmt::Display for SubmissionMode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}

/// Settings of the Kubernetes Job that submits.
#[apply(sparse!)]
pub struct SubmitterConfig {
    /// How many times a failed submitter pod is replaced. Defaults to 2.
    pub backoff_limit: Option<i32>,
}
