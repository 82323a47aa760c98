//! Schemas of the Kubernetes types inside our specs.
//!
//! k8s-openapi knows each type's fields, but not their defaults or how lists merge. Those are added here, by the
//! type's name, so that a template in a resource is defaulted and applied as it is under KubeRay's CRDs.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::Quantity;
use crate::condition::TYPE_PATTERN;

/// One node of a JSON Schema.
pub(super) type Object = Map<String, Value>;

/// Types that refer to an object by a name that may be left out.
const REFERENCES: [&str; 8] = [
    "ConfigMapEnvSource",
    "ConfigMapKeySelector",
    "ConfigMapProjection",
    "ConfigMapVolumeSource",
    "LocalObjectReference",
    "SecretEnvSource",
    "SecretKeySelector",
    "SecretProjection",
];

/// Types that server-side apply replaces whole. So are all `REFERENCES`.
const ATOMIC: [&str; 7] = [
    "FileKeySelector",
    "LabelSelector",
    "NodeSelector",
    "NodeSelectorTerm",
    "ObjectFieldSelector",
    "ResourceFieldSelector",
    "TypedLocalObjectReference",
];

/// Corrects the schema of the Kubernetes type with this name.
pub(super) fn adapt(type_name: &str, schema: &mut Value) {
    match type_name {
        "Quantity" => *schema = Quantity::json_schema(&mut SchemaGenerator::default()).to_value(),
        // The caller has put our own type in its place.
        "Condition" => {}
        "ObjectMeta" => *schema = metadata(),
        "IntOrString" => {
            *schema = json!({"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": true});
        }
        _ => schema.as_object_mut().into_iter().for_each(|node| add_markers(type_name, node)),
    }
    remove_descriptions(schema);
}

fn add_markers(type_name: &str, node: &mut Object) {
    let is_reference = REFERENCES.contains(&type_name);
    if is_reference || ATOMIC.contains(&type_name) {
        node.insert("x-kubernetes-map-type".into(), "atomic".into());
    }
    if let Some(Value::Array(required)) = node.get_mut("required") {
        match type_name {
            "Service" => required.retain(|field| field != "metadata"),
            "PortStatus" => required.insert(0, "error".into()),
            _ => required.retain(|field| !is_reference || field != "name"),
        }
        if required.is_empty() {
            node.remove("required");
        }
    }
    let Some(Value::Object(fields)) = node.get_mut("properties") else { return };
    for (name, field) in fields {
        let Value::Object(field) = field else { continue };
        if let Some(default) = default(type_name, name) {
            field.insert("default".into(), default);
        }
        if field.get("type").is_some_and(|type_| type_ == "array") {
            add_list_type(type_name, name, field);
        }
        match (type_name, name.as_str()) {
            ("PodSpec", "nodeSelector") | ("ServiceSpec", "selector") => {
                field.insert("x-kubernetes-map-type".into(), "atomic".into());
            }
            ("PortStatus", "error") => {
                field.extend([("maxLength".into(), 316.into()), ("pattern".into(), TYPE_PATTERN.into())]);
            }
            _ => {}
        }
    }
}

fn default(type_name: &str, field: &str) -> Option<Value> {
    Some(match (type_name, field) {
        (_, "name") if REFERENCES.contains(&type_name) => "".into(),
        ("ContainerPort" | "ServicePort", "protocol") => "TCP".into(),
        ("GRPCAction", "service") => "".into(),
        ("FileKeySelector", "optional") | ("AzureDiskVolumeSource", "readOnly") => false.into(),
        ("AzureDiskVolumeSource", "fsType") => "ext4".into(),
        ("ISCSIVolumeSource", "iscsiInterface") => "default".into(),
        ("RBDVolumeSource", "keyring") => "/etc/ceph/keyring".into(),
        ("RBDVolumeSource", "pool") => "rbd".into(),
        ("RBDVolumeSource", "user") => "admin".into(),
        ("ScaleIOVolumeSource", "fsType") => "xfs".into(),
        ("ScaleIOVolumeSource", "storageMode") => "ThinProvisioned".into(),
        _ => return None,
    })
}

fn add_list_type(type_name: &str, name: &str, field: &mut Object) {
    let keys: &[&str] = match (type_name, name) {
        ("Container" | "EphemeralContainer", "env") => &["name"],
        ("Container" | "EphemeralContainer", "ports") => &["containerPort", "protocol"],
        ("Container" | "EphemeralContainer", "volumeDevices") => &["devicePath"],
        ("Container" | "EphemeralContainer", "volumeMounts") => &["mountPath"],
        ("PodSpec", "containers" | "initContainers" | "ephemeralContainers" | "volumes") => &["name"],
        ("PodSpec", "imagePullSecrets" | "resourceClaims" | "schedulingGates") => &["name"],
        ("PodSpec", "hostAliases") => &["ip"],
        ("PodSpec", "topologySpreadConstraints") => &["topologyKey", "whenUnsatisfiable"],
        ("ResourceRequirements", "claims") => &["name"],
        ("ServiceSpec", "ports") => &["port", "protocol"],
        ("ServiceStatus", "conditions") => &["type"],
        _ => &[],
    };
    let list_type = match (type_name, keys) {
        ("ContainerRestartRuleOnExitCodes", _) => "set",
        (_, []) => "atomic",
        _ => "map",
    };
    field.insert("x-kubernetes-list-type".into(), list_type.into());
    if !keys.is_empty() {
        field.insert("x-kubernetes-list-map-keys".into(), keys.into());
    }
}

/// With descriptions, a CRD would not fit in the annotation that `kubectl apply` keeps.
fn remove_descriptions(schema: &mut Value) {
    if let Value::Object(node) = schema {
        node.remove("description");
        for_each_child(node, remove_descriptions);
    }
}

/// The part of an object's metadata that a template can set.
fn metadata() -> Value {
    let string = json!({"type": "string"});
    let strings = json!({"type": "object", "additionalProperties": string});
    json!({
        "type": "object",
        "properties": {
            "name": string,
            "namespace": string,
            "labels": strings,
            "annotations": strings,
            "finalizers": {"type": "array", "items": string},
        },
    })
}

pub(super) fn for_each_child(node: &mut Object, mut visit: impl FnMut(&mut Value)) {
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(&mut visit),
            ("items" | "additionalProperties", child) => visit(child),
            _ => {}
        }
    }
}
