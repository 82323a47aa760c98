//! `rayward/retry-cluster: Same`: a driver that has failed is retried on the cluster that it has.
//!
//! The job passes through `Retrying` and `Initializing` as for any retry, so a queue keeps its quota. The choice of a
//! new cluster is recorded before the old one is deleted, and is final.

use std::time::Duration;

use rayward_api::{DeploymentStatus, RayJobSpec};
use serde_json::json;

use super::record::Retry;
use super::submitter::runs_our_script;
use super::{Attempt, Job, JobCluster, Reply, Starter, Submitter, Verdict, bad_nodes, deadline, driver, mode};
use crate::build::node_deaths;
use crate::options::RetryCluster;
use crate::ray::{RayCall, RayReply};
use crate::{Cause, CauseKind, Pass, hash, time};

/// How long the cluster gets to be fit for the next driver, as when a worker is being replaced.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(500);

/// Why no driver of such a job can be retried in place.
pub fn bar_to_retry_in_place(spec: &RayJobSpec) -> Option<&'static str> {
    if mode::of(spec.submission_mode).starter() == Starter::Head {
        return Some("in SidecarMode only a new head can submit the job");
    }
    (!spec.job_id.is_empty()).then_some("spec.jobId is set, and a cluster runs each id only once")
}

pub fn is_wanted(job: &Job) -> bool {
    job.options.retry_cluster == RetryCluster::Same
}

/// For [`Attempt::cluster_spec`].
pub fn spec_hash(job: &Job, spec: &RayJobSpec) -> Option<String> {
    is_wanted(job).then(|| format!("{:x}", hash::of_json(&json!(spec.ray_cluster_spec))))
}

/// Only an exit code shows that the driver is over. One whose node has gone silent may still run.
pub fn choose(job: &Job, exit_code: Option<i32>) -> Option<Retry> {
    let without_exit = || Retry::NewCluster("Ray has not seen the driver exit".into());
    is_wanted(job).then(|| exit_code.map_or_else(without_exit, |_| Retry::InPlace))
}

/// Returns `None` if the attempt is to be cleared away as usual.
pub fn plan(pass: &mut Pass, job: &Job) -> Option<Verdict> {
    let attempt = job.attempt().filter(|_| job.state() == DeploymentStatus::Retrying)?;
    if let Retry::NewCluster(why) = attempt.retry.as_ref()? {
        pass.warn(CauseKind::ClusterNotReused, format!("the retry gets a new cluster: {why}"));
        return None;
    }
    Some(prepare(pass, job, attempt).unwrap_or_else(|why| {
        job.amend_attempt(pass, "the retry gets a new cluster", |it| it.retry = Some(Retry::NewCluster(why)));
        Verdict::Stay
    }))
}

/// The error says why the cluster will not do.
fn prepare(pass: &mut Pass, job: &Job, attempt: &Attempt) -> Result<Verdict, String> {
    check_spec(job, attempt)?;
    let cluster = JobCluster::find(pass, attempt).ok_or_else(|| format!("RayCluster {} is gone", attempt.cluster))?;
    if cluster.object.meta.deleted.is_some() || cluster.head.is_none_or(|head| !head.is_live()) {
        return Err(format!("RayCluster {} has lost its head", attempt.cluster));
    }
    if let Some(node) = bad_nodes::under(pass, job, &node_deaths::of(&cluster.object.meta), &cluster.object.meta) {
        return Err(format!("RayCluster {} has a worker on the bad node {node}", attempt.cluster));
    }
    // Our own submitter only ever follows an id that Ray has had, so its pod may go at leisure.
    let submitter = Submitter::observe(pass);
    let submitter_remains =
        submitter.remove(pass, "its attempt is over") && (submitter.exists() || !runs_our_script(job));
    let due = time::after(job.stored.ray_job_info.end_time.unwrap_or_default(), job.retry_delay());
    if !pass.reached(due) {
        return Ok(Verdict::WaitForRemains(Cause::starting(format!("the next attempt starts at {due}"))));
    }
    // The next driver needs the cluster to itself. An entrypoint can exit, or be killed, and leave a driver behind.
    let (hindrance, why) = match driver::ask(pass, job, &cluster, ("activity", RayCall::Activity), (), Some(POLL)) {
        _ if !has_its_pods(pass, job, &cluster) => (cluster.waiting(), None),
        Reply::Pending => return Ok(Verdict::Stay),
        // The reason goes into an event, and Ray's words must not.
        Reply::Unreachable(cause) => (cause, Some("Ray does not answer".into())),
        Reply::Answered(RayReply::Activity(activity)) if !activity.busy && submitter_remains => {
            return Ok(Verdict::WaitForRemains(submitter.remains()));
        }
        Reply::Answered(RayReply::Activity(activity)) if !activity.busy => return Ok(Verdict::RetryInPlace),
        Reply::Answered(_) => {
            (Cause::new(CauseKind::TearingDown, format!("a driver still runs on RayCluster {}", attempt.cluster)), None)
        }
    };
    if pass.elapsed(due, PATIENCE) && pass.has_watched_for(deadline::RECHECK_AFTER_RESTART) {
        return Err(why.unwrap_or(hindrance.message));
    }
    Ok(Verdict::WaitForRemains(hindrance))
}

/// An autoscaler may still wait for workers that the last driver asked for. They are no reason to give up the others.
fn has_its_pods(pass: &Pass, job: &Job, cluster: &JobCluster) -> bool {
    let has_least =
        cluster.status.ready_worker_replicas.unwrap_or(0) >= cluster.status.min_worker_replicas.unwrap_or(0);
    cluster.is_ready() && (cluster.obstacle().is_none() || (has_least && cluster.config(pass, job).is_autoscaling()))
}

fn check_spec(job: &Job, attempt: &Attempt) -> Result<(), &'static str> {
    let spec = job.valid_spec().ok_or("the spec is invalid")?;
    let is_edited = attempt.cluster_spec.is_some() && attempt.cluster_spec != spec_hash(job, spec);
    match bar_to_retry_in_place(spec) {
        _ if !is_wanted(job) => Err("rayward/retry-cluster is no longer Same"),
        _ if spec.suspend => Err("the job is suspended"),
        Some(bar) => Err(bar),
        None if is_edited || spec.submission_mode != attempt.mode || !spec.cluster_selector.is_empty() => {
            Err("the spec now asks for another one")
        }
        None => Ok(()),
    }
}
