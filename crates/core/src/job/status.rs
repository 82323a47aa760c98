//! Writes a job's status, with the conditions, events and metrics that follow from it.

use rayward_api::{DeploymentStatus, JobStatus, RayJobStatus};

use super::message::{BLOCKED, RAY_UNREACHABLE, without_refusal};
use super::{Job, Starter, bad_nodes, claim, stall};
use crate::ray::exit_code_in;
use crate::{Cause, Event, Milestone, Pass, Prunable, Urgency, exception, report};

/// For a job whose status otherwise stays as it is.
pub fn write_refusal(pass: &mut Pass, mut job: Job) {
    let mut status = job.stored.clone();
    status.message = without_refusal(&status.message).to_owned();
    match job.status.added.conditions.get(report::WRITE_REFUSED).cloned() {
        Some(refusal) => status.added.conditions.set(refusal),
        None => status.added.conditions.remove(report::WRITE_REFUSED),
    }
    job.status = status;
    job.append_refusal();
    if job.stored.is_changed_by(&job.status) {
        report::write(pass, &job.status, Urgency::Now, None, Vec::new());
    }
}

pub fn write(pass: &mut Pass, mut job: Job) {
    if job.has_ended() && job.record.run_policy.is_none() && job.record.left.is_none() && !job.options.paused {
        // KubeRay ended it. Thousands of these need no write.
        return write_refusal(pass, job);
    }
    set_conditions(pass, &mut job);
    bad_nodes::report(pass, &mut job);
    claim::report(pass, &mut job);
    stall::report(pass, &mut job);
    job.append_warnings();
    job.append_refusal();
    note_progress(pass, &job);
    let (stored, mut status) = (job.stored, job.status);
    status.observed_generation = Some(pass.resource.meta.generation);
    status.added.conditions.0.sort_by(|one, other| one.type_.cmp(&other.type_));
    if !stored.is_changed_by(&status) && pass.next_record.is_none() {
        return;
    }
    let state = status.job_deployment_status;
    // The message may quote the spec or the driver's log, so it stays out of events and the operator's log.
    let summary = (state != stored.job_deployment_status).then(|| {
        let exit_code = exit_code_in(&status.message).map(|code| format!("the driver failed with exit code {code}"));
        let detail = exit_code.unwrap_or_else(|| "status.message says why".into());
        if status.reason.is_empty() { state.to_string() } else { format!("{state}: {}: {detail}", status.reason) }
    });
    let has_failed = matches!(state, DeploymentStatus::Failed | DeploymentStatus::Retrying);
    if let Some(summary) = summary.as_ref().filter(|_| has_failed) {
        job.events.push(Event::warning(&status.reason, summary));
    }
    let is_first_mirror = stored.ray_cluster_status.is_none() && status.ray_cluster_status.is_some();
    // `rayClusterStatus` proves to a later pass that a cluster existed, whose head may have started the driver.
    let marks_start = is_first_mirror && job.starter == Starter::Head;
    let is_awaited = summary.is_some()
        || marks_start
        || (status.job_status != stored.job_status && status.job_status != JobStatus::Pending)
        || status.job_status_check_failure_start_time.is_some() != stored.job_status_check_failure_start_time.is_some();
    report::write(pass, &status, if is_awaited { Urgency::Now } else { Urgency::Soon }, summary, job.events);
}

fn note_progress(pass: &mut Pass, job: &Job) {
    use DeploymentStatus::{Complete, Failed, Initializing, New, Running, Waiting};
    if job.has_ended() {
        return;
    }
    report::note_blockage(pass, &job.status.added.conditions, &[BLOCKED, RAY_UNREACHABLE]);
    let is_first_start = job.record.starts <= u32::from(pass.next_record.is_none())
        && job.record.disruptions == 0
        && job.status.failed == 0;
    let milestone = match (job.state(), job.status.job_deployment_status) {
        (Initializing, Running | Waiting) if is_first_start => {
            job.status.start_time.map(|since| Milestone::Ready { since })
        }
        // It was counted before it was restored.
        (New, _) => None,
        (_, Failed) => Some(Milestone::Ended { outcome: "Failed" }),
        (_, Complete) if job.status.job_status == JobStatus::Stopped => Some(Milestone::Ended { outcome: "Stopped" }),
        (_, Complete) => Some(Milestone::Ended { outcome: "Succeeded" }),
        _ => None,
    };
    if let Some(milestone) = milestone {
        pass.note_milestone(milestone);
    }
}

/// As a batch Job has them, so that `kubectl wait` works.
fn set_conditions(pass: &Pass, job: &mut Job) {
    let RayJobStatus { job_deployment_status: state, reason, message, job_status, added, .. } = &mut job.status;
    let summary = exception::split_output(message).0;
    let suspended = *state == DeploymentStatus::Suspended;
    let suspension = Cause::plain(if suspended { "JobSuspended" } else { "JobNotSuspended" }, "");
    report::set(pass, &mut added.conditions, "Suspended", suspended, &suspension);
    let outcome = if *job_status == JobStatus::Stopped { "JobStopped" } else { "JobSucceeded" };
    let complete = (*state == DeploymentStatus::Complete).then(|| Cause::plain(outcome, summary));
    report::flag(pass, &mut added.conditions, "Complete", complete.as_ref());
    let failed = (*state == DeploymentStatus::Failed).then(|| Cause::classify(&*reason, summary));
    report::flag(pass, &mut added.conditions, "Failed", failed.as_ref());
}
