//! Makes sure that only one job runs for each tick.
//!
//! A create that timed out may land at any time, even after its repeat has run and been deleted. So each job is made
//! *unclaimed*, and is claimed only while its tick is not stored. One that appears later never starts.

use serde_json::json;

use super::run;
use super::state::Cron;
use crate::{Found, Kind, Lookup, Pass, Verb, keys};

pub fn plan(pass: &mut Pass, cron: &mut Cron) {
    for waiting in cron.runs.iter().filter(|run| run.is_unclaimed && run.job.meta.deleted.is_none()) {
        let name = &waiting.job.meta.name;
        if waiting.tick > cron.stored.last_schedule_time {
            let claim = json!({"metadata": {"annotations": {keys::UNCLAIMED: null}}});
            pass.patch(waiting.job, claim, "it is the job for its tick");
            cron.blocked = pass.refused(Verb::Update, Kind::RayJob, name);
            continue;
        }
        // After a restart, the cache may not show the claim yet.
        let topic = format!("twin {} {}", waiting.job.meta.uid, waiting.job.meta.version);
        let lookup = Lookup::Object { kind: Kind::RayJob, name: name.clone() };
        if let Some(Found::Object(now)) = pass.look_up(&topic, lookup, |_| None)
            && run::is_unclaimed(now)
            && !cron.options.paused
        {
            pass.delete(now, "its tick has had a job, or has been passed over").event(run::NOUN);
        }
    }
}
