//! What one pass sees of an attempt that is under way.

use super::submitter::End;
use super::{Attempt, Failure, JobCluster, Loss, Reply, Start, Submitter};
use crate::RayPod;
use crate::ray::{JobInfo, RayReply};

pub struct Observed<'a> {
    pub attempt: &'a Attempt,
    pub stage: Stage<'a>,
    pub cluster: Option<JobCluster<'a>>,
    /// The deadline that has passed.
    pub deadline: Option<Failure>,
}

impl<'a> Observed<'a> {
    pub fn head(&self) -> Option<RayPod<'a>> {
        self.cluster.as_ref()?.head
    }
}

pub enum Stage<'a> {
    /// `Initializing` or `Waiting`.
    Provisioning,
    /// `Running` with no start on record.
    Unauthorised,
    /// The driver has been authorised, and has not ended.
    Running { start: &'a Start, ray: Reply<&'a RayReply>, submitter: Submitter<'a>, submitter_end: Option<End> },
    /// Ray has reported the driver's end. After a restart of the operator, only the stored status tells of it.
    Finished { start: &'a Start, end: Option<&'a JobInfo>, submitter: Submitter<'a> },
    /// The driver is lost, and a question to its head has yet to be answered.
    Unconfirmed,
    /// The driver is lost, and is to start again.
    Recovering(&'a Loss),
}
