//! Begins an attempt. Its names are stored before anything is made, so no crash can lead to a second cluster.

use rayward_api::{DeploymentStatus, RayJobSpec, SubmissionMode};

use super::record::{Attempt, Terms};
use super::{Job, adopt, restore};
use crate::member::STARTING;
use crate::pass::Pass;
use crate::time::Timestamp;
use crate::{Cause, hash, keys};

/// For a job that has nothing running: new, rejected or suspended.
pub fn from_rest(pass: &mut Pass, job: &mut Job) {
    if adopt::holds_rejected(pass, job) {
        return;
    }
    let was_suspended = job.stored.job_deployment_status == DeploymentStatus::Suspended;
    if job.stored.ray_cluster_name.is_empty() {
        let cause = if was_suspended && job.record.starts > 0 { "Resume" } else { "Initial" };
        start_or_rest(pass, job, if job.record.restored.is_some() { restore::CAUSE } else { cause }, None);
    } else if job.valid_spec().is_some() {
        // KubeRay rejects a job even in mid-run. Its cluster may still hold the driver, or its result.
        let has_run = !job.stored.dashboard_url.is_empty() && !job.stored.job_id.is_empty();
        job.enter(if has_run { DeploymentStatus::Running } else { DeploymentStatus::Initializing }, "", "");
    }
}

/// Begins the next attempt, unless the spec is invalid or suspended. Nothing of an earlier attempt is left.
pub fn start_or_rest(pass: &mut Pass, job: &mut Job, cause: &str, not_before: Option<Timestamp>) {
    let spec = job.valid_spec().filter(|spec| !spec.suspend);
    match (spec, job.next_attempt().cloned()) {
        (None, _) => rest(pass, job),
        (Some(spec), Some(next)) if suits(&next, spec) => enter(pass, job, spec, &next),
        (Some(spec), _) => prepare(pass, job, spec, cause, not_before),
    }
}

/// The record is cleared first: afterwards the status no longer says which attempt it describes.
pub fn rest(pass: &mut Pass, job: &mut Job) {
    if job.record.attempt.is_some() {
        return job.amend(pass, "the attempt is over", |record| record.attempt = None);
    }
    job.forget_attempt();
    let is_suspended = job.wants_suspension() || job.stored.job_deployment_status == DeploymentStatus::Suspending;
    match job.invalid.clone() {
        Some(invalid) if !is_suspended || job.record.terms.is_none() => {
            job.enter(DeploymentStatus::ValidationFailed, "ValidationFailed", invalid.message);
        }
        _ => {
            job.status.start_time.get_or_insert(pass.now());
            job.enter(DeploymentStatus::Suspended, "", "");
        }
    }
}

pub fn selected_cluster(spec: &RayJobSpec) -> Option<&String> {
    spec.cluster_selector.get(keys::CLUSTER)
}

/// The spec may have been edited since the attempt was prepared.
fn suits(next: &Attempt, spec: &RayJobSpec) -> bool {
    next.mode == spec.submission_mode && selected_cluster(spec) == next.shared.then_some(&next.cluster)
}

fn prepare(pass: &mut Pass, job: &mut Job, spec: &RayJobSpec, cause: &str, not_before: Option<Timestamp>) {
    let meta = &pass.resource.meta;
    let generated = || {
        let seed = hash::of(&[meta.uid.as_bytes(), &meta.version.to_be_bytes()]);
        format!("{}-{}", meta.name, hash::suffix(seed, "cluster"))
    };
    let lost = job.attempt().filter(|attempt| attempt.loss.is_some());
    let mut record = job.record.clone();
    record.whole_entrypoint |= record.starts == 0;
    (record.terms, record.restored) = (Some(Terms::of(pass, spec)), None);
    let next = Attempt {
        cluster: selected_cluster(spec).cloned().unwrap_or_else(generated),
        shared: selected_cluster(spec).is_some(),
        mode: spec.submission_mode,
        cause: cause.to_owned(),
        replaces: job.stored.ray_cluster_name.clone(),
        not_before,
        resubmissions: lost.filter(|_| job.is_restarting()).map_or(0, |attempt| attempt.resubmissions),
        ..Attempt::default()
    };
    record.attempt = Some(next.clone());
    if not_before.is_some() {
        crate::record::write(pass, &record, format!("prepare an attempt ({cause})"));
    } else {
        crate::record::write_with_status(pass, &record);
        enter(pass, job, spec, &next);
    }
}

fn enter(pass: &mut Pass, job: &mut Job, spec: &RayJobSpec, next: &Attempt) {
    if let Some(time) = next.not_before.filter(|time| !pass.reached(*time)) {
        return job.report_remains(pass, Cause::new(STARTING, format!("the next attempt starts at {time}")));
    }
    job.forget_attempt();
    job.status.ray_cluster_name.clone_from(&next.cluster);
    job.status.start_time = Some(pass.now());
    job.status.job_id = match spec.job_id.as_str() {
        _ if next.mode == SubmissionMode::Interactive => String::new(),
        "" => {
            let seed = hash::of(&[
                pass.resource.meta.uid.as_bytes(),
                next.cluster.as_bytes(),
                &job.record.starts.to_be_bytes(),
            ]);
            format!("{}-{}", pass.resource.meta.name, hash::suffix(seed, "job"))
        }
        id => id.to_owned(),
    };
    job.enter(DeploymentStatus::Initializing, "", "");
}
