//! What a batch scheduler implements, and the helpers that schedulers share.

use serde_json::Value;

use crate::addons::Outcome;
use crate::{ClusterConfig, Pass, json};

pub const GANG_LABEL: &str = "ray.io/gang-scheduling-enabled";
pub const SUBMITTER_GROUP: &str = "submittergroup";

pub trait Scheduler {
    /// Hands a head or worker pod to this scheduler.
    fn decorate_pod(&self, _cluster: ClusterConfig, _group: &str, _pod: &mut Value) {}

    fn decorate_submitter(&self, job: ClusterConfig, template: &mut Value) {
        self.decorate_pod(job, SUBMITTER_GROUP, template);
    }

    /// Tells a job's RayCluster of the submitter pod that will join it.
    fn decorate_job_cluster(&self, _job: ClusterConfig, _submitter: &Value, _cluster: &mut Value) {}

    fn prepare_cluster(&self, _: &mut Pass, _cluster: ClusterConfig, _: &mut Outcome) {}

    /// Reserves room for a job, whose cluster must wait while the outcome holds pods. `submitter` is a pod template
    /// with the containers that submit the job, in a pod of their own or beside the head.
    fn prepare_job(&self, _: &mut Pass, _job: ClusterConfig, _submitter: Option<&Value>) -> Outcome {
        Outcome::default()
    }

    /// Gives back the room of a job that has ended or is suspended.
    fn release_job(&self, _: &mut Pass) {}
}

pub fn wants_gang(cluster: ClusterConfig) -> bool {
    cluster.meta.label(GANG_LABEL).is_some()
}

pub fn set_scheduler(pod: &mut Value, name: &str) {
    json::set(pod, &["spec", "schedulerName"], name.into());
}

pub fn annotate(object: &mut Value, key: &str, value: &str) {
    json::set(object, &["metadata", "annotations", key], value.into());
}

/// Gives a pod the value of one of the resource's labels.
pub fn pass_label(cluster: ClusterConfig, from: &str, pod: &mut Value, to: &str) {
    if let Some(value) = cluster.meta.label(from).filter(|value| !value.is_empty()) {
        json::set(pod, &["metadata", "labels", to], value.into());
    }
}
