//! Batch schedulers. The operator is configured with at most one, and each is one module that implements `Scheduler`.
//!
//! The functions for jobs take a `ClusterConfig` with the job's metadata and its `rayClusterSpec`.

mod gang;
mod hooks;
mod kai;
mod plugins;
mod volcano;
mod workload;
mod yunikorn;

use serde_json::Value;

use self::hooks::Scheduler;
use super::Outcome;
use crate::Config;
use crate::build::ClusterConfig;
use crate::build::pod::PodBuilder;
use crate::config::BatchScheduler;
use crate::pass::Pass;

fn configured(config: &Config) -> Option<&'static dyn Scheduler> {
    Some(match config.batch_scheduler? {
        BatchScheduler::Volcano => &volcano::Volcano,
        BatchScheduler::YuniKorn => &yunikorn::YuniKorn,
        BatchScheduler::Kai => &kai::Kai,
        BatchScheduler::SchedulerPlugins => &plugins::SchedulerPlugins,
        BatchScheduler::Workload => &workload::WorkloadAware,
    })
}

pub(super) fn decorate_pod(cluster: ClusterConfig, builder: &mut PodBuilder) {
    if let Some(scheduler) = configured(cluster.config) {
        scheduler.decorate_pod(cluster, builder.group.name, &mut builder.pod);
    }
}

pub(super) fn prepare_cluster(pass: &mut Pass, cluster: ClusterConfig, outcome: &mut Outcome) {
    if let Some(scheduler) = configured(cluster.config) {
        scheduler.prepare_cluster(pass, cluster, outcome);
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
