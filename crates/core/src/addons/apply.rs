//! Runs every add-on, and then the batch scheduler, which is no add-on: it sizes its gang from the pods that they make.

use rayward_api::WorkerGroupSpec;
use serde_json::Value;

use super::{ADDONS, Outcome, decorate, scheduler};
use crate::build::pod;
use crate::{Cause, ClusterConfig, Object, Pass, keys};

/// The whole head pod, with a `generateName` and no name.
pub fn head_pod(cluster: ClusterConfig) -> Value {
    scheduled(cluster, keys::HEAD_GROUP, pod::head(cluster, decorate))
}

pub fn worker_pod(cluster: ClusterConfig, group: &WorkerGroupSpec) -> Value {
    scheduled(cluster, &group.group_name, pod::worker(cluster, group, decorate))
}

fn scheduled(cluster: ClusterConfig, group: &str, mut pod: Value) -> Value {
    scheduler::configured(cluster.config).decorate_pod(cluster, group, &mut pod);
    pod
}

/// Ensures and prunes every feature's children. `pods` are the cluster's own.
pub fn reconcile(pass: &mut Pass, cluster: ClusterConfig, pods: &[&Object]) -> Outcome {
    let mut outcome = Outcome::default();
    ADDONS.iter().for_each(|feature| feature.reconcile(pass, cluster, pods, &mut outcome));
    scheduler::configured(cluster.config).prepare_cluster(pass, cluster, &mut outcome);
    outcome
}

/// Cleans up after a cluster that is being deleted, and releases the features' finalizers. Returns what it waits for.
pub fn finalize(pass: &mut Pass, cluster: Option<ClusterConfig>, pods: &[&Object]) -> Option<Cause> {
    ADDONS.iter().filter_map(|feature| feature.finalize(pass, cluster, pods)).last()
}
