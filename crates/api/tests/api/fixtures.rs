//! Small valid resources, and a way to break them.

use std::collections::BTreeMap;

use rayward_api::{FeatureGates, FieldError, decode, validate};
use serde_json::{Value, json};

/// Stands wherever a user could put a secret. No message may repeat it.
pub const SECRET: &str = "hunter2";

pub fn cluster_spec() -> Value {
    let template = json!({"spec": {"containers": [{"name": "ray", "image": "rayproject/ray"}]}});
    json!({
        "rayVersion": "2.56.0",
        "headGroupSpec": {"template": template},
        "workerGroupSpecs": [{"groupName": "small", "template": template}],
    })
}

pub fn resource(kind: &str) -> Value {
    let job = json!({"entrypoint": "python main.py", "rayClusterSpec": cluster_spec()});
    let spec = match kind {
        "RayCluster" => cluster_spec(),
        "RayJob" => job,
        "RayService" => json!({"rayClusterConfig": cluster_spec()}),
        _ => json!({"schedule": "@daily", "jobTemplate": job}),
    };
    json!({"kind": kind, "metadata": {"name": "demo", "labels": {}, "annotations": {}}, "spec": spec})
}

/// Sets the value at a path such as `spec.groups[0].labels[ray.io/key]`, and creates what leads to it.
pub fn set(root: &mut Value, path: &str, value: Value) {
    let mut node = root;
    for part in path.split('[') {
        let (bracketed, dotted) = part.split_once(']').map_or((None, part), |(key, rest)| (Some(key), rest));
        for key in bracketed.into_iter().chain(dotted.split('.').filter(|key| !key.is_empty())) {
            node = match key.parse::<usize>() {
                Ok(index) => {
                    let mut items = node.as_array().cloned().unwrap_or_default();
                    items.resize(items.len().max(index + 1), Value::Null);
                    *node = items.into();
                    &mut node[index]
                }
                Err(_) => &mut node[key],
            };
        }
    }
    *node = value;
}

pub fn all_gates(on: bool) -> FeatureGates {
    FeatureGates::NAMES.iter().map(|name| format!("{name}={on},")).collect::<String>().parse().unwrap()
}

pub fn check(resource: &Value, gates: &FeatureGates) -> Result<(), FieldError> {
    let map = |key: &str| serde_json::from_value::<BTreeMap<_, _>>(resource["metadata"][key].clone()).unwrap();
    let name = resource["metadata"]["name"].as_str().unwrap();
    let meta = validate::Metadata { name, labels: &map("labels"), annotations: &map("annotations") };
    let spec = resource["spec"].to_string();
    match resource["kind"].as_str().unwrap() {
        "RayCluster" => validate::cluster(&meta, &decode(&spec, "spec")?, gates),
        "RayJob" => validate::job(&meta, &decode(&spec, "spec")?, gates),
        "RayService" => validate::service(&meta, &decode(&spec, "spec")?, gates),
        _ => validate::cron_job(&meta, &decode(&spec, "spec")?, gates),
    }
}

/// A resource that is known to be valid. Paths start at `spec` unless they start with `metadata`, and may use the
/// short forms `head`, `worker` and `ray` (a group's first container).
#[derive(Clone)]
pub struct Valid(pub Value);

impl Valid {
    pub fn new(kind: &str) -> Self {
        Self(resource(kind)).with(json!({}))
    }

    /// Applies a map of paths to values, and asserts that the resource is still valid.
    #[track_caller]
    pub fn with(&self, edits: Value) -> Self {
        let resource = self.edited(&edits);
        assert_eq!(check(&resource, &all_gates(true)), Ok(()), "{edits}");
        Self(resource)
    }

    /// Asserts that setting a field makes that field invalid.
    #[track_caller]
    pub fn rejects(&self, path: &str, value: impl Into<Value>) {
        self.blames(path, json!({path: value.into()}));
    }

    #[track_caller]
    pub fn blames(&self, path: &str, edits: Value) {
        let Err(error) = check(&self.edited(&edits), &all_gates(true)) else { panic!("accepted {edits}") };
        assert_eq!(error.path, expand(path), "{error}");
        assert_eq!(error.is_metadata(), path.starts_with("metadata"));
        assert!(!error.to_string().contains(SECRET), "{error}");
    }

    #[track_caller]
    pub fn rejects_variable(&self, env: &str, name: &str) {
        self.blames(&format!("{env}[0].name"), json!({env: [{"name": name, "value": SECRET}]}));
    }

    #[track_caller]
    pub fn needs_gate(&self, gate: &str, path: &str) {
        let error = check(&self.0, &all_gates(false)).unwrap_err();
        assert_eq!(error.path, expand(path));
        assert!(error.message.contains(gate), "{error}");
        assert_eq!(check(&self.0, &format!("{gate}=true").parse().unwrap()), Ok(()));
    }

    fn edited(&self, edits: &Value) -> Value {
        let mut resource = self.0.clone();
        for (path, value) in edits.as_object().unwrap() {
            set(&mut resource, &expand(path), value.clone());
        }
        resource
    }
}

fn expand(path: &str) -> String {
    if path.starts_with("metadata") {
        return path.into();
    }
    let path = match path.split_once('.') {
        Some(("head", rest)) => format!("spec.headGroupSpec.{rest}"),
        Some(("worker", rest)) => format!("spec.workerGroupSpecs[0].{rest}"),
        _ => format!("spec.{path}"),
    };
    path.replace(".ray.", ".template.spec.containers[0].")
}
