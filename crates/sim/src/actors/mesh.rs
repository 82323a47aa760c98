//! A service mesh, which puts its proxy in front of every pod's own containers.

use rayward_core::json::array_at;
use serde_json::{Value, json};

use crate::json::Json;

const PROXY: &str = "istio-proxy";

/// A restored pod has its proxy already.
pub fn inject(pod_spec: &mut Value) {
    if own_first(pod_spec) == 0 {
        let proxy = json!({"name": PROXY, "image": "proxy", "restartPolicy": "Always"});
        array_at(pod_spec, &["containers"]).insert(0, proxy);
    }
}

/// The place of the container that was first in the pod's template.
pub fn own_first(pod_spec: &Value) -> usize {
    usize::from(pod_spec["containers"][0]["name"] == PROXY)
}

/// That container's image.
pub fn image(pod_spec: &Value) -> &str {
    pod_spec["containers"][own_first(pod_spec)]["image"].text()
}
