//! A job's time limits: the spec's two deadlines, and how long Ray may be silent.

use std::time::Duration;

use rayward_api::JobStatus;

use super::{Failure, Job, Verdict};
use crate::{Cause, CauseKind, Pass, Timestamp, time};

/// After an operator restart, try Ray for this long before trusting a timer that expired during the downtime.
pub const RECHECK_AFTER_RESTART: Duration = Duration::from_secs(15);

pub fn missed(pass: &mut Pass, job: &Job, before_running: bool) -> Option<Failure> {
    let (run_policy, start) = (job.run_policy(), job.stored.start_time?);
    let mut missed = |limit: Option<i32>| limit.filter(|limit| pass.elapsed(start, time::seconds(*limit)));
    // What held the job up is the most useful part of the message, and is gone with the cluster.
    let waiting = || {
        let held = Some(&job.status.message).filter(|it| !it.is_empty() && job.stored.job_status == JobStatus::New);
        let lines = held.map(|it| it.split_at(it.find('\n').unwrap_or(it.len())));
        lines.map(|(first, output)| format!(" ({first}){output}")).unwrap_or_default()
    };
    if let Some(limit) = missed(run_policy.active_deadline) {
        let message = format!("the job did not finish within activeDeadlineSeconds, {limit}s{}", waiting());
        return Some(Failure::new(CauseKind::DeadlineExceeded, message).for_good());
    }
    let limit = missed(run_policy.pre_running_deadline.filter(|_| before_running))?;
    let message = format!("the job was not running within preRunningDeadlineSeconds, {limit}s{}", waiting());
    Some(Failure::new(CauseKind::PreRunningDeadlineExceeded, message))
}

pub fn has_waited_too_long(pass: &mut Pass, since: Timestamp) -> bool {
    let limit = pass.config.status_check_timeout;
    pass.elapsed(since, limit) && pass.has_watched_for(limit.min(RECHECK_AFTER_RESTART))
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
pub fn endure_silence(pass: &mut Pass, job: &mut Job, cause: Cause) -> Verdict {
    if !is_silence_too_long(pass, job) {
        // The stored time moves only once it has run out. Otherwise a poll that fails now and then would keep a
        // submission that always fails from timing out.
        if job.stored.job_status_check_failure_start_time.is_some_and(|noticed| has_waited_too_long(pass, noticed)) {
            job.status.job_status_check_failure_start_time = silent_since(pass, job);
        }
        return Verdict::Unreachable(cause);
    }
    let message = format!("Ray was unreachable for {}s: {}", pass.config.status_check_timeout.as_secs(), cause.text());
    Verdict::Fail(Failure::new(CauseKind::JobStatusCheckTimeoutExceeded, message).for_good())
}
