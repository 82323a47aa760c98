//! A cluster's pods, as one pass sees them.

use super::inheritance::Inheritance;
use crate::pass::Pass;
use crate::{Kind, Object, RayPod, Role};

/// The head and worker pods that carry a cluster's label.
pub struct Pods<'a> {
    pub own: Vec<RayPod<'a>>,
    /// Of an earlier cluster of this name, or of nobody. They are never touched.
    pub foreign: Vec<RayPod<'a>>,
    pub inherited: Inheritance,
}

impl<'a> Pods<'a> {
    pub fn observe(pass: &mut Pass<'a>) -> Self {
        let cluster = &pass.resource.meta;
        let labelled = pass.pods_of(&cluster.name);
        let nodes = labelled.into_iter().filter(|pod| pod.role != Role::Other);
        let (own, foreign) = nodes.partition(|pod| pod.meta().is_owned_by(cluster));
        Self { own, foreign, inherited: Inheritance::of(cluster) }
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = RayPod<'a>> {
        self.own.iter().copied().filter(move |pod| pod.role == role)
    }

    pub fn live_head(&self) -> Option<RayPod<'a>> {
RayPod::head(self.own.iter().copied()).filter(RayPod::is_live)
}

pub fn objects(&self) -> Vec<&'a Object> {
        self.own.iter().map(|pod| pod.object).collect()
    }
}
