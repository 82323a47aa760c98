//! Chooses the planner for a resource.

use rayward_api::FieldError;
use rayward_api::validate::{self, Spec};

use crate::pass::Plan;
use crate::{Config, Kind, Object, Pass, Timestamp, cluster, cron, job, service};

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

/// All that is wrong with a resource's spec. The error is for one that cannot even be decoded.
pub fn faults(resource: &Object, config: &Config, now: Timestamp) -> Result<Vec<FieldError>, FieldError> {
    let all = |spec: Spec| validate::all(&resource.meta.for_validation(), spec, &config.gates);
    let (faults, in_text) = match resource.kind {
        Kind::RayJob => (all(Spec::Job(&resource.field("spec")?)), None),
        Kind::RayService => {
            let spec = resource.field("spec")?;
            (all(Spec::Service(&spec)), validate::serve_config(&spec.serve_config_v2).err())
        }
        Kind::RayCronJob => {
            let spec = resource.field("spec")?;
            let faults = all(Spec::CronJob(&spec));
            (faults, cron::read_schedule(&spec, config, now).err().filter(|_| !spec.schedule.contains("TZ")))
        }
        _ => (all(Spec::Cluster(&resource.field("spec")?)), None),
    };
    Ok(faults.into_iter().chain(in_text).collect())
}

/// The kinds of resource that [`plan`] takes.
pub fn planned_kinds(config: &Config) -> impl Iterator<Item = Kind> + use<> {
    let always = [Kind::RayCluster, Kind::RayJob, Kind::RayService];
    always.into_iter().chain(config.gates.ray_cron_job.then_some(Kind::RayCronJob))
}

#[cfg(test)]
mod tests;
