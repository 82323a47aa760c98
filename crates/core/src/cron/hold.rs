//! Keeps a new job from starting until its cron job has stored the tick.
//!
//! Until then the job is the only evidence of its tick. If it ran and was deleted, by its own clean-up or by anybody
//! else, the tick would look due and run again.

use std::time::Duration;

use rayward_api::RayCronJobStatus;

use super::run;
use crate::Kind;
use crate::pass::Pass;

/// The wait is one write long, unless that write fails.
const PATIENCE: Duration = Duration::from_secs(5);

/// Takes the pass of a *RayJob*.
pub fn holds_back(pass: &mut Pass) -> bool {
    let Some(cron) = unaware_owner(pass) else { return false };
    if pass.has_watched_for(PATIENCE) {
        pass.warn("WaitingForRayCronJob", format!("RayCronJob {cron} has yet to store this job in lastScheduleTime"));
    }
    true
}

fn unaware_owner<'a>(pass: &mut Pass<'a>) -> Option<&'a str> {
    let job = pass.resource;
    let (Kind::RayCronJob, name) = job.parent()? else { return None };
    let is_new = job.meta.deleted.is_none() && run::is_new(job);
    let tick = run::tick(job, pass.now()).filter(|_| is_new && pass.config.gates.ray_cron_job)?;
    let cron = pass.get(Kind::RayCronJob, name)?;
    let stored = cron.field::<RayCronJobStatus>("status").ok()?.last_schedule_time;
    let is_unaware = stored < Some(tick) || run::is_unclaimed(job);
    (job.meta.is_owned_by(&cron.meta) && cron.meta.deleted.is_none() && is_unaware).then_some(name)
}
