//! Keeps a new job from starting until its cron job has stored the tick.
//!
//! Until then the job is the only evidence of its tick. If it ran and was deleted, by its own clean-up or by anybody
//! else, the tick would look due and run again.

use std::time::Duration;

use rayward_api::{RayCronJobStatus, RayJobStatus};

use super::run;
use crate::{CauseKind, Kind, Object, Pass, Urgency, report};

/// The wait is one write long, unless that write fails.
const PATIENCE: Duration = Duration::from_secs(5);

/// Takes the pass of a *RayJob*.
pub fn holds_back(pass: &mut Pass) -> bool {
    let Some(cron) = owner_without_tick(pass) else { return false };
    if pass.has_watched_for(PATIENCE) {
        let mut message =
            format!("RayCronJob {} has yet to claim this job, and store it in lastScheduleTime", cron.meta.name);
        pass.warn(CauseKind::WaitingForRayCronJob, &message);
        if let Some(refusal) = pass.refusals(cron).first() {
            message += &format!(": {}", refusal.words);
        }
        let stored: RayJobStatus = pass.resource.field("status").unwrap_or_default();
        let status =
            RayJobStatus { message, observed_generation: Some(pass.resource.meta.generation), ..stored.clone() };
        if status != stored {
            report::write(pass, &status, Urgency::Now, None, Vec::new());
        }
    }
    true
}

fn owner_without_tick<'a>(pass: &mut Pass<'a>) -> Option<&'a Object> {
    let job = pass.resource;
    let (Kind::RayCronJob, name) = job.parent()? else { return None };
    let is_new = job.meta.deleted.is_none() && run::is_new(job);
    let tick = run::tick(job, pass.now()).filter(|_| is_new && pass.config.gates.ray_cron_job)?;
    let cron = pass.get(Kind::RayCronJob, name)?;
    let stored = cron.field::<RayCronJobStatus>("status").ok()?.last_schedule_time;
    let is_unaware = stored < Some(tick) || run::is_unclaimed(job);
    (job.meta.is_owned_by(&cron.meta) && cron.meta.deleted.is_none() && is_unaware).then_some(cron)
}
