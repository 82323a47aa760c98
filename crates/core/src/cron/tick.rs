//! Decides whether the tick that is due gets a job.

use std::time::Duration;

use super::run::{self, State};
use super::schedule::Schedule;
use super::state::Cron;
use crate::options::ConcurrencyPolicy;
use crate::{Cause, CauseKind, Kind, Pass, Timestamp, Verb};

/// Of several ticks that have come since the last job, only the latest is due.
pub fn plan(pass: &mut Pass, cron: &mut Cron, schedule: &Schedule) {
    let previous = cron.status.last_schedule_time.unwrap_or(pass.resource.meta.created);
    let due = schedule.latest(previous, pass.now());
    let upcoming = schedule.next(due.unwrap_or(previous));
    cron.status.added.next_schedule_time = upcoming;
    if let Some(upcoming) = upcoming {
        pass.reached(upcoming);
    }
    let is_claiming = cron.runs.iter().any(|run| run.is_unclaimed && run.tick > cron.stored.last_schedule_time);
    let Some(tick) = due.filter(|_| cron.is_recorded() && !is_claiming) else { return };
    let name = run::name(pass.resource, schedule, tick);
    if pass.get(Kind::RayJob, &name).is_some() {
        cron.status.last_schedule_time = Some(tick);
    } else if is_too_late(pass, cron, tick) {
        let note = format!("the job for {tick} did not start within rayward/starting-deadline");
        pass.warn(CauseKind::MissedSchedule, note);
    } else {
        // The first tick that had to wait, so that a long wait does not rewrite the status at every tick.
        cron.status.added.next_schedule_time = schedule.next(previous);
        cron.blocked = make_room(pass, cron).or_else(|| create(pass, &name, tick));
    }
}

fn is_too_late(pass: &mut Pass, cron: &Cron, tick: Timestamp) -> bool {
    // Ticks are whole seconds, and a job within the deadline's last second is on time.
    let allowed = cron.options.starting_deadline.map(|deadline| deadline.saturating_add(Duration::from_secs(1)));
    allowed.is_some_and(|allowed| pass.elapsed(tick, allowed))
}

/// Applies the concurrency policy, and returns what the new job must wait for. A job that is being deleted counts
/// until it is gone, because its driver may still be running.
fn make_room(pass: &mut Pass, cron: &Cron) -> Option<Cause> {
    let active = || cron.runs.iter().filter(|run| run.state == State::Active).map(|run| run.job);
    let oldest = &active().next()?.meta.name;
    match cron.options.concurrency_policy {
        ConcurrencyPolicy::Allow => None,
        ConcurrencyPolicy::Forbid => {
            let message = format!("RayJob {oldest} has not ended, and rayward/concurrency-policy is Forbid");
            Some(pass.warn(CauseKind::JobStillActive, message))
        }
        ConcurrencyPolicy::Replace => {
            for job in active().filter(|job| job.meta.deleted.is_none()) {
                pass.delete(job, "the next job is due, and rayward/concurrency-policy is Replace").event(run::NOUN);
            }
            let refused = active().find_map(|job| pass.refused(Verb::Delete, Kind::RayJob, &job.meta.name));
            refused.or(Some(Cause::new(CauseKind::ReplacingJob, format!("waiting for RayJob {oldest} to be gone"))))
        }
    }
}

fn create(pass: &mut Pass, name: &str, tick: Timestamp) -> Option<Cause> {
    let job = run::build(pass.resource, name, tick);
    pass.create(Kind::RayJob, job, format!("it is scheduled for {tick}")).event(run::NOUN);
    pass.refused(Verb::Create, Kind::RayJob, name)
}
