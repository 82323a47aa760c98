//! What the planner asks Ray about the driver.

use std::hash::Hash;
use std::time::Duration;

use rayward_api::JobStatus;

use super::submitter::may_hide_value;
use super::{Attempt, Job, JobCluster, deadline};
use crate::dashboard::{Dashboard, Unreached};
use crate::ray::{Host, JobInfo, RayCall, RayReply, exit_code_in};
use crate::{Cause, Pass, exception, report, text, time};

pub const SESSION: &str = "session";
pub const SUBMIT: &str = "submit";
pub const POLL: Duration = Duration::from_secs(1);
/// A dashboard that is only a moment late is caught quickly.
const SESSION_POLL: Duration = Duration::from_millis(500);
pub const CALL_RETRY: Duration = Duration::from_secs(2);
const LOG_TAIL_BYTES: usize = 4096;
/// How far back in the log a failed driver's exception is looked for.
const SEARCHED_BYTES: usize = 128 << 10;

pub enum Reply<T> {
    Answered(T),
    Unreachable(Cause),
    /// The answer will cause a pass.
    Pending,
}

pub type Answer<'a> = Reply<&'a RayReply>;

/// What has happened that an answer about the job must be newer than. Ray is asked again whenever this changes.
#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub struct NewerThan {
    pub deadline: bool,
    pub suspension: bool,
    pub submission: bool,
    pub submitter_end: bool,
    pub head_end: bool,
    pub decision_to_stop: bool,
}

impl<T: Copy> Reply<T> {
    pub fn answer(&self) -> Option<T> {
        if let Self::Answered(answer) = self { Some(*answer) } else { None }
    }
}

/// Each start has its own topic, so that no answer about an earlier one is taken for it.
pub fn topic(name: &str, attempt: &Attempt) -> String {
    format!("{name} {}", attempt.start.as_ref().map_or(0, |start| start.number))
}

/// See [`Pass::ask_ray`].
pub fn ask<'a>(
    pass: &mut Pass<'a>,
    job: &Job,
    cluster: &JobCluster,
    (topic, call): (&str, RayCall),
    newer_than: impl Hash,
    every: Option<Duration>,
) -> Answer<'a> {
    let dashboard = match Dashboard::of(pass, cluster.config(pass, job), cluster.head) {
        Ok(dashboard) => dashboard,
        Err(Unreached::Pending) => return Reply::Pending,
        Err(Unreached::Because(_)) if deadline::is_silence_too_long(pass, job) && cluster.may_have_address(pass) => {
            return Reply::Pending;
        }
        Err(Unreached::Because(cause)) => {
            // Only the cluster knows why it has no head.
            let obstacle =
                cluster.obstacle().filter(|it| cluster.head.is_none_or(|head| head.is_dead()) && !it.is_starting());
            return Reply::Unreachable(obstacle.unwrap_or(cause));
        }
    };
    match dashboard.ask(pass, topic, call, newer_than, every) {
        None => Reply::Pending,
        Some(Ok(reply)) => Reply::Answered(reply),
        Some(Err(error)) => {
            let head = cluster.head.filter(|head| head.trouble.is_some() || head.disruption.is_some());
            let trouble = head.map(|head| format!(" ({})", head.explain(pass).message)).unwrap_or_default();
            Reply::Unreachable(dashboard.explain(error).reword(|message| format!("{message}{trouble}")))
        }
    }
}

/// As [`ask`], for a call whose failure can end the job. That verdict needs an answer from after Ray's time is up.
fn ask_until_silent<'a>(
    pass: &mut Pass<'a>,
    job: &Job,
    cluster: &JobCluster,
    question: (&str, RayCall),
    newer_than: NewerThan,
    every: Option<Duration>,
) -> Answer<'a> {
    let time_out = deadline::is_silence_too_long(pass, job);
    ask(pass, job, cluster, question, (newer_than, time_out), every)
}

pub fn session<'a>(pass: &mut Pass<'a>, job: &Job, cluster: &JobCluster) -> Reply<&'a String> {
    match ask_until_silent(pass, job, cluster, (SESSION, RayCall::Session), NewerThan::default(), Some(SESSION_POLL)) {
        Reply::Answered(RayReply::Session(session)) => Reply::Answered(session),
        Reply::Unreachable(cause) => Reply::Unreachable(cause),
        Reply::Answered(_) | Reply::Pending => Reply::Pending,
    }
}

/// Polls the job. The reply is [`RayReply::Job`] or [`RayReply::NoJob`].
pub fn look<'a>(pass: &mut Pass<'a>, job: &Job, cluster: &JobCluster, newer_than: NewerThan) -> Answer<'a> {
    let call = RayCall::Job { id: job.stored.job_id.clone() };
    ask_until_silent(pass, job, cluster, (&topic("job", cluster.attempt), call), newer_than, Some(POLL))
}

pub fn is_looking(pass: &Pass, attempt: &Attempt) -> bool {
    pass.is_asking(&topic("job", attempt))
}

/// Returns whether an answer is still to come.
pub fn stop_looking(pass: &mut Pass, attempt: &Attempt) -> bool {
    pass.postpone(&topic("job", attempt));
    is_looking(pass, attempt)
}

