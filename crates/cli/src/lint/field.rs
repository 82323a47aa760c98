//! A value together with the path that leads to it.

use rayward_core::text;
use serde_json::Value;

/// Whatever is absent, or of another type, reads as empty.
#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub path: String,
    pub value: &'a Value,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { path: String::new(), value }
    }

    /// Follows names that are separated by dots.
    pub fn at(&self, names: &str) -> Self {
        names.split('.').fold(self.clone(), |field, name| field.key(name))
    }

    pub fn key(&self, key: &str) -> Self {
        Self { path: join(&self.path, key), value: &self.value[key] }
    }

    pub fn item(&self, index: usize) -> Self {
        Self { path: format!("{}[{index}]", self.path), value: &self.value[index] }
    }

    pub fn items(&self) -> Vec<Self> {
        (0..self.value.as_array().map_or(0, Vec::len)).map(|index| self.item(index)).collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        self.value.as_object().into_iter().flatten().map(|(key, _)| (key.as_str(), self.key(key))).collect()
    }

    pub fn text(&self) -> &'a str {
        self.value.as_str().unwrap_or_default()
    }

    /// As in Go, an empty string is no value.
    pub fn is_set(&self) -> bool {
        !self.value.is_null() && self.value != ""
    }

    pub fn is_true(&self) -> bool {
        self.value == true
    }
}

/// The path of a key, written as the operator's messages write it.
pub fn join(parent: &str, key: &str) -> String {
    let is_plain = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let key = text::head(key, 320);
    match (is_plain, parent) {
        (true, "") => key,
        (true, _) => format!("{parent}.{key}"),
        (false, _) => format!("{parent}[{key}]"),
    }
}

/// A user's text for a message.
pub fn quoted(text: &str) -> String {
    format!("{:?}", text::head(text, 80))
}
