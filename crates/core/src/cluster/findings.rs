//! What the steps of a pass find out, for the status.

use rayward_api::RayClusterStatus;

use crate::Cause;

pub const PROVISIONED: &str = "RayClusterProvisioned";
pub const REPLICA_FAILURE: &str = "ReplicaFailure";
pub const SUSPENDING: &str = "RayClusterSuspending";
pub const SUSPENDED: &str = "RayClusterSuspended";

#[derive(Default)]
pub struct Report {
    pub stored: RayClusterStatus,
    /// The status to store.
    pub status: RayClusterStatus,
    pub suspension: Suspension,
    /// What may keep the cluster from its spec, the most basic first.
    pub problems: Vec<Cause>,
    /// What is wrong without keeping a pod from running.
    pub advice: Vec<Cause>,
    pub replica_failure: Option<Cause>,
    /// Which workers drain, and what they wait for.
    pub draining: Option<Cause>,
    /// Nobody can reach the head by its name.
    pub lacks_head_service: bool,
    /// New pods prefer any other node.
    pub bad_nodes: Vec<String>,
    /// Whether a pool is full, and in words how full.
    pub pool: Option<(bool, Cause)>,
    /// What the cluster's deletion waits for.
    pub deletion: Option<Cause>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Suspension {
    #[default]
    Active,
    Suspending,
    Suspended,
    /// No longer suspended. Pods wait until that is stored.
    Resuming,
}

impl Report {
    pub fn new(stored: RayClusterStatus) -> Self {
        let suspension = match (stored.conditions.is_true(SUSPENDING), stored.conditions.is_true(SUSPENDED)) {
            (true, _) => Suspension::Suspending,
            (_, true) => Suspension::Suspended,
            _ => Suspension::Active,
        };
        Self { status: stored.clone(), stored, suspension, ..Self::default() }
    }
}
