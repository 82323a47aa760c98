//! One worker group during one pass.

use std::collections::BTreeSet;

use rayward_api::WorkerGroupSpec;

use super::{Pods, Replica, Target};
use crate::{ClusterConfig, RayPod};

pub struct Group<'a> {
    pub cluster: ClusterConfig<'a>,
    pub spec: &'a WorkerGroupSpec,
    pub target: Target,
    pub head: Option<RayPod<'a>>,
    pub pods: &'a Pods<'a>,
    /// The cluster's workers that `workersToDelete` names.
    pub listed: &'a BTreeSet<&'a str>,
}

impl Group<'_> {
    /// Whether a replica takes no new work, so that its replacement need not wait for it.
    pub fn is_draining(&self, replica: &Replica) -> bool {
        // The hosts of a replica find each other by its index, so two replicas must never share one.
        self.spec.num_of_hosts <= 1
            && replica.pods.iter().all(|pod| pod.draining_since.is_some() || self.is_leaving(pod))
    }

    /// Whether a pod drains in place, and no longer counts as one of the group. Ray's autoscaler still counts it, and
    /// asks for another itself.
    pub fn is_leaving(&self, pod: &RayPod) -> bool {
        let is_replaceable = self.spec.num_of_hosts <= 1 && self.target.replicas > 0 && !self.cluster.is_autoscaling();
        is_replaceable && pod.is_live() && pod.is_drained_in_place()
    }

    /// How many replicas there may be, with those that drain.
    pub fn most_replicas(&self) -> usize {
        // Kueue holds quota for the group's size, and would not see more pods. It marks what it has admitted.
        let is_kueues = |key: &String| key.starts_with("kueue.x-k8s.io/");
        let of_template = ["labels", "annotations"].map(|map| self.spec.template["metadata"][map].as_object());
        let mut keys =
            self.cluster.meta.labels.keys().chain(of_template.into_iter().flatten().flat_map(|it| it.keys()));
        let most = if keys.any(is_kueues) { 0 } else { self.spec.max_replicas.try_into().unwrap_or(0) };
        self.target.replicas.max(most)
    }
}
