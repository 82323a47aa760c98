//! Whose work is watched.

use crate::ray_state::{Placed, Whose};
use crate::{ClusterConfig, RayPod, Stall, Timestamp};

pub enum Scope {
    /// Only what no node can ever hold. Other waits may be for another user's work.
    Cluster,
    /// With each deployment that has yet to come up, as `application#deployment`.
    Service { deploying: Vec<String> },
    Job {
        whose: Whose,
        is_shared: bool,
        /// What the driver holds, which Ray lists under another job.
        entrypoint: Option<Placed>,
    },
}

pub struct Subject<'a> {
    pub cluster: ClusterConfig<'a>,
    pub head: RayPod<'a>,
    pub scope: Scope,
    /// The stall that the status tells of. It stands until Ray's answers say otherwise.
    pub known: Option<Stall>,
    /// A time at which to look again, whatever that costs.
    pub deadline: Option<Timestamp>,
}
