//! Where in Redis a cluster keeps its state, and how its head gets there.

use rayward_api::GcsBackend;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::addons::fault_tolerance;
use crate::build::pod::PodBuilder;
use crate::build::pod::container::{default_env, literal, set_env};
use crate::pass::record;
use crate::{ClusterConfig, Object, Pass, json, keys};

pub fn decorate(cluster: ClusterConfig, builder: &mut PodBuilder) {
    if !builder.group.is_head() || !is_used(cluster) {
        return;
    }
    let namespace = &storage_namespace(cluster);
    builder.annotate(keys::STORAGE_NAMESPACE, namespace);
    builder.annotate(keys::MADE_IN, &cluster.meta.namespace);
    default_env(builder.ray(), [literal("RAY_external_storage_namespace", namespace)]);
    let Some(options) = &cluster.spec.gcs_fault_tolerance_options else {
        // Set up by annotation, the password is an option of `ray start`, which the clean-up Job does not run.
        let password = builder.params.get("redis-password").map(|password| literal("REDIS_PASSWORD", password));
        return default_env(builder.ray(), password);
    };
    set_env(builder.ray(), [literal("RAY_REDIS_ADDRESS", &options.redis_address)]);
    for (param, name, credential) in [
        ("redis-username", "REDIS_USERNAME", &options.redis_username),
        ("redis-password", "REDIS_PASSWORD", &options.redis_password),
    ] {
        let Some(credential) = credential else { continue };
        let mut variable = json!(credential);
        json::set(&mut variable, &["name"], name.into());
        set_env(builder.ray(), [variable]);
        builder.set_param(param, &format!("${name}"));
    }
}

pub fn is_used(cluster: ClusterConfig) -> bool {
    let backend = cluster.spec.gcs_fault_tolerance_options.as_ref().and_then(|options| options.backend);
    fault_tolerance::is_enabled(cluster) && backend != Some(GcsBackend::RocksDb)
}

/// Our part of the cluster's [`record`]. This is a stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AdoptedKeys {
    storage_namespace: String,
}

/// A restored cluster has another UID, and goes on with the keys of the head that it adopts. Returns whether their name
/// is being recorded, which comes before the adoption.
pub fn adopt_keys(pass: &mut Pass, cluster: ClusterConfig, pods: &[&Object]) -> bool {
    let orphans = pods.iter().filter(|pod| pod.meta.orphan.is_some());
    let Some(name) = orphans.filter_map(|pod| pod.pod()?.storage_namespace.as_deref()).next() else { return false };
    let is_new = name != cluster.meta.uid && is_used(cluster) && chosen_namespace(cluster).is_none();
    if is_new {
        record::merge(pass, &AdoptedKeys { storage_namespace: name.to_owned() }, "keep its head's keys in Redis");
    }
    is_new
}

/// Whether the cluster came from a backup with its keys. Its original may run on, in another Kubernetes cluster.
pub fn may_share_keys(cluster: ClusterConfig) -> bool {
    cluster.meta.label(keys::RESTORE).is_some() && record::read::<AdoptedKeys>(cluster.meta).is_some()
}

pub fn storage_namespace(cluster: ClusterConfig) -> String {
    chosen_namespace(cluster).unwrap_or_else(|| cluster.meta.uid.clone())
}

pub fn chosen_namespace(cluster: ClusterConfig) -> Option<String> {
    let option = cluster.spec.gcs_fault_tolerance_options.as_ref().map(|options| &*options.external_storage_namespace);
    let mut named = [option, cluster.meta.annotation(keys::STORAGE_NAMESPACE)].into_iter().flatten();
    let adopted = || record::read(cluster.meta).map(|keys: AdoptedKeys| keys.storage_namespace);
    named.find(|name| !name.is_empty()).map(str::to_owned).or_else(adopted)
}
