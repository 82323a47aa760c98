//! Clears an attempt away, for a suspension, a retry or a restart. Its pods are gone before anything else happens.

use rayward_api::DeploymentStatus;

use super::driver::{self, Stopping};
use super::record::Attempt;
use super::submitter::Submitter;
use super::{Job, begin, ending, restore, site};
use crate::pass::{Pass, Verb};
use crate::{Cause, Kind, feature, keys, time};

const REASON: &str = "TearingDown";

pub fn plan(pass: &mut Pass, job: &mut Job) {
    let attempt = job.attempt().cloned();
    let loss = attempt.as_ref().and_then(|attempt| attempt.loss.as_ref()).filter(|_| job.is_restarting());
    if let Some((attempt, loss)) = attempt.as_ref().zip(loss) {
        job.note_loss(pass, attempt, loss);
    }
    if job.stored.job_deployment_status == DeploymentStatus::Initializing
        && let Some((failure, attempt)) = ending::missed_deadline(pass, job, false).zip(job.record.attempt.clone())
    {
        return ending::fail(pass, job, &attempt, None, failure);
    }
    feature::scheduler::release_job(pass);
    if let Some(attempt) = attempt.as_ref().filter(|attempt| attempt.shared && attempt.start.is_some())
        && !has_stopped_driver(pass, job, attempt)
    {
        return;
    }
    if let Some(remains) = clear(pass, job) {
        return job.report_remains(pass, remains);
    }
    match (job.stored.job_deployment_status, loss) {
        (DeploymentStatus::Suspending, _) => begin::rest(pass, job),
        (DeploymentStatus::Initializing, _) if job.wants_suspension() => ending::suspend(pass, job),
        (DeploymentStatus::Initializing, _) if let Some(invalid) = job.invalid.clone() => {
            job.report_remains(pass, invalid)
        }
        (DeploymentStatus::Initializing, Some(loss)) => begin::start_or_rest(pass, job, &loss.cause(), None),
        _ => {
            let failures = job.stored.failed.try_into().unwrap_or(0);
            let delay = time::doubling(job.options.retry_delay, job.options.retry_delay_max, failures);
            begin::start_or_rest(pass, job, "Retry", (!delay.is_zero()).then(|| time::after(pass.now(), delay)));
        }
    }
}

/// A create that timed out can land after its attempt is over, and a restore brings back the children of an earlier one.
pub fn remove_strays(pass: &mut Pass, job: &Job) {
    if job.record.terms.is_none() || restore::is_adopting(pass) {
        return;
    }
    pass.prune(Kind::RayCluster, "RayCluster", |cluster| cluster.meta.name == job.stored.ray_cluster_name);
    pass.prune(Kind::SubmitterPod, "RayJobSubmitter", |_| false);
    let submitter = Submitter::observe(pass);
    if job.stored.ray_cluster_name.is_empty() || submitter.is_restored() {
        submitter.remove(pass, "its attempt is over");
    }
}

/// What is left of a cluster that is being removed.
pub fn remains_of(pass: &mut Pass, name: &str) -> Option<Cause> {
    let cluster = pass.get(Kind::RayCluster, name);
    if let Some(pod) = site::remaining_pod(pass, name) {
        return Some(Cause::new(REASON, format!("waiting for {} to go", pod.title())));
    }
    // A pod whose create is in flight is in no cache yet.
    let remains = cluster.is_some() || pass.is_writing(Kind::RayCluster, name);
    remains.then(|| Cause::new(REASON, format!("waiting for RayCluster {name} to go")))
}

/// A shared cluster stays, so its driver must be stopped by asking.
fn has_stopped_driver(pass: &mut Pass, job: &mut Job, attempt: &Attempt) -> bool {
    match driver::stop(pass, job, attempt, true) {
        Stopping::Done => return true,
        Stopping::Unreachable if ending::is_silence_too_long(pass, job) => {
            driver::warn_not_stopped(pass, job, attempt);
            return true;
        }
        Stopping::Unreachable => job.report_unreachable(pass, Cause::new("DriverNotStopped", "cannot stop the driver")),
        Stopping::Waiting => job.report_remains(pass, Cause::new(REASON, "waiting for the driver to stop")),
        Stopping::Asking => {}
    }
    false
}

/// Returns what is still there.
fn clear(pass: &mut Pass, job: &Job) -> Option<Cause> {
    let name = &job.stored.ray_cluster_name;
    let submitter = Submitter::observe(pass);
    let submitter_remains = submitter.remove(pass, "its attempt is over");
    let cluster = pass.get(Kind::RayCluster, name);
    let is_selected = job.spec.is_some_and(|spec| spec.cluster_selector.get(keys::CLUSTER) == Some(name));
    let is_shared = job.attempt().map_or(is_selected, |attempt| attempt.shared);
    if is_shared || cluster.is_some_and(|cluster| !cluster.meta.is_owned_by(&pass.resource.meta)) {
        return submitter_remains.then(|| submitter.remains());
    }
    if let Some(cluster) = cluster.filter(|cluster| cluster.meta.deleted.is_none()) {
        pass.delete(cluster, "its attempt is over").event("RayCluster");
        if let Some(words) = pass.refusal(Verb::Delete, Kind::RayCluster, name) {
            return Some(Cause::new("FailedToDeleteRayCluster", format!("cannot delete RayCluster {name}: {words}")));
        }
    }
    remains_of(pass, name).or_else(|| submitter_remains.then(|| submitter.remains()))
}

impl Submitter<'_> {
    pub(super) fn remains(&self) -> Cause {
        Cause::new(REASON, format!("waiting for {} to go", self.title()))
    }
}
