//! Batch schedulers. The operator is configured with at most one, and each is one module that implements `Scheduler`.
//!
//! In the functions for jobs, the cluster holds the job's metadata and its `rayClusterSpec`.

mod gang;
mod kai;
mod plugins;
mod volcano;
mod workload;
mod yunikorn;

use serde_json::Value;

use super::{Addon, Outcome};
use crate::build::ClusterConfig;
use crate::build::pod::Draft;
use crate::config::BatchScheduler;
use crate::pass::Pass;
use crate::{Config, Object, json};

const GANG_LABEL: &str = "ray.io/gang-scheduling-enabled";
const SUBMITTER_GROUP: &str = "submittergroup";

trait Scheduler {
    /// Hands a head or worker pod to this scheduler.
    fn decorate_pod(&self, cluster: ClusterConfig, group: &str, pod: &mut Value);

    fn decorate_submitter(&self, job: ClusterConfig, template: &mut Value) {
        self.decorate_pod(job, SUBMITTER_GROUP, template);
    }

    /// Tells a job's RayCluster of the submitter pod that will join it.
    fn decorate_job_cluster(&self, _job: ClusterConfig, _submitter: &Value, _cluster: &mut Value) {}

    fn prepare_cluster(&self, _: &mut Pass, _cluster: ClusterConfig, _: &mut Outcome) {}

    fn prepare_job(&self, _: &mut Pass, _job: ClusterConfig, _submitter: Option<&Value>, _: &mut Outcome) {}

    fn release_job(&self, _: &mut Pass) {}
}

fn configured(config: &Config) -> Option<&'static dyn Scheduler> {
    Some(match config.batch_scheduler? {
        BatchScheduler::Volcano => &volcano::Volcano,
        BatchScheduler::YuniKorn => &yunikorn::YuniKorn,
        BatchScheduler::Kai => &kai::Kai,
        BatchScheduler::SchedulerPlugins => &plugins::SchedulerPlugins,
        BatchScheduler::Workload => &workload::WorkloadAware,
    })
}

pub(super) struct BatchScheduling;

impl Addon for BatchScheduling {
    fn decorate(&self, cluster: ClusterConfig, draft: &mut Draft) {
        if let Some(scheduler) = configured(cluster.config) {
            scheduler.decorate_pod(cluster, draft.group.name, &mut draft.pod);
        }
    }

    fn reconcile(&self, pass: &mut Pass, cluster: ClusterConfig, _: &[&Object], outcome: &mut Outcome) {
        if let Some(scheduler) = configured(cluster.config) {
            scheduler.prepare_cluster(pass, cluster, outcome);
        }
    }
}

/// Reserves room for a job that is about to make its cluster, which must wait while the outcome holds pods.
/// `submitter` is a pod template with whichever containers submit the job, in a pod of their own or beside the head.
pub fn prepare_job(pass: &mut Pass, job: ClusterConfig, submitter: Option<&Value>) -> Outcome {
    let mut outcome = Outcome::default();
    if let Some(scheduler) = configured(job.config) {
        scheduler.prepare_job(pass, job, submitter, &mut outcome);
    }
    outcome
}

/// Hands the pod template of a job's submitter to the scheduler.
pub fn decorate_submitter(job: ClusterConfig, template: &mut Value) {
    if let Some(scheduler) = configured(job.config) {
        scheduler.decorate_submitter(job, template);
    }
}

/// Edits the RayCluster of a job whose submitter will have a pod of its own.
pub fn decorate_job_cluster(job: ClusterConfig, submitter: &Value, cluster: &mut Value) {
    if let Some(scheduler) = configured(job.config) {
        scheduler.decorate_job_cluster(job, submitter, cluster);
    }
}

/// Gives back the room that a job which has ended or is suspended no longer uses.
pub fn release_job(pass: &mut Pass) {
    if let Some(scheduler) = configured(pass.config) {
        scheduler.release_job(pass);
    }
}

fn wants_gang(cluster: ClusterConfig) -> bool {
    cluster.meta.label(GANG_LABEL).is_some()
}

fn set_scheduler(pod: &mut Value, name: &str) {
    json::set(pod, &["spec", "schedulerName"], name.into());
}

fn annotate(object: &mut Value, key: &str, value: &str) {
    json::set(object, &["metadata", "annotations", key], value.into());
}

/// Gives a pod the value of one of the resource's labels.
fn pass_label(cluster: ClusterConfig, from: &str, pod: &mut Value, to: &str) {
    if let Some(value) = cluster.meta.label(from).filter(|value| !value.is_empty()) {
        json::set(pod, &["metadata", "labels", to], value.into());
    }
}
