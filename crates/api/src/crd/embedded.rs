//! Schemas of the Kubernetes types inside our specs.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::schema::for_each_child;
use crate::Quantity;

pub(super) fn adapt(type_name: &str, schema: &mut Value) {
    remove_descriptions(schema);
    match type_name {
        "Quantity" => *schema = Quantity::json_schema(&mut SchemaGenerator::default()).to_value(),
        "IntOrString" => {
            *schema = json!({"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": true});
        }
        "ObjectMeta" => *schema = metadata(),
        _ => {}
    }
}

/// With them, no CRD would fit in the annotation that `kubectl apply` keeps.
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
