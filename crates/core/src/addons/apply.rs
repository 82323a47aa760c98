//! Runs every add-on, and then the batch scheduler, which must see what they have added to a pod.

use rayward_api::WorkerGroupSpec;
use serde_json::Value;

use super::{ADDONS, Outcome, scheduler};
use crate::build::pod::{self, PodBuilder};
use crate::{Cause, ClusterConfig, Object, Pass};

/// The whole head pod, with a `generateName` and no name.
pub fn head_pod(cluster: ClusterConfig) -> Value {
    pod::head(cluster, decorate)
}

pub fn worker_pod(cluster: ClusterConfig, group: &WorkerGroupSpec) -> Value {
    pod::worker(cluster, group, decorate)
}

fn decorate(cluster: ClusterConfig, builder: &mut PodBuilder) {
    super::decorate(cluster, builder);
    scheduler::configured(cluster.config).decorate_pod(cluster, builder.group.name, &mut builder.pod);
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
