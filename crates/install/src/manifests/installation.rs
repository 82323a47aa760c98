//! The settings of one installation, and the metadata that its objects share.

use serde_json::{Value, json};

use crate::permissions::Needs;

/// One operator, with settings that have been checked.
#[derive(Clone, Copy, Debug)]
pub struct Installation<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub create_namespace: bool,
    pub crds: bool,
    pub image: &'a str,
    pub pull_secrets: &'a [String],
    pub replicas: u16,
    pub cpu: Option<&'a str>,
    pub memory: &'a str,
    pub args: &'a [String],
    pub env: &'a [(String, String)],
    /// Derived from `args`: the namespaces (empty for all), the Lease's if not the operator's own, and the features.
    pub watched: &'a [String],
    pub lease_namespace: Option<&'a str>,
    pub needs: Needs<'a>,
}

impl Installation<'_> {
    /// `kubectl ray` finds the operator by this name.
    pub(super) fn selector(&self) -> Value {
        json!({"app.kubernetes.io/name": "kuberay-operator", "app.kubernetes.io/instance": self.name})
    }

    pub(super) fn metadata(&self, name: &str, namespace: Option<&str>) -> Value {
        let mut labels = self.selector();
        labels["app.kubernetes.io/part-of"] = "rayward".into();
        labels["app.kubernetes.io/version"] = env!("CARGO_PKG_VERSION").into();
        let mut metadata = json!({"name": name, "labels": labels});
        if let Some(namespace) = namespace {
            metadata["namespace"] = namespace.into();
        }
        metadata
    }

    pub(super) fn own_metadata(&self) -> Value {
        self.metadata(self.name, Some(self.namespace))
    }
}
