//! A cluster's pods, as one pass sees them.

use super::{Report, launch};
use crate::takeover::{ClusterTakeover, Surplus};
use crate::{ClusterConfig, Object, Pass, RayPod, Role};

/// The head and worker pods that carry a cluster's label.
pub struct Pods<'a> {
    pub own: Vec<RayPod<'a>>,
    /// Of an earlier cluster of this name, or of nobody. They are never touched.
    pub foreign: Vec<RayPod<'a>>,
    pub takeover: ClusterTakeover,
}

impl<'a> Pods<'a> {
    pub fn observe(pass: &mut Pass<'a>) -> Self {
        let cluster = &pass.resource.meta;
        let labelled = pass.pods_of(&cluster.name);
        let nodes = labelled.into_iter().filter(|pod| pod.role != Role::Other);
        let (own, foreign) = nodes.partition(|pod| pod.meta().is_owned_by(cluster));
        Self { own, foreign, takeover: ClusterTakeover::of(cluster) }
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = RayPod<'a>> {
        self.own.iter().copied().filter(move |pod| pod.role == role)
    }

    pub fn live_head(&self) -> Option<RayPod<'a>> {
        RayPod::head(self.own.iter().copied()).filter(RayPod::is_live)
    }

    /// Deletes running pods that the spec has no place for. Returns false if the take-over holds that back.
    pub fn delete_surplus(
        &self,
        pass: &mut Pass,
        cluster: ClusterConfig,
        pods: &[RayPod],
        (surplus, why): (Surplus, &str),
        report: &mut Report,
    ) -> bool {
        if let Some(held) = self.takeover.hold_deletion(cluster, pods, surplus) {
            report.advice.push(held);
            return false;
        }
        pods.iter().for_each(|pod| launch::delete(pass, *pod, why, report));
        true
    }

    pub fn objects(&self) -> Vec<&'a Object> {
        self.own.iter().map(|pod| pod.object).collect()
    }
}
