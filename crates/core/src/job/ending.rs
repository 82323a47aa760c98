//! How an attempt ends, and whether another follows.

use std::time::Duration;

use rayward_api::{DeploymentStatus, JobStatus, SubmissionMode};

use super::driver::{self, Reachability};
use super::record::Attempt;
use super::site::Site;
use super::submitter::Submitter;
use super::{Job, disruption, head_loss};
use crate::Cause;
use crate::pass::{Milestone, Pass, Setback};
use crate::ray::{JobInfo, exit_code_in};
use crate::time::{self, Timestamp};

/// How long a restarted operator tries Ray itself before it trusts a timer that ran while it was away.
pub const SECOND_OPINION: Duration = Duration::from_secs(15);
const CLUSTER_PATIENCE: Duration = Duration::from_secs(30);
const READY_ON_SHOW: Duration = Duration::from_secs(4);

pub struct Failure {
    /// One of KubeRay's values for `status.reason`.
    pub reason: &'static str,
    /// For the history, which is free to say more.
    pub outcome: &'static str,
    pub message: String,
    pub retryable: bool,
    pub exit_code: Option<i32>,
    /// What Kubernetes did to cause it.
    pub disruption: Option<String>,
}

impl Failure {
    fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, outcome: reason, message: message.into(), retryable: true, exit_code: None, disruption: None }
    }

    pub fn app(message: impl Into<String>) -> Self {
        Self::new("AppFailed", message)
    }

    pub fn submission(message: impl Into<String>) -> Self {
        Self::new("SubmissionFailed", message)
    }
}

pub fn missed_deadline(pass: &mut Pass, job: &Job, before_running: bool) -> Option<Failure> {
    let (terms, start) = (job.terms(), job.stored.start_time?);
    let mut missed = |limit: Option<i32>| limit.filter(|limit| pass.elapsed(start, time::seconds(*limit)));
    // What held the job up is the most useful part of the message, and is gone with the cluster.
    let waiting =
        Some(&job.status.message).filter(|message| !message.is_empty() && job.stored.job_status == JobStatus::New);
    let waiting = waiting.map(|message| format!(" ({message})")).unwrap_or_default();
    if let Some(limit) = missed(terms.active_deadline) {
        let message = format!("the job did not finish within activeDeadlineSeconds, {limit}s{waiting}");
        return Some(Failure { retryable: false, ..Failure::new("DeadlineExceeded", message) });
    }
    let limit = missed(terms.pre_running_deadline.filter(|_| before_running))?;
    let message = format!("the job was not running within preRunningDeadlineSeconds, {limit}s{waiting}");
    Some(Failure::new("PreRunningDeadlineExceeded", message))
}

pub fn has_waited_too_long(pass: &mut Pass, since: Timestamp) -> bool {
    let limit = pass.config.status_check_timeout;
    pass.elapsed(since, limit) && pass.has_watched_for(limit.min(SECOND_OPINION))
}

/// A reply may be missing from the status: a newer question overtook it, or the write was lost.
fn silent_since(pass: &Pass, job: &Job) -> Option<Timestamp> {
    let noticed = job.stored.job_status_check_failure_start_time?;
    Some(pass.last_reply_before_failure().map_or(noticed, |reply| noticed.max(time::whole_seconds(reply))))
}

pub fn is_silence_too_long(pass: &mut Pass, job: &Job) -> bool {
    silent_since(pass, job).is_some_and(|since| has_waited_too_long(pass, since))
}

/// Ray cannot be reached. The job goes on, for a while.
pub fn endure_silence(pass: &mut Pass, job: &mut Job, attempt: &Attempt, cause: Cause) {
    if !is_silence_too_long(pass, job) {
        // The stored time moves only once it has run out. Otherwise a poll that fails now and then would keep a
        // submission that always fails from timing out.
        if job.stored.job_status_check_failure_start_time.is_some_and(|noticed| has_waited_too_long(pass, noticed)) {
            job.status.job_status_check_failure_start_time = silent_since(pass, job);
        }
        return job.report_unreachable(pass, cause);
    }
    let message = format!("Ray was unreachable for {}s: {}", pass.config.status_check_timeout.as_secs(), cause.message);
    fail(
        pass,
        job,
        attempt,
        None,
        Failure { retryable: false, ..Failure::new("JobStatusCheckTimeoutExceeded", message) },
    );
}

