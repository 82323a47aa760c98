//! Gets a cluster whose dashboard answers, so that the driver's start can be authorised.

use super::{Attempt, Failure, Job, JobCluster, Mode, NewerThan, Observed, Reply, Starter, Verdict};
use super::{bad_nodes, claim, cluster, deadline, driver, folder};
use crate::build::children;
use crate::ray::RayReply;
use crate::{Cause, CauseKind, Child, ClusterConfig, Kind, OnChange, Pass, addons, json, keys};

pub fn plan(pass: &mut Pass, job: &mut Job, mode: &dyn Mode, seen: &Observed) -> Verdict {
    if let Some(failure) = seen.cluster.as_ref().and_then(|cluster| claim::forbid_sharing(cluster.object)) {
        return Verdict::Fail(failure);
    }
    if let Some(verdict) = mode.provision(pass, job, seen) {
        return verdict;
    }
    match (seen.cluster.as_ref().filter(|cluster| cluster.is_ready()), &job.invalid) {
        _ if seen.attempt.start.is_some() => Verdict::Run,
        (None, _) => await_cluster(pass, job, mode, seen),
        (_, Some(invalid)) => Verdict::Wait(invalid.clone()),
        (Some(cluster), None) => {
            match authorise_when_reachable(pass, job, cluster, seen.attempt.cause.clone()) {
                // The first answer may take long, and what held the cluster up is over.
                Verdict::Stay if job.stored.job_status_check_failure_start_time.is_none() => {
                    Verdict::starting("waiting for Ray's dashboard")
                }
                verdict => verdict,
            }
        }
    }
}

pub fn await_cluster(pass: &mut Pass, job: &Job, mode: &dyn Mode, seen: &Observed) -> Verdict {
    Verdict::Wait(match &seen.cluster {
        Some(cluster) => cluster.waiting(),
        None => create_cluster(pass, job, mode, seen.attempt),
    })
}

/// For a start that somebody else makes, or has made.
pub fn authorise_unseen(seen: &Observed) -> Verdict {
    Verdict::authorise(seen.attempt.cause.clone(), seen.head(), None)
}

/// No submitter is made before the dashboard answers, so a late dashboard fails none.
pub fn authorise_when_reachable(pass: &mut Pass, job: &mut Job, cluster: &JobCluster, cause: String) -> Verdict {
    if cluster.attempt.shared && !pass.resource.meta.has_finalizer(keys::JOB_FINALIZER) {
        return Verdict::starting("waiting for its finalizer, without which a deletion would leave the driver running");
    }
    let session = match driver::session(pass, job, cluster) {
        Reply::Answered(session) => session,
        Reply::Unreachable(cause) => return deadline::endure_silence(pass, job, cause),
        Reply::Pending => return Verdict::Stay,
    };
    if let Some(verdict) = folder::deliver(pass, job, driver::SESSION, session) {
        return verdict;
    }
    // Ray takes an id once, so the result of an earlier job would pass for this one's.
    let may_be_taken = job.record.starts == 0 && job.spec.is_some_and(|spec| !spec.job_id.is_empty());
    match may_be_taken.then(|| driver::look(pass, job, cluster, NewerThan::default())) {
        Some(Reply::Answered(RayReply::Job(_))) => Verdict::Fail(Failure::submission(format!(
            "spec.jobId: RayCluster {} has had a job of this id, and Ray runs each id only once; choose another",
            cluster.attempt.cluster
        ))),
        None | Some(Reply::Answered(_)) => Verdict::authorise(cause, cluster.head, Some(session.clone())),
        Some(Reply::Unreachable(cause)) => deadline::endure_silence(pass, job, cause),
        Some(Reply::Pending) => Verdict::Stay,
    }
}

/// Makes the attempt's cluster, which does not exist. Returns what the job waits for.
pub fn create_cluster(pass: &mut Pass, job: &Job, mode: &dyn Mode, attempt: &Attempt) -> Cause {
    let name = &attempt.cluster;
    if attempt.shared {
        let message = format!("clusterSelector names RayCluster {name}, which does not exist");
        return pass.warn(CauseKind::RayClusterNotFound, message);
    }
    let Some((spec, cluster_spec)) = job.valid_spec().and_then(|spec| Some((spec, spec.ray_cluster_spec.as_ref()?)))
    else {
        let removed = || Cause::classify("InvalidRayJobSpec", "spec.rayClusterSpec was removed");
        return job.invalid.clone().unwrap_or_else(removed);
    };
    if let Some(pod) = cluster::remaining_pod(pass, name) {
        let message = format!("RayCluster {name} was deleted; waiting for {} to go", pod.title());
        return Cause::new(CauseKind::TearingDown, message);
    }
    let whole_job =
        ClusterConfig { meta: &pass.resource.meta, spec: cluster_spec, config: pass.config, options: job.options };
    let submitter = mode.submitter_template(spec, cluster_spec);
    let scheduler = addons::scheduler::configured(pass.config);
    let scheduling = scheduler.prepare_job(pass, whole_job, submitter.as_ref());
    if scheduling.hold_pods {
        return scheduling.problems.into_iter().next().unwrap_or_else(|| cluster::starting(name));
    }
    let mut object = children::cluster(pass.resource, name, "rayClusterSpec");
    json::set(&mut object, &["metadata", "labels", keys::SUBMISSION_MODE], attempt.mode.as_str().into());
    // A sidecar is part of the head, and no pod of its own.
    if let Some(submitter) = submitter.filter(|_| mode.starter() != Starter::Head) {
        scheduler.decorate_job_cluster(whole_job, &submitter, &mut object);
    }
    bad_nodes::hand_on(job, &mut object);
    // It has the name of the copy that it replaces, by which an orphan is recognised.
    if let Some(request) = attempt.pool.as_ref().filter(|it| it.miss.is_none()) {
        json::set(&mut object, &["metadata", "annotations", keys::MADE_BY_POOL], request.pool.as_str().into());
    }
    if let Err(cause) = mode.prepare_cluster(job, whole_job, &mut object) {
        return cause;
    }
    let child = Child::new(Kind::RayCluster, object, OnChange::Keep);
    pass.ensure(child).problem().unwrap_or_else(|| cluster::starting(name))
}
