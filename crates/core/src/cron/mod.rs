//! The RayCronJob planner.
//!
//! A *tick* is a time that the schedule names. Its job is created first, under a name that the tick decides, so a
//! crash cannot lose it. The job is then [claimed](claim), the tick is stored in `lastScheduleTime`, and only after
//! that does the job [start](hold), so a crash cannot repeat it.

mod claim;
mod hold;
mod run;
mod schedule;
mod state;
#[cfg(test)]
mod tests;
mod tick;

use rayward_api::{FieldError, RayCronJobSpec, RayCronJobStatus, validate};

pub use self::hold::holds_back;
use self::run::State;
use self::schedule::Schedule;
use self::state::Cron;
use crate::{Cause, Config, Pass, Timestamp, report, takeover};

pub fn plan(pass: &mut Pass) {
    if pass.resource.meta.deleted.is_some() {
        return;
    }
    // Taking an unreadable status for a new one would run the last tick again.
    let stored: RayCronJobStatus = match pass.resource.field("status") {
        Ok(stored) => stored,
        Err(error) => return pass.warn_of(&Cause::classify("InvalidRayCronJobStatus", error.to_string())),
    };
    let mut status = stored.clone();
    status.added.next_schedule_time = None;
    let conditions = &mut status.added.conditions;
    let options = report::options(pass, conditions);
    let spec = pass.resource.field::<RayCronJobSpec>("spec");
    let suspension = spec.as_ref().is_ok_and(|spec| spec.suspend);
    let suspension =
        suspension.then(|| Cause::plain("SuspendedRayCronJob", "no job starts while spec.suspend is true"));
    report::flag(pass, conditions, "Suspended", suspension.as_ref());
    if let Some(suspension) = &suspension {
        // The event cannot go with the status, which suspension does not change under KubeRay's CRDs.
        pass.notify(&suspension.reason, &suspension.message);
    }
    let schedule = spec.and_then(|spec| valid_schedule(pass, &spec));
    // Unlike the other kinds, this one has no separate reason for a bad name.
    let invalid = schedule.as_ref().err().map(|error| Cause::classify("InvalidRayCronJobSpec", error.to_string()));
    report::alert(pass, conditions, report::SPEC_INVALID, invalid.as_ref());

    let mut cron = Cron { options, runs: run::all(pass), stored: &stored, status, blocked: None };
    if !cron.options.paused {
        takeover::claim_orphans(pass, &cron.options);
    }
    cron.observe_runs();
    claim::plan(pass, &mut cron);
    if let (Ok(schedule), None, false) = (&schedule, &suspension, cron.options.paused) {
        tick::plan(pass, &mut cron, schedule);
    }
    // Delete old jobs only once the status has stored their tick and their success.
    let is_taking = cron.write_status(pass) && (!cron.is_recorded() || cron.has_new_success());
    if !is_taking && !cron.options.paused {
        trim_history(pass, &cron);
    }
}

/// Deletes the oldest ended jobs, if a history limit is set.
fn trim_history(pass: &mut Pass, cron: &Cron) {
    for (state, limit, option) in [
        (State::Complete, cron.options.successful_jobs_history_limit, "successful-jobs-history-limit"),
        (State::Failed, cron.options.failed_jobs_history_limit, "failed-jobs-history-limit"),
    ] {
        let Some(limit) = limit else { continue };
        let newest_first = cron.runs.iter().rev().filter(|run| run.state == state && run.job.meta.deleted.is_none());
        for run in newest_first.skip(limit) {
            pass.delete(run.job, format!("rayward/{option} is {limit}")).event(run::NOUN);
        }
    }
}

fn valid_schedule(pass: &Pass, spec: &RayCronJobSpec) -> Result<Schedule, FieldError> {
    validate::cron_job(&pass.resource.meta.for_validation(), spec, &pass.config.gates)?;
    read_schedule(spec, pass.config, pass.now())
}

/// The schedule of a cron job, in its time zone, if it has a tick after `now`.
pub fn read_schedule(spec: &RayCronJobSpec, config: &Config, now: Timestamp) -> Result<Schedule, FieldError> {
    let schedule = Schedule::read(&spec.schedule, &spec.time_zone, &config.time_zone)?;
    match schedule.next(now) {
        Some(_) => Ok(schedule),
        None => Err(FieldError::new("spec.schedule", "never fires: no date and time match it")),
    }
}
