//! Limits on size and count. Each lies above real use, and keeps one resource from taking the operator's memory or
//! time, or the room that its own status needs. `docs/limits.md` lists them.

use serde::Serialize;
use serde_json::Value;

use super::faults::{Checked, Place, reject};
use super::scope::{Cluster, Spec};
use crate::{FieldError, RayCronJobSpec, RayJobSpec, SubmissionMode, Violation, yaml};

/// etcd stores 1.5 MiB for the spec, the metadata and the status together.
const SPEC_BYTES: usize = 1 << 20;
const WORKER_GROUPS: usize = 1000;
const WORKER_PODS: usize = 50_000;
const CONTAINERS: usize = 100;
const YAML_BYTES: usize = 512 << 10;
/// Linux starts no program with a longer argument or variable.
pub(super) const ARGUMENT_BYTES: usize = (128 << 10) - 1;
/// What a submitter sidecar may add to the spec of its cluster.
const SIDECAR_BYTES: usize = 160 << 10;
/// For names that a status repeats.
const NAME_BYTES: usize = 253;

/// Reads a `serveConfigV2` into the body that deploys it.
pub fn serve_config(text: &str) -> Result<Value, FieldError> {
    const PATH: &str = "spec.serveConfigV2";
    let config = read_yaml(PATH, text, "")?;
    config.is_object().then_some(config).ok_or(FieldError::new(PATH, "must be a YAML mapping that lists applications"))
}

/// `preface` comes before a syntax error. The JSON is limited too: aliases can make it longer than the text.
pub(super) fn read_yaml(path: &str, text: &str, preface: &str) -> Result<Value, FieldError> {
    let over = |bytes, form| FieldError::new(path, too_long(bytes, YAML_BYTES, form)).of_kind(Violation::OverLimit);
    if text.len() > YAML_BYTES {
        return Err(over(text.len(), ""));
    }
    let value = yaml::to_json(text).map_err(|error| FieldError::new(path, format!("{preface}{error}")))?;
    match json_bytes(&value) {
        ..=YAML_BYTES => Ok(value),
        bytes => Err(over(bytes, " as JSON")),
    }
}

pub(super) fn size(root: &Place, spec: Spec) -> Checked {
    let bytes = match spec {
        Spec::Cluster(spec) => json_bytes(spec),
        Spec::Job(spec) => json_bytes(spec),
        // A fault in `serveConfigV2` must not stop the care of clusters that are serving.
        Spec::Service(spec) => json_bytes(spec).saturating_sub(json_bytes(&spec.serve_config_v2)),
        Spec::CronJob(spec) => json_bytes(spec),
    };
    let limit = match spec {
        Spec::Job(job) | Spec::CronJob(RayCronJobSpec { job_template: job, .. })
            if job.submission_mode == SubmissionMode::Sidecar =>
        {
            SPEC_BYTES - SIDECAR_BYTES
        }
        _ => SPEC_BYTES,
    };
    reject!(bytes > limit, root, "spec", OverLimit, "{}", too_long(bytes, limit, " as JSON"));
    Ok(())
}

pub(super) fn cluster(cluster: &Cluster) -> Checked {
    count(cluster.path, "workerGroupSpecs", cluster.workers.len(), WORKER_GROUPS)?;
    cluster.groups().try_for_each(|group| containers(&group.path, "template", group.template))?;
    let (mut pods, mut to_delete) = (0_usize, 0);
    for (group, worker) in &cluster.workers {
        length(&group.path, "groupName", &worker.group_name, NAME_BYTES)?;
        let replicas =
            if worker.suspend { 0 } else { worker.replicas.max(worker.min_replicas).min(worker.max_replicas) };
        let [replicas, hosts] = [replicas, worker.num_of_hosts].map(|number| usize::try_from(number).unwrap_or(0));
        let (before, listed_before) = (pods, to_delete);
        pods = pods.saturating_add(replicas.saturating_mul(hosts));
        to_delete += worker.scale_strategy.as_ref().map_or(0, |strategy| strategy.workers_to_delete.len());
        let field = match () {
            () if hosts > replicas => "numOfHosts",
            () if worker.min_replicas > worker.replicas => "minReplicas",
            () => "replicas",
        };
        // Only the group that crosses a limit is blamed.
        if (before..pods).contains(&WORKER_PODS) {
            let message = format!("brings the cluster to {pods} worker pods, and the limit is {WORKER_PODS}");
            group.path.fault(field, Violation::OverLimit, message)?;
        }
        if (listed_before..to_delete).contains(&WORKER_PODS) {
            let message = format!("brings the cluster's lists to {to_delete} names, and the limit is {WORKER_PODS}");
            group.path.fault("scaleStrategy.workersToDelete", Violation::OverLimit, message)?;
        }
    }
    Ok(())
}

pub(super) fn job(path: &Place, spec: &RayJobSpec) -> Checked {
    length(path, "entrypoint", &spec.entrypoint, ARGUMENT_BYTES)?;
    length(path, "jobId", &spec.job_id, NAME_BYTES)?;
    let cluster = spec.cluster_selector.get("ray.io/cluster").map_or("", String::as_str);
    length(path, "clusterSelector[ray.io/cluster]", cluster, NAME_BYTES)?;
    spec.submitter_pod_template.iter().try_for_each(|template| containers(path, "submitterPodTemplate", template))
}

fn containers(parent: &Place, field: &str, template: &Value) -> Checked {
    ["containers", "initContainers"].into_iter().try_for_each(|list| {
        let found = template["spec"][list].as_array().map_or(0, Vec::len);
        count(parent, format_args!("{field}.spec.{list}"), found, CONTAINERS)
    })
}

fn count(parent: &Place, field: impl std::fmt::Display, found: usize, limit: usize) -> Checked {
    reject!(found > limit, parent, field, OverLimit, "has {found} entries, and the limit is {limit}");
    Ok(())
}

fn length(parent: &Place, field: &str, text: &str, limit: usize) -> Checked {
    reject!(text.len() > limit, parent, field, OverLimit, "{}", too_long(text.len(), limit, ""));
    Ok(())
}

fn too_long(bytes: usize, limit: usize, form: &str) -> String {
    format!("is {bytes} bytes long{form}, and the limit is {limit}")
}

pub(super) fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
