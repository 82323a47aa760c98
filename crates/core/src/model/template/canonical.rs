//! One form for all the ways to write the same spec, so that a hash changes only with its meaning.
//!
//! A Go client that reads and rewrites a resource adds empty structs and nulls, drops zeros, and respells quantities.
//! Stored hashes depend on every rule here: a change needs a new hash version.

use rayward_api::Quantity;
use serde_json::{Map, Value};

use crate::hash;

/// Maps of users' own keys, in which an empty value is a value.
const STRING_MAPS: [&str; 8] = [
    "annotations",
    "headServiceAnnotations",
    "labels",
    "matchLabels",
    "nodeSelector",
    "options",
    "rayStartParams",
    "volumeAttributes",
];
/// Fields in which zero or false means unset. In all others, such as `runAsUser`, it is a value.
const ZERO_IS_UNSET: [&str; 23] = [
    "chapAuthDiscovery",
    "chapAuthSession",
    "failureThreshold",
    "healthCheckNodePort",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "initialDelaySeconds",
    "nodePort",
    "partition",
    "periodSeconds",
    "port",
    "priority",
    "publishNotReadyAddresses",
    "readOnly",
    "sslEnabled",
    "stdin",
    "stdinOnce",
    "successThreshold",
    "targetPort",
    "timeoutSeconds",
    "tty",
];

pub fn canonical(part: &Value) -> Value {
    field("", part).unwrap_or_default()
}

/// The canonical form of the field `name`, or `None` if it says nothing.
pub(super) fn field(name: &str, value: &Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Object(fields) => object(name, fields),
        Value::Array(items) if items.is_empty() => None,
        Value::Array(items) => Some(items.iter().map(|item| field("", item).unwrap_or_default()).collect()),
        _ if name == "divisor" => Some(quantity(value)).filter(|amount| amount != "0"),
        _ if matches!(name, "size" | "sizeLimit") => Some(quantity(value)),
        Value::String(text) if text.is_empty() && name != "storageClassName" => None,
        Value::String(text) if name == "protocol" && text == "TCP" => None,
        _ if (*value == 0 || *value == false) && ZERO_IS_UNSET.contains(&name) => None,
        _ => Some(value.clone()),
    }
}

fn object(name: &str, fields: &Map<String, Value>) -> Option<Value> {
    let kept: Map<String, Value> = match name {
        "limits" | "requests" | "overhead" => fields.iter().map(|(key, it)| (key.clone(), quantity(it))).collect(),
        _ if STRING_MAPS.contains(&name) => fields.clone(),
        _ => fields.iter().filter_map(|(key, value)| Some((key.clone(), field(key, value)?))).collect(),
    };
    // An empty label selector selects everything, and an absent one nothing.
    let means_all = matches!(name, "labelSelector" | "namespaceSelector" | "podSelector");
    (means_all || !kept.is_empty()).then_some(Value::Object(kept))
}

fn quantity(value: &Value) -> Value {
    Quantity::from_json(value).map_or_else(|_| value.clone(), |amount| amount.as_f64().to_string().into())
}

/// The hash of any part of a spec, however a client has spelled it.
pub fn canonical_hash(part: &Value) -> String {
    format!("{:016x}", hash::of_json(&canonical(part)))
}
