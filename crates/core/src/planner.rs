//! Chooses the planner for a resource.

use crate::pass::{Pass, Plan};
use crate::{Config, Kind, cluster, job};

/// Decides what to do about one resource.
pub fn plan(mut pass: Pass) -> Plan {
    match pass.resource.kind {
        Kind::RayCluster => cluster::plan(&mut pass),
        Kind::RayJob => job::plan(&mut pass),
        _ => {}
    }
    pass.finish()
}

/// The kinds of resource that [`plan`] takes.
pub fn planned_kinds(config: &Config) -> impl Iterator<Item = Kind> + use<> {
    [Kind::RayCluster, Kind::RayJob].into_iter().chain(config.gates.ray_cron_job.then_some(Kind::RayCronJob))
}
