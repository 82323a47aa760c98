//! `Complete` and `Failed`: stops a driver that is still running, and deletes what the spec asks for when it is due.

use std::time::Duration;

use rayward_api::{DeletionPolicy, DeploymentStatus, JobStatus, RayJobSpec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::driver::{self, Stopping};
use super::submitter::Submitter;
use super::{Job, adopt, restore};
use crate::pass::{Pass, Verb};
use crate::time::{self, Timestamp};
use crate::{Config, Kind, Object, feature, json};

/// How long a driver gets to stop, and its submitter to print the last of the log, before their cluster goes.
const STOP_TIME: Duration = Duration::from_secs(8);
/// A sidecar can keep a submitter's pod running for ever. Its log goes with it, so that is not deleted at once.
const SUBMITTER_LIFE: Duration = Duration::from_secs(300);

/// Every style of clean-up comes down to these.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    on: Ending,
    policy: DeletionPolicy,
    ttl: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Ending {
    Any,
    Success,
    /// The spec says `jobStatus: FAILED` or `onFailure`. It covers every failure, unlike in KubeRay.
    AppFailure,
    Failure,
}

pub fn rules(spec: &RayJobSpec, config: &Config) -> Vec<Rule> {
    let ttl = spec.ttl_seconds_after_finished;
    let Some(strategy) = &spec.deletion_strategy else {
        let policy =
            if config.delete_finished_jobs { DeletionPolicy::DeleteSelf } else { DeletionPolicy::DeleteCluster };
        let applies = spec.shutdown_after_job_finishes && spec.cluster_selector.is_empty();
        return Vec::from_iter(applies.then_some(Rule { on: Ending::Any, policy, ttl }));
    };
    let legacy = [(Ending::Success, &strategy.on_success), (Ending::AppFailure, &strategy.on_failure)];
    let legacy =
        legacy.into_iter().filter_map(|(on, outcome)| Some(Rule { on, policy: outcome.as_ref()?.policy?, ttl }));
    let listed = strategy.deletion_rules.iter().map(|rule| {
        let on = match rule.condition.job_status {
            Some(JobStatus::Succeeded) => Ending::Success,
            Some(_) => Ending::AppFailure,
            None => Ending::Failure,
        };
        Rule { on, policy: rule.policy, ttl: rule.condition.ttl_seconds }
    });
    listed.chain(legacy).collect()
}

pub fn plan(pass: &mut Pass, job: &mut Job) {
    let Some(ended) = job.stored.end_time else { return };
    feature::scheduler::release_job(pass);
    if adopt::report_remains(pass, job, ended) || stop_driver(pass, job, ended) || restore::is_adopting(pass) {
        return;
    }
    let expired = job.options.retention.is_some_and(|retention| pass.elapsed(ended, retention));
    let policy = match &job.record.terms {
        _ if expired => DeletionPolicy::DeleteSelf,
        Some(terms) => due(pass, job, &terms.cleanup, ended),
        None => due_under_kuberay(pass, job, ended),
    };
    let name = &job.stored.ray_cluster_name;
    let cluster =
        pass.owned(Kind::RayCluster).into_iter().find(|it| it.meta.name == *name && it.meta.deleted.is_none());
    let why = format!("the job ended at {ended}");
    let submitter = Submitter::observe(pass);
    let is_ours_to_clean = policy == DeletionPolicy::DeleteCluster && job.record.terms.is_some();
    if is_ours_to_clean && submitter.has_pods(pass) && pass.elapsed(ended, SUBMITTER_LIFE) {
        submitter.remove(pass, &why);
    }
    match (policy, cluster) {
        (DeletionPolicy::DeleteSelf, cluster) => {
            pass.delete(pass.resource, &why);
            // The cluster holds the machines, and would have gone with the job.
            let is_refused = pass.refusal(Verb::Delete, Kind::RayJob, &pass.resource.meta.name).is_some();
            if let Some(cluster) = cluster.filter(|_| is_refused) {
                pass.delete(cluster, why).event("RayCluster");
            }
        }
        (DeletionPolicy::DeleteCluster, Some(cluster)) => _ = pass.delete(cluster, why).event("RayCluster"),
        (DeletionPolicy::DeleteWorkers, Some(cluster)) => suspend_workers(pass, cluster, why),
        _ => {}
    }
}

/// Returns whether the clean-up should wait for it.
fn stop_driver(pass: &mut Pass, job: &Job, ended: Timestamp) -> bool {
    let Some(attempt) = job.attempt().filter(|attempt| attempt.start.is_some() && !job.has_driver_ended()) else {
        return false;
    };
    let watch = !pass.elapsed(ended, driver::LATE_SUBMISSION);
    let is_stopping = match driver::stop(pass, job, attempt, watch) {
        Stopping::Asking | Stopping::Waiting => true,
        Stopping::Done => job.stored.job_status == JobStatus::Running && Submitter::observe(pass).is_running(),
        Stopping::Unreachable => false,
    };
    if !watch {
        // A token that is missing or rejected must not have every job that has ended read its Secret for ever.
        pass.repeat_no_lookup();
    }
    is_stopping && !pass.elapsed(ended, STOP_TIME)
}

/// The strongest policy that is due.
pub fn due(pass: &mut Pass, job: &Job, rules: &[Rule], ended: Timestamp) -> DeletionPolicy {
    let mut after = |endings: &[Ending]| strongest(pass, rules, endings, ended);
    match (job.stored.job_deployment_status, job.stored.job_status) {
        (DeploymentStatus::Failed, _) => after(&[Ending::AppFailure, Ending::Failure]),
        (_, JobStatus::Succeeded) => after(&[Ending::Success]),
        // A stopped job neither succeeded nor failed, so it gets what both would.
        _ => after(&[Ending::Success]).min(after(&[Ending::AppFailure, Ending::Failure])),
    }
}

/// For a job that KubeRay ended. It goes by `jobStatus` alone, and does nothing for a job on a shared cluster.
pub fn due_under_kuberay(pass: &mut Pass, job: &Job, ended: Timestamp) -> DeletionPolicy {
    let spec = job.valid_spec().filter(|spec| spec.cluster_selector.is_empty());
    let rules = spec.map(|spec| rules(spec, pass.config)).unwrap_or_default();
    let endings: &[Ending] = match (job.stored.job_deployment_status, job.stored.job_status) {
        (DeploymentStatus::Failed, JobStatus::Failed) => &[Ending::AppFailure, Ending::Failure],
        (DeploymentStatus::Failed, _) => &[Ending::Failure],
        (_, JobStatus::Succeeded) => &[Ending::Success],
        _ => &[],
    };
    strongest(pass, &rules, endings, ended)
}

fn strongest(pass: &mut Pass, rules: &[Rule], endings: &[Ending], ended: Timestamp) -> DeletionPolicy {
    let matching = rules.iter().filter(|rule| rule.on == Ending::Any || endings.contains(&rule.on));
    let due = matching.filter(|rule| pass.elapsed(ended, time::seconds(rule.ttl)));
    due.map(|rule| rule.policy).max().unwrap_or(DeletionPolicy::DeleteNone)
}

fn suspend_workers(pass: &mut Pass, cluster: &Object, why: String) {
    if let Some(groups) = with_workers_suspended(cluster) {
        pass.patch(cluster, json!({"spec": {"workerGroupSpecs": groups}}), why).event("RayCluster");
    }
}

/// The cluster's groups, unless all are suspended already.
pub fn with_workers_suspended(cluster: &Object) -> Option<Vec<Value>> {
    let spec: Value = cluster.field("spec").unwrap_or_default();
    let mut groups = json::items(&spec, "/workerGroupSpecs").to_vec();
    let runs = groups.iter().any(|group| group.get("suspend") != Some(&Value::Bool(true)));
    groups.iter_mut().for_each(|group| json::set(group, &["suspend"], true.into()));
    runs.then_some(groups)
}
