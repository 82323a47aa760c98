//! Suspension: stored first, then carried through to its end even if the spec changes back.

use rayward_api::RayClusterSpec;

use super::{Report, Suspension};
use crate::{Cause, Kind, Pass, RayPod, Verb};

const ALL_PODS: &str = "all pods";

/// Returns the state to store. Without a decodable `spec`, only a suspension under way goes on.
pub fn plan(pass: &mut Pass, spec: Option<&RayClusterSpec>, pods: &[RayPod], report: &mut Report) -> Suspension {
    let state = report.suspension;
    let wanted = spec.map_or(state != Suspension::Active, |spec| spec.suspend || spec.idle_suspend);
    let remains = pods.iter().filter(|pod| !pod.is_given_up(pass)).count() > 0;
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
                report.replica_failure =
                    Some(Cause::classify("FailedDeleteAllPods", format!("cannot delete a pod: {words}")));
            }
            Suspension::Suspending
        }
    }
}
