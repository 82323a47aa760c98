//! What is known about a RayJob.

use jiff::Timestamp;

use crate::wire::{apply, sparse, status_enum, time};
use crate::{Conditions, RayClusterStatus};

/// The state of a job.
#[apply(sparse!)]
pub struct RayJobStatus {
    /// The RayJob's phase: Initializing, Waiting, Running, Retrying, Suspending, Suspended, Complete, Failed or
    /// ValidationFailed.
    pub job_deployment_status: DeploymentStatus,
    /// What Ray last said of the job: PENDING, RUNNING, STOPPED, SUCCEEDED or FAILED.
    pub job_status: JobStatus,
    /// Why the job failed, in one word.
    pub reason: String,
    /// What happened, in Ray's words or the operator's.
    pub message: String,
    /// Ray's submission ID for the current attempt.
    pub job_id: String,
    /// The RayCluster of the current attempt.
    pub ray_cluster_name: String,
    /// The host and port of that cluster's dashboard.
    #[serde(rename = "dashboardURL")]
    pub dashboard_url: String,
    /// When the current attempt began. Deadlines count from here.
    pub start_time: Option<Timestamp>,
    /// When the RayJob became Complete or Failed. Delays of deletions count from here.
    pub end_time: Option<Timestamp>,
    /// The driver's times, as Ray reports them.
    pub ray_job_info: RayJobInfo,
    /// How many attempts succeeded.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub succeeded: i32,
    /// How many attempts failed.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub failed: i32,
    /// Since when Ray has not answered questions about the job.
    pub job_status_check_failure_start_time: Option<Timestamp>,
    /// A copy of the cluster's status.
    pub ray_cluster_status: Option<RayClusterStatus>,
    /// The generation of the spec that this status describes.
    pub observed_generation: Option<i64>,
    /// Fields that KubeRay's CRDs prune. No decision may depend on them.
    #[serde(flatten)]
    #[serde_with(skip_apply)]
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
#[apply(sparse!)]
pub struct RayJobInfo {
    /// When Ray started the job.
    pub start_time: Option<Timestamp>,
    /// When the job ended in Ray.
    pub end_time: Option<Timestamp>,
}

/// The status fields of a RayJob that KubeRay lacks.
#[apply(sparse!)]
pub struct RayJobStatusAdditions {
    /// What holds for the job now.
    pub conditions: Conditions,
    /// The latest starts of the job, oldest first.
    pub attempts: Vec<AttemptStatus>,
}

/// One start of a job.
#[apply(sparse!)]
pub struct AttemptStatus {
    /// Which start this was, counting from 1.
    #[serde_with(skip_apply)]
    pub number: i32,
    /// Ray's submission ID.
    pub job_id: String,
    /// The RayCluster that it ran on.
    pub ray_cluster_name: String,
    /// Why it started.
    pub cause: String,
    /// When it started.
    #[serde(serialize_with = "time::seconds")]
    #[schemars(with = "time::Schema")]
    #[serde_with(skip_apply)]
    pub start_time: Timestamp,
    /// When it ended.
    pub end_time: Option<Timestamp>,
    /// How it ended, in one word.
    pub outcome: String,
    /// What happened.
    pub message: String,
    /// The driver's exit code.
    pub exit_code: Option<i32>,
    /// The last lines of the driver's output.
    pub log_tail: String,
}
