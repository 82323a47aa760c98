//! Reads the status that KubeRay gave a job. An attempt that is under way goes on. For a job that KubeRay rejected or
//! ended, this finds what we would do, and [`takeover`](crate::takeover) decides whether that waits.

use rayward_api::{DeletionPolicy, DeploymentStatus, JobStatus, RayJobSpec};

use super::cluster::selected_cluster;
use super::message::WARNING;
use super::{Attempt, HeadInstance, Job, JobCluster, RunPolicy, Start, Starter, Verdict, mode, policy};
use crate::pass::record;
use crate::takeover::job::{Decision, Part, decide};
use crate::takeover::leftover;
use crate::{Kind, Pass, Timestamp};

const CAUSE: &str = "Adopted";

/// Takes up an attempt that KubeRay began.
pub fn attempt(pass: &mut Pass, job: &mut Job) -> Verdict {
    match job.spec {
        None => job.status.message = job.invalid.as_ref().map(|it| it.message.clone()).unwrap_or_default(),
        Some(_) if job.stored.ray_cluster_name.is_empty() => return Verdict::begin("Initial"),
        Some(spec) => adopt(pass, job, spec, "adopt the attempt under way"),
    }
    Verdict::Stay
}

/// Records the attempt that the status describes.
fn adopt(pass: &mut Pass, job: &Job, spec: &RayJobSpec, why: &str) {
    let cluster = job.stored.ray_cluster_name.clone();
    let shared = selected_cluster(spec) == Some(&cluster);
    let mut attempt =
        Attempt { cluster, shared, mode: spec.submission_mode, cause: CAUSE.into(), ..Attempt::default() };
    let cluster = JobCluster::find(pass, &attempt);
    let has_started = match job.state() {
        DeploymentStatus::Running => true,
        // A sidecar submits while KubeRay still waits for the workers.
        DeploymentStatus::Initializing => mode::of(attempt.mode).starter() == Starter::Head && cluster.is_some(),
        _ => job.has_ended() && !job.stored.dashboard_url.is_empty(),
    };
    let mut record = job.record.clone();
    // KubeRay sets no `observedGeneration`, so with one the job is ours, and its record was lost.
    record.whole_entrypoint |= job.stored.observed_generation.is_some();
    if has_started {
        record.starts = record.starts.saturating_add(1);
        attempt.start = Some(Start {
            number: record.starts,
            cause: attempt.cause.clone(),
            time: job.stored.ray_job_info.start_time.unwrap_or(pass.now()),
            head: cluster.and_then(|cluster| cluster.head).map(HeadInstance::of),
            ..Start::default()
        });
    }
    (record.run_policy, record.attempt) = (Some(RunPolicy::of(pass, spec)), Some(attempt));
    record::write(pass, &record, why);
}

/// KubeRay never looks at a rejected job again, even once it is valid. Returns what keeps it from going on.
pub fn rejected(pass: &mut Pass, job: &Job) -> Option<Verdict> {
    let spec = job.valid_spec()?;
    let (state, recorded) = (job.state(), job.record.left.as_ref());
    // KubeRay sets no `observedGeneration` on a job, and we always do.
    let is_kuberays = state == DeploymentStatus::ValidationFailed && job.stored.observed_generation.is_none();
    if recorded.is_none() && !is_kuberays {
        return None;
    }
    let cluster = &job.stored.ray_cluster_name;
    match decide(job.options, spec, Part::Run, recorded) {
        Decision::Record(hash) => job.amend(pass, "KubeRay had rejected it", |record| record.left = Some(hash)),
        Decision::Act if recorded.is_none() => return None,
        // Without `observedGeneration` in its status, the job would look rejected by KubeRay again and lose this edit.
        Decision::Act if is_kuberays => {}
        Decision::Act => job.amend(pass, "it no longer waits for the user", |record| record.left = None),
        Decision::Wait if job.wants_suspension() && state == DeploymentStatus::Suspended => return None,
        Decision::Wait if job.wants_suspension() && !cluster.is_empty() => return Some(Verdict::Suspend),
        Decision::Wait => {
            let with = if cluster.is_empty() { String::new() } else { format!(" with RayCluster {cluster},") };
            let what = format!("this job rejected,{with} though its spec is valid");
            return Some(Verdict::Wait(leftover::report(pass, &what)));
        }
    }
    Some(Verdict::Stay)
}

/// Reports what Rayward would have cleaned up after a job that KubeRay ended. Returns whether the record is being
/// written.
pub fn report_remains(pass: &mut Pass, job: &mut Job, ended: Timestamp) -> bool {
    let warning = format!("{WARNING}{}", leftover::OPENING);
    let verdict = job.status.message.split(&warning).next().unwrap_or_default().to_owned();
    if job.record.left.is_some() {
        job.clear_obstacles();
        job.status.message.clone_from(&verdict);
    }
    let Some(spec) = job.valid_spec().filter(|_| job.record.run_policy.is_none()) else { return false };
    let Some(remains) = remains(pass, job, spec, ended) else { return false };
    match decide(job.options, spec, Part::CleanUp, job.record.left.as_ref()) {
        Decision::Record(hash) => job.amend(pass, "KubeRay left something behind", |record| record.left = Some(hash)),
        Decision::Act => adopt(pass, job, spec, "adopt what KubeRay left behind"),
        Decision::Wait => {
            let cause = leftover::report(pass, &remains);
            job.wait_for(pass, cause.clone());
            job.status.message = format!("{verdict}{WARNING}{}", cause.message);
            return false;
        }
    }
    true
}

fn remains(pass: &mut Pass, job: &Job, spec: &RayJobSpec, ended: Timestamp) -> Option<String> {
    let name = &job.stored.ray_cluster_name;
    let cluster = pass.get(Kind::RayCluster, name).filter(|cluster| cluster.meta.deleted.is_none());
    let theirs = policy::due_under_kuberay(pass, job.stored, job.valid_spec(), ended);
    let ours = policy::due(pass, job.stored, &policy::rules(spec, pass.config), ended);
    let owned = cluster.filter(|cluster| cluster.meta.is_owned_by(&pass.resource.meta));
    match ours {
        _ if ours <= theirs => {}
        DeletionPolicy::DeleteSelf => return Some("this job in place, though its clean-up is due".into()),
        DeletionPolicy::DeleteCluster if owned.is_some() => {
            return Some(format!("RayCluster {name} running, though its clean-up is due"));
        }
        DeletionPolicy::DeleteWorkers if owned.is_some_and(|it| policy::with_workers_suspended(it).is_some()) => {
            return Some(format!("the workers of RayCluster {name} running, though their clean-up is due"));
        }
        _ => {}
    }
    let was_running = matches!(job.stored.job_status, JobStatus::Pending | JobStatus::Running);
    (was_running && cluster.is_some() && theirs < DeletionPolicy::DeleteCluster)
        .then(|| format!("job {} on RayCluster {name} without stopping it", job.stored.job_id))
}
