//! Observes an attempt that is under way, and copies into the status what needs no verdict.

use std::time::Duration;

use rayward_api::{DeploymentStatus, JobStatus};

use super::{Attempt, Failure, Job, JobCluster, Loss, Mode, NewerThan, Observed, Reply, Stage, Start, Starter};
use super::{attempts, deadline, driver, head_loss};
use crate::{Cause, CauseKind, Pass};

/// A submitter that is killed may leave a request behind that has yet to reach Ray.
const LAST_REQUEST: Duration = Duration::from_secs(2);

pub fn attempt<'a, 'p: 'a>(pass: &mut Pass<'p>, job: &mut Job, mode: &dyn Mode, attempt: &'a Attempt) -> Observed<'a> {
    let cluster = JobCluster::find(pass, attempt);
    if let Some(cluster) = &cluster {
        job.status.ray_cluster_status = cluster.mirrored_status();
    }
    let (stage, deadline) = match (&attempt.start, &attempt.loss) {
        _ if job.state() != DeploymentStatus::Running => (Stage::Provisioning, deadline::missed(pass, job, true)),
        (None, _) => (Stage::Unauthorised, None),
        (_, Some(loss)) if !has_ended_first(pass, job, attempt, loss) => {
            // A question that was on its way as the head went may yet bring the driver's result.
            if driver::is_looking(pass, attempt) {
                (Stage::Unconfirmed, None)
            } else {
                attempts::note_loss(pass, job, attempt, loss);
                (Stage::Recovering(loss), deadline::missed(pass, job, false))
            }
        }
        (Some(start), _) => started(pass, job, mode, attempt, start, cluster.as_ref()),
    };
    Observed { attempt, stage, cluster, deadline }
}

/// Whether the driver had an end of its own before the loss. A disruption makes up for a failure too.
fn has_ended_first(pass: &mut Pass, job: &Job, attempt: &Attempt, loss: &Loss) -> bool {
    let end = driver::reported_end(pass, attempt).filter(|end| !head_loss::was_killed(end));
    let status = end.map_or(job.stored.job_status, |end| end.status);
    status == JobStatus::Succeeded || (status.is_terminal() && !loss.disruption)
}

fn started<'a, 'p: 'a>(
    pass: &mut Pass<'p>,
    job: &mut Job,
    mode: &dyn Mode,
    attempt: &Attempt,
    start: &'a Start,
    cluster: Option<&JobCluster<'a>>,
) -> (Stage<'a>, Option<Failure>) {
    attempts::open(job, attempt);
    if let Some(cluster) = cluster.filter(|cluster| !attempt.shared && cluster.object.meta.deleted.is_none()) {
        cluster.expose(pass, job);
    }
    let submitter = mode.submitter(pass, attempt, cluster.and_then(|cluster| cluster.head));
    let end = driver::reported_end(pass, attempt).filter(|end| !head_loss::explains(attempt, cluster, end));
    if end.is_some() || job.stored.job_status.is_terminal() {
        return (Stage::Finished { start, end, submitter }, None);
    }
    // A head starts the driver without the workers, and KubeRay's deadline waits for those.
    let is_starting = job.starter == Starter::Head && cluster.is_some_and(|cluster| cluster.is_starting(pass));
    let deadline = deadline::missed(pass, job, is_starting);
    let submitter_end = submitter.end().filter(|end| pass.elapsed(end.time, LAST_REQUEST));
    let newer_than = NewerThan {
        deadline: deadline.is_some(),
        suspension: job.wants_suspension() || job.options.stop,
        submitter_end: submitter_end.is_some(),
        head_end: cluster.and_then(|cluster| cluster.head).is_some_and(|head| !head.is_live()),
        submission: matches!(pass.recall_ray(driver::SUBMIT), Some(Ok(_))),
        ..NewerThan::default()
    };
    let ray = match cluster {
        Some(cluster) => driver::look(pass, job, cluster, newer_than),
        None => {
            let message = format!("RayCluster {} does not exist", attempt.cluster);
            Reply::Unreachable(Cause::new(CauseKind::RayClusterNotFound, message))
        }
    };
    (Stage::Running { start, ray, submitter, submitter_end }, deadline)
}
