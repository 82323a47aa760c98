//! Chooses the pod whose termination the status shows.

use std::time::Duration;

use rayward_api::Termination;

use crate::{Pass, RayPod, names, time};

/// Workers exit within this time of losing their head. The status must show the head's exit, not theirs.
pub const WORKERS_EXIT_WITHIN: Duration = Duration::from_secs(180);

pub fn latest(pass: &Pass, pods: &[RayPod], stored: Option<&Termination>) -> Option<Termination> {
    let mut ends = of_cluster(pass, pods);
    ends.sort_by_key(|end| (end.time, !is_head(pass, end)));
    ends.into_iter().fold(stored.cloned(), |known, end| match known {
        Some(known) if !supersedes(pass, &end, &known) => Some(known),
        _ => Some(end),
    })
}

/// The end of the head before this one, if it is still remembered.
pub fn of_earlier_head(pass: &Pass) -> Option<Termination> {
    of_cluster(pass, &[]).into_iter().find(|end| is_head(pass, end))
}

fn of_cluster(pass: &Pass, pods: &[RayPod]) -> Vec<Termination> {
    let cluster = &pass.resource.meta;
    let departed = pass.departed(&cluster.name).filter(|(pod, _)| pod.meta().is_owned_by(cluster));
    let departed = departed.filter_map(|(pod, left)| pod.termination(left));
    // The time of a disruption that has not yet stopped the pod is unknown, and must not vary between passes.
    departed.chain(pods.iter().filter_map(|pod| pod.termination(pod.meta().created))).collect()
}

fn supersedes(pass: &Pass, end: &Termination, known: &Termination) -> bool {
    if is_head(pass, known) && !is_head(pass, end) {
        return time::between(known.time, end.time) > WORKERS_EXIT_WITHIN;
    }
    let explains =
        is_head(pass, end) && !is_head(pass, known) && time::between(end.time, known.time) <= WORKERS_EXIT_WITHIN;
    explains || end.time > known.time
}

fn is_head(pass: &Pass, end: &Termination) -> bool {
    let prefix = names::head_pod_prefix(&pass.resource.meta.name);
    end.pod.starts_with(prefix.trim_end_matches('-')) && end.pod.len() <= prefix.len() + 5
}
