//! The rules that a CRD's schema cannot state. The operator stops at the first fault, and [`all`] goes on.
//!
//! A message may quote names and numbers, but never the value of a variable, a `ray start` option or a credential.

mod auth;
mod autoscaling;
mod cluster_spec;
mod collector;
mod deletion;
mod fault_tolerance;
mod faults;
mod groups;
mod job;
mod limits;
pub mod names;
mod network_policy;
mod quantities;
mod scope;
mod service;
mod submission;
mod tls;

use std::collections::BTreeMap;

use self::faults::{Checked, Place, reject};
pub use self::limits::serve_config;
use self::scope::Cluster;
pub use self::scope::Spec;
use crate::{FeatureGates, FieldError, RayClusterSpec, RayCronJobSpec, RayJobSpec, RayServiceSpec, Violation};

// Each kind leaves room for the suffixes of its children, whose names end at 63 characters.
const MAX_CLUSTER_NAME: usize = 53;
const MAX_JOB_OR_SERVICE_NAME: usize = 47;
const MAX_CRON_JOB_NAME: usize = 36;

/// Bounds the work of rules that compare pairs.
const MAX_FAULTS: usize = 200;

/// The parts of a resource's metadata that rules depend on.
#[derive(Clone, Copy, Debug)]
pub struct Metadata<'a> {
    pub name: &'a str,
    pub labels: &'a BTreeMap<String, String>,
    pub annotations: &'a BTreeMap<String, String>,
}

/// Checks a RayCluster.
pub fn cluster(meta: &Metadata, spec: &RayClusterSpec, gates: &FeatureGates) -> Result<(), FieldError> {
    first(meta, Spec::Cluster(spec), gates)
}

/// Checks a RayJob, and the cluster that it would create.
pub fn job(meta: &Metadata, spec: &RayJobSpec, gates: &FeatureGates) -> Result<(), FieldError> {
    first(meta, Spec::Job(spec), gates)
}

/// Checks a RayService, and the clusters that it would create.
///
/// `serveConfigV2` is left to [`serve_config`]: a fault there must not stop the care of clusters that are serving.
pub fn service(meta: &Metadata, spec: &RayServiceSpec, gates: &FeatureGates) -> Result<(), FieldError> {
    first(meta, Spec::Service(spec), gates)
}

/// Checks a RayCronJob, and the jobs that it would create. Whoever parses the schedule and the zone checks those.
pub fn cron_job(meta: &Metadata, spec: &RayCronJobSpec, gates: &FeatureGates) -> Result<(), FieldError> {
    first(meta, Spec::CronJob(spec), gates)
}

/// Every fault of a resource, starting with the one that the functions above return.
pub fn all(meta: &Metadata, spec: Spec, gates: &FeatureGates) -> Vec<FieldError> {
    faults::collect(MAX_FAULTS, |root| resource(root, meta, spec, gates))
}

fn first(meta: &Metadata, spec: Spec, gates: &FeatureGates) -> Result<(), FieldError> {
    faults::collect(1, |root| resource(root, meta, spec, gates)).pop().map_or(Ok(()), Err)
}

fn resource(root: &Place, meta: &Metadata, spec: Spec, gates: &FeatureGates) -> Checked {
    let path = root.at("spec");
    limits::size(root, spec)?;
    match spec {
        Spec::Cluster(spec) => {
            names::resource(root, meta.name, MAX_CLUSTER_NAME)?;
            let cluster = Cluster::new(&path, spec, meta.annotations, gates);
            cluster_spec::check(&cluster)?;
            match meta.labels.get("ray.io/originated-from-crd").map(String::as_str) {
                Some(owner @ ("RayJob" | "RayService")) => cluster_spec::no_upgrade_strategy(&cluster, owner),
                _ => Ok(()),
            }
        }
        Spec::Job(spec) => {
            names::resource(root, meta.name, MAX_JOB_OR_SERVICE_NAME)?;
            job::check(&path, spec, meta.annotations, gates)
        }
        Spec::Service(spec) => {
            names::resource(root, meta.name, MAX_JOB_OR_SERVICE_NAME)?;
            let serve_service = spec.serve_service.as_ref().and_then(|service| service["metadata"]["name"].as_str());
            let is_taken = serve_service.and_then(|name| name.strip_suffix("-head-svc")) == Some(meta.name);
            reject!(is_taken, path, "serveService.metadata.name", "is the name of the service's head Service");
            root.note(crate::initializing_timeout(meta.annotations))?;
            service::check(&path, spec, meta.annotations, gates)
        }
        Spec::CronJob(spec) => {
            names::resource(root, meta.name, MAX_CRON_JOB_NAME)?;
            if spec.schedule.contains("TZ") {
                path.fault("schedule", Violation::Other, "must not hold TZ or CRON_TZ; set timeZone instead")?;
            }
            // The jobs do not inherit the annotations that the rules look at.
            job::check(&path.at("jobTemplate"), &spec.job_template, &BTreeMap::new(), gates)
        }
    }
}
