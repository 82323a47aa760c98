//! Rules for a RayJob's spec.

use std::collections::BTreeMap;

use serde_json::Value;

use super::faults::{Checked, Place, reject};
use super::scope::{Cluster, Texts};
use super::{auth, cluster_spec, deletion, limits, quantities, submission};
use crate::{FeatureGates, RayJobSpec, SubmissionMode, Violation};

pub(super) fn check(path: &Place, spec: &RayJobSpec, annotations: &Texts, gates: &FeatureGates) -> Checked {
    limits::job(path, spec)?;
    bounds(path, spec)?;
    deletion::check(path, spec, gates)?;
    selector(path, spec)?;
    submitter(path, spec)?;
    runtime_env(path, spec)?;
    entrypoint_resources(path, spec)?;

    let Some(own_cluster) = &spec.ray_cluster_spec else {
        if spec.cluster_selector.is_empty() {
            path.fault("rayClusterSpec", Violation::Required, "is required unless clusterSelector is set")?;
        }
        return Ok(());
    };
    let cluster_path = path.at("rayClusterSpec");
    let cluster = Cluster::new(&cluster_path, own_cluster, annotations, gates);
    auth::no_k8s_tokens(&cluster, "RayJob")?;
    if spec.submission_mode == SubmissionMode::Sidecar {
        cluster.head.never_restarts("in SidecarMode")?;
    }
    if spec.cluster_selector.is_empty() {
        cluster_spec::no_upgrade_strategy(&cluster, "RayJob")?;
    }
    cluster_spec::check(&cluster)
}

fn bounds(path: &Place, spec: &RayJobSpec) -> Checked {
    path.not_negative("backoffLimit", spec.backoff_limit)?;
    for (field, seconds) in [
        ("activeDeadlineSeconds", spec.active_deadline_seconds),
        ("preRunningDeadlineSeconds", spec.pre_running_deadline_seconds),
    ] {
        reject!(seconds.is_some_and(|seconds| seconds <= 0), path, field, NotPositive, "must be positive");
    }
    let keeps_cluster = !spec.shutdown_after_job_finishes;
    reject!(spec.suspend && keeps_cluster, path, "suspend", NeedsShutdown, "needs shutdownAfterJobFinishes: true");
    Ok(())
}

fn selector(path: &Place, spec: &RayJobSpec) -> Checked {
    if spec.cluster_selector.is_empty() {
        return Ok(());
    }
    let lacks_name = spec.cluster_selector.get("ray.io/cluster").is_none_or(String::is_empty);
    reject!(lacks_name, path, "clusterSelector", "needs the name of a RayCluster under the key ray.io/cluster");
    let why = "with clusterSelector, because the job does not own that cluster";
    path.forbid("suspend", spec.suspend, why)?;
    reject!(spec.backoff_limit > 0, path, "backoffLimit", Forbidden, "must be 0 {why}");
    reject!(spec.submission_mode == SubmissionMode::Sidecar, path, "submissionMode", "must not be SidecarMode {why}");
    Ok(())
}

fn submitter(path: &Place, spec: &RayJobSpec) -> Checked {
    match spec.submission_mode {
        SubmissionMode::Sidecar => {
            let why = "is not supported in SidecarMode";
            reject!(spec.submitter_pod_template.is_some(), path, "submitterPodTemplate", ForbiddenByMode, "{why}");
            reject!(spec.submitter_config.is_some(), path, "submitterConfig", ForbiddenByMode, "{why}");
        }
        SubmissionMode::Interactive => {
            reject!(spec.backoff_limit > 0, path, "backoffLimit", ForbiddenByMode, "must be 0 in InteractiveMode");
        }
        SubmissionMode::K8sJob => {
            let lacks_container = |template: &Value| template["spec"]["containers"][0].is_null();
            if spec.submitter_pod_template.as_ref().is_some_and(lacks_container) {
                let message = "needs at least one container, to submit the job";
                path.fault("submitterPodTemplate.spec.containers", Violation::Other, message)?;
            }
            let backoff_limit = spec.submitter_config.as_ref().and_then(|config| config.backoff_limit);
            path.not_negative("submitterConfig.backoffLimit", backoff_limit)?;
        }
        SubmissionMode::Http => {}
    }
    spec.submitter_pod_template.iter().try_for_each(|pod| quantities::within(path, "submitterPodTemplate", pod))
}

fn runtime_env(path: &Place, spec: &RayJobSpec) -> Checked {
    let text = &spec.runtime_env_yaml;
    let env = (!text.is_empty()).then(|| limits::read_yaml("runtimeEnvYAML", text, "is not valid YAML: "));
    match env.unwrap_or(Ok(Value::Null)) {
        Ok(env @ (Value::Object(_) | Value::Null)) if is_submitted_by_us(spec) => {
            submission::size(path, spec, &env, has_our_submitter(spec))
        }
        Ok(Value::Object(_) | Value::Null) => Ok(()),
        Ok(_) => path.fault("runtimeEnvYAML", Violation::Other, "must be a YAML map"),
        error => path.note(error),
    }
}

fn is_submitted_by_us(spec: &RayJobSpec) -> bool {
    spec.submission_mode == SubmissionMode::Http || has_our_submitter(spec)
}

fn has_our_submitter(spec: &RayJobSpec) -> bool {
    let has_own_command = |template: &Value| !template["spec"]["containers"][0]["command"][0].is_null();
    match spec.submission_mode {
        SubmissionMode::Sidecar => true,
        SubmissionMode::K8sJob => !spec.submitter_pod_template.as_ref().is_some_and(has_own_command),
        SubmissionMode::Http | SubmissionMode::Interactive => false,
    }
}

/// The field is checked only where it is used: a user who submits, by hand or by their own command, may ignore it.
fn entrypoint_resources(path: &Place, spec: &RayJobSpec) -> Checked {
    let is_used = is_submitted_by_us(spec);
    let text = &spec.entrypoint_resources;
    if is_used && !text.is_empty() && serde_json::from_str::<Option<BTreeMap<String, Option<f64>>>>(text).is_err() {
        let message = r#"must be a JSON map of names to numbers, such as {"accelerator": 1}"#;
        path.fault("entrypointResources", Violation::Other, message)?;
    }
    Ok(())
}
