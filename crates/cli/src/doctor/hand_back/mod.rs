//! What KubeRay v1.7.0 would do to the resources as they are. The rules here are KubeRay's, and none is a planner's.

mod cluster;
mod cron;
mod job;
pub mod options;
mod service;

use rayward_api::{FeatureGates, FieldError, Violation, validate};
use rayward_core::{Config, Kind, Object};

pub use self::job::lacks_submitter;
use crate::doctor::inventory::{self, Inventory};
use crate::doctor::report::Finding;
use crate::doctor::report::Severity::{Error, Warning};

/// `config` is Rayward's, and `gates` are those that KubeRay would run with.
pub fn findings(inventory: &Inventory, config: &Config, gates: &FeatureGates) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (resource, prediction) in inventory.resources() {
        findings.extend(rejection(resource, gates));
        findings.extend(options::findings(inventory, resource, config));
        findings.extend(match resource.kind {
            Kind::RayCluster => cluster::findings(inventory, resource, prediction, config),
            Kind::RayJob => job::findings(inventory, resource, prediction, gates),
            Kind::RayService => service::findings(inventory, resource, prediction),
            _ => cron::findings(resource, prediction, gates),
        });
    }
    findings
}

/// KubeRay validates a spec as we do. It lacks a few of our rules, and misbehaves where those are broken.
fn rejection(resource: &Object, gates: &FeatureGates) -> Option<Finding> {
    let meta = resource.meta.for_validation();
    let checked = match resource.kind {
        Kind::RayCluster => resource.field("spec").and_then(|spec| validate::cluster(&meta, &spec, gates)),
        Kind::RayJob => resource.field("spec").and_then(|spec| validate::job(&meta, &spec, gates)),
        Kind::RayService => resource.field("spec").and_then(|spec| validate::service(&meta, &spec, gates)),
        _ => resource.field("spec").and_then(|spec| validate::cron_job(&meta, &spec, gates)),
    };
    let error: FieldError = checked.err()?;
    let has_begun = resource.kind == Kind::RayJob && !inventory::job_status(resource).ray_cluster_name.is_empty();
    let (severity, harm) = match resource.kind {
        _ if error.kind == Violation::NotAQuantity => {
            (Error, format!("KubeRay cannot decode it, and would then run no {} at all", resource.kind))
        }
        _ if has_begun => {
            (Error, "KubeRay would make the job ValidationFailed for good, and never clean up after it".into())
        }
        Kind::RayJob => (Warning, "KubeRay would never start the job, even once it is corrected".into()),
        _ => (Error, "KubeRay would stop looking after it, or act on the faulty spec".into()),
    };
    Some(severity.on(resource, "invalid", format!("{error}. {harm}")).remedy("correct the spec, or delete it"))
}
