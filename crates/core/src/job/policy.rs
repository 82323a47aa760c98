//! What a spec says about the job's end: its retries, deadlines and clean-up. This is a stored format.

use rayward_api::{DeletionPolicy, DeploymentStatus, JobStatus, RayJobSpec, RayJobStatus};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Config, Object, Pass, Timestamp, json, time};

/// KubeRay's default for `submitterConfig.backoffLimit`.
const DEFAULT_RESUBMISSIONS: i32 = 2;

/// It is kept in the record, so that the last valid one holds while the spec is invalid.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunPolicy {
    pub backoff_limit: i32,
    pub active_deadline: Option<i32>,
    pub pre_running_deadline: Option<i32>,
    pub cleanup: Vec<Rule>,
}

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

impl RunPolicy {
    pub fn of(pass: &Pass, spec: &RayJobSpec) -> Self {
        Self {
            backoff_limit: spec.backoff_limit,
            active_deadline: spec.active_deadline_seconds,
            pre_running_deadline: spec.pre_running_deadline_seconds,
            cleanup: rules(spec, pass.config),
        }
    }
}

pub fn resubmission_limit(spec: &RayJobSpec) -> i32 {
    spec.submitter_config.as_ref().and_then(|it| it.backoff_limit).unwrap_or(DEFAULT_RESUBMISSIONS)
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

/// The strongest policy that is due.
pub fn due(pass: &mut Pass, job: &RayJobStatus, rules: &[Rule], ended: Timestamp) -> DeletionPolicy {
    let mut after = |endings: &[Ending]| strongest(pass, rules, endings, ended);
    match (job.job_deployment_status, job.job_status) {
        (DeploymentStatus::Failed, _) => after(&[Ending::AppFailure, Ending::Failure]),
        (_, JobStatus::Succeeded) => after(&[Ending::Success]),
        // A stopped job neither succeeded nor failed, so it gets what both would.
        _ => after(&[Ending::Success]).min(after(&[Ending::AppFailure, Ending::Failure])),
    }
}

/// For a job that KubeRay ended. It goes by `jobStatus` alone, and does nothing for a job on a shared cluster.
pub fn due_under_kuberay(
    pass: &mut Pass,
    job: &RayJobStatus,
    spec: Option<&RayJobSpec>,
    ended: Timestamp,
) -> DeletionPolicy {
    let spec = spec.filter(|spec| spec.cluster_selector.is_empty());
    let rules = spec.map(|spec| rules(spec, pass.config)).unwrap_or_default();
    let endings: &[Ending] = match (job.job_deployment_status, job.job_status) {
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

/// The cluster's groups, unless all are suspended already.
pub fn with_workers_suspended(cluster: &Object) -> Option<Vec<Value>> {
    let spec: Value = cluster.field("spec").unwrap_or_default();
    let mut groups = json::items(&spec, "/workerGroupSpecs").to_vec();
    let runs = groups.iter().any(|group| group.get("suspend") != Some(&Value::Bool(true)));
    groups.iter_mut().for_each(|group| json::set(group, &["suspend"], true.into()));
    runs.then_some(groups)
}
