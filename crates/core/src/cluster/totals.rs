//! The counts and sums in a cluster's status.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use rayward_api::{GroupStatus, Quantity, RayClusterStatus, WorkerGroupSpec};
use serde_json::Value;

use super::{Pods, Target};
use crate::build::pod::{self, TemplateHash};
use crate::{ClusterConfig, Phase, RayPod, Role, json, keys};

/// These include terminating pods, and leave out zeros, as KubeRay's do.
pub fn count_workers(status: &mut RayClusterStatus, pods: &[RayPod]) {
    let running = || pods.iter().filter(|pod| pod.role == Role::Worker && pod.phase == Phase::Running);
    status.available_worker_replicas = nonzero(running().count());
    status.ready_worker_replicas = nonzero(running().filter(|pod| pod.ready).count());
}

pub fn sum_spec(status: &mut RayClusterStatus, cluster: ClusterConfig) {
    let groups = || cluster.spec.worker_group_specs.iter().filter(|group| !group.suspend);
    let pods =
        |group: &WorkerGroupSpec, replicas: i32| i64::from(replicas.max(0)) * i64::from(group.num_of_hosts.max(0));
    let total = |of: &dyn Fn(&WorkerGroupSpec) -> i64| nonzero(groups().map(of).fold(0, i64::saturating_add));
    status.desired_worker_replicas = total(&|group| saturate(Target::of(group, cluster.config).pods()).into());
    status.min_worker_replicas = total(&|group| pods(group, group.min_replicas));
    status.max_worker_replicas = total(&|group| pods(group, group.max_replicas));
    let resource = |matches: &dyn Fn(&str) -> bool| {
        let workers = groups().map(|group| requested(&group.template, matches) * pods(group, group.replicas));
        Some(requested(&cluster.spec.head_group_spec.template, matches) + workers.sum())
    };
    status.desired_cpu = resource(&|name| name == "cpu");
    status.desired_memory = resource(&|name| name == "memory");
    status.desired_gpu = resource(&pod::is_gpu);
    status.desired_tpu = resource(&|name| name == "google.com/tpu");
}

/// One entry for each worker group, and one for the head while it is outdated.
pub(super) fn groups(cluster: ClusterConfig, pods: &Pods) -> Vec<GroupStatus> {
    let describe = |name: &str, role, desired: usize, hash: &dyn Fn() -> TemplateHash| {
        let live: Vec<_> = pods.with_role(role).filter(|pod| *pod.group == *name && pod.is_live()).collect();
        let current = LazyCell::new(hash);
        let differences: Vec<_> = live.iter().map(|pod| pods.takeover.differences(pod, &current)).collect();
        GroupStatus {
            name: name.to_owned(),
            desired: saturate(desired),
            ready: saturate(live.iter().filter(|pod| pod.is_up()).count()),
            pending: saturate(live.iter().filter(|pod| pod.phase == Phase::Pending).count()),
            outdated: saturate(differences.iter().filter(|parts| !parts.is_empty()).count()),
            outdated_fields: BTreeSet::from_iter(differences.concat()).into_iter().map(Into::into).collect(),
        }
    };
    let head = describe(keys::HEAD_GROUP, Role::Head, 1, &|| TemplateHash::of_head(cluster.spec));
    let workers = cluster.spec.worker_group_specs.iter().map(|group| {
        let desired = Target::of(group, cluster.config).pods();
        describe(&group.group_name, Role::Worker, desired, &|| TemplateHash::of_group(cluster.spec, group))
    });
    Some(head).filter(|head| head.outdated > 0).into_iter().chain(workers).collect()
}

fn requested(template: &Value, matches: &dyn Fn(&str) -> bool) -> Quantity {
    let amounts = json::items(template, "/spec/containers").iter().flat_map(|it| pod::Resources::asked_by(it).0);
    amounts.filter(|(name, _)| matches(name)).map(|(_, amount)| amount).sum()
}

fn saturate(count: impl TryInto<i32>) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

fn nonzero(count: impl TryInto<i32>) -> Option<i32> {
    Some(saturate(count)).filter(|count| *count != 0)
}
