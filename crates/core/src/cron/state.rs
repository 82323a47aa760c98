//! One RayCronJob during one pass.

use rayward_api::RayCronJobStatus;

use super::run::Run;
use crate::Cause;
use crate::options::Options;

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
    /// Whether the stored status has the tick of the newest job.
    pub fn is_recorded(&self) -> bool {
        self.status.last_schedule_time == self.stored.last_schedule_time
    }
}
