//! What lists and watches share: their failures, and objects that cannot be decoded.

use rayward_core::{Kind, json};
use rayward_engine::{ApiResponse, WatchKey};
use serde_json::{Value, json};

pub(super) enum Fault {
    /// The CRD or a permission is missing. The words are for a resource's status.
    Denied(String),
    /// The watch cannot go on from its version.
    Expired,
    Passing(String),
}

impl Fault {
    pub(super) fn of(response: &ApiResponse, verb: &str, key: &WatchKey) -> Self {
        let kind = key.kind;
        match (response, &key.namespace) {
            (Ok((403, _)), None) => Self::Denied(format!("the operator may not {verb} {kind}")),
            (Ok((403, _)), Some(name)) => {
                Self::Denied(format!("the operator may not {verb} {kind} in namespace {name}"))
            }
            (Ok((404, _)), _) if matches!(kind, Kind::Workload | Kind::WorkloadPodGroup) => {
                Self::Denied(format!("the API {} is not enabled", kind.api().version))
            }
            (Ok((404, _)), _) => Self::Denied(format!("the CRD for {kind} is not installed")),
            (Ok((410, _)), _) => Self::Expired,
            // After etcd is restored, our version lies in the future.
            (Ok((504, body)), _) if body.contains("ResourceVersionTooLarge") => Self::Expired,
            _ => Self::Passing(crate::complaint(response)),
        }
    }
}

/// One object that cannot be decoded must not stop the rest. Returns only what identifies it.
pub(super) fn skip(kind: Kind, json: &str, error: &serde_json::Error) -> Value {
    let object: Value = serde_json::from_str(json).unwrap_or_default();
    let [name, namespace, uid, version] =
        ["/name", "/namespace", "/uid", "/resourceVersion"].map(|at| json::text(&object["metadata"], at));
    tracing::error!(%kind, namespace, name, "cannot decode, skipped: {error}");
    json!({"metadata": {"name": name, "namespace": namespace, "uid": uid, "resourceVersion": version}})
}
