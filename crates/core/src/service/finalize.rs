//! Deletion: the clusters go first, so that their own clean-up is over when the service is gone.

use std::time::Duration;

use crate::{CauseKind, Kind, Pass};

pub const FINALIZER: &str = "ray.io/rayservice-finalizer";
/// After this, garbage collection is left to finish the work.
const PATIENCE: Duration = Duration::from_secs(300);

pub fn plan(pass: &mut Pass) {
    let meta = &pass.resource.meta;
    let Some(deleted) = meta.deleted.filter(|_| meta.has_finalizer(FINALIZER)) else { return };
    if meta.has_finalizer("orphan") {
        return pass.release_finalizer(FINALIZER, "its clusters are to be kept");
    }
    let clusters = pass.owned(Kind::RayCluster);
    for cluster in clusters.iter().filter(|cluster| cluster.meta.deleted.is_none()) {
        if pass.deletes_children(cluster) == Some(true) {
            pass.delete(cluster, "the service is being deleted").event("RayCluster");
        }
    }
    match clusters.first() {
        None => pass.release_finalizer(FINALIZER, "its clusters are gone"),
        Some(cluster) if pass.elapsed(deleted, PATIENCE) => {
            pass.warn(CauseKind::RayClusterNotDeleted, format!("RayCluster {} still exists", cluster.meta.name));
            pass.release_finalizer(FINALIZER, "its clusters did not go in time");
        }
        Some(_) => {}
    }
}