/// Ray's report that the driver has ended, even if the head that gave it is gone by now.
pub fn reported_end<'a>(pass: &mut Pass<'a>, attempt: &Attempt) -> Option<&'a JobInfo> {
    match pass.recall_ray(&topic("job", attempt))? {
        Ok(RayReply::Job(info)) if info.status.is_terminal() => Some(info),
        _ => None,
    }
}

/// Where the driver runs, or `None` until that is known.
pub fn host(pass: &mut Pass, job: &Job, cluster: &JobCluster, info: &JobInfo) -> Option<Host> {
    const TOPIC: &str = "driver's pod";
    let address = info.driver_ip.map(Host::Address);
    let Some(node) = info.driver_node.clone() else { return address };
    let every = (!matches!(pass.recall_ray(TOPIC), Some(Ok(_)))).then_some(CALL_RETRY);
    match ask(pass, job, cluster, (TOPIC, RayCall::PodOf { node }), (), every).answer()? {
        RayReply::Text(pod) if !pod.is_empty() => Some(Host::Pod(pod.clone())),
        _ => address,
    }
}

/// Posts the job to the head of `session`. It is repeated until the planner stops asking; Ray takes an id only once.
pub fn submit<'a>(pass: &mut Pass<'a>, job: &Job, cluster: &JobCluster, session: &str, body: &str) -> Answer<'a> {
    let call = RayCall::Submit { session: session.to_owned(), body: body.into() };
    let every = (!matches!(pass.recall_ray(SUBMIT), Some(Ok(_)))).then_some(CALL_RETRY);
    ask_until_silent(pass, job, cluster, (SUBMIT, call), NewerThan::default(), every)
}

/// The end of the driver's log, or `None` until Ray has answered. It is empty if it cannot be had.
pub fn log_tail(pass: &mut Pass, job: &Job, cluster: Option<&JobCluster>) -> Option<String> {
    let log = read_log(pass, job, cluster, "log", LOG_TAIL_BYTES)?;
    Some(text::tail(&without_entrypoint(job, log), job.options.log_tail_lines, LOG_TAIL_BYTES).to_owned())
}

/// The exception that ended the driver, if its log shows one. The outer `None` holds until Ray has answered.
pub fn exception(pass: &mut Pass, job: &Job, cluster: Option<&JobCluster>) -> Option<Option<String>> {
    let Some(exit_code) = exit_code_in(&job.status.message).filter(|_| job.options.log_tail_lines > 0) else {
        return Some(None);
    };
    let end = read_log(pass, job, cluster, "log", LOG_TAIL_BYTES)?;
    // The cut falls between two characters.
    let is_cut = end.len() + size_of::<char>() > LOG_TAIL_BYTES;
    let more = if is_cut { read_log(pass, job, cluster, "more log", SEARCHED_BYTES)? } else { "" };
    let quoted = exception::split_output(&job.status.message).1;
    let log = [more, end].into_iter().find(|log| !log.is_empty()).unwrap_or(quoted);
    Some(exception::that_ended(&without_entrypoint(job, log), exit_code))
}

fn read_log<'a>(
    pass: &mut Pass<'a>,
    job: &Job,
    cluster: Option<&JobCluster>,
    name: &str,
    bytes: usize,
) -> Option<&'a str> {
    let is_wanted = job.options.log_tail_lines > 0 && job.status.job_status != JobStatus::New;
    let Some(cluster) = cluster.filter(|_| is_wanted) else { return Some("") };
    let call = RayCall::LogTail { id: job.stored.job_id.clone(), bytes };
    match ask(pass, job, cluster, (&topic(name, cluster.attempt), call), (), None) {
        Reply::Answered(RayReply::Text(log)) => Some(log),
        Reply::Pending => None,
        _ => Some(""),
    }
}

/// Ray begins the log with the entrypoint, in which a submitter may have put the value of a Secret.
fn without_entrypoint(job: &Job, log: &str) -> String {
    let Some(spec) = job.spec.filter(|spec| may_hide_value(spec)) else { return log.to_owned() };
    let mut lines: Vec<&str> = log.split_inclusive('\n').collect();
    if let Some(at) = lines.iter().position(|line| line.starts_with("Running entrypoint for job")) {
        lines.drain(at..lines.len().min(at + spec.entrypoint.trim().lines().count()));
    }
    lines.concat()
}

/// Takes what Ray says into the status.
pub fn copy_to_status(pass: &Pass, job: &mut Job, info: &JobInfo) {
    job.clear_obstacles();
    job.status.job_status = info.status;
    job.status.message = text::head(&without_entrypoint(job, &info.message), report::MESSAGE_LIMIT);
    job.status.ray_job_info.start_time = info.start_time.map(time::whole_seconds);
    if info.status.is_terminal() && job.status.ray_job_info.end_time.is_none() {
        // Waits are counted from it, so it is never absent or in the future.
        job.status.ray_job_info.end_time = Some(info.end_time.map_or(pass.now(), time::whole_seconds).min(pass.now()));
    }
}
