//! What is known about KubeRay's activity in each namespace.

use std::collections::BTreeMap;

use rayward_core::takeover::lease::Lease;
use rayward_core::time::Timestamp;

#[derive(Default)]
pub(crate) struct KubeRayGuard {
    pub(super) namespaces: BTreeMap<String, Trace>,
    pub(super) leases: Vec<Lease>,
    pub(super) is_checking: bool,
    pub(super) is_forbidden: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Trace {
    pub(super) state: State,
    /// KubeRay's latest write, by the API server's clock.
    pub(super) written: Timestamp,
    /// Rayward's latest write.
    pub(super) own_write: Timestamp,
    pub(super) quiet_until: Timestamp,
    pub(super) alarms: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Free,
    /// Passes wait, without a warning yet: a KubeRay that was just stopped keeps its Lease for a few seconds.
    Doubted,
    /// KubeRay is running here.
    Contested,
}
