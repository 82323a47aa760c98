//! Notices that the driver has gone with its head, names the cause, and decides whether it starts again.

use std::time::Duration;

use rayward_api::{DeploymentStatus, JobStatus};
use serde_json::json;

use super::cluster::is_between_owners;
use super::{Attempt, Failure, HeadInstance, Job, JobCluster, Loss, Observed, Start, Starter, Verdict};
use super::{deadline, disruption, driver, policy};
use crate::options::OnHeadLoss;
use crate::ray::{JobInfo, RayReply};
use crate::{Cause, CauseKind, Pass, RayPod, Role, time};

/// How long the kubelet gets to report why Ray was restarted.
const CAUSE_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Lost {
    message: String,
    last_words: Box<str>,
    /// Kubernetes took the head away; it did not fail.
    disruption: bool,
    /// Whether this cluster can be expected to get another head.
    replaceable: bool,
    /// Ray still lists the job, so its id cannot be submitted again.
    remembered: bool,
    /// Ray shows the loss, and the pod does not yet.
    unexplained: bool,
}

/// Whether the head that the driver started on has stopped, or is being stopped.
fn is_head_down(attempt: &Attempt, cluster: Option<&JobCluster>) -> bool {
    let Some(head) = cluster.and_then(|cluster| cluster.head) else { return true };
    !head.is_live() || head.main.has_stopped() || is_other_head(attempt, head)
}

fn is_other_head(attempt: &Attempt, head: RayPod) -> bool {
    attempt.head().is_some_and(|mark| *mark != HeadInstance::of(head))
}

/// A head that is shutting down may live to report that the driver was killed. That is no failure of the program.
pub fn explains(attempt: &Attempt, cluster: Option<&JobCluster>, end: &JobInfo) -> bool {
    was_killed(end) && is_head_down(attempt, cluster)
}

pub fn was_killed(end: &JobInfo) -> bool {
    end.status == JobStatus::Failed && end.exit_code.is_none_or(|code| code < 0)
}

/// `reply` is Ray's current answer about the job, or `None` if Ray cannot be reached. Ray is always asked first,
/// because the pod cache may be behind.
pub fn is_lost(pass: &mut Pass, job: &Job, seen: &Observed, reply: Option<&RayReply>) -> bool {
    let (attempt, cluster) = (seen.attempt, seen.cluster.as_ref());
    let is_unseen = job.stored.job_status == JobStatus::New && !matches!(reply, Some(RayReply::Job(_)));
    if job.starter == Starter::User && is_unseen && cluster.is_some() {
        // The user may yet submit to the next head.
        return false;
    }
    if reply.is_none() && is_between_owners(pass, attempt, cluster) {
        return false;
    }
    let Some(start) = &attempt.start else { return false };
    match (reply, cluster) {
        (Some(RayReply::NoJob { session }), _) => match &start.session {
            Some(authorised) => authorised != session,
            None => job.stored.job_status != JobStatus::New && is_head_down(attempt, cluster),
        },
        (Some(RayReply::Job(info)), Some(cluster)) => {
            info.status.is_terminal() || is_left_running(pass, job, cluster, info)
        }
        (_, Some(cluster)) if cluster.keeps_jobs(job) => cluster.object.meta.deleted.is_some(),
        (_, Some(cluster)) if is_node_lost(cluster) => deadline::is_silence_too_long(pass, job),
        _ => is_head_down(attempt, cluster) && !seen.head().is_some_and(|head| has_run_throughout(head, start)),
    }
}

/// The head that is on record may come from a cache that had yet to show a restart. The kubelet rounds times down.
fn has_run_throughout(head: RayPod, start: &Start) -> bool {
    let since = head.main.running_since.filter(|_| head.is_live() && head.main.exit.is_none());
    start.session.is_some()
        && start.head.as_ref().is_some_and(|mark| mark.uid == head.meta().uid)
        && since.is_some_and(|since| time::after(since, Duration::from_secs(1)) < start.time)
}

/// A silent node may come back with the driver still running, so it gets as long as a silent dashboard.
fn is_node_lost(cluster: &JobCluster) -> bool {
    let head = cluster.head.filter(RayPod::is_live);
    head.is_some_and(|head| head.trouble.as_ref().is_some_and(|it| it.kind == CauseKind::NodeLost))
}

/// With fault tolerance, Ray goes on listing a driver as running after it has died with the head.
fn is_left_running(pass: &mut Pass, job: &Job, cluster: &JobCluster, info: &JobInfo) -> bool {
    let (Some(head), Some(start)) = (cluster.head, &cluster.attempt.start) else { return false };
    let began = match info.start_time {
        // A user may have submitted to a head that was gone before the start could be recorded.
        Some(began) if job.starter == Starter::User => began,
        _ if !is_other_head(cluster.attempt, head) => return false,
        began => began.unwrap_or(start.time).max(start.time),
    };
    cluster.keeps_jobs(job)
        && info.status == JobStatus::Running
        && head.main.running_since.is_some_and(|since| since > began)
        && driver::host(pass, job, cluster, info)
            .is_some_and(|host| cluster.workers(pass).iter().all(|worker| !worker.is(&host) || worker.is_dead()))
}

