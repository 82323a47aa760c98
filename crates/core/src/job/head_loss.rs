//! Notices that the driver has gone with its head, names the cause, and decides whether it starts again.

use std::time::Duration;

use rayward_api::{DeploymentStatus, JobStatus, RayJobSpec, SubmissionMode};
use serde_json::json;

use super::ending::{self, Failure};
use super::record::{Attempt, DEFAULT_RESUBMISSIONS, HeadMark, Loss, Start};
use super::site::Site;
use super::{Job, disruption, driver};
use crate::member::Member;
use crate::options::OnHeadLoss;
use crate::pass::{Event, Milestone, Pass};
use crate::ray::{JobInfo, RayReply};
use crate::{Cause, Kind, Role, time};

pub const EVENT: &str = "HeadLost";
/// How long the kubelet gets to report why Ray was restarted.
const CAUSE_PATIENCE: Duration = Duration::from_secs(5);

pub struct Lost {
    message: String,
    /// Kubernetes took the head away; it did not fail.
    disruption: bool,
    /// Whether this cluster can be expected to get another head.
    replaceable: bool,
    /// Ray still lists the job, so its id cannot be submitted again.
    remembered: bool,
    /// Ray shows the loss, and the pod does not yet.
    unexplained: bool,
}

impl Site<'_> {
    /// Whether Ray's job records, and perhaps the driver, outlive the head.
    pub fn keeps_jobs(&self, attempt: &Attempt) -> bool {
        attempt.mode != SubmissionMode::Sidecar && self.is_fault_tolerant
    }
}

/// Whether the head that the driver started on has stopped, or is being stopped.
fn is_head_down(attempt: &Attempt, site: Option<&Site>) -> bool {
    let Some(head) = site.and_then(|site| site.head) else { return true };
    !head.is_live() || head.main.exit.is_some() || is_other_head(attempt, head)
}

fn is_other_head(attempt: &Attempt, head: Member) -> bool {
    attempt.head().is_some_and(|mark| *mark != HeadMark::of(head))
}

/// A head that is shutting down may live to report that the driver was killed. That is no failure of the program.
pub fn explains(attempt: &Attempt, site: Option<&Site>, end: &JobInfo) -> bool {
    end.status == JobStatus::Failed && end.exit_code.is_none_or(|code| code < 0) && is_head_down(attempt, site)
}

/// `reply` is Ray's current answer about the job, or `None` if Ray cannot be reached. Pods alone never prove a loss,
/// since the cache may be behind.
pub fn detect(
    pass: &mut Pass,
    job: &Job,
    attempt: &Attempt,
    site: Option<&Site>,
    reply: Option<&RayReply>,
) -> Option<Lost> {
    let is_unseen = job.stored.job_status == JobStatus::New && !matches!(reply, Some(RayReply::Job(_)));
    if attempt.mode == SubmissionMode::Interactive && is_unseen && site.is_some() {
        // The user may yet submit to the next head.
        return None;
    }
    if reply.is_none() && is_between_owners(pass, attempt, site) {
        return None;
    }
    let start = attempt.start.as_ref()?;
    let is_lost = match (reply, site) {
        (Some(RayReply::NoJob { session }), _) => match &start.session {
            Some(authorised) => authorised != session,
            None => job.stored.job_status != JobStatus::New && is_head_down(attempt, site),
        },
        (Some(RayReply::Job(info)), Some(site)) => {
            info.status.is_terminal() || is_left_running(pass, job, attempt, site, info)
        }
        (_, Some(site)) if site.keeps_jobs(attempt) => site.object.meta.deleted.is_some(),
        (_, Some(site)) if is_node_lost(site) => ending::is_silence_too_long(pass, job),
        _ => is_head_down(attempt, site),
    };
    is_lost.then(|| describe(pass, attempt, site))
}

/// A shared cluster may be deleted with `--cascade=orphan`, and made again. Its head, and the driver, run on.
pub fn is_between_owners(pass: &mut Pass, attempt: &Attempt, site: Option<&Site>) -> bool {
    let has_head = site.is_some_and(|site| site.head.is_some() && site.object.meta.deleted.is_none());
    if has_head || !attempt.shared {
        return false;
    }
    // A start that was recorded during that time has no head on record.
    let is_its = |pod: Member| attempt.head().map_or(pod.role == Role::Head, |mark| *mark == HeadMark::of(pod));
    let pods = Member::all(pass.children_of(Kind::Pod, Kind::RayCluster, &attempt.cluster));
    pods.into_iter().any(|pod| pod.is_live() && pod.main.exit.is_none() && is_its(pod))
}

/// A silent node may come back with the driver still running, so it gets as long as a silent dashboard.
fn is_node_lost(site: &Site) -> bool {
    site.head.is_some_and(|head| head.is_live() && head.trouble.as_ref().is_some_and(|it| it.reason == "NodeLost"))
}

/// With fault tolerance, Ray goes on listing a driver as running after it has died with the head.
fn is_left_running(pass: &mut Pass, job: &Job, attempt: &Attempt, site: &Site, info: &JobInfo) -> bool {
    let (Some(head), Some(start)) = (site.head, &attempt.start) else { return false };
    let began = match info.start_time {
        // A user may have submitted to a head that was gone before the start could be recorded.
        Some(began) if attempt.mode == SubmissionMode::Interactive => began,
        _ if !is_other_head(attempt, head) => return false,
        began => began.unwrap_or(start.time).max(start.time),
    };
    site.keeps_jobs(attempt)
        && info.status == JobStatus::Running
        && head.main.running_since.is_some_and(|since| since > began)
        && driver::host(pass, job, site, info)
            .is_some_and(|host| site.workers(pass).iter().all(|worker| !worker.is(&host) || worker.is_dead()))
}

