//! What a pass does about the active and the pending cluster.

use super::cluster::ServeCluster;
use super::revision::Fit;
use super::state::Strategy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    /// Nothing may change: the spec is invalid, the service is paused or has timed out, or an edit waits for the user.
    Hold,
    /// The active cluster stays.
    Steady,
    /// The active cluster no longer exists.
    Vacate,
    /// A pending cluster is needed.
    Begin,
    /// The pending cluster is to take over.
    Forward,
    /// It is no longer wanted, but takes over first: the active cluster is not wanted either, and is broken.
    Relieve,
    /// It has the traffic already.
    Promote,
    /// It is no longer wanted, or no longer exists.
    Withdraw,
}

impl Course {
    /// Whether the active cluster is the one that edits to the spec are meant for.
    pub fn keeps_active(self, active: &ServeCluster, strategy: Strategy) -> bool {
        let is_wanted = active.fit != Fit::Differs || matches!(strategy, Strategy::None);
        matches!(self, Course::Steady | Course::Withdraw) && is_wanted
    }
}