pub fn suspend(pass: &Pass, job: &mut Job) {
    job.close_history(pass.now(), "Suspended", "", None, String::new());
    job.enter(DeploymentStatus::Suspending, "", "");
}

/// The driver has ended. Its result is stored at once. The job ends when the log is safe, since clean-up may follow
/// in the same second.
pub fn conclude(
    pass: &mut Pass,
    job: &mut Job,
    attempt: &Attempt,
    site: Option<&Site>,
    submitter: &Submitter,
    end: Option<&JobInfo>,
) {
    match (end, site) {
        (Some(end), _) => job.copy_from_ray(pass, end),
        // The operator has restarted since the result was stored, and the exit code is not in it.
        (None, Some(site)) if matches!(driver::look(pass, job, attempt, site, 0), Reachability::Pending) => return,
        (None, _) => {}
    }
    let ended = *job.status.ray_job_info.end_time.get_or_insert(pass.now());
    let failed = job.status.job_status == JobStatus::Failed;
    let log = driver::log_tail(pass, job, attempt, site);
    if !job.wants_suspension()
        && (submitter.is_flushing(pass, ended, failed) || outran_cluster(pass, attempt, site, ended))
    {
        return;
    }
    let Some(log) = log else { return };
    let message = job.status.message.clone();
    let exit_code = end.map_or_else(|| exit_code_in(&message), |end| end.exit_code);
    if failed {
        let retryable = exit_code.is_none_or(|code| !job.options.no_retry_exit_codes.contains(&code));
        let disruption = disruption::behind_failure(pass, attempt, site, ended).filter(|_| retryable);
        if disruption.is_some() && disruption::has_budget(job, attempt) {
            job.close_history(ended, "Disrupted", &message, exit_code, log);
            if job.has_unsaved_history() {
                return;
            }
        }
        return fail(pass, job, attempt, site, Failure { retryable, exit_code, disruption, ..Failure::app(message) });
    }
    let succeeded = job.status.job_status == JobStatus::Succeeded;
    job.status.succeeded = job.status.succeeded.saturating_add(succeeded.into());
    job.status.end_time = Some(pass.now());
    job.close_history(ended, if succeeded { "Succeeded" } else { "Stopped" }, &message, exit_code, log);
    job.enter(DeploymentStatus::Complete, "", message);
}

/// A sidecar's driver can end before the workers are up. Tools wait to see the cluster `ready` before it is deleted.
fn outran_cluster(pass: &mut Pass, attempt: &Attempt, site: Option<&Site>, ended: Timestamp) -> bool {
    let Some(site) = site.filter(|_| attempt.mode == SubmissionMode::Sidecar) else { return false };
    let ready = site.status.state_transition_times.get("ready");
    site.head.is_some_and(|head| head.is_live())
        && !pass.elapsed(ended, CLUSTER_PATIENCE)
        && ready.is_none_or(|ready| !pass.elapsed(*ready, READY_ON_SHOW))
}

/// Ends the attempt. `site` is given if Ray may have a log to keep.
pub fn fail(pass: &mut Pass, job: &mut Job, attempt: &Attempt, site: Option<&Site>, failure: Failure) {
    let Some(log) = driver::log_tail(pass, job, attempt, site) else { return };
    if failure.disruption.as_ref().is_some_and(|message| disruption::restart(pass, job, attempt, message)) {
        // Until that record is stored, nothing has happened.
        return job.status.clone_from(job.stored);
    }
    pass.note_milestone(Milestone::Failed(match failure.outcome {
        _ if failure.disruption.is_some() => disruption::setback(pass, job, attempt, "Disrupted"),
        head_loss::EVENT => disruption::setback(pass, job, attempt, head_loss::EVENT),
        cause => Setback { cause, lost_gpu_seconds: 0.0 },
    }));
    job.status.failed = job.status.failed.saturating_add(1);
    let can_repeat = !attempt.shared && attempt.mode != SubmissionMode::Interactive;
    let retries = failure.retryable && can_repeat && job.status.failed <= job.terms().backoff_limit;
    if !retries {
        job.status.end_time = Some(pass.now());
    }
    let ended = job.status.ray_job_info.end_time.unwrap_or(pass.now());
    job.close_history(ended, failure.outcome, &failure.message, failure.exit_code, log);
    job.enter(
        if retries { DeploymentStatus::Retrying } else { DeploymentStatus::Failed },
        failure.reason,
        failure.message,
    );
}