fn describe(pass: &mut Pass, job: &Job, attempt: &Attempt, cluster: Option<&JobCluster>) -> Lost {
    let Some(cluster) = cluster.filter(|cluster| cluster.object.meta.deleted.is_none()) else {
        return Lost {
            message: format!("RayCluster {} was deleted", attempt.cluster),
            replaceable: true,
            ..Lost::default()
        };
    };
    let mut lost = Lost { replaceable: true, remembered: cluster.keeps_jobs(job), ..Lost::default() };
    let mark = attempt.head();
    let present = pass.pods_of(&attempt.cluster);
    let departed = pass.departed(&attempt.cluster).map(|(pod, _)| pod);
    let mut heads = present.into_iter().chain(departed).filter(|pod| pod.role == Role::Head);
    let head = heads.find(|head| mark.is_none_or(|mark| mark.uid == head.meta().uid));
    let name = head.map(|head| head.name()).or(mark.map(|mark| &*mark.pod)).unwrap_or(&cluster.status.head.pod_name);
    let recorded = || cluster.status.added.last_termination.clone().filter(|end| end.pod == name);
    lost.disruption = head.is_some_and(|head| head.disruption.is_some());
    lost.last_words = head.and_then(|head| head.end()).map(|end| end.output).unwrap_or_default();
    lost.message = match head.and_then(|head| head.termination(pass.now())).or_else(recorded) {
        _ if is_node_lost(cluster) => {
            (lost.disruption, lost.replaceable) = (true, false);
            let node = cluster.head.and_then(|head| head.pod().node.as_deref()).unwrap_or_default();
            format!("head pod {name} was lost (NodeLost: its node {node} has stopped reporting)")
        }
        _ if !is_head_down(attempt, Some(cluster)) => {
            lost.unexplained = true;
            format!("Ray was restarted in head pod {name}")
        }
        Some(end) => format!("head pod {name} was lost ({})", Cause::from(&end)),
        None => format!("head pod {name} was deleted"),
    };
    lost
}

/// For a driver that is lost: it starts again where that is allowed, and otherwise the attempt fails.
pub fn judge(pass: &mut Pass, job: &Job, seen: &Observed) -> Verdict {
    let (attempt, lost) = (seen.attempt, describe(pass, job, seen.attempt, seen.cluster.as_ref()));
    let noticed = job.stored.job_status_check_failure_start_time;
    if lost.unexplained && !noticed.is_some_and(|noticed| pass.elapsed(noticed, CAUSE_PATIENCE)) {
        return Verdict::Unreachable(Cause::new(CauseKind::HeadLost, lost.message));
    }
    let new_cluster = job.starter == Starter::Head || !lost.replaceable;
    let can_resubmit = match job.starter {
        Starter::Operator => !lost.remembered,
        // KubeRay gives such a cluster a new head only while it starts.
        Starter::Head => job.state() == DeploymentStatus::Initializing,
        Starter::User => false,
    };
    let has_budget = job.valid_spec().is_some_and(|spec| attempt.resubmissions < policy::resubmission_limit(spec));
    let may_resubmit = job.options.on_head_loss == OnHeadLoss::Resubmit;
    if can_resubmit && may_resubmit && has_budget && !(new_cluster && attempt.shared) {
        let loss = Loss { message: lost.message, time: pass.now(), new_cluster, disruption: false };
        let cause = if lost.disruption { CauseKind::Disrupted } else { CauseKind::HeadLost };
        return Verdict::Resubmit { loss, cause };
    }
    Verdict::Fail(Failure {
        kind: CauseKind::HeadLost,
        disruption: lost.disruption.then(|| lost.message.clone()),
        is_driver_lost: job.status.job_status != JobStatus::New && lost.replaceable,
        ..Failure::app(format!("{}\n{}", lost.message, lost.last_words).trim_end())
    })
}

/// While the driver runs, keeps what a later verdict will need.
pub fn watch(pass: &mut Pass, job: &Job, cluster: &JobCluster, info: &JobInfo) {
    let (Some(head), Some(start)) = (cluster.head, &cluster.attempt.start) else { return };
    // Without fault tolerance, Ray's having the job shows that the mark came from a cache that was behind.
    let mut is_drivers_head = start.head.as_ref() != Some(&HeadInstance::of(head)) && head.is_up();
    // The head that is on record may itself have inherited the job. The kubelet rounds its start down.
    let since = head.main.running_since.map(|since| time::after(since, Duration::from_secs(1)));
    let is_inherited = info.start_time.zip(since).is_some_and(|(began, since)| began < since);
    if cluster.keeps_jobs(job) && (is_other_head(cluster.attempt, head) || is_inherited) {
        // A new head watches old jobs only once a submission has reached it. It rejects this one as a duplicate.
        let body = json!({"entrypoint": "false", "submission_id": job.stored.job_id}).to_string();
        let session = start.session.as_ref().or_else(|| driver::session(pass, job, cluster).answer());
        let nudge = session.and_then(|session| driver::submit(pass, job, cluster, session, &body).answer());
        let has_survived = driver::host(pass, job, cluster, info)
            .is_some_and(|host| cluster.workers(pass).iter().any(|worker| worker.is(&host)));
        is_drivers_head &= has_survived && nudge.is_some();
    }
    if is_drivers_head {
        let start = Start { head: Some(HeadInstance::of(head)), ..start.clone() };
        return job.amend_attempt(pass, "note the driver's head", |attempt| attempt.start = Some(start));
    }
    disruption::note(pass, job, cluster);
}
