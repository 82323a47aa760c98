//! One RayCronJob during one pass.

use rayward_api::RayCronJobStatus;

use super::run::Run;
use crate::{Cause, Options};

pub struct Cron<'a> {
    pub options: Options,
    pub runs: Vec<Run<'a>>,
    pub stored: &'a RayCronJobStatus,
    /// The status to store.
    pub status: RayCronJobStatus,
    /// What the tick that is due waits for.
    pub blocked: Option<Cause>,
}