pub fn describe(pass: &mut Pass, attempt: &Attempt, site: Option<&Site>) -> Lost {
    let remembered = site.is_some_and(|site| site.keeps_jobs(attempt) && site.object.meta.deleted.is_none());
    let mut lost =
        Lost { message: String::new(), disruption: false, replaceable: true, remembered, unexplained: false };
    let Some(site) = site.filter(|site| site.object.meta.deleted.is_none()) else {
        return Lost { message: format!("RayCluster {} was deleted", attempt.cluster), ..lost };
    };
    let mark = attempt.head();
    let present = Member::all(pass.children_of(Kind::Pod, Kind::RayCluster, &attempt.cluster));
    let departed = Member::all(pass.departed(&attempt.cluster).iter().map(|gone| &gone.pod));
    let mut heads = present.into_iter().chain(departed).filter(|pod| pod.role == Role::Head);
    let head = heads.find(|head| mark.is_none_or(|mark| mark.uid == head.meta().uid));
    let name = head.map(|head| head.name()).or(mark.map(|mark| &*mark.pod)).unwrap_or(&site.status.head.pod_name);
    let recorded = || site.status.added.last_termination.clone().filter(|end| end.pod == name);
    lost.disruption = head.is_some_and(|head| head.disruption.is_some());
    lost.message = match head.and_then(|head| head.termination(pass.now())).or_else(recorded) {
        _ if is_node_lost(site) => {
            (lost.disruption, lost.replaceable) = (true, false);
            format!("head pod {name} was lost (NodeLost: its node has stopped reporting)")
        }
        _ if !is_head_down(attempt, Some(site)) => {
            lost.unexplained = true;
            format!("Ray was restarted in head pod {name}")
        }
        Some(end) => format!("head pod {name} was lost ({})", Cause::new(end.reason, end.message)),
        None => format!("head pod {name} was deleted"),
    };
    lost
}

/// Records another start where one is allowed, and otherwise fails the attempt.
pub fn decide(pass: &mut Pass, job: &mut Job, attempt: &Attempt, lost: Lost) {
    let noticed = job.stored.job_status_check_failure_start_time;
    if lost.unexplained && !noticed.is_some_and(|noticed| pass.elapsed(noticed, CAUSE_PATIENCE)) {
        return job.report_unreachable(pass, Cause::new(EVENT, lost.message));
    }
    let new_cluster = attempt.mode == SubmissionMode::Sidecar || !lost.replaceable;
    // KubeRay gives a sidecar's cluster a new head only while it starts.
    let resubmits = match attempt.mode {
        SubmissionMode::K8sJob | SubmissionMode::Http => !lost.remembered,
        SubmissionMode::Sidecar => job.stored.job_deployment_status == DeploymentStatus::Initializing,
        SubmissionMode::Interactive => false,
    };
    let limit = |spec: &RayJobSpec| {
        spec.submitter_config.as_ref().and_then(|it| it.backoff_limit).unwrap_or(DEFAULT_RESUBMISSIONS)
    };
    let has_budget = job.valid_spec().is_some_and(|spec| attempt.resubmissions < limit(spec));
    if resubmits && has_budget && job.options.on_head_loss == OnHeadLoss::Resubmit && !(new_cluster && attempt.shared) {
        let why = format!("{}; the driver will start again", lost.message);
        let loss = Loss { message: lost.message, time: pass.now(), new_cluster, disruption: false };
        let cause = if lost.disruption { "Disrupted" } else { EVENT };
        pass.note_milestone(Milestone::Restarted(disruption::setback(pass, job, attempt, cause)));
        return job.amend_attempt(pass, why, |attempt| {
            attempt.resubmissions += 1;
            attempt.loss = Some(loss);
        });
    }
    job.events.push(Event::warning(EVENT, &lost.message));
    if job.status.job_status != JobStatus::New && lost.replaceable {
        job.status.job_status = JobStatus::Failed;
    }
    let disruption = lost.disruption.then(|| lost.message.clone());
    ending::fail(pass, job, attempt, None, Failure { disruption, outcome: EVENT, ..Failure::app(lost.message) });
}

/// While the driver runs, keeps what a later verdict will need.
pub fn watch(pass: &mut Pass, job: &Job, attempt: &Attempt, site: &Site, info: &JobInfo) {
    let (Some(head), Some(start)) = (site.head, &attempt.start) else { return };
    // Without fault tolerance, Ray's having the job shows that the mark came from a cache that was behind.
    let mut is_drivers_head = start.head.as_ref() != Some(&HeadMark::of(head)) && head.is_up();
    // The head that is on record may itself have inherited the job. The kubelet rounds its start down.
    let since = head.main.running_since.map(|since| time::after(since, Duration::from_secs(1)));
    let is_inherited = info.start_time.zip(since).is_some_and(|(began, since)| began < since);
    if site.keeps_jobs(attempt) && (is_other_head(attempt, head) || is_inherited) {
        // A new head watches old jobs only once a submission has reached it. It rejects this one as a duplicate.
        let body = json!({"entrypoint": "false", "submission_id": job.stored.job_id}).to_string();
        let session = start.session.as_ref().or_else(|| driver::session(pass, job, site).answer());
        let nudge = session.and_then(|session| driver::submit(pass, job, site, session, &body).answer());
        let has_survived = driver::host(pass, job, site, info)
            .is_some_and(|host| site.workers(pass).iter().any(|worker| worker.is(&host)));
        is_drivers_head &= has_survived && nudge.is_some();
    }
    if is_drivers_head {
        let start = Start { head: Some(HeadMark::of(head)), ..start.clone() };
        return job.amend_attempt(pass, "note the driver's head", |attempt| attempt.start = Some(start));
    }
    disruption::note(pass, job, attempt, site);
}
