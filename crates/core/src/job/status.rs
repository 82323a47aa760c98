//! A job's status: its state, what it waits for, its conditions and its history.

use rayward_api::{DeploymentStatus, JobStatus, RayJobStatus, SubmissionMode};

use super::Job;
use super::record::Attempt;
use crate::member::STARTING;
use crate::pass::{Event, Milestone, Pass, Urgency};
use crate::ray::exit_code_in;
use crate::report::{self, Extended};
use crate::time::Timestamp;
use crate::{Cause, text};

const BLOCKED: &str = "Blocked";
const RAY_UNREACHABLE: &str = "RayUnreachable";
pub const WARNING: &str = " -- warning: ";
/// Opens the last warning, which a job that has ended can have too.
const REFUSAL: &str = " -- warning: the operator ";
const HISTORY_LIMIT: usize = 10;
const HISTORY_MESSAGE_LIMIT: usize = 1024;

/// The stored message, less what [`Job::append_warnings`] put there.
pub fn without_warnings(stored: &RayJobStatus) -> &str {
    let message = without_refusal(&stored.message);
    message.split_once(WARNING).filter(|_| !stored.job_status.is_terminal()).map_or(message, |(message, _)| message)
}

fn without_refusal(message: &str) -> &str {
    message.split_once(REFUSAL).map_or(message, |(message, _)| message)
}

impl Extended for RayJobStatus {
    fn pruned(self) -> Self {
        Self { added: Default::default(), ..self }
    }
}

