//! Reads and edits JSON of any shape without panicking. Users' templates stay JSON so that they pass through whole.

use serde_json::{Map, Value};

/// The string at a JSON pointer, or the empty string.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    at(value, pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The array at a JSON pointer, or an empty one.
pub fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    at(value, pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The fields of an object, or none.
pub fn fields(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

/// [`Value::pointer`] allocates twice for every step, to undo escapes that are hardly ever there.
fn at<'a>(value: &'a Value, pointer: &str) -> Option<&'a Value> {
    if pointer.contains('~') || !pointer.starts_with('/') {
        return value.pointer(pointer);
    }
    pointer.split('/').skip(1).try_fold(value, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

/// The object at `path`. It is made, with its parents, where there is none.
pub fn object_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    as_object(slot(value, path))
}

/// The array at `path`. It is made, with its parents, where there is none.
pub fn array_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Vec<Value> {
    match slot(value, path) {
        Value::Array(items) => items,
        other => {
            *other = Value::Array(Vec::new());
            array_at(other, &[])
        }
    }
}

pub fn set(value: &mut Value, path: &[&str], new: Value) {
    *slot(value, path) = new;
}

/// Removes fields from the object at `path`.
pub fn remove(value: &mut Value, path: &[&str], names: &[&str]) {
    object_at(value, path).retain(|name, _| !names.contains(&name.as_str()));
}

/// Whether `whole` has everything in `part`, as an object has what was written to it plus the API server's defaults.
pub fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(fields)) => {
            fields.iter().all(|(key, field)| contains(whole.get(key).unwrap_or(&Value::Null), field))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(whole, part)| contains(whole, part))
        }
        (Value::Null, Value::Array(part)) => part.is_empty(),
        _ => part.is_null() || whole == part,
    }
}

/// Applies a JSON merge patch.
pub fn merge(value: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else { return *value = patch };
    let target = as_object(value);
    for (key, field) in fields {
        match field {
            Value::Null => drop(target.remove(&key)),
            field => merge(target.entry(key).or_insert(Value::Null), field),
        }
    }
}

fn slot<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |value, key| as_object(value).entry(*key).or_insert(Value::Null))
}

fn as_object(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        other => {
            *other = Value::Object(Map::new());
            as_object(other)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn edits_make_the_shape_they_need() {
        let mut value = json!({"a": 1});
        array_at(&mut value, &["a", "b"]).push(2.into());
        set(&mut value, &["c"], "x".into());
        assert_eq!(value, json!({"a": {"b": [2]}, "c": "x"}));
    }

    #[test]
    fn defaults_do_not_count_as_differences() {
        let live = json!({"ports": [{"port": 1, "protocol": "TCP"}], "type": "ClusterIP"});
        assert!(contains(&live, &json!({"ports": [{"port": 1}], "selector": {}, "externalIPs": []})));
        assert!(!contains(&live, &json!({"ports": [{"port": 2}]})));
        assert!(!contains(&live, &json!({"ports": []})));
    }
}
