//! The children that a RayJob and a RayService both have.

use serde_json::{Map, Value, json};

use crate::blueprint::Blueprint;
use crate::{Object, json, keys, svc};

/// The labels that lead from a child back to its RayJob or RayService.
pub fn origin_labels(parent: &Object) -> Map<String, Value> {
    let labels = [(keys::ORIGIN_NAME, parent.meta.name.as_str()), (keys::ORIGIN_KIND, parent.kind.name())];
    labels.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect()
}

/// Whether a child takes this annotation from its parent. The operator's state and a pause are about the parent alone.
pub fn is_inherited(annotation: &str) -> bool {
    !annotation.starts_with(keys::STATE_PREFIX) && annotation != "rayward/paused"
}

/// A RayCluster whose spec is the parent's `spec.<field>`, whole.
pub fn cluster(parent: &Object, name: &str, field: &str) -> Value {
    let mut labels: Map<_, _> = parent.meta.labels.iter().map(|(key, value)| (key.clone(), json!(value))).collect();
    labels.extend(origin_labels(parent));
    let annotations = parent.meta.annotations.iter().filter(|(key, _)| is_inherited(key));
    let annotations: Map<_, _> = annotations.map(|(key, value)| (key.clone(), json!(value))).collect();
    let mut spec = parent.field::<Map<String, Value>>("spec").ok().and_then(|mut spec| spec.remove(field));
    let groups = spec.as_mut().and_then(|spec| spec.get_mut("workerGroupSpecs")?.as_array_mut());
    for group in groups.into_iter().flatten() {
        // Ray's autoscaler patches it with `replace`.
        json::object_at(group, &["scaleStrategy"]);
    }
    json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": spec})
}

/// `<parent>-head-svc`: the cluster's head Service under a name that does not change with the cluster.
pub fn head_service(parent: &Object, cluster: Blueprint) -> Value {
    let mut labels = origin_labels(parent);
    labels.insert(keys::NODE_TYPE.into(), "head".into());
    labels.insert(keys::IDENTIFIER.into(), format!("{}-head", parent.meta.name).into());
    let name = format!("{}-head-svc", parent.meta.name);
    json!({"metadata": {"name": name, "labels": labels}, "spec": svc::head(cluster).get("spec")})
}
