//! The RayJobs of a cron job: what they are made of, and what has become of them.

use rayward_api::{DeploymentStatus, JobStatus};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::schedule::Schedule;
use crate::build::children;
use crate::options::Definition;
use crate::{Kind, Object, Pass, Timestamp, keys, options};

/// Makes event reasons such as `CreatedRayJob`.
pub const NOUN: &str = "RayJob";

/// The default, and the usual choice of those who change it.
const ARGO_CD_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "argocd.argoproj.io/instance"];
/// Of Flux, `kubectl apply --applyset`, kapp, Tanka, Fleet and Config Sync.
const TRACKING_DOMAINS: [&str; 7] = [
    "fluxcd.io",
    "applyset.kubernetes.io",
    "kapp.k14s.io",
    "tanka.dev",
    "objectset.rio.cattle.io",
    "configsync.gke.io",
    "configmanagement.gke.io",
];

pub struct Run<'a> {
    pub job: &'a Object,
    pub tick: Option<Timestamp>,
    pub is_unclaimed: bool,
    pub state: State,
    pub succeeded_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Active,
    Complete,
    Failed,
}

/// The little of a job's status that matters here. A cron job may have thousands of jobs.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Progress {
    job_deployment_status: DeploymentStatus,
    job_status: JobStatus,
    end_time: Option<Timestamp>,
}

/// The cron job's own jobs, oldest first.
pub fn all<'a>(pass: &mut Pass<'a>) -> Vec<Run<'a>> {
    let now = pass.now();
    let mut runs: Vec<Run> = pass.owned(Kind::RayJob).into_iter().map(|job| observe(job, now)).collect();
    runs.sort_by_key(|run| run.tick.unwrap_or(run.job.meta.created));
    runs
}

fn observe(job: &Object, now: Timestamp) -> Run<'_> {
    let progress: Progress = job.field("status").unwrap_or_default();
    let state = match progress.job_deployment_status {
        DeploymentStatus::Complete => State::Complete,
        DeploymentStatus::Failed | DeploymentStatus::ValidationFailed => State::Failed,
        _ => State::Active,
    };
    let has_succeeded = state == State::Complete && progress.job_status == JobStatus::Succeeded;
    let succeeded_at = progress.end_time.filter(|_| has_succeeded);
    let tick = tick(job, now);
    Run { job, tick, is_unclaimed: tick.is_some() && is_unclaimed(job), state, succeeded_at }
}

/// Whether no operator has begun the job.
pub fn is_new(job: &Object) -> bool {
    job.meta.record.is_none() && job.raw("status").is_none_or(|status| !status.contains("\"jobDeploymentStatus\""))
}

/// KubeRay begins a job whatever its annotations say.
pub fn is_unclaimed(job: &Object) -> bool {
    job.meta.annotation(keys::UNCLAIMED).is_some() && is_new(job)
}

/// The tick that a job was made for. One in the future is somebody's edit, and must not stall the schedule.
pub fn tick(job: &Object, now: Timestamp) -> Option<Timestamp> {
    let tick = job.meta.annotation(keys::CRON_TICK)?.parse().ok()?;
    Some(crate::time::whole_seconds(tick)).filter(|tick| *tick <= now)
}

/// KubeRay's name counts minutes. A count of seconds has two more digits, for which the limit on names leaves room.
pub fn name(cron: &Object, schedule: &Schedule, tick: Timestamp) -> String {
    let unit = if schedule.ticks_within_a_minute() { 1 } else { 60 };
    format!("{}-{}", cron.meta.name, tick.as_second() / unit)
}

pub fn build(cron: &Object, name: &str, tick: Timestamp) -> Value {
    let inherited = cron.meta.annotations.iter().filter(|(key, _)| is_inherited(key));
    let mut annotations: Map<_, _> = inherited.map(|(key, value)| (key.clone(), json!(value))).collect();
    annotations.insert(keys::CRON_TICK.into(), tick.to_string().into());
    annotations.insert(keys::UNCLAIMED.into(), "true".into());
    let spec = cron.field::<Map<String, Value>>("spec").ok().and_then(|mut spec| spec.remove("jobTemplate"));
    let mut labels = cron.meta.labels.clone();
    labels.retain(|key, _| !is_tracking(key) && key != keys::RESTORE);
    labels.insert(keys::CRON_JOB.into(), cron.meta.name.clone());
    json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": spec})
}

fn is_inherited(annotation: &str) -> bool {
    let option = annotation.strip_prefix(options::PREFIX);
    let is_crons = |name| Definition::named(name).is_some_and(|option| option.kinds == [Kind::RayCronJob]);
    option.is_some_and(|option| !is_crons(option)) && children::is_inherited(annotation)
}

/// Whether a deployment tool finds its own objects by this label, and would prune a job that has it.
fn is_tracking(label: &str) -> bool {
    let domain = label.split_once('/').map_or("", |(domain, _)| domain);
    let is_under = |tool: &&str| domain.strip_suffix(tool).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    ARGO_CD_LABELS.contains(&label) || TRACKING_DOMAINS.iter().any(is_under)
}
