//! RayCronJob: RayJobs on a schedule.

use jiff::Timestamp;

use crate::wire::{apply, is_default, object, sparse, time};
use crate::{Conditions, RayJobSpec};

/// The job to run, and when.
#[apply(object!)]
pub struct RayCronJobSpec {
    /// The spec of each RayJob.
    pub job_template: RayJobSpec,
    /// Five cron fields, or a shorthand such as `@daily` or `@every 2h`.
    pub schedule: String,
    /// The schedule's time zone, such as `Europe/Paris`. Defaults to the operator's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(min = 1))]
    pub time_zone: String,
    /// Starts no jobs while true. Those already started go on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
}

/// The state of a schedule.
#[apply(object!)]
pub struct RayCronJobStatus {
    /// The scheduled time of the latest job.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "time::optional")]
    #[schemars(with = "Option<time::Schema>")]
    pub last_schedule_time: Option<Timestamp>,
    /// Fields that KubeRay's CRDs prune. No decision may depend on them.
    #[serde(flatten)]
    pub added: RayCronJobStatusAdditions,
}

/// The status fields of a RayCronJob that KubeRay lacks.
#[apply(sparse!)]
pub struct RayCronJobStatusAdditions {
    /// What holds for the schedule now.
    pub conditions: Conditions,
    /// The generation of the spec that this status describes.
    pub observed_generation: Option<i64>,
    /// The names of the RayJobs that have not ended.
    pub active: Vec<String>,
    /// When the next job is due.
    pub next_schedule_time: Option<Timestamp>,
    /// When a job last succeeded.
    pub last_successful_time: Option<Timestamp>,
}
