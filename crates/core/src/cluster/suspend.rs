//! Suspension: stored first, then carried through to its end even if the spec changes back.

use rayward_api::{RayClusterSpec, RayClusterStatus};

use crate::model::ray_pod::GIVE_UP_AFTER;
use crate::pass::{Pass, Verb};
use crate::{Cause, Kind, RayPod};

pub const SUSPENDING: &str = "RayClusterSuspending";
pub const SUSPENDED: &str = "RayClusterSuspended";
const ALL_PODS: &str = "all pods";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suspension {
    Active,
    Suspending,
    Suspended,
    /// No longer suspended. Pods wait until that is stored.
    Resuming,
}

impl Suspension {
    pub fn stored(status: &RayClusterStatus) -> Self {
        if status.conditions.is_true(SUSPENDING) {
            Self::Suspending
        } else if status.conditions.is_true(SUSPENDED) {
            Self::Suspended
        } else {
            Self::Active
        }
    }
}

/// Returns the state to store. Without a decodable `spec`, only a suspension under way goes on.
pub fn plan(
    pass: &mut Pass,
    spec: Option<&RayClusterSpec>,
    stored: &RayClusterStatus,
    pods: &[RayPod],
    replica_failure: &mut Option<Cause>,
) -> Suspension {
    let state = Suspension::stored(stored);
    let wanted = spec.map_or(state != Suspension::Active, |spec| spec.suspend || spec.idle_suspend);
    let remains = pods.iter().filter(|pod| !pod.is_overdue(pass, GIVE_UP_AFTER)).count() > 0;
    match state {
        Suspension::Active if !wanted => Suspension::Active,
        Suspension::Suspended if !wanted => Suspension::Resuming,
        _ if !remains => Suspension::Suspended,
        Suspension::Active => Suspension::Suspending,
        _ => {
            for pod in pods.iter().filter(|pod| !pod.is_terminating()) {
                pass.delete(pod.object, "the cluster is suspended").subject(ALL_PODS).event("Pod");
            }
            if let Some(words) = pass.refusal(Verb::Delete, Kind::Pod, ALL_PODS) {
                *replica_failure =
                    Some(Cause::classify("FailedDeleteAllPods", format!("cannot delete a pod: {words}")));
            }
            Suspension::Suspending
        }
    }
}
