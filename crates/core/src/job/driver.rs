//! What the planner asks Ray about the driver.

use std::time::Duration;

use rayward_api::JobStatus;

use super::record::Attempt;
use super::site::Site;
use super::submitter::{Submitter, has_own_command};
use super::{Job, head_loss};
use crate::dashboard::{Dashboard, Unreached};
use crate::member::STARTING;
use crate::pass::Pass;
use crate::ray::{Host, JobInfo, RayCall, RayError, RayReply};
use crate::{Cause, text, time};

pub const SUBMIT: &str = "submit";
/// How long after the end a submission that got no answer may still land.
pub const LATE_SUBMISSION: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_secs(1);
/// A dashboard that is only a moment late is caught quickly.
const SESSION_POLL: Duration = Duration::from_millis(500);
const CALL_RETRY: Duration = Duration::from_secs(2);
/// For a job that has ended, whose dashboard may never come back.
const SLOW_POLL: Duration = Duration::from_secs(5);
const LOG_TAIL_BYTES: usize = 4096;

pub enum Reachability<T> {
    Answered(T),
    Unreachable(Cause),
    /// The answer will cause a pass.
    Pending,
}

impl<T> Reachability<T> {
    pub fn answer(self) -> Option<T> {
        if let Self::Answered(answer) = self { Some(answer) } else { None }
    }
}

/// Each start has its own topic, so that no answer about an earlier one is taken for it.
fn topic(name: &str, attempt: &Attempt) -> String {
    format!("{name} {}", attempt.start.as_ref().map_or(0, |start| start.number))
}

fn ask<'a>(
    pass: &mut Pass<'a>,
    job: &Job,
    site: &Site,
    question: impl FnOnce(&mut Pass<'a>, &Dashboard) -> Option<&'a Result<RayReply, RayError>>,
) -> Reachability<&'a RayReply> {
    let dashboard = match site.dashboard(pass, job) {
        Ok(dashboard) => dashboard,
        Err(Unreached::Pending) => return Reachability::Pending,
        Err(Unreached::Because(_)) if super::ending::is_silence_too_long(pass, job) && site.may_have_address(pass) => {
            return Reachability::Pending;
        }
        Err(Unreached::Because(cause)) => {
            // Only the cluster knows why it has no head.
            let obstacle =
                site.obstacle().filter(|it| site.head.is_none_or(|head| head.is_dead()) && it.reason != STARTING);
            return Reachability::Unreachable(obstacle.unwrap_or(cause));
        }
    };
    match question(pass, &dashboard) {
        None => Reachability::Pending,
        Some(Ok(reply)) => Reachability::Answered(reply),
        Some(Err(error)) => {
            let head = site.head.filter(|head| head.trouble.is_some() || head.disruption.is_some());
            let trouble = head.map(|head| format!(" ({})", head.explain(pass).message)).unwrap_or_default();
            let Cause { reason, message } = dashboard.explain(error);
            Reachability::Unreachable(Cause::new(reason, message + &trouble))
        }
    }
}

/// A verdict that Ray is lost needs an answer from after its time is up.
fn silence_occasion(pass: &mut Pass, job: &Job) -> u64 {
    u64::from(super::ending::is_silence_too_long(pass, job)) << 32
}

pub fn session<'a>(pass: &mut Pass<'a>, job: &Job, site: &Site) -> Reachability<&'a String> {
    let occasion = silence_occasion(pass, job);
    match ask(pass, job, site, |pass, ray| ray.ask(pass, "session", RayCall::Session, occasion, Some(SESSION_POLL))) {
        Reachability::Answered(RayReply::Session(session)) => Reachability::Answered(session),
        Reachability::Unreachable(cause) => Reachability::Unreachable(cause),
        Reachability::Answered(_) | Reachability::Pending => Reachability::Pending,
    }
}

