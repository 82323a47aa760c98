//! KubeRay's CRDs prune the status fields that Rayward adds.
//!
//! KubeRay's role may not read CRDs, and they can be swapped while the operator runs. So the stored status is the only
//! evidence: every status that we write has an added field, and one that is stored without any has been pruned.

use rayward_api::{RayClusterStatus, RayCronJobStatus, RayJobStatus};

pub trait Prunable: Clone + PartialEq {
    /// The status as KubeRay's CRDs store it.
    fn pruned(self) -> Self;

    /// For a stored status: whether the installed CRD keeps the added fields.
    fn keeps_added_fields(&self) -> bool;

    /// For a stored status: whether writing `wanted` would change it. A pruned field never causes a write.
    fn is_changed_by(&self, wanted: &Self) -> bool {
        if self.keeps_added_fields() { self != wanted } else { *self != wanted.clone().pruned() }
    }
}

macro_rules! prunable {
    ($($status:ty),+) => {$(
        impl Prunable for $status {
            fn pruned(self) -> Self {
                Self { added: Default::default(), ..self }
            }

            fn keeps_added_fields(&self) -> bool {
                self.added != Default::default()
            }
        }
    )+};
}

prunable!(RayClusterStatus, RayJobStatus, RayCronJobStatus);
