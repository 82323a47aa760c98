//! Where the head keeps the cluster's state.

use k8s_openapi::api::core::v1 as k8s;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Quantity;

/// Storage that lets the cluster's state outlive the head pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GcsFaultToleranceOptions {
    /// `redis`, the default, uses an external server. `rocksdb` uses a volume. Cannot be changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "gcsFaultToleranceOptions.backend is immutable"},
    ]))]
    pub backend: Option<GcsBackend>,
    /// The Redis server, as `host:port`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub redis_address: String,
    /// The user name for Redis.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redis_username: Option<RedisCredential>,
    /// The password for Redis.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redis_password: Option<RedisCredential>,
    /// Separates this cluster's keys from others in Redis. Defaults to the RayCluster's UID.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub external_storage_namespace: String,
    /// The volume of the `rocksdb` backend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<GcsStorage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GcsBackend {
    Redis,
    RocksDb,
}

/// A credential, given directly or by reference.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RedisCredential {
    /// The credential itself.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// Where to read it, usually a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<k8s::EnvVarSource>")]
    pub value_from: Option<Value>,
}

/// The volume of the `rocksdb` backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GcsStorage {
    /// An existing PersistentVolumeClaim to use. When unset, one is created.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub claim_name: String,
    /// The size of the created claim. Defaults to 1Gi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Quantity>,
    /// The class of the created claim. Unset means the default class, and the empty string means no class.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage_class_name: Option<String>,
    /// The access modes of the created claim. Defaults to ReadWriteOnce.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub access_modes: Vec<String>,
    /// A directory in the volume to use instead of its root.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub sub_path: String,
    /// Whether the created claim is deleted with the cluster, which is the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<GcsStorageDeletionPolicy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum GcsStorageDeletionPolicy {
    DeleteWithCluster,
    Retain,
}
