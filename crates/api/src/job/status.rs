//! What is known about a RayJob.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wire::{is_default, status_enum, time};
use crate::{Conditions, RayClusterStatus};

/// The state of a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RayJobStatus {
    /// The RayJob's phase: Initializing, Waiting, Running, Retrying, Suspending, Suspended, Complete, Failed or
    /// ValidationFailed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub job_deployment_status: DeploymentStatus,
    /// What Ray last said of the job: PENDING, RUNNING, STOPPED, SUCCEEDED or FAILED.
    #[serde(default, skip_serializing_if = "is_default")]
    pub job_status: JobStatus,
    /// Why the job failed, in one word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What happened, in Ray's words or the operator's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Ray's submission ID for the current attempt.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub job_id: String,
    /// The RayCluster of the current attempt.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ray_cluster_name: String,
    /// The host and port of that cluster's dashboard.
    #[serde(rename = "dashboardURL", default, skip_serializing_if = "String::is_empty")]
    pub dashboard_url: String,
    /// When the current attempt began. Deadlines count from here.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "time::optional")]
    #[schemars(with = "Option<time::Schema>")]
    pub start_time: Option<Timestamp>,
    /// When the RayJob became Complete or Failed. Delays of deletions count from here.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "time::optional")]
    #[schemars(with = "Option<time::Schema>")]
    pub end_time: Option<Timestamp>,
    /// The driver's times, as Ray reports them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ray_job_info: RayJobInfo,
    /// How many attempts succeeded.
    #[serde(default)]
    pub succeeded: i32,
    /// How many attempts failed.
    #[serde(default)]
    pub failed: i32,
    /// Since when Ray has not answered questions about the job.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "time::optional")]
    #[schemars(with = "Option<time::Schema>")]
    pub job_status_check_failure_start_time: Option<Timestamp>,
    /// A copy of the cluster's status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ray_cluster_status: Option<RayClusterStatus>,
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Fields that KubeRay's CRDs prune. No decision may depend on them.
    #[serde(flatten)]
    pub added: RayJobStatusAdditions,
}

status_enum! {
    /// What Ray says of a job.
    JobStatus {
        New,
        Pending = "PENDING",
        Running = "RUNNING",
        Stopped = "STOPPED",
        Succeeded = "SUCCEEDED",
        Failed = "FAILED"
    }
}

impl JobStatus {
    /// Whether the driver has ended.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Stopped | Self::Succeeded | Self::Failed)
    }
}

status_enum! {
    /// The phase of a RayJob.
    DeploymentStatus {
        New,
        Initializing = "Initializing",
        Running = "Running",
        Complete = "Complete",
        Failed = "Failed",
        ValidationFailed = "ValidationFailed",
        Suspending = "Suspending",
        Suspended = "Suspended",
        Retrying = "Retrying",
        Waiting = "Waiting"
    }
}

/// The driver's times, as Ray reports them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RayJobInfo {
    /// When Ray started the job.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "time::optional")]
    #[schemars(with = "Option<time::Schema>")]
    pub start_time: Option<Timestamp>,
    /// When the job ended in Ray.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "time::optional")]
    #[schemars(with = "Option<time::Schema>")]
    pub end_time: Option<Timestamp>,
}

/// The status fields of a RayJob that KubeRay lacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RayJobStatusAdditions {
    /// What holds for the job now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Conditions,
    /// The latest starts of the job, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<AttemptStatus>,
}

/// One start of a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AttemptStatus {
    /// Which start this was, counting from 1.
    pub number: i32,
    /// Ray's submission ID.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub job_id: String,
    /// The RayCluster that it ran on.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ray_cluster_name: String,
    /// Why it started.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// When it started.
    #[serde(serialize_with = "time::seconds")]
    #[schemars(with = "time::Schema")]
    pub start_time: Timestamp,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "time::optional")]
    #[schemars(with = "Option<time::Schema>")]
    pub end_time: Option<Timestamp>,
    /// How it ended, in one word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub outcome: String,
    /// What happened.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The driver's exit code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The last lines of the driver's output.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log_tail: String,
}
