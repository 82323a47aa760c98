//! RayJobs. KubeRay reads no record, and judges a running job by its submitter before it asks Ray.

use rayward_api::{
    DeletionPolicy, DeploymentStatus, FeatureGates, JobStatus, RayJobSpec, RayJobStatus, SubmissionMode,
};
use rayward_core::pass::record;
use rayward_core::{Kind, Object, json};
use serde_json::Value;

use crate::doctor::dry_run::Prediction;
use crate::doctor::inventory::{self, Inventory};
use crate::doctor::report::Severity::{Error, Warning};
use crate::doctor::report::{Finding, Subject};

const AWAIT_END: &str = "let the job end under Rayward";

pub fn findings(inventory: &Inventory, job: &Object, prediction: &Prediction, gates: &FeatureGates) -> Vec<Finding> {
    let Ok(spec) = job.field::<RayJobSpec>("spec") else { return Vec::new() };
    let status = inventory::job_status(job);
    if job.meta.deleted.is_some() {
        let finding = Warning.on(job, "finalizer", "it is being deleted, which KubeRay may not be able to finish");
        return Vec::from_iter((!status.job_status.is_terminal()).then(|| finding.remedy("wait until it is gone")));
    }
    let mut findings = Vec::from_iter(lost_clean_up(inventory, job, &spec, &status, prediction));
    if inventory::has_ended(&status) {
        return findings;
    }
    let between = between_starts(inventory, job, &spec, &status);
    let between = between.map(|it| Error.on(job, "between-starts", it).remedy("wait until the job has moved on"));
    let submitter = submitter(inventory, job, &spec, &status, gates);
    findings.extend(between.or(submitter.map(|it| Error.on(job, "submitter", it).remedy(AWAIT_END))));
    if let Some(since) = status.job_status_check_failure_start_time {
        let message = format!("Ray has not answered since {since}. KubeRay would fail it by that timer, unasked");
        findings.push(Error.on(job, "ray-unreachable", message).remedy("wait until Ray answers, or the job ends"));
    }
    let containers = spec.submitter_pod_template.as_ref().map_or(0, |it| json::items(it, "/spec/containers").len());
    if spec.submission_mode == SubmissionMode::K8sJob && containers > 1 {
        let message = "KubeRay waits for every container of the submitter, so the job may end 5 min after its driver";
        findings.push(Warning.on(job, "submitter", message).remedy(AWAIT_END));
    }
    if status.job_deployment_status == DeploymentStatus::Waiting && spec.active_deadline_seconds.is_some() {
        let message = "KubeRay ignores activeDeadlineSeconds while a job is Waiting";
        findings.push(Warning.on(job, "deadline", message).remedy("set spec.jobId, or preRunningDeadlineSeconds"));
    }
    findings.extend(spec.ray_cluster_spec.iter().filter_map(|cluster| super::cluster::idle_termination(job, cluster)));
    findings
}

/// The states in which only the record says what comes next.
fn between_starts(
    inventory: &Inventory,
    job: &Object,
    spec: &RayJobSpec,
    status: &RayJobStatus,
) -> Option<&'static str> {
    use DeploymentStatus::{Initializing, Retrying, Running, Suspending};
    let record: Value = record::read(&job.meta).unwrap_or_default();
    let attempt = &record["attempt"];
    let is_replaced = attempt["cluster"].as_str().is_some_and(|next| next != status.ray_cluster_name);
    let cluster = inventory.beside(job, Kind::RayCluster, &status.ray_cluster_name);
    Some(match status.job_deployment_status {
        Suspending | Retrying if !spec.cluster_selector.is_empty() => {
            "its driver is being stopped. KubeRay would delete the shared cluster instead"
        }
        Initializing | Running if !attempt["loss"].is_null() || is_replaced => {
            "its driver was lost, and is about to start again. KubeRay would fail it, or rerun it without a record"
        }
        Initializing if cluster.and_then(|it| inventory.head(it)?.pod()).is_some_and(|it| it.gated_with.is_some()) => {
            "its head still has Rayward's scheduling gate, which KubeRay would never remove"
        }
        Running if cluster.and_then(|cluster| inventory.head(cluster)).is_none_or(is_gone) => {
            "its head is gone. KubeRay would fail it, or rerun it without a record"
        }
        _ => return None,
    })
}

