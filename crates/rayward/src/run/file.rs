//! The configuration file: KubeRay's `config.ray.io/v1alpha1` `Configuration`.

use std::collections::BTreeMap;
use std::io::Read;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::{Container, EnvVar};
use rayward_core::{Config, json};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::flags::{Flags, Replaceable};

const API_VERSION: &str = "config.ray.io/v1alpha1";
const KIND: &str = "Configuration";
/// Four times what a ConfigMap holds.
const LARGEST: u64 = 4 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Wire {
    api_version: String,
    kind: String,
    watch_namespace: Option<String>,
    enable_leader_election: Option<bool>,
    leader_election_namespace: Option<String>,
    metrics_addr: String,
    probe_addr: String,
    reconcile_concurrency: Option<u32>,
    qps: Option<f64>,
    burst: Option<u32>,
    use_kubernetes_proxy: Option<bool>,
    batch_scheduler: Option<String>,
    enable_batch_scheduler: Option<bool>,
    enable_metrics: Option<bool>,
    log_file: Option<String>,
    log_file_encoder: String,
    log_stdout_encoder: String,
    head_sidecar_containers: Vec<Value>,
    worker_sidecar_containers: Vec<Value>,
    default_container_envs: Vec<Value>,
    default_pod_labels: BTreeMap<String, String>,
    default_pod_annotations: BTreeMap<String, String>,
    /// KubeRay ignores it too, and honouring it would delete jobs that it kept.
    delete_ray_job_after_job_finishes: bool,
}

pub fn read(path: &str) -> Result<String> {
    let mut yaml = String::new();
    std::fs::File::open(path)?.take(LARGEST + 1).read_to_string(&mut yaml)?;
    ensure!(yaml.len() as u64 <= LARGEST, "the file is larger than {} MiB", LARGEST >> 20);
    Ok(yaml)
}

/// Puts what concerns pods into `config`, and the rest into `flags`.
pub fn load(yaml: &str, flags: &mut Flags, config: &mut Config, warnings: &mut Vec<String>) -> Result<()> {
    let Value::Object(mut fields) = rayward_api::yaml::to_json(yaml)? else {
        bail!("expected a mapping, with apiVersion {API_VERSION} and kind {KIND}");
    };
    fields.retain(|_, value| !value.is_null());
    let wire: Wire = rayward_api::decode(&Value::Object(fields).to_string(), "")?;
    ensure!(wire.api_version == API_VERSION, "apiVersion: expected {API_VERSION}, not {:?}", wire.api_version);
    ensure!(wire.kind == KIND, "kind: expected {KIND}, not {:?}", wire.kind);

    config.head_sidecars = checked::<Container>("headSidecarContainers", wire.head_sidecar_containers)?;
    config.worker_sidecars = checked::<Container>("workerSidecarContainers", wire.worker_sidecar_containers)?;
    config.default_container_env = checked::<EnvVar>("defaultContainerEnvs", wire.default_container_envs)?;
    config.default_pod_labels = wire.default_pod_labels;
    config.default_pod_annotations = wire.default_pod_annotations;
    if wire.delete_ray_job_after_job_finishes {
        warnings.push("deleteRayJobAfterJobFinishes has no effect: set DELETE_RAYJOB_CR_AFTER_JOB_FINISHES".into());
    }
    if flags.replaceable != Replaceable::default() {
        warnings.push("some flags are ignored, because --config replaces all that it has keys for".into());
    }
    flags.log_stdout_encoder = flags.log_stdout_encoder.or(parsed("logStdoutEncoder", &wire.log_stdout_encoder)?);
    flags.log_file_encoder = flags.log_file_encoder.or(parsed("logFileEncoder", &wire.log_file_encoder)?);
    flags.replaceable = Replaceable {
        watch_namespace: wire.watch_namespace,
        enable_leader_election: wire.enable_leader_election,
        leader_election_namespace: wire.leader_election_namespace,
        metrics_addr: parsed("metricsAddr", &wire.metrics_addr)?,
        health_probe_bind_address: parsed("probeAddr", &wire.probe_addr)?,
        reconcile_concurrency: wire.reconcile_concurrency,
        qps: wire.qps,
        burst: wire.burst,
        use_kubernetes_proxy: wire.use_kubernetes_proxy,
        batch_scheduler: wire.batch_scheduler,
        enable_batch_scheduler: wire.enable_batch_scheduler,
        log_file_path: wire.log_file,
        enable_metrics: wire.enable_metrics,
    };
    Ok(())
}

/// A fault in one of these would make the API server refuse every pod. They stay JSON, to keep newer fields.
fn checked<T: DeserializeOwned>(key: &str, items: Vec<Value>) -> Result<Vec<Value>> {
    for (at, item) in items.iter().enumerate() {
        rayward_api::decode::<T>(&item.to_string(), &format!("{key}[{at}]"))?;
        ensure!(!json::text(item, "/name").is_empty(), "{key}[{at}].name: must be set");
    }
    Ok(items)
}

fn parsed<T: FromStr<Err = &'static str>>(key: &str, text: &str) -> Result<Option<T>> {
    (!text.is_empty()).then(|| text.parse().map_err(|expected| anyhow!("{key}: {expected}, not {text:?}"))).transpose()
}
