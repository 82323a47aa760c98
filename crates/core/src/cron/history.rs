//! Deletes the oldest ended jobs, if a history limit is set.

use super::run::{self, State};
use super::state::Cron;
use crate::Pass;

pub fn trim(pass: &mut Pass, cron: &Cron) {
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
