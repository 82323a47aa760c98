//! The rules that a CRD's schema cannot state. Each function returns the first fault that it finds.
//!
//! A message may quote names and numbers, but never the value of a variable, a `ray start` option or a credential.

mod auth;
mod autoscaling;
mod collector;
mod deletion;
mod fault_tolerance;
mod groups;
mod job;
mod names;
mod network_policy;
mod quantities;
mod scope;
mod service;
mod tls;

use std::collections::BTreeMap;

use self::scope::Cluster;
use crate::{FeatureGates, FieldError, RayClusterSpec, RayCronJobSpec, RayJobSpec, RayServiceSpec};

// Each kind leaves room for the suffixes of its children, whose names end at 63 characters.
const MAX_CLUSTER_NAME: usize = 53;
const MAX_JOB_OR_SERVICE_NAME: usize = 47;
const MAX_CRON_JOB_NAME: usize = 36;

type Checked = Result<(), FieldError>;

/// The parts of a resource's metadata that rules depend on.
#[derive(Clone, Copy, Debug)]
pub struct Metadata<'a> {
    pub name: &'a str,
    pub labels: &'a BTreeMap<String, String>,
    pub annotations: &'a BTreeMap<String, String>,
}

/// Checks a RayCluster.
pub fn cluster(meta: &Metadata, spec: &RayClusterSpec, gates: &FeatureGates) -> Result<(), FieldError> {
    names::resource(meta.name, MAX_CLUSTER_NAME)?;
    let cluster = Cluster::new("spec", spec, meta.annotations, gates);
    cluster_spec(&cluster)?;
    match meta.labels.get("ray.io/originated-from-crd").map(String::as_str) {
        Some(owner @ ("RayJob" | "RayService")) => no_upgrade_strategy(&cluster, owner),
        _ => Ok(()),
    }
}

/// Checks a RayJob, and the cluster that it would create.
pub fn job(meta: &Metadata, spec: &RayJobSpec, gates: &FeatureGates) -> Result<(), FieldError> {
    names::resource(meta.name, MAX_JOB_OR_SERVICE_NAME)?;
    job::check("spec", spec, meta.annotations, gates)
}

/// Checks a RayService, and the clusters that it would create.
///
/// `serveConfigV2` is not checked: a fault there must not stop the care of clusters that are serving.
pub fn service(meta: &Metadata, spec: &RayServiceSpec, gates: &FeatureGates) -> Result<(), FieldError> {
    names::resource(meta.name, MAX_JOB_OR_SERVICE_NAME)?;
    let serve_service = spec.serve_service.as_ref().and_then(|service| service["metadata"]["name"].as_str());
    let is_taken = serve_service.and_then(|name| name.strip_suffix("-head-svc")) == Some(meta.name);
    reject!(is_taken, "spec", "serveService.metadata.name", "is the name of the service's head Service");
    service::check(spec, meta.annotations, gates)
}

/// Checks a RayCronJob, and the jobs that it would create. Whoever parses the schedule and the zone checks those.
pub fn cron_job(meta: &Metadata, spec: &RayCronJobSpec, gates: &FeatureGates) -> Result<(), FieldError> {
    names::resource(meta.name, MAX_CRON_JOB_NAME)?;
    reject!(spec.schedule.contains("TZ"), "spec", "schedule", "must not hold TZ or CRON_TZ; set timeZone instead");
    // The jobs do not inherit the annotations that the rules look at.
    job::check("spec.jobTemplate", &spec.job_template, &BTreeMap::new(), gates)
}

fn cluster_spec(cluster: &Cluster) -> Checked {
    groups::check(cluster)?;
    quantities::in_cluster(cluster)?;
    autoscaling::check(cluster)?;
    fault_tolerance::check(cluster)?;
    auth::check(cluster)?;
    collector::check(cluster)?;
    network_policy::check(cluster)?;
    tls::check(cluster)
}

fn no_upgrade_strategy(cluster: &Cluster, owner: &str) -> Checked {
    let is_set = cluster.spec.upgrade_strategy.as_ref().is_some_and(|strategy| strategy.type_.is_some());
    reject!(is_set, cluster.path, "upgradeStrategy.type", "must not be set on the cluster of a {owner}");
    Ok(())
}

/// Returns an error for `field` under `parent` if the condition holds. No text is built unless it does.
macro_rules! reject {
    ($condition:expr, $parent:expr, $field:expr, $($message:tt)+) => {
        if $condition {
            return Err($crate::FieldError::new(format_args!("{}.{}", $parent, $field), format!($($message)+)));
        }
    };
}
use reject;
