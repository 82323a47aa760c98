//! `status.attempts`: one entry for each start of the driver.

use rayward_api::AttemptStatus;

use super::{Attempt, Job, Loss};
use crate::{Pass, Prunable, Timestamp, exception, text};

const LIMIT: usize = 10;
const MESSAGE_LIMIT: usize = 1024;

/// Gives the attempt's current start its entry in the history.
pub fn open(job: &mut Job, attempt: &Attempt) {
    let Some(start) = &attempt.start else { return };
    let (history, number) = (&mut job.status.added.attempts, start.number.try_into().unwrap_or(i32::MAX));
    if history.iter().all(|entry| entry.number != number) {
        history.push(AttemptStatus {
            number,
            job_id: job.status.job_id.clone(),
            ray_cluster_name: attempt.cluster.clone(),
            cause: start.cause.clone(),
            start_time: start.time,
            ..Default::default()
        });
        history.drain(..history.len().saturating_sub(LIMIT));
    }
}

/// Ends the open entry, if there is one.
pub fn close(job: &mut Job, time: Timestamp, outcome: &str, message: &str, exit_code: Option<i32>, log: String) {
    if let Some(entry) = job.status.added.attempts.last_mut().filter(|entry| entry.end_time.is_none()) {
        (entry.end_time, entry.outcome, entry.exit_code, entry.log_tail) = (Some(time), outcome.into(), exit_code, log);
        // Ray's message goes on to quote the log, which the user may have asked us not to keep.
        entry.message = text::head(exception::split_output(message).0, MESSAGE_LIMIT);
    }
}

/// Whether the end of a start has yet to be stored, as far as the installed CRD keeps it.
pub fn is_unsaved(job: &Job) -> bool {
    job.status.job_status != job.stored.job_status
        || (job.stored.keeps_added_fields() && job.status.added.attempts != job.stored.added.attempts)
}

pub fn note_loss(pass: &mut Pass, job: &mut Job, attempt: &Attempt, loss: &Loss) {
    pass.warn(loss.outcome(), format!("{}; the driver will start again", loss.message));
    open(job, attempt);
    close(job, loss.time, loss.outcome().reason(), &loss.message, None, String::new());
    (job.status.job_status, job.status.ray_job_info) = Default::default();
}