fn is_gone(pod: &Object) -> bool {
    pod.meta.deleted.is_some() || pod.pod().is_none_or(|pod| pod.is_dead())
}

/// KubeRay then stops at an error in every pass, before it asks Ray.
pub fn lacks_submitter(inventory: &Inventory, job: &Object, status: &RayJobStatus) -> bool {
    status.job_deployment_status == DeploymentStatus::Running
        && job.field::<RayJobSpec>("spec").is_ok_and(|spec| spec.submission_mode == SubmissionMode::K8sJob)
        && inventory.beside(job, Kind::Job, &job.meta.name).is_none_or(|it| it.meta.deleted.is_some())
}

fn submitter(
    inventory: &Inventory,
    job: &Object,
    spec: &RayJobSpec,
    status: &RayJobStatus,
    gates: &FeatureGates,
) -> Option<&'static str> {
    if lacks_submitter(inventory, job, status) {
        return Some("it has no submitter Job. KubeRay would make none, and leave the job Running for ever");
    }
    let has_finished = match spec.submission_mode {
        _ if status.job_deployment_status != DeploymentStatus::Running => false,
        SubmissionMode::K8sJob => inventory.beside(job, Kind::Job, &job.meta.name)?.batch_job()?.finished.is_some(),
        SubmissionMode::Sidecar => {
            let head = inventory.head(inventory.beside(job, Kind::RayCluster, &status.ray_cluster_name)?)?;
            let sidecar = head.pod()?.submitter.as_ref()?;
            sidecar.exit.is_some() || (gates.sidecar_submitter_restart && sidecar.restarts >= 2)
        }
        SubmissionMode::Http | SubmissionMode::Interactive => false,
    };
    has_finished.then_some("its submitter has finished. KubeRay would fail the job for that, whatever Ray says")
}

/// Clean-up that Rayward has yet to do, and that KubeRay does not do.
fn lost_clean_up(
    inventory: &Inventory,
    job: &Object,
    spec: &RayJobSpec,
    status: &RayJobStatus,
    prediction: &Prediction,
) -> Option<Finding> {
    let strategy = spec.deletion_strategy.as_ref()?;
    let outcomes = [&strategy.on_success, &strategy.on_failure].map(|it| it.as_ref().and_then(|it| it.policy));
    let mut policies = strategy.deletion_rules.iter().map(|rule| rule.policy).chain(outcomes.into_iter().flatten());
    let is_pending = !inventory::has_ended(status) || prediction.wake_at.is_some() || !prediction.writes.is_empty();
    let remedy = |object| format!("wait for the clean-up, or later: {}", Subject::from(object).kubectl("delete"));
    if !spec.cluster_selector.is_empty() {
        let finding = Warning.on(job, "clean-up", "KubeRay does not run DeleteSelf for a job on a shared cluster");
        return (is_pending && policies.any(|it| it == DeletionPolicy::DeleteSelf))
            .then(|| finding.remedy(remedy(job)));
    }
    let rules_on_result = strategy.deletion_rules.iter().filter(|rule| rule.condition.job_status.is_some());
    let goes_by_result = strategy.on_failure.is_some() || rules_on_result.count() > 0;
    let lacks_result =
        inventory::has_ended(status) && !matches!(status.job_status, JobStatus::Succeeded | JobStatus::Failed);
    if !(is_pending && goes_by_result && lacks_result) {
        return None;
    }
    let cluster = inventory.beside(job, Kind::RayCluster, &status.ray_cluster_name);
    let message =
        "it ended with a jobStatus other than SUCCEEDED or FAILED, so KubeRay would skip clean-up that is due";
    let finding = Warning.on(job, "clean-up", message).remedy(remedy(cluster.unwrap_or(job)));
    Some(finding.holding(cluster.into_iter().flat_map(|it| inventory.own_pods(it))))
}
