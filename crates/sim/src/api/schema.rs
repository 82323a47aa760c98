//! What a CRD's schema does to an object: pruning, defaults, and the simpler validations.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rayward_api::crd;
use rayward_core::Kind;
use serde_json::Value;

use crate::json::Json;

/// Whose CRDs are installed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Install {
    #[default]
    Rayward,
    /// They prune Rayward's added status fields, and KubeRay's role may not read events.
    KubeRay,
}

impl Install {
    pub fn crds(self) -> Vec<Value> {
        match self {
            Install::Rayward => crd::all(),
            Install::KubeRay => crd::all_without_added_status(),
        }
    }

    /// The schema of a resource's `spec` or `status`.
    pub(super) fn schema(self, kind: Kind, part: &str) -> Option<&'static Schema> {
        static RAYWARD: LazyLock<BTreeMap<String, Schema>> = LazyLock::new(|| compile(Install::Rayward));
        static KUBERAY: LazyLock<BTreeMap<String, Schema>> = LazyLock::new(|| compile(Install::KubeRay));
        let schemas = if self == Install::Rayward { &RAYWARD } else { &KUBERAY };
        schemas.get(kind.name())?.fields.get(part)
    }
}

fn compile(install: Install) -> BTreeMap<String, Schema> {
    let compile_one = |crd: &Value| {
        let spec = &crd["spec"];
        (spec["names"]["kind"].text().to_owned(), Schema::new(&spec["versions"][0]["schema"]["openAPIV3Schema"]))
    };
    install.crds().iter().map(compile_one).collect()
}

pub(super) struct Schema {
    fields: BTreeMap<String, Schema>,
    /// Of a list's items or a map's values.
    members: Option<Box<Schema>>,
    keeps_unknown: bool,
    defaults: Vec<(String, Value)>,
    required: Vec<String>,
    choices: Vec<Value>,
    min_length: usize,
}

impl Schema {
    fn new(schema: &Value) -> Self {
        let fields = || schema["properties"].as_object().into_iter().flatten();
        let members = [&schema["items"], &schema["additionalProperties"]].into_iter().find(|it| it.is_object());
        Self {
            fields: fields().map(|(name, field)| (name.clone(), Self::new(field))).collect(),
            members: members.map(|members| Self::new(members).into()),
            keeps_unknown: schema["x-kubernetes-preserve-unknown-fields"].is_true(),
            defaults: fields().filter_map(|(name, it)| Some((name.clone(), it.get("default")?.clone()))).collect(),
            required: schema["required"].items().iter().map(|name| name.text().to_owned()).collect(),
            choices: schema["enum"].items().to_vec(),
            min_length: schema["minLength"].count() as usize,
        }
    }

    /// The error is the path below this value, and what is wrong there.
    pub fn admit(&self, value: &mut Value) -> Result<(), String> {
        match value {
            Value::Object(fields) => {
                let is_open = self.keeps_unknown || self.members.is_some();
                fields.retain(|name, field| !field.is_null() && (is_open || self.fields.contains_key(name)));
                for (name, default) in &self.defaults {
                    if !fields.contains_key(name) {
                        fields.insert(name.clone(), default.clone());
                    }
                }
                if let Some(missing) = self.required.iter().find(|name| !fields.contains_key(*name)) {
                    return Err(format!(".{missing}: Required value"));
                }
                fields.iter_mut().try_for_each(|(name, field)| {
                    match self.fields.get(name).or(self.members.as_deref()) {
                        Some(schema) => schema.admit(field).map_err(|problem| format!(".{name}{problem}")),
                        None => Ok(()),
                    }
                })
            }
            Value::Array(items) => {
                self.members.iter().try_for_each(|schema| items.iter_mut().try_for_each(|item| schema.admit(item)))
            }
            Value::String(text) if text.len() < self.min_length => Err(": Invalid value: too short".into()),
            _ if !self.choices.is_empty() && !self.choices.contains(value) => Err(": Unsupported value".into()),
            _ => Ok(()),
        }
    }
}