/// Polls the job. The reply is [`RayReply::Job`] or [`RayReply::NoJob`], and newer than any change of `occasion`.
pub fn look<'a>(
    pass: &mut Pass<'a>,
    job: &Job,
    attempt: &Attempt,
    site: &Site,
    occasion: u64,
) -> Reachability<&'a RayReply> {
    let occasion = occasion | silence_occasion(pass, job);
    let call = RayCall::Job { id: job.stored.job_id.clone() };
    ask(pass, job, site, |pass, ray| ray.ask(pass, &topic("job", attempt), call, occasion, Some(POLL)))
}

pub fn is_looking(pass: &Pass, attempt: &Attempt) -> bool {
    pass.is_asking(&topic("job", attempt))
}

/// Ray's report that the driver has ended, even if the head that gave it is gone by now.
pub fn reported_end<'a>(pass: &mut Pass<'a>, attempt: &Attempt) -> Option<&'a JobInfo> {
    match pass.recall_ray(&topic("job", attempt))? {
        Ok(RayReply::Job(info)) if info.status.is_terminal() => Some(info),
        _ => None,
    }
}

/// Where the driver runs, or `None` until that is known.
pub fn host(pass: &mut Pass, job: &Job, site: &Site, info: &JobInfo) -> Option<Host> {
    const TOPIC: &str = "driver's pod";
    let address = info.driver_ip.map(Host::Address);
    let Some(node) = info.driver_node.clone() else { return address };
    let every = (!matches!(pass.recall_ray(TOPIC), Some(Ok(_)))).then_some(CALL_RETRY);
    match ask(pass, job, site, |pass, ray| ray.ask(pass, TOPIC, RayCall::PodOf { node }, 0, every)).answer()? {
        RayReply::Text(pod) if !pod.is_empty() => Some(Host::Pod(pod.clone())),
        _ => address,
    }
}

/// Posts the job to the head of `session`. It is repeated until the planner stops asking; Ray takes an id only once.
pub fn submit<'a>(
    pass: &mut Pass<'a>,
    job: &Job,
    site: &Site,
    session: &str,
    body: &str,
) -> Reachability<&'a RayReply> {
    let call = RayCall::Submit { session: session.to_owned(), body: body.into() };
    let every = (!matches!(pass.recall_ray(SUBMIT), Some(Ok(_)))).then_some(CALL_RETRY);
    let occasion = silence_occasion(pass, job);
    ask(pass, job, site, |pass, ray| ray.ask(pass, SUBMIT, call, occasion, every))
}

/// The end of the driver's log, or `None` until Ray has answered. It is empty if it cannot be had.
pub fn log_tail(pass: &mut Pass, job: &Job, attempt: &Attempt, site: Option<&Site>) -> Option<String> {
    let lines = job.options.log_tail_lines;
    let Some(site) = site.filter(|_| lines > 0 && job.status.job_status != JobStatus::New) else {
        return Some(String::new());
    };
    let call = RayCall::LogTail { id: job.stored.job_id.clone(), bytes: LOG_TAIL_BYTES };
    match ask(pass, job, site, |pass, ray| ray.ask(pass, &topic("log", attempt), call, 0, None)) {
        Reachability::Answered(RayReply::Text(log)) => {
            Some(text::tail(&without_entrypoint(job, log), lines, LOG_TAIL_BYTES).to_owned())
        }
        Reachability::Pending => None,
        _ => Some(String::new()),
    }
}

