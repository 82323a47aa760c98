//! What a cluster reports from inside Ray: its idle GPUs, and demand that it can never meet.

use super::{Report, Suspension};
use crate::build::pod::{self, Group};
use crate::ray_state::GPU;
use crate::stall::{self, Scope, Subject};
use crate::{ClusterConfig, Kind, Pass, RayPod, Stall};

/// `cluster` is `None` while nothing is done for it.
pub fn plan(pass: &mut Pass, cluster: Option<ClusterConfig>, head: Option<RayPod>, report: &mut Report) {
    let head = head.filter(|head| head.is_up() && report.suspension == Suspension::Active);
    let (stall, load) = match cluster.zip(head) {
        Some((cluster, head)) if cluster.origin() == Kind::RayCluster => {
            let known = Stall::in_conditions(&report.stored.conditions);
            let seen = stall::watch(pass, Subject { cluster, head, scope: Scope::Cluster, known, deadline: None });
            (seen.stall, seen.load)
        }
        // Its job or service reports the stalls.
        Some((cluster, head)) if may_have_gpus(cluster) => (None, stall::load(pass, cluster, head)),
        _ => (None, None),
    };
    stall::report(pass, &mut report.status.conditions, stall.as_ref());
    if let Some(load) = load.filter(|load| load.total.of(GPU) > 0.0) {
        pass.note_idle_gpus((load.total.of(GPU) - load.reserved.of(GPU)).max(0.0));
    }
}

fn may_have_gpus(cluster: ClusterConfig) -> bool {
    let groups = cluster.spec.worker_group_specs.iter().map(Group::workers).chain([Group::head(cluster.spec)]);
    groups.map(|group| pod::offer(cluster, group)).any(|it| it.amounts.of(GPU) > 0.0 || it.is_unknown)
}
