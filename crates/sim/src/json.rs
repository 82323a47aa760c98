//! Short reads of JSON. What is absent reads as empty.

use serde_json::Value;

pub trait Json {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn count(&self) -> u64;
    fn is_true(&self) -> bool;

    /// The item of a list whose `key` is `value`, or null.
    fn item_with(&self, key: &str, value: &str) -> &Value {
        self.items().iter().find(|item| item[key] == value).unwrap_or(&Value::Null)
    }
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or(0)
    }

    fn is_true(&self) -> bool {
        self.as_bool() == Some(true)
    }
}

/// Sets a field of an object, or removes it if `value` is null.
pub fn put(object: &mut Value, key: &str, value: Value) {
    if !value.is_null() {
        object[key] = value;
    } else if let Some(fields) = object.as_object_mut() {
        fields.remove(key);
    }
}

/// Removes a field of an object and returns it, or null.
pub fn take(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.remove(key)).unwrap_or_default()
}
