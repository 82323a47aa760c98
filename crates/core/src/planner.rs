//! Chooses the planner for a resource.

use crate::pass::Plan;
use crate::{Config, Kind, Pass, cluster, cron, job, service};

/// Decides what to do about one resource.
pub fn plan(mut pass: Pass) -> Plan {
    let kind = pass.resource.kind;
    match kind {
        Kind::RayCronJob => cron::plan(&mut pass),
        Kind::RayJob if cron::holds_back(&mut pass) => {}
        _ if pass.resource.is_managed_elsewhere() => {}
        Kind::RayCluster => cluster::plan(&mut pass),
        Kind::RayJob => job::plan(&mut pass),
        Kind::RayService => service::plan(&mut pass),
        _ => {}
    }
    pass.finish()
}

/// The kinds of resource that [`plan`] takes.
pub fn planned_kinds(config: &Config) -> impl Iterator<Item = Kind> + use<> {
    let always = [Kind::RayCluster, Kind::RayJob, Kind::RayService];
    always.into_iter().chain(config.gates.ray_cron_job.then_some(Kind::RayCronJob))
}

#[cfg(test)]
mod tests;
