//! `status.message`, and the conditions that say the same. Under KubeRay's CRDs the message is all that a job can say.
//!
//! It is stored as `TEXT[ | REMAINS][ -- warning: WARNING]…`, so that a pass can keep the text and replace the rest.

use rayward_api::{DeploymentStatus, RayJobStatus};

use super::Job;
use crate::{Cause, Pass, report, text};

pub const BLOCKED: &str = "Blocked";
pub const RAY_UNREACHABLE: &str = "RayUnreachable";
pub const WARNING: &str = " -- warning: ";
/// Opens the last warning, which a job that has ended can have too.
const REFUSAL: &str = " -- warning: the operator ";

/// The stored message, less what [`Job::append_warnings`] put there.
pub fn without_warnings(stored: &RayJobStatus) -> &str {
    let message = without_refusal(&stored.message);
    message.split_once(WARNING).filter(|_| !stored.job_status.is_terminal()).map_or(message, |(message, _)| message)
}

pub fn without_refusal(message: &str) -> &str {
    message.split_once(REFUSAL).map_or(message, |(message, _)| message)
}

impl Job<'_> {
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
        report::flag(pass, &mut self.status.added.conditions, BLOCKED, Some(&cause).filter(|it| !it.is_starting()));
        self.report_progress(cause.text());
    }

    /// While an attempt is cleared away, the message keeps the reason for that in front.
    pub fn report_remains(&mut self, pass: &Pass, remains: Cause) {
        const JOINT: &str = " | ";
        let message = without_warnings(self.stored);
        let loss = self.attempt().and_then(|attempt| attempt.loss.as_ref());
        let loss = loss.filter(|loss| loss.new_cluster && self.state() == DeploymentStatus::Initializing);
        let reason =
            loss.map_or_else(|| message.rsplit_once(JOINT).map_or(message, |(reason, _)| reason), |loss| &loss.message);
        let reason = if self.state() == DeploymentStatus::Suspending { "suspending" } else { reason };
        let message =
            format!("{}{JOINT}{}", text::head(reason, report::MESSAGE_LIMIT / 4), remains.text().replace(JOINT, " "));
        self.wait_for(pass, Cause { message, output: "".into(), ..remains });
    }

    pub fn report_unreachable(&mut self, pass: &Pass, cause: Cause) {
        self.status.added.conditions.remove(BLOCKED);
        self.status.job_status_check_failure_start_time.get_or_insert(pass.now());
        report::flag(pass, &mut self.status.added.conditions, RAY_UNREACHABLE, Some(&cause));
        self.report_progress(format!("Ray is unreachable: {}", cause.text()));
    }

    pub fn append_warnings(&mut self) {
        use DeploymentStatus::{Complete, Failed, ValidationFailed};
        let RayJobStatus { job_deployment_status, job_status, message, added, .. } = &mut self.status;
        if job_status.is_terminal() || matches!(job_deployment_status, Complete | Failed | ValidationFailed) {
            return;
        }
        for warning in [report::SPEC_INVALID, report::OPTIONS_INVALID, crate::pool::MISSED]
            .iter()
            .filter_map(|it| added.conditions.get(it))
        {
            if !message.contains(&warning.message) {
                message.extend([WARNING, &warning.message]);
            }
        }
    }

    pub fn append_refusal(&mut self) {
        let RayJobStatus { message, added, .. } = &mut self.status;
        if let Some(refusal) = added.conditions.get(report::WRITE_REFUSED).filter(|it| !message.contains(&it.message)) {
            message.extend([REFUSAL, &refusal.message]);
        }
    }
}
