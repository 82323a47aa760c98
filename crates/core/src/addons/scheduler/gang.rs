//! The pods that must start together.

use rayward_api::WorkerGroupSpec;

use crate::ClusterConfig;
use crate::addons::decorate;
use crate::build::pod::{self, Resources};

#[derive(Debug, Default, PartialEq)]
pub(super) struct Gang {
    pub members: i32,
    pub resources: Resources,
}

impl Gang {
    /// The head and all workers. Under the autoscaler only the minimum, so that each further one can start alone.
    pub fn of(cluster: ClusterConfig) -> Self {
        let mut gang = Self { members: 1, resources: resources(cluster, None) };
        for group in &cluster.spec.worker_group_specs {
            let count = pods(group, if cluster.is_autoscaling() { group.min_replicas } else { group.replicas });
            if count > 0 {
                gang.members = gang.members.saturating_add(count);
                gang.resources.add(&resources(cluster, Some(group)), count.into());
            }
        }
        gang
    }
}

/// What one pod of a group, or else the head, asks of a node, with the containers that the operator adds.
pub(super) fn resources(cluster: ClusterConfig, group: Option<&WorkerGroupSpec>) -> Resources {
    Resources::of(&group.map_or_else(|| pod::head(cluster, decorate), |group| pod::worker(cluster, group, decorate)))
}

/// How many pods a group runs when it is asked for `replicas`.
pub(super) fn pods(group: &WorkerGroupSpec, replicas: i32) -> i32 {
    let replicas = if group.suspend { 0 } else { replicas.min(group.max_replicas).max(group.min_replicas) };
    replicas.max(0).saturating_mul(group.num_of_hosts.max(0))
}
