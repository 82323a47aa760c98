//! The rules that end or interrupt an attempt. The first one that applies decides.

use rayward_api::{DeploymentStatus, JobStatus};

use super::{Failure, Job, Mode, NewerThan, Observed, Reply, Stage, Verdict};
use super::{deadline, disruption, driver, head_loss, in_place, provision, restore, stall};
use crate::ray::{RayReply, exit_code_in};
use crate::{Cause, CauseKind, Pass};

type Rule = fn(&mut Pass, &mut Job, &dyn Mode, &Observed) -> Option<Verdict>;

/// Ray's answer comes first. No rule after `ray_has_yet_to_answer` can then fail a driver that has succeeded.
const RULES: &[Rule] = &[
    somebody_else_has_started_it,
    id_was_used_before_a_suspension,
    driver_has_ended,
    ray_has_yet_to_answer,
    stop_is_wanted,
    loss_needs_another_cluster,
    suspension_is_wanted,
    deadline_has_passed,
    head_is_lost,
    ray_has_no_job,
    ray_is_silent,
    stall::has_stalled,
];

pub fn attempt(pass: &mut Pass, job: &mut Job, mode: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    RULES.iter().find_map(|rule| rule(pass, job, mode, seen))
}

/// For a job that has nothing running: new, rejected or suspended.
pub fn at_rest(job: &Job) -> Verdict {
    if !job.stored.ray_cluster_name.is_empty() {
        // KubeRay rejects a job even in mid-run. Its cluster may still hold the driver, or its result.
        return if job.valid_spec().is_some() { Verdict::Reopen } else { Verdict::Stay };
    }
    if job.options.stop {
        return Verdict::Stop { log: String::new() };
    }
    Verdict::begin(match job.state() {
        _ if job.record.restored.is_some() => restore::CAUSE,
        DeploymentStatus::Suspended if job.record.starts > 0 => "Resume",
        _ => "Initial",
    })
}

fn somebody_else_has_started_it(pass: &mut Pass, job: &mut Job, mode: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    match seen.stage {
        Stage::Provisioning => mode.notice_start(pass, job, seen),
        Stage::Unauthorised => Some(provision::authorise_unseen(seen)),
        _ => None,
    }
}

/// A shared cluster keeps the record of the driver that a suspension stopped, and `spec.jobId` leads back to it.
fn id_was_used_before_a_suspension(_: &mut Pass, job: &mut Job, _: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    let Stage::Finished { start, end: Some(end), .. } = seen.stage else { return None };
    let is_users_id = job.spec.is_none_or(|spec| !spec.job_id.is_empty());
    let was_stopped_before = job.stored.job_status == JobStatus::New && end.status == JobStatus::Stopped;
    (seen.attempt.shared && start.number > 1 && is_users_id && was_stopped_before).then(|| {
        let id = &job.stored.job_id;
        let message = format!("the job was stopped for a suspension, and Ray runs an id such as {id:?} only once");
        Verdict::Fail(Failure::submission(message))
    })
}

/// The result is stored at once. The job ends when the log is safe, since clean-up may follow in the same second.
fn driver_has_ended(pass: &mut Pass, job: &mut Job, mode: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    let Stage::Finished { end, submitter, .. } = &seen.stage else { return None };
    let (attempt, cluster) = (seen.attempt, seen.cluster.as_ref());
    if let Some(end) = end {
        driver::copy_to_status(pass, job, end);
    } else if cluster.is_some_and(|it| matches!(driver::look(pass, job, it, NewerThan::default()), Reply::Pending)) {
        // The operator has restarted since the result was stored, and the exit code is not in it.
        return Some(Verdict::Stay);
    }
    let ended = *job.status.ray_job_info.end_time.get_or_insert(pass.now());
    let has_failed = job.status.job_status == JobStatus::Failed;
    let log = driver::log_tail(pass, job, cluster).zip(driver::exception(pass, job, cluster));
    // A retry in place removes the submitter Job at once, so nobody would look at that.
    let keeps_submitter = !in_place::is_wanted(job) || job.stored.failed >= job.run_policy().backoff_limit;
    let is_delayed = !job.wants_suspension()
        && (submitter.is_flushing(pass, ended, has_failed && keeps_submitter)
            || cluster.is_some_and(|it| mode.delays_end(pass, it, ended)));
    let Some((log, exception)) = log.filter(|_| !is_delayed) else { return Some(Verdict::Stay) };
    let exit_code = end.map_or_else(|| exit_code_in(&job.status.message), |end| end.exit_code);
    if !has_failed {
        return Some(Verdict::Complete { exit_code, log });
    }
    let retryable = exit_code.is_none_or(|code| !job.options.no_retry_exit_codes.contains(&code));
    let disruption = disruption::behind_failure(pass, seen, ended).filter(|_| retryable);
    let said = &job.status.message;
    let before = match Cause::classify(CauseKind::AppFailed.reason(), said).kind {
        CauseKind::LocalPath => {
            Some(format!("in {}, runtimeEnvYAML needs a URI in place of a local path", attempt.mode.as_str()))
        }
        // Ray's words name no cause of their own.
        kind if kind.row().quotes => {
            let loss = cluster.and_then(|cluster| disruption::lost_worker(pass, job, cluster, ended));
            loss.or(disruption.clone()).map(|loss| format!("{loss}, and then the driver failed"))
        }
        _ => None,
    };
    let message = before.map_or_else(|| said.clone(), |before| format!("{before}: {said}"));
    let message = exception.map(|exception| exception + "\n").unwrap_or_default() + &message;
    Some(Verdict::Fail(Failure { retryable, exit_code, disruption, log, ..Failure::app(message) }))
}

