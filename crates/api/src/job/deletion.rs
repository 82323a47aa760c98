//! What is deleted after a job.

use super::{DeploymentStatus, JobStatus};
use crate::wire::{apply, choice, object, sparse};

/// What to delete after the job: either `deletionRules`, or both `onSuccess` and `onFailure`.
#[apply(sparse!)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!((has(self.onSuccess) || has(self.onFailure)) && has(self.deletionRules))",
        "message": "use either deletionRules or onSuccess and onFailure, not both styles",
    },
    {
        "rule": "((has(self.onSuccess) && has(self.onFailure)) || has(self.deletionRules))",
        "message": "set deletionRules, or both onSuccess and onFailure",
    },
]))]
pub struct DeletionStrategy {
    /// Deletions, each with its own condition and delay.
    #[schemars(length(min = 1), extend("x-kubernetes-list-type" = "atomic"))]
    pub deletion_rules: Vec<DeletionRule>,
    /// What to delete `ttlSecondsAfterFinished` after the job succeeds. Prefer `deletionRules`.
    pub on_success: Option<DeletionOutcome>,
    /// What to delete `ttlSecondsAfterFinished` after the job fails. Prefer `deletionRules`.
    pub on_failure: Option<DeletionOutcome>,
}

/// What to delete after one outcome.
#[apply(sparse!)]
pub struct DeletionOutcome {
    /// What to delete: the cluster, its workers, this RayJob or nothing.
    pub policy: Option<DeletionPolicy>,
}

/// One deletion and when it is due.
#[apply(object!)]
pub struct DeletionRule {
    /// What to delete: the cluster, its workers, this RayJob or nothing.
    pub policy: DeletionPolicy,
    /// When to delete it. Set exactly one of the two statuses.
    pub condition: DeletionCondition,
}

/// When a deletion is due.
#[apply(object!)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!(has(self.jobStatus) && has(self.jobDeploymentStatus))",
        "message": "set only one of jobStatus and jobDeploymentStatus",
    },
    {
        "rule": "has(self.jobStatus) || has(self.jobDeploymentStatus)",
        "message": "set one of jobStatus and jobDeploymentStatus",
    },
]))]
pub struct DeletionCondition {
    /// Matches when Ray reports this result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["SUCCEEDED", "FAILED"]))]
    pub job_status: Option<JobStatus>,
    /// Matches when the RayJob fails, for whatever reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["Failed"]))]
    pub job_deployment_status: Option<DeploymentStatus>,
    /// How long after the job's end the deletion is due.
    #[serde(default)]
    #[schemars(range(min = 0))]
    pub ttl_seconds: i32,
}

// In order of strength: of several that are due, the greatest is carried out.
#[apply(choice!)]
#[derive(Default, PartialOrd, Ord)]
pub enum DeletionPolicy {
    #[default]
    DeleteNone,
    DeleteWorkers,
    DeleteCluster,
    DeleteSelf,
}
