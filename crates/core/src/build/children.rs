//! The children that a RayJob and a RayService both have.

use serde_json::{Map, Value, json};

use crate::build::services;
use crate::{ClusterConfig, Kind, Object, json, keys};

/// On a RayJob's cluster: its `idleTerminationOptions`, which only the operator may act on. Ray's autoscaler counts
/// connected drivers alone, so it would stop a cluster that serves, or whose job has not called `ray.init`.
pub const IDLE_TERMINATION: &str = "state.rayward/idle-termination";

/// The labels that lead from a child back to its RayJob or RayService.
pub fn origin_labels(parent: &Object) -> Map<String, Value> {
    let labels = [(keys::ORIGIN_NAME, parent.meta.name.as_str()), (keys::ORIGIN_KIND, parent.kind.name())];
    labels.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect()
}

/// Whether a child copies this annotation from its parent. The operator's state, a pause and a pool's size apply to the parent only.
pub fn is_inherited(annotation: &str) -> bool {
    !annotation.starts_with(keys::STATE_PREFIX) && !["rayward/paused", keys::POOL_SIZE].contains(&annotation)
}

/// A RayCluster whose spec is the parent's `spec.<field>`, whole but for [idle termination](IDLE_TERMINATION).
pub fn cluster(parent: &Object, name: &str, field: &str) -> Value {
    let spec = parent.field::<Map<String, Value>>("spec").ok().and_then(|mut spec| spec.remove(field));
    cluster_with(parent, name, spec.unwrap_or_default())
}

pub fn cluster_with(parent: &Object, name: &str, mut spec: Value) -> Value {
    let labels = parent.meta.labels.iter().filter(|(key, _)| *key != keys::RESTORE);
    let mut labels: Map<_, _> = labels.map(|(key, value)| (key.clone(), json!(value))).collect();
    labels.extend(origin_labels(parent));
    let annotations = parent.meta.annotations.iter().filter(|(key, _)| is_inherited(key));
    let mut annotations: Map<_, _> = annotations.map(|(key, value)| (key.clone(), json!(value))).collect();
    let idle_termination = json::object_at(&mut spec, &[]).remove("idleTerminationOptions");
    if let Some(options) = idle_termination.filter(|_| parent.kind == Kind::RayJob) {
        annotations.insert(IDLE_TERMINATION.into(), options.to_string().into());
    }
    complete_for_autoscaler(&mut spec);
    json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": spec})
}

/// Adds the empty fields that Ray's autoscaler takes for granted, and that KubeRay's CRDs do not fill in.
pub fn complete_for_autoscaler(spec: &mut Value) {
    let autoscales = spec["enableInTreeAutoscaling"] == true;
    if autoscales {
        json::object_at(spec, &["headGroupSpec", "rayStartParams"]);
        json::array_at(spec, &["workerGroupSpecs"]);
    }
    for group in spec.get_mut("workerGroupSpecs").and_then(Value::as_array_mut).into_iter().flatten() {
        // It patches this one with `replace`.
        json::object_at(group, &["scaleStrategy"]);
        if autoscales {
            json::object_at(group, &["rayStartParams"]);
        }
    }
}

/// `<parent>-head-svc`: the cluster's head Service under a name that does not change with the cluster.
pub fn head_service(parent: &Object, cluster: ClusterConfig) -> Value {
    let mut labels = origin_labels(parent);
    labels.insert(keys::NODE_TYPE.into(), "head".into());
    labels.insert(keys::IDENTIFIER.into(), format!("{}-head", parent.meta.name).into());
    let name = format!("{}-head-svc", parent.meta.name);
    json!({"metadata": {"name": name, "labels": labels}, "spec": services::head(cluster).get("spec")})
}
