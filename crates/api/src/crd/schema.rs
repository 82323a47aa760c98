//! Turns a type's JSON Schema into the structural schema that a CRD needs: no references, and one type for each node.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::embedded::{self, Object, for_each_child};
use crate::Condition;

pub(super) fn structural<T: JsonSchema>() -> Value {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    let mut schema = generator.subschema_for::<T>().to_value();
    let mut definitions = generator.take_definitions(false);
    for (name, definition) in &mut definitions {
        if let Some(name) = name.strip_prefix("io.k8s.") {
            let name = name.rsplit('.').next().unwrap_or(name);
            if name == "Condition" {
                *definition = structural::<Condition>();
            }
            embedded::adapt(name, definition);
        }
    }
    flatten(&mut schema, &definitions);
    schema
}

fn flatten(schema: &mut Value, definitions: &Object) {
    let Value::Object(node) = schema else { return };
    drop_null(node);
    if let Some(Value::String(reference)) = node.remove("$ref") {
        let name = reference.rsplit('/').next().unwrap_or_default();
        definitions.get(name).into_iter().for_each(|definition| fill_from(node, definition));
    }
    if let Some(Value::String(description)) = node.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    // Kubernetes knows no formats for floating-point numbers that would add anything to the type.
    if node.get("type").is_some_and(|type_| type_ == "number") {
        node.remove("format");
    }
    for_each_child(node, |child| flatten(child, definitions));
}

/// An optional field is just one that is not required: the API server removes nulls before it validates.
fn drop_null(node: &mut Object) {
    if let Some(Value::Array(types)) = node.get("type") {
        let type_ = types.iter().find(|type_| *type_ != "null").cloned().unwrap_or_default();
        node.insert("type".into(), type_);
    }
    if let Some([present, absent]) = node.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
        && absent["type"] == "null"
    {
        let present = present.clone();
        node.remove("anyOf");
        fill_from(node, &present);
    }
}

/// What a field says, such as its description, wins over what its type says.
fn fill_from(node: &mut Object, source: &Value) {
    for (keyword, value) in source.as_object().into_iter().flatten() {
        node.entry(keyword).or_insert_with(|| value.clone());
    }
}
