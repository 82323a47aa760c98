//! `Complete` and `Failed`: stops a driver that is still running, and deletes what the spec asks for when it is due.

use std::time::Duration;

use rayward_api::{DeletionPolicy, JobStatus};
use serde_json::json;

use super::policy::{due, due_under_kuberay, with_workers_suspended};
use super::stop::Stopping;
use super::{Job, Submitter, adopt, archive, stop, teardown};
use crate::{Kind, Object, Pass, Timestamp, Verb, addons};

/// How long a driver gets to stop, and its submitter to print the last of the log, before their cluster goes.
const STOP_TIME: Duration = Duration::from_secs(8);
/// A sidecar can keep a submitter's pod running for ever. Its log goes with it, so that is not deleted at once.
const SUBMITTER_LIFE: Duration = Duration::from_secs(300);

pub fn plan(pass: &mut Pass, job: &mut Job) {
    let Some(ended) = job.stored.end_time else { return };
    addons::scheduler::configured(pass.config).release_job(pass);
    if adopt::report_remains(pass, job, ended) || stop_driver(pass, job, ended) || teardown::is_adopting(pass) {
        return;
    }
    if !archive::is_settled(pass, job) {
        return;
    }
    let expired = job.options.retention.is_some_and(|retention| pass.elapsed(ended, retention));
    let policy = match &job.record.run_policy {
        _ if expired => DeletionPolicy::DeleteSelf,
        Some(run_policy) => due(pass, job.stored, &run_policy.cleanup, ended),
        None => due_under_kuberay(pass, job.stored, job.valid_spec(), ended),
    };
    // Its cluster has nothing to look at, and a sidecar's head would yet start the driver.
    let policy = if job.was_stopped_unseen() { policy.max(DeletionPolicy::DeleteCluster) } else { policy };
    let name = &job.stored.ray_cluster_name;
    let cluster =
        pass.owned(Kind::RayCluster).into_iter().find(|it| it.meta.name == *name && it.meta.deleted.is_none());
    let why = format!("the job ended at {ended}");
    let submitter = Submitter::observe(pass);
    let is_ours_to_clean = policy == DeletionPolicy::DeleteCluster && job.record.run_policy.is_some();
    if is_ours_to_clean && submitter.has_pods(pass) && pass.elapsed(ended, SUBMITTER_LIFE) {
        submitter.remove(pass, &why);
    }
    match (policy, cluster) {
        (DeletionPolicy::DeleteSelf, cluster) => {
            pass.delete(pass.resource, &why);
            // The cluster holds the machines, and would have gone with the job.
            let is_refused = pass.refusal(Verb::Delete, Kind::RayJob, &pass.resource.meta.name).is_some();
            if let Some(cluster) = cluster.filter(|_| is_refused) {
                pass.delete(cluster, why).event("RayCluster");
            }
        }
        (DeletionPolicy::DeleteCluster, Some(cluster)) => _ = pass.delete(cluster, why).event("RayCluster"),
        (DeletionPolicy::DeleteWorkers, Some(cluster)) => suspend_workers(pass, cluster, why),
        _ => {}
    }
}

/// Returns whether the clean-up should wait for it.
fn stop_driver(pass: &mut Pass, job: &Job, ended: Timestamp) -> bool {
    let Some(attempt) = job.attempt().filter(|attempt| attempt.start.is_some() && !job.has_driver_ended()) else {
        return false;
    };
    let watch = !pass.elapsed(ended, stop::LATE_SUBMISSION);
    let is_stopping = match stop::driver(pass, job, attempt, watch) {
        Stopping::Asking | Stopping::Waiting => true,
        Stopping::Done => job.stored.job_status == JobStatus::Running && Submitter::observe(pass).is_running(),
        Stopping::Unreachable => false,
    };
    if !watch {
        // A token that is missing or rejected must not have every job that has ended read its Secret for ever.
        pass.repeat_no_lookup();
    }
    // Waiting would only give a head that is still starting the time to start the driver.
    is_stopping && (attempt.shared || !job.was_stopped_unseen()) && !pass.elapsed(ended, STOP_TIME)
}

fn suspend_workers(pass: &mut Pass, cluster: &Object, why: String) {
    if let Some(groups) = with_workers_suspended(cluster) {
        pass.patch(cluster, json!({"spec": {"workerGroupSpecs": groups}}), why).event("RayCluster");
    }
}
