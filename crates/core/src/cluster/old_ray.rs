//! Settings that an older Ray silently ignores. The manifest's version may be wrong, so these are only warnings.

use rayward_api::{AutoscalerVersion, GcsBackend, RayVersion};

use crate::addons::autoscaler;
use crate::{Cause, CauseKind, ClusterConfig};

pub fn lacks(cluster: ClusterConfig) -> impl Iterator<Item = Cause> {
    let spec = cluster.spec;
    let asks_v2 = spec.autoscaler_options.as_ref().and_then(|it| it.version) == Some(AutoscalerVersion::V2);
    let backend = spec.gcs_fault_tolerance_options.as_ref().and_then(|it| it.backend);
    let asks_rocksdb = backend == Some(GcsBackend::RocksDb);
    let moves_gcs = cluster.is_autoscaling() && autoscaler::moved_gcs(cluster).is_some();
    let needs = [
        (cluster.is_autoscaling() && asks_v2, 10, "autoscalerOptions.version v2", "v1 runs instead"),
        (asks_rocksdb, 57, "gcsFaultToleranceOptions.backend rocksdb", "the head's state is lost with it"),
        (moves_gcs, 60, "autoscaling with the head's port moved", "the autoscaler cannot find the GCS"),
    ];
    needs.into_iter().filter_map(move |(is_asked, minor, what, loss)| {
        let first = RayVersion::new(2, minor, 0);
        let declared = is_asked.then(|| cluster.declared_ray_version())?.filter(|declared| *declared < first)?;
        let message = format!("{what} needs Ray {first}, and the manifest names {declared}: {loss}");
        Some(Cause::new(CauseKind::RayTooOld, message))
    })
}
