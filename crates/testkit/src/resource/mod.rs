//! A handle on one object. Each call reads the API server afresh.

mod cluster;
mod job;
mod service;

use std::fmt;

use serde_json::{Value, json};

use crate::api::{self, Kind, MERGE_PATCH, must};
use crate::command::Output;
use crate::json::Json;
use crate::manifest::Manifest;
use crate::test::Test;

#[derive(Clone)]
pub struct Resource<'t> {
    pub(crate) test: &'t Test,
    kind: Kind,
    name: String,
}

impl fmt::Display for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.name, self.name)
    }
}

impl<'t> Resource<'t> {
    pub(crate) fn new(test: &'t Test, kind: Kind, name: &str) -> Self {
        assert!(!name.is_empty(), "this {} has no name", kind.name);
        Self { test, kind, name: name.to_owned() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn path(&self) -> String {
        self.kind.path(&self.test.namespace, &self.name)
    }

    #[track_caller]
    pub fn get(&self) -> Value {
        must(self.test.api.get(&self.path()))
    }

    #[track_caller]
    pub fn try_get(&self) -> Option<Value> {
        match self.test.request("GET", &self.path(), &Value::Null) {
            Ok(object) => Some(object),
            Err(error) if error.code == 404 => None,
            Err(error) => panic!("{error}"),
        }
    }

    /// Whether it exists and is not being deleted.
    pub fn is_live(&self) -> bool {
        self.try_get().is_some_and(|object| !object.is_terminating())
    }

    #[track_caller]
    pub fn field(&self, path: &str) -> Value {
        self.get().at(path).clone()
    }

    /// Sets one field, whose parent has to exist.
    #[track_caller]
    pub fn set(&self, path: &str, value: impl Into<Value>) {
        let patch = json!([{"op": "add", "path": path, "value": value.into()}]);
        must(self.test.api.patch(&self.path(), "application/json-patch+json", &patch));
    }

    #[track_caller]
    pub fn remove(&self, path: &str) {
        must(self.test.api.patch(
            &self.path(),
            "application/json-patch+json",
            &json!([{"op": "remove", "path": path}]),
        ));
    }

    #[track_caller]
    pub fn merge(&self, patch: Value) {
        must(self.test.api.patch(&self.path(), MERGE_PATCH, &patch));
    }

    pub fn try_merge(&self, patch: Value) -> api::Result {
        self.test.request("PATCH", &self.path(), &patch)
    }

    #[track_caller]
    pub fn merge_status(&self, status: Value) {
        must(self.test.api.patch(&format!("{}/status", self.path()), MERGE_PATCH, &json!({"status": status})));
    }

    #[track_caller]
    pub fn delete(&self) {
        must(self.test.api.delete(&self.path()));
    }

    /// As `kubectl replace` does, and Argo CD with `Replace=true`.
    pub fn replace(&self, manifest: &Manifest) {
        self.test.until("the replacement meets no conflict", || {
            self.test.kubectl_with_input(&["replace", "-f", "-"], &manifest.json().to_string()).succeeded
        });
    }

    /// Asks for a pod's eviction, as a drain does.
    pub fn evict(&self) -> Output {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": self.name}});
        // Our own client would repeat a refused one for minutes.
        let path = format!("{}/eviction", self.path());
        self.test.kubectl_with_input(&["create", "--raw", &path, "-f", "-"], &eviction.to_string())
    }

    /// Deletes a pod without a grace period.
    #[track_caller]
    pub fn delete_now(&self) {
        must(self.test.api.delete_now(&self.path()));
    }

    /// Returns the object as it was when it first matched.
    #[track_caller]
    pub fn wait(&self, what: &str, matches: impl Fn(&Value) -> bool) -> Value {
        self.test.wait(&format!("{self} {what}"), || self.try_get().filter(&matches))
    }

    #[track_caller]
    pub fn wait_exists(&self) -> Value {
        self.wait("exists", |_| true)
    }

    #[track_caller]
    pub fn wait_gone(&self) {
        self.test.until(&format!("{self} is gone"), || self.try_get().is_none());
    }

    #[track_caller]
    pub fn wait_for(&self, path: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        self.wait(&format!("has {path} = {value}"), |object| *object.at(path) == value)
    }

    /// Waits until a text field is set, and returns it.
    #[track_caller]
    pub fn wait_for_text(&self, path: &str) -> String {
        self.wait(&format!("has {path}"), |object| !object.text(path).is_empty()).text(path).to_owned()
    }

    /// Returns the condition, once it has this status and its reason or message has all these words.
    #[track_caller]
    pub fn wait_for_condition(&self, kind: &str, status: &str, words: &[&str]) -> Value {
        let matches =
            |object: &Value| object.condition(kind)["status"] == status && says(object.condition(kind), words);
        self.wait(&format!("has {kind}={status} mentioning {words:?}"), matches).condition(kind).clone()
    }

    /// Waits until the operator has stored its record, and returns that.
    #[track_caller]
    pub fn wait_for_record(&self) -> Value {
        self.test.wait(&format!("{self} has a record"), || {
            let object = self.try_get()?;
            let places = ["/status/conditions", "/status/rayClusterStatus/conditions"];
            let record =
                places.into_iter().flat_map(|it| object.items(it)).find(|it| it["type"] == "state.rayward/record");
            record?.text("/message").parse().ok()
        })
    }

    #[track_caller]
    pub fn wait_for_no_condition(&self, kind: &str) {
        self.wait(&format!("has no condition {kind}"), |object| object.condition(kind).is_null());
    }

    pub fn events(&self) -> Vec<Value> {
        let events = Kind::EVENT.collection(&self.test.namespace);
        let about = format!("involvedObject.kind={},involvedObject.name={}", self.kind.name, self.name);
        must(self.test.api.list(&format!("{events}?fieldSelector={about}")))
    }

    /// Waits for an event of any type whose reason or message has all these words.
    #[track_caller]
    pub fn wait_for_event(&self, words: &[&str]) -> Value {
        let what = format!("{self} has an event mentioning {words:?}");
        self.test.wait(&what, || self.events().into_iter().find(|event| says(event, words)))
    }

    #[track_caller]
    pub fn wait_for_warning(&self, words: &[&str]) -> Value {
        let what = format!("{self} has a warning mentioning {words:?}");
        self.test.wait(&what, || self.warnings().into_iter().find(|event| says(event, words)))
    }

    pub fn warnings(&self) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["type"] == "Warning").collect()
    }
}

fn says(condition_or_event: &Value, words: &[&str]) -> bool {
    let text = format!("{} {}", condition_or_event.text("/reason"), condition_or_event.text("/message"));
    mentions(&text, words)
}

/// Ignores case. A word may list alternatives, as in `ErrImagePull|ImagePullBackOff`.
fn mentions(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().all(|word| word.to_lowercase().split('|').any(|choice| text.contains(choice)))
}
