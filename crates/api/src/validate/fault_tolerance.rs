//! Rules for GCS fault tolerance. It is set up by options or, the older way, by annotations, but not by both.

use super::faults::{Checked, Place, reject};
use super::scope::Cluster;
use crate::{GcsBackend, GcsFaultToleranceOptions, GcsStorage, Violation};

const ENABLED_ANNOTATION: &str = "ray.io/ft-enabled";
const NAMESPACE_ANNOTATION: &str = "ray.io/external-storage-namespace";

pub(super) fn check(cluster: &Cluster) -> Checked {
    let head = &cluster.head;
    let instead = "here; use gcsFaultToleranceOptions.redisUsername";
    head.path.forbid("rayStartParams.redis-username", head.has_param("redis-username"), instead)?;
    head.ray_env().forbid_names(&["REDIS_USERNAME"], instead)?;

    let Some(options) = &cluster.spec.gcs_fault_tolerance_options else {
        if cluster.annotations.get(ENABLED_ANNOTATION).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            return Ok(());
        }
        let why = "while fault tolerance is off; use gcsFaultToleranceOptions.redisAddress";
        return head.ray_env().forbid_names(&["RAY_REDIS_ADDRESS"], why);
    };
    no_older_settings(cluster)?;
    let path = cluster.path.at("gcsFaultToleranceOptions");
    if options.backend == Some(GcsBackend::RocksDb) {
        return rocksdb(cluster, &path, options);
    }
    reject!(options.storage.is_some(), path, "storage", "applies only to the rocksdb backend");
    Ok(())
}

fn no_older_settings(cluster: &Cluster) -> Checked {
    for annotation in [ENABLED_ANNOTATION, NAMESPACE_ANNOTATION] {
        let is_set = cluster.annotations.get(annotation).is_some_and(|value| !value.is_empty());
        let why = format_args!("together with the annotation {annotation}; remove the annotation");
        cluster.path.forbid("gcsFaultToleranceOptions", is_set, why)?;
    }
    let head = &cluster.head;
    let instead = "with gcsFaultToleranceOptions; use its redisPassword";
    head.path.forbid("rayStartParams.redis-password", head.has_param("redis-password"), instead)?;
    head.ray_env().forbid_names(&["REDIS_PASSWORD"], instead)?;
    head.ray_env().forbid_names(&["RAY_REDIS_ADDRESS"], "with gcsFaultToleranceOptions; use its redisAddress")
}

fn rocksdb(cluster: &Cluster, path: &Place, options: &GcsFaultToleranceOptions) -> Checked {
    if !cluster.gates.gcs_fault_tolerance_embedded_storage {
        let gate = "GCSFaultToleranceEmbeddedStorage";
        path.fault("backend", Violation::NeedsGate(gate), format!("rocksdb needs the feature gate {gate}"))?;
    }
    for (field, is_set) in [
        ("redisAddress", !options.redis_address.is_empty()),
        ("redisUsername", options.redis_username.is_some()),
        ("redisPassword", options.redis_password.is_some()),
        ("externalStorageNamespace", !options.external_storage_namespace.is_empty()),
    ] {
        reject!(is_set, path, field, "applies only to the redis backend");
    }
    if let Some(storage) = options.storage.as_ref().filter(|storage| !storage.claim_name.is_empty()) {
        existing_claim(path, storage)?;
    }
    let why = "with the rocksdb backend, for which the operator sets it";
    cluster.head.ray_env().forbid_names(&["RAY_gcs_storage", "RAY_gcs_storage_path"], why)?;
    cluster.head.ray_mounts().forbid_mount("gcs-storage", "/data/gcs", why)?;
    cluster.head.volumes().forbid_names(&["gcs-storage"], why)
}

fn existing_claim(path: &Place, storage: &GcsStorage) -> Checked {
    for (field, is_set) in [
        ("storage.size", storage.size.is_some()),
        ("storage.storageClassName", storage.storage_class_name.is_some()),
        ("storage.accessModes", !storage.access_modes.is_empty()),
    ] {
        path.forbid(field, is_set, "with claimName, which names an existing claim")?;
    }
    Ok(())
}