impl Job<'_> {
    /// `reason` is empty, or one of KubeRay's values.
    pub fn enter(&mut self, state: DeploymentStatus, reason: &str, message: impl AsRef<str>) {
        self.clear_obstacles();
        self.status.job_deployment_status = state;
        self.status.reason = reason.to_owned();
        self.report_progress(message);
    }

    pub fn report_progress(&mut self, message: impl AsRef<str>) {
        self.status.message = text::head(message.as_ref(), report::MESSAGE_LIMIT);
    }

    pub fn clear_obstacles(&mut self) {
        self.status.added.conditions.remove(BLOCKED);
        self.status.added.conditions.remove(RAY_UNREACHABLE);
        self.status.job_status_check_failure_start_time = None;
    }

    /// Says what the job waits for. Unless that is an ordinary start, the job is blocked.
    pub fn wait_for(&mut self, pass: &Pass, cause: Cause) {
        self.clear_obstacles();
        // Clearing must not restart the time of a condition that goes on holding.
        if let Some(before) = self.stored.added.conditions.get(BLOCKED) {
            self.status.added.conditions.set(before.clone());
        }
        report::flag(pass, &mut self.status.added.conditions, BLOCKED, Some(&cause).filter(|it| it.reason != STARTING));
        self.report_progress(cause.message);
    }

    /// While an attempt is cleared away, the message keeps the reason for that in front.
    pub fn report_remains(&mut self, pass: &Pass, remains: Cause) {
        const JOINT: &str = " | ";
        let message = without_warnings(self.stored);
        let loss = self
            .attempt()
            .and_then(|attempt| attempt.loss.as_ref())
            .filter(|loss| loss.new_cluster && self.stored.job_deployment_status == DeploymentStatus::Initializing);
        let reason =
            loss.map_or_else(|| message.rsplit_once(JOINT).map_or(message, |(reason, _)| reason), |loss| &loss.message);
        let reason =
            if self.stored.job_deployment_status == DeploymentStatus::Suspending { "suspending" } else { reason };
        let message =
            format!("{}{JOINT}{}", text::head(reason, report::MESSAGE_LIMIT / 4), remains.message.replace(JOINT, " "));
        self.wait_for(pass, Cause { message, ..remains });
    }

    pub fn report_unreachable(&mut self, pass: &Pass, cause: Cause) {
        self.status.added.conditions.remove(BLOCKED);
        self.status.job_status_check_failure_start_time.get_or_insert(pass.now());
        report::flag(pass, &mut self.status.added.conditions, RAY_UNREACHABLE, Some(&cause));
        self.report_progress(format!("Ray is unreachable: {}", cause.message));
    }

    pub fn report_invalid(&mut self) {
        self.status.message = self.invalid.as_ref().map(|invalid| invalid.message.clone()).unwrap_or_default();
    }

    /// Clears all but the counters, the start time and the history.
    pub fn forget_attempt(&mut self) {
        let RayJobStatus { succeeded, failed, start_time, added, .. } = std::mem::take(&mut self.status);
        self.status = RayJobStatus { succeeded, failed, start_time, added, ..RayJobStatus::default() };
    }

    /// Gives the attempt's current start its entry in the history.
    pub fn open_history(&mut self, attempt: &Attempt) {
        let Some(start) = &attempt.start else { return };
        let (history, number) = (&mut self.status.added.attempts, start.number.try_into().unwrap_or(i32::MAX));
        if history.iter().all(|entry| entry.number != number) {
            history.push(rayward_api::Attempt {
                number,
                job_id: self.status.job_id.clone(),
                ray_cluster_name: attempt.cluster.clone(),
                cause: start.cause.clone(),
                start_time: start.time,
                ..Default::default()
            });
            history.drain(..history.len().saturating_sub(HISTORY_LIMIT));
        }
    }

    /// Ends the open entry, if there is one.
    pub fn close_history(
        &mut self,
        time: Timestamp,
        outcome: &str,
        message: &str,
        exit_code: Option<i32>,
        log: String,
    ) {
        if let Some(entry) = self.status.added.attempts.last_mut().filter(|entry| entry.end_time.is_none()) {
            (entry.end_time, entry.outcome, entry.exit_code, entry.log_tail) =
                (Some(time), outcome.into(), exit_code, log);
            // Ray's message goes on to quote the log, which the user may have asked us not to keep.
            entry.message = text::head(message.lines().next().unwrap_or_default(), HISTORY_MESSAGE_LIMIT);
        }
    }

    /// Whether the end of a start has yet to be stored, as far as the installed CRD keeps it.
    pub fn has_unsaved_history(&self) -> bool {
        let is_kept = self.stored.added != Default::default();
        self.status.job_status != self.stored.job_status
            || (is_kept && self.status.added.attempts != self.stored.added.attempts)
    }

    /// For a job whose status otherwise stays as it is.
    pub fn write_refusal(mut self, pass: &mut Pass) {
        let mut status = self.stored.clone();
        status.message = without_refusal(&status.message).to_owned();
        let refusal = self.status.added.conditions.get(report::WRITE_REFUSED).cloned();
        match refusal {
            Some(refusal) => status.added.conditions.set(refusal),
            None => status.added.conditions.remove(report::WRITE_REFUSED),
        }
        self.status = status;
        self.append_refusal();
        if report::differs(self.stored, &self.status) {
            report::write(pass, &self.status, Urgency::Now, None, Vec::new());
        }
    }

    pub fn write_status(mut self, pass: &mut Pass) {
        if self.has_ended() && self.record.terms.is_none() && self.record.left.is_none() && !self.options.paused {
            // KubeRay ended it. Thousands of these need no write.
            return self.write_refusal(pass);
        }
        self.set_conditions(pass);
        self.append_warnings();
        self.append_refusal();
        self.note_progress(pass);
        let (stored, mut status) = (self.stored, self.status);
        status.observed_generation = Some(pass.resource.meta.generation);
        status.added.conditions.0.sort_by(|one, other| one.type_.cmp(&other.type_));
        if !report::differs(stored, &status) {
            return;
        }
        let state = status.job_deployment_status;
        // The message may quote the spec or the driver's log, so it stays out of events and the operator's log.
        let summary = (state != stored.job_deployment_status).then(|| {
            let exit_code =
                exit_code_in(&status.message).map(|code| format!("the driver failed with exit code {code}"));
            let detail = exit_code.unwrap_or_else(|| "status.message says why".into());
            if status.reason.is_empty() { state.to_string() } else { format!("{state}: {}: {detail}", status.reason) }
        });
        let has_failed = matches!(state, DeploymentStatus::Failed | DeploymentStatus::Retrying);
        if let Some(summary) = summary.as_ref().filter(|_| has_failed) {
            self.events.push(Event::warning(&status.reason, summary));
        }
        let is_first_mirror = stored.ray_cluster_status.is_none() && status.ray_cluster_status.is_some();
        let marks_sidecar = is_first_mirror && self.record.attempt.is_some_and(|it| it.mode == SubmissionMode::Sidecar);
        let is_awaited = summary.is_some()
            || marks_sidecar
            || (status.job_status != stored.job_status && status.job_status != JobStatus::Pending)
            || status.job_status_check_failure_start_time.is_some()
                != stored.job_status_check_failure_start_time.is_some();
        report::write(pass, &status, if is_awaited { Urgency::Now } else { Urgency::Soon }, summary, self.events);
    }

    fn note_progress(&self, pass: &mut Pass) {
        use DeploymentStatus::{Complete, Failed, Initializing, New, Running, Waiting};
        if self.has_ended() {
            return;
        }
        report::note_blockage(pass, &self.status.added.conditions, &[BLOCKED, RAY_UNREACHABLE]);
        let is_first_start = self.record.starts <= u32::from(pass.next_record.is_none())
            && self.record.disruptions == 0
            && self.status.failed == 0;
        let milestone = match (self.stored.job_deployment_status, self.status.job_deployment_status) {
            (Initializing, Running | Waiting) if is_first_start => {
                self.status.start_time.map(|since| Milestone::Ready { since })
            }
            // It was counted before it was restored.
            (New, _) => None,
            (_, Failed) => Some(Milestone::Ended { outcome: "Failed" }),
            (_, Complete) if self.status.job_status == JobStatus::Stopped => {
                Some(Milestone::Ended { outcome: "Stopped" })
            }
            (_, Complete) => Some(Milestone::Ended { outcome: "Succeeded" }),
            _ => None,
        };
        if let Some(milestone) = milestone {
            pass.note_milestone(milestone);
        }
    }

    /// Under KubeRay's CRDs, the message is all that a status can say.
    fn append_warnings(&mut self) {
        use DeploymentStatus::{Complete, Failed, ValidationFailed};
        let RayJobStatus { job_deployment_status, job_status, message, added, .. } = &mut self.status;
        if job_status.is_terminal() || matches!(job_deployment_status, Complete | Failed | ValidationFailed) {
            return;
        }
        for warning in [report::SPEC_INVALID, report::OPTIONS_INVALID].iter().filter_map(|it| added.conditions.get(it))
        {
            if !message.contains(&warning.message) {
                message.extend([WARNING, &warning.message]);
            }
        }
    }

    fn append_refusal(&mut self) {
        let RayJobStatus { message, added, .. } = &mut self.status;
        if let Some(refusal) = added.conditions.get(report::WRITE_REFUSED).filter(|it| !message.contains(&it.message)) {
            message.extend([REFUSAL, &refusal.message]);
        }
    }

    /// As a batch Job has them, so that `kubectl wait` works.
    fn set_conditions(&mut self, pass: &Pass) {
        let RayJobStatus { job_deployment_status: state, reason, message, job_status, added, .. } = &mut self.status;
        let summary = message.lines().next().unwrap_or_default();
        let suspended = *state == DeploymentStatus::Suspended;
        let suspension = Cause::new(if suspended { "JobSuspended" } else { "JobNotSuspended" }, "");
        report::set(pass, &mut added.conditions, "Suspended", suspended, &suspension);
        let outcome = if *job_status == JobStatus::Stopped { "JobStopped" } else { "JobSucceeded" };
        let complete = (*state == DeploymentStatus::Complete).then(|| Cause::new(outcome, summary));
        report::flag(pass, &mut added.conditions, "Complete", complete.as_ref());
        let failed = (*state == DeploymentStatus::Failed).then(|| Cause::new(&*reason, summary));
        report::flag(pass, &mut added.conditions, "Failed", failed.as_ref());
    }
}