/// Ray begins the log with the entrypoint, in which a submitter may have put the value of a Secret.
pub fn without_entrypoint(job: &Job, log: &str) -> String {
    let entrypoint = job.spec.filter(|spec| spec.submitter_pod_template.is_some()).map_or("", |spec| &spec.entrypoint);
    if !entrypoint.contains('$') {
        return log.to_owned();
    }
    let mut lines: Vec<&str> = log.split_inclusive('\n').collect();
    if let Some(at) = lines.iter().position(|line| line.starts_with("Running entrypoint for job")) {
        lines.drain(at..lines.len().min(at + entrypoint.trim().lines().count()));
    }
    lines.concat()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopping {
    /// No driver runs, and none can start.
    Done,
    /// Ray has yet to answer.
    Asking,
    /// Ray has been told, or a submitter has yet to go.
    Waiting,
    Unreachable,
}

/// Stops the driver, and whatever could still start it. While `watch` holds, a driver that is absent is looked for
/// again, since a submission that timed out can still land.
pub fn stop(pass: &mut Pass, job: &Job, attempt: &Attempt, watch: bool) -> Stopping {
    let unseen = job.stored.job_status == JobStatus::New;
    let submitter = Submitter::observe(pass);
    // A user's own command submits again when it is retried, on whichever head there is.
    let may_submit = unseen || !(submitter.is_ours() || job.has_driver_ended());
    let may_start = may_submit && (submitter.withdraw(pass) | pass.is_asking(SUBMIT));
    let id = job.stored.job_id.clone();
    let site = Site::find(pass, attempt).filter(|site| site.head.is_some() || site.keeps_jobs(attempt));
    if id.is_empty() || job.has_driver_ended() {
        return Stopping::Done;
    }
    let Some(site) = site else {
        return if head_loss::is_between_owners(pass, attempt, None) { Stopping::Unreachable } else { Stopping::Done };
    };
    let every = match pass.recall_ray(&topic("job", attempt)) {
        Some(Ok(RayReply::Job(info))) if is_ours_and_running(job, info) => Some(POLL),
        Some(Ok(RayReply::NoJob { .. })) if may_start || (unseen && watch) => Some(POLL),
        Some(Ok(_)) => None,
        Some(Err(_)) | None => Some(if watch { POLL } else { SLOW_POLL }),
    };
    let every = every.filter(|_| !matches!(pass.recall_ray("stop"), Some(Ok(RayReply::Session(_)))));
    let (call, occasion) = (RayCall::Job { id: id.clone() }, u64::MAX - u64::from(may_start));
    match ask(pass, job, &site, |pass, ray| ray.ask(pass, &topic("job", attempt), call, occasion, every)) {
        Reachability::Answered(RayReply::Job(info)) if is_ours_and_running(job, info) => {}
        Reachability::Answered(_) if may_start => return Stopping::Waiting,
        Reachability::Answered(_) => return Stopping::Done,
        Reachability::Unreachable(_) => return Stopping::Unreachable,
        Reachability::Pending => return Stopping::Asking,
    }
    // On a shared cluster, a job of this id on a later head is somebody else's, unless a user's command put it there.
    let session = attempt
        .start
        .as_ref()
        .and_then(|start| start.session.clone())
        .filter(|_| attempt.shared && !job.spec.is_some_and(has_own_command));
    let call = RayCall::Stop { id, session };
    match ask(pass, job, &site, |pass, ray| ray.ask(pass, "stop", call, 0, every.map(|_| CALL_RETRY))) {
        Reachability::Answered(RayReply::Session(_)) => Stopping::Done,
        Reachability::Answered(_) => Stopping::Waiting,
        Reachability::Unreachable(_) => Stopping::Unreachable,
        Reachability::Pending => Stopping::Asking,
    }
}

/// A job that was submitted well after this one's end only shares its id.
fn is_ours_and_running(job: &Job, info: &JobInfo) -> bool {
    let too_late = job
        .stored
        .end_time
        .zip(info.start_time)
        .is_some_and(|(end, start)| time::between(end, start) > LATE_SUBMISSION);
    !info.status.is_terminal() && !too_late
}

pub fn warn_not_stopped(pass: &mut Pass, job: &Job, attempt: &Attempt) {
    let note = format!("job {} may still be running on RayCluster {}", job.stored.job_id, attempt.cluster);
    pass.warn("DriverNotStopped", note);
}
