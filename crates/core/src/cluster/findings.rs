//! What the steps of a pass find out, for the status.

use rayward_api::RayClusterStatus;

use super::suspend::Suspension;
use crate::Cause;

pub const PROVISIONED: &str = "RayClusterProvisioned";
pub const REPLICA_FAILURE: &str = "ReplicaFailure";

pub struct Report {
    pub status: RayClusterStatus,
    pub suspension: Suspension,
    /// What may keep the cluster from its spec, the most basic first.
    pub problems: Vec<Cause>,
    /// What is wrong without keeping a pod from running.
    pub advice: Vec<Cause>,
    pub replica_failure: Option<Cause>,
    /// Nobody can reach the head by its name.
    pub lacks_head_service: bool,
    /// What the cluster's deletion waits for.
    pub deletion: Option<Cause>,
}

impl Report {
    pub fn new(stored: &RayClusterStatus) -> Self {
        let (status, suspension) = (stored.clone(), Suspension::stored(stored));
        Self {
            status,
            suspension,
            problems: Vec::new(),
            advice: Vec::new(),
            replica_failure: None,
            lacks_head_service: false,
            deletion: None,
        }
    }
}