fn ray_has_yet_to_answer(_: &mut Pass, _: &mut Job, _: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    matches!(seen.stage, Stage::Running { ray: Reply::Pending, .. } | Stage::Unconfirmed).then_some(Verdict::Stay)
}

fn stop_is_wanted(pass: &mut Pass, job: &mut Job, _: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    if !job.options.stop {
        return None;
    }
    let Stage::Running { ray: Reply::Answered(RayReply::Job(info)), .. } = seen.stage else {
        return Some(Verdict::Stop { log: String::new() });
    };
    driver::copy_to_status(pass, job, info);
    // It is the mark that there has been a driver.
    job.status.ray_job_info.start_time = job.status.ray_job_info.start_time.or(job.stored.start_time);
    Some(driver::log_tail(pass, job, seen.cluster.as_ref()).map_or(Verdict::Stay, |log| Verdict::Stop { log }))
}

fn loss_needs_another_cluster(_: &mut Pass, _: &mut Job, _: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    let Stage::Recovering(loss) = seen.stage else { return None };
    loss.new_cluster.then(|| Verdict::ChangeCluster(loss.message.clone()))
}

fn suspension_is_wanted(_: &mut Pass, job: &mut Job, _: &dyn Mode, _: &Observed) -> Option<Verdict> {
    job.wants_suspension().then_some(Verdict::Suspend)
}

fn deadline_has_passed(pass: &mut Pass, job: &mut Job, _: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    let failure = seen.deadline.clone()?;
    match &seen.stage {
        Stage::Running { ray: Reply::Answered(_), .. } => {
            let log = driver::log_tail(pass, job, seen.cluster.as_ref());
            Some(log.map_or(Verdict::Stay, |log| Verdict::Fail(Failure { log, ..failure })))
        }
        // The driver may have succeeded while the operator was away, so one failed call does not settle it.
        Stage::Running { .. } if !pass.has_watched_for(deadline::RECHECK_AFTER_RESTART) => None,
        _ => Some(Verdict::Fail(failure)),
    }
}

fn head_is_lost(pass: &mut Pass, job: &mut Job, _: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    let Stage::Running { ray, .. } = &seen.stage else { return None };
    let verdict = head_loss::is_lost(pass, job, seen, ray.answer()).then(|| head_loss::judge(pass, job, seen))?;
    // A failure is final, so it waits for a question that is on its way, and no other follows.
    let must_wait = matches!(verdict, Verdict::Fail(_)) && driver::stop_looking(pass, seen.attempt);
    Some(if must_wait { Verdict::Stay } else { verdict })
}

/// And no submitter is left to give it one.
fn ray_has_no_job(pass: &mut Pass, job: &mut Job, _: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    let Stage::Running { ray: Reply::Answered(RayReply::NoJob { .. }), submitter, submitter_end, .. } = &seen.stage
    else {
        return None;
    };
    if job.stored.job_status != JobStatus::New {
        return Some(Verdict::Fail(Failure::app("Ray no longer knows the job")));
    }
    let end = submitter_end.as_ref()?;
    let is_replaced = end.is_transient && submitter.replace(pass, job, seen.attempt);
    Some(if is_replaced { Verdict::Stay } else { Verdict::Fail(end.as_failure(job)) })
}

fn ray_is_silent(pass: &mut Pass, job: &mut Job, _: &dyn Mode, seen: &Observed) -> Option<Verdict> {
    let Stage::Running { ray: Reply::Unreachable(cause), .. } = &seen.stage else { return None };
    Some(deadline::endure_silence(pass, job, cause.clone()))
}
