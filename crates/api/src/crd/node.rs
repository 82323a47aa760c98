//! One node of a JSON Schema.

use serde_json::{Map, Value};

pub(super) type Object = Map<String, Value>;

pub(super) fn for_each_child(node: &mut Object, mut visit: impl FnMut(&mut Value)) {
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(&mut visit),
            ("items" | "additionalProperties", child) => visit(child),
            _ => {}
        }
    }
}
