//! Traps in a RayJob's spec.

use rayward_api::{RayJobSpec, SubmissionMode};
use rayward_core::keys;
use rayward_core::options::{Options, RetryCluster};
use serde::Deserialize;

use crate::lint::Resource;
use crate::lint::field::Field;
use crate::lint::findings::Notes;

pub fn check(resource: &Resource, job: &Field, options: &Options, notes: &mut Notes) {
    if let Some(cluster) = resource.cluster() {
        if options.retention.is_none() && !cluster.at("idleTerminationOptions").is_set() {
            clean_up(job, notes);
        }
    } else if resource.selected_cluster().is_some() {
        let others = job.at("clusterSelector").entries().into_iter().filter(|(key, _)| *key != keys::CLUSTER);
        for field in others.map(|(_, field)| field).chain([job.at("rayClusterSpec")]).filter(Field::is_set) {
            let message = format!("has no effect: the job runs on the cluster that {} names", keys::CLUSTER);
            notes.warn("ignored", &field.path, message, "remove it");
        }
    }
    let Ok(spec) = RayJobSpec::deserialize(job.value) else { return };
    let entrypoint = job.at("entrypoint");
    let is_ours = spec.submission_mode != SubmissionMode::Interactive && !rayward_core::has_own_command(&spec);
    if is_ours && spec.entrypoint.trim().is_empty() {
        notes.warn("no-entrypoint", &entrypoint.path, "is empty, so there is nothing to run", "add the command");
    }
    let retries_in_place = options.retry_cluster == RetryCluster::Same && spec.backoff_limit > 0;
    if let Some(bar) = rayward_core::bar_to_retry_in_place(&spec).filter(|_| retries_in_place) {
        let message = format!("each retry gets a new cluster in spite of rayward/retry-cluster: {bar}");
        notes.warn("option", &job.at("backoffLimit").path, message, "change that, or set the option to New");
    }
}

fn clean_up(job: &Field, notes: &mut Notes) {
    let (shutdown, strategy) = (job.at("shutdownAfterJobFinishes"), job.at("deletionStrategy"));
    if !strategy.is_set() && !shutdown.is_true() {
        let message = "is not true, so the cluster keeps running after the job has ended";
        let advice = "set it to true, with ttlSecondsAfterFinished for time to read the logs";
        notes.warn("cluster-left-running", &shutdown.path, message, advice);
    }
    let rules = strategy.at("deletionRules");
    let successes: Vec<bool> =
        rules.items().iter().map(|it| it.at("condition.jobStatus").text() == "SUCCEEDED").collect();
    for (is_success, outcome, status) in [(true, "success", "SUCCEEDED"), (false, "failure", "FAILED")] {
        if !successes.is_empty() && !successes.contains(&is_success) {
            let message = format!("has no rule for a {outcome}, after which the cluster keeps running");
            notes.warn("cluster-left-running", &rules.path, message, format!("add a rule for jobStatus: {status}"));
        }
    }
}
