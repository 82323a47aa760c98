//! Where the head keeps the cluster's state.

use k8s_openapi::api::core::v1 as k8s;
use serde_json::Value;

use crate::Quantity;
use crate::wire::{apply, choice, sparse};

/// Storage that lets the cluster's state outlive the head pod.
#[apply(sparse!)]
pub struct GcsFaultToleranceOptions {
    /// `redis`, the default, uses an external server. `rocksdb` uses a volume. Cannot be changed.
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "gcsFaultToleranceOptions.backend is immutable"},
    ]))]
    pub backend: Option<GcsBackend>,
    /// The Redis server, as `host:port`.
    pub redis_address: String,
    /// The user name for Redis.
    pub redis_username: Option<RedisCredential>,
    /// The password for Redis.
    pub redis_password: Option<RedisCredential>,
    /// Separates this cluster's keys from others in Redis. Defaults to the RayCluster's UID.
    pub external_storage_namespace: String,
    /// The volume of the `rocksdb` backend.
    pub storage: Option<GcsStorage>,
}

#[apply(choice!)]
#[serde(rename_all = "lowercase")]
pub enum GcsBackend {
    Redis,
    RocksDb,
}

/// A credential, given directly or by reference.
#[apply(sparse!)]
pub struct RedisCredential {
    /// The credential itself.
    pub value: String,
    /// Where to read it, usually a Secret.
    #[schemars(with = "Option<k8s::EnvVarSource>")]
    pub value_from: Option<Value>,
}

/// The volume of the `rocksdb` backend.
#[apply(sparse!)]
pub struct GcsStorage {
    /// An existing PersistentVolumeClaim to use. When unset, one is created.
    pub claim_name: String,
    /// The size of the created claim. Defaults to 1Gi.
    pub size: Option<Quantity>,
    /// The class of the created claim. Unset means the default class, and the empty string means no class.
    pub storage_class_name: Option<String>,
    /// The access modes of the created claim. Defaults to ReadWriteOnce.
    pub access_modes: Vec<String>,
    /// A directory in the volume to use instead of its root.
    pub sub_path: String,
    /// Whether the created claim is deleted with the cluster, which is the default.
    pub deletion_policy: Option<GcsStorageDeletionPolicy>,
}

#[apply(choice!)]
pub enum GcsStorageDeletionPolicy {
    DeleteWithCluster,
    Retain,
}
