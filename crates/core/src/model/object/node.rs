//! Reads from a node only whether it is being emptied.

use serde::Deserialize;

use super::meta::{self, Meta};

/// Karpenter does not cordon, and cluster-autoscaler need not. The last is Karpenter's before 1.0.
const AUTOSCALERS: [&str; 3] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: meta::Wire,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Taint {
    key: String,
}

pub(super) fn decode(json: &str) -> Result<(Meta, bool), serde_json::Error> {
    let Wire { metadata, spec } = serde_json::from_str(json)?;
    let Meta { name, uid, version, .. } = metadata.into();
    let is_cordoned = spec.unschedulable || spec.taints.iter().any(|taint| AUTOSCALERS.contains(&&*taint.key));
    Ok((Meta { name, uid, version, ..Meta::default() }, is_cordoned))
}
