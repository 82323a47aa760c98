//! The pods that must start together.

use rayward_api::{RayClusterSpec, WorkerGroupSpec};

use crate::pod::Resources;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Gang {
    pub members: i32,
    pub resources: Resources,
}

impl Gang {
    /// The head and all workers. Under the autoscaler only the minimum, so that each further one can start alone.
    pub fn of(spec: &RayClusterSpec) -> Self {
        let mut gang = Self { members: 1, resources: Resources::of(&spec.head_group_spec.template) };
        for group in &spec.worker_group_specs {
            let count = pods(group, if spec.enable_in_tree_autoscaling { group.min_replicas } else { group.replicas });
            if count > 0 {
                gang.members = gang.members.saturating_add(count);
                gang.resources.add(&Resources::of(&group.template), count.into());
            }
        }
        gang
    }
}

/// How many pods a group runs when it is asked for `replicas`.
pub(super) fn pods(group: &WorkerGroupSpec, replicas: i32) -> i32 {
    let replicas = if group.suspend { 0 } else { replicas.min(group.max_replicas).max(group.min_replicas) };
    replicas.max(0).saturating_mul(group.num_of_hosts.max(0))
}
