//! What a pass does about the active and the pending cluster.

use super::{ServeCluster, SpecMatch};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpgradePhase {
    /// Nothing may change: the spec is invalid, the service is paused or has timed out, or an edit waits for the user.
    Hold,
    /// The active cluster stays.
    Steady,
    /// The active cluster no longer exists.
    ActiveLost,
    /// A pending cluster is needed.
    Begin,
    /// The pending cluster is to take over.
    Forward,
    /// The pending cluster is outdated, but takes over anyway: the active one is outdated too, and broken.
    ReplaceBroken,
    /// The pending cluster already has the traffic.
    Promote,
    /// The pending cluster is no longer wanted, or no longer exists.
    RollBack,
}

impl UpgradePhase {
    /// Whether the active cluster is the one that edits to the spec are meant for.
    pub fn keeps_active(self, active: &ServeCluster, upgrades: bool) -> bool {
        let is_wanted = active.spec_match != SpecMatch::Differs || !upgrades;
        matches!(self, UpgradePhase::Steady | UpgradePhase::RollBack) && is_wanted
    }
}
