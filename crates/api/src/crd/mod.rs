//! The CustomResourceDefinitions, generated from this crate's types.

mod embedded;
mod kinds;
mod schema;

use serde_json::{Value, json};

use self::kinds::{KINDS, Kind};

/// The CRDs of RayCluster, RayJob, RayService and RayCronJob.
pub fn all() -> Vec<Value> {
    KINDS.iter().map(definition).collect()
}

/// The names of the fields directly under `status` that KubeRay's CRD for `kind`, such as `RayJob`, lacks.
pub fn added_status_fields(kind: &str) -> Vec<String> {
    let Some(kind) = KINDS.iter().find(|known| known.name == kind) else { return Vec::new() };
    (kind.status_additions)()["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect()
}

/// The CRDs with only KubeRay's status fields, also where one status holds a copy of a cluster's.
pub fn all_without_added_status() -> Vec<Value> {
    let cluster_fields = added_status_fields("RayCluster");
    let without_additions = |kind: &Kind| {
        let mut crd = definition(kind);
        if let Some(status) = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/status") {
            remove_fields(status, &added_status_fields(kind.name), &cluster_fields);
        }
        crd
    };
    KINDS.iter().map(without_additions).collect()
}

fn remove_fields(schema: &mut Value, own_fields: &[String], cluster_fields: &[String]) {
    let Some(Value::Object(fields)) = schema.get_mut("properties") else { return };
    fields.retain(|name, _| !own_fields.contains(name));
    for (name, field) in fields {
        remove_fields(field, if name == "rayClusterStatus" { cluster_fields } else { &[] }, cluster_fields);
    }
}

fn definition(kind: &Kind) -> Value {
    let singular = kind.name.to_lowercase();
    let mut versions = vec![v1(kind)];
    versions.extend(kind.has_v1alpha1.then(|| v1alpha1(kind)));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{singular}s.ray.io"),
            // Deleting a CRD deletes every resource of its kind, so uninstalling or pruning must leave the CRDs.
            "annotations": {
                "helm.sh/resource-policy": "keep",
                "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
                "kustomize.toolkit.fluxcd.io/prune": "disabled",
            },
        },
        "spec": {
            "group": "ray.io",
            "scope": "Namespaced",
            "names": {
                "kind": kind.name,
                "listKind": format!("{}List", kind.name),
                "singular": singular,
                "plural": format!("{singular}s"),
                "categories": ["all"],
            },
            "versions": versions,
        },
    })
}

fn columns(kind: &Kind) -> Vec<Value> {
    let columns = kind.columns.iter().map(|(name, type_, path, is_wide)| {
        let mut json = json!({"name": name, "type": type_, "jsonPath": path});
        if *is_wide {
            json["priority"] = 1.into();
        }
        json
    });
    columns.collect()
}

fn v1(kind: &Kind) -> Value {
    json!({
        "name": "v1",
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns(kind),
        "schema": resource_schema(kind.description, (kind.spec)(), (kind.status)()),
    })
}

/// Older autoscalers still use this version. A full schema for it would double the size of the CRD.
fn v1alpha1(kind: &Kind) -> Value {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "name": "v1alpha1",
        "served": true,
        "storage": false,
        "deprecated": true,
        "deprecationWarning": format!("ray.io/v1alpha1 {} is deprecated; use ray.io/v1", kind.name),
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns(kind),
        "schema": resource_schema("Deprecated: use ray.io/v1, which has the same fields.", open.clone(), open),
    })
}

fn resource_schema(description: &str, spec: Value, status: Value) -> Value {
    json!({"openAPIV3Schema": {
        "type": "object",
        "description": description,
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": status,
        },
    }})
}
