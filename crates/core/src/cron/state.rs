//! One RayCronJob during one pass, and its status.

use rayward_api::RayCronJobStatus;

use super::run::{Run, State};
use crate::{Cause, Options, Pass, Prunable, Urgency, report};

const BLOCKED: &str = "Blocked";
/// A schedule whose jobs never end must not outgrow its object.
const ACTIVE_LIMIT: usize = 100;

pub struct Cron<'a> {
    pub options: Options,
    pub runs: Vec<Run<'a>>,
    pub stored: &'a RayCronJobStatus,
    /// The status to store.
    pub status: RayCronJobStatus,
    /// What the tick that is due waits for.
    pub blocked: Option<Cause>,
}

impl Cron<'_> {
    /// Copies the last tick and the last success into the status, and lists the newest active jobs.
    pub fn observe_runs(&mut self) {
        let (status, runs) = (&mut self.status, &self.runs);
        let claimed = runs.iter().filter(|run| !run.is_unclaimed);
        status.last_schedule_time = claimed.map(|run| run.tick).fold(status.last_schedule_time, Option::max);
        let added = &mut status.added;
        added.last_successful_time =
            runs.iter().map(|run| run.succeeded_at).fold(added.last_successful_time, Option::max);
        let active = runs.iter().rev().filter(|run| run.state == State::Active).take(ACTIVE_LIMIT);
        added.active = active.map(|run| run.job.meta.name.clone()).collect();
        added.active.reverse();
    }

    /// Returns whether there is a write.
    pub fn write_status(&mut self, pass: &mut Pass) -> bool {
        let added = &mut self.status.added;
        report::flag(pass, &mut added.conditions, BLOCKED, self.blocked.as_ref());
        report::note_blockage(pass, &added.conditions, &[BLOCKED]);
        added.conditions.0.sort_by(|one, other| one.type_.cmp(&other.type_));
        added.observed_generation = Some(pass.resource.meta.generation);
        // Before the first tick, the status has only added fields. Write it once, to find out whether the CRD keeps
        // them.
        let is_first = pass.resource.raw("status").is_none();
        let is_needed = is_first || self.stored.is_changed_by(&self.status);
        if is_needed {
            let is_awaited = is_first || !self.is_recorded() || self.has_new_success();
            report::write(pass, &self.status, if is_awaited { Urgency::Now } else { Urgency::Soon }, None, Vec::new());
        }
        is_needed
    }

    /// Whether the stored status has the tick of the newest job.
    pub fn is_recorded(&self) -> bool {
        self.status.last_schedule_time == self.stored.last_schedule_time
    }

    pub fn has_new_success(&self) -> bool {
        self.status.added.last_successful_time != self.stored.added.last_successful_time
    }
}
