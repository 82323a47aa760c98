//! Compares a pod that KubeRay made with a template. Its hashes mean nothing to us, so its fields are compared.
//!
//! KubeRay, the API server and webhooks all add to a pod, so only what the template has and the pod lacks counts.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::canonical;
use super::group::Group;
use super::hash::{UNHASHED_POD_FIELDS, part_name};
use super::pod::{START_COMMAND, main_container};
use crate::json::{self, fields};

/// KubeRay overwrites these, for the autoscaler and for a batch scheduler.
const OVERWRITTEN: [&str; 3] = ["restartPolicy", "schedulerName", "priorityClassName"];

/// A sorted hash of each value in a pod, with its place. It is never stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Fingerprint(Box<[u32]>);

/// The same for a template, with the part that each value belongs to.
pub(crate) struct TemplateFields(Vec<(&'static str, u32)>);

impl Fingerprint {
    pub fn of(pod: &Value) -> Self {
        let mut marks = TemplateFields::of_pod(pod, |_| true);
        let mut env = json::items(main_container(pod), "/env").iter();
        let start = env.find(|variable| variable["name"] == START_COMMAND).unwrap_or(&Value::Null);
        marks.add_words("", START_COMMAND, json::text(start, "/value"));
        Self(marks.0.into_iter().map(|(_, mark)| mark).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// The parts of the template that the pod does not follow.
    pub(crate) fn lacks(&self, wanted: &TemplateFields) -> Vec<&'static str> {
        let unmet = wanted.0.iter().filter(|(_, mark)| self.0.binary_search(mark).is_err());
        unmet.map(|(part, _)| *part).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

impl TemplateFields {
    pub fn of(group: Group) -> Self {
        let mut wanted =
            Self::of_pod(group.template, |key| !key.starts_with("ray.io/") && !group.labels.contains_key(key));
        for (key, value) in group.params {
            let is_switch = ["", "true", "false"].iter().any(|word| value.eq_ignore_ascii_case(word));
            // Accelerators are merged into `resources`.
            if !is_switch && key != "resources" {
                wanted.add_words("rayStartParams", START_COMMAND, &format!("--{key}={value}"));
            }
        }
        wanted
    }

    fn of_pod(pod: &Value, is_users_key: impl Fn(&str) -> bool) -> Self {
        let mut wanted = Self(Vec::new());
        for map in ["labels", "annotations"] {
            for (key, value) in fields(&pod["metadata"][map]).filter(|(key, _)| is_users_key(key)) {
                wanted.add("metadata", mark((map, key)), value);
            }
        }
        let spec = canonical::field("", &pod["spec"]).unwrap_or_default();
        for (field, value) in fields(&spec) {
            if matches!(field, "containers" | "initContainers") {
                json::items(value, "").iter().for_each(|container| wanted.add_container(container));
            } else if !UNHASHED_POD_FIELDS.contains(&field) && !OVERWRITTEN.contains(&field) {
                wanted.add(part_name(field), mark(field), value);
            }
        }
        wanted
    }

    fn add_container(&mut self, container: &Value) {
        let name = json::text(container, "/name");
        for (field, value) in fields(container) {
            if matches!(field, "command" | "args") {
                // KubeRay joins them into one script.
                for text in json::items(value, "").iter().filter_map(Value::as_str) {
                    self.add_words(part_name(field), name, text);
                }
            } else {
                self.add(part_name(field), mark((name, field)), value);
            }
        }
    }

    fn add_words(&mut self, part: &'static str, place: &str, text: &str) {
        self.0.extend(text.split_whitespace().map(|word| (part, mark((place, word)))));
    }

    /// A list's items are known by their name, since others are put before and between them.
    fn add(&mut self, part: &'static str, place: u32, value: &Value) {
        match value {
            Value::Object(_) => fields(value).for_each(|(key, field)| self.add(part, mark((place, key)), field)),
            Value::Array(items) => {
                items.iter().for_each(|item| self.add(part, mark((place, item["name"].as_str())), item));
            }
            Value::Null => {}
            leaf => self.0.push((part, mark((place, leaf.to_string())))),
        }
    }
}

fn mark(value: impl Hash) -> u32 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    (hasher.finish() >> 32) as u32
}

#[cfg(test)]
mod tests {
    use std::fs;

    use rayward_api::RayClusterSpec;
    use serde_json::json;

    use super::*;
    use crate::keys;

    fn recordings() -> Vec<Value> {
        let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden")).unwrap();
        let files = files.map(|entry| entry.unwrap().path()).filter(|file| file.extension() == Some("yaml".as_ref()));
        files.map(|file| rayward_api::yaml::to_json(&fs::read_to_string(file).unwrap()).unwrap()).collect()
    }

    /// What each of a recording's pods lacks.
    fn lacking(recording: &Value) -> Vec<Vec<&'static str>> {
        let spec: RayClusterSpec = rayward_api::decode(&recording["cluster"]["spec"].to_string(), "spec").unwrap();
        let pods = json::items(recording, "/children").iter().filter(|child| child["kind"] == "Pod");
        let compare = |pod: &Value| {
            let name = &pod["metadata"]["labels"][keys::GROUP];
            let workers = spec.worker_group_specs.iter().find(|group| *name == group.group_name);
            Fingerprint::of(pod).lacks(&TemplateFields::of(workers.map_or(Group::head(&spec), Group::workers)))
        };
        pods.map(compare).collect()
    }

    #[test]
    fn each_pod_that_kuberay_made_follows_its_template() {
        let results: Vec<_> = recordings().iter().flat_map(lacking).collect();
        assert!(results.len() > 20 && results.iter().all(Vec::is_empty), "{results:?}");
    }

    #[test]
    fn an_edit_is_named_by_its_part() {
        let minimal = recordings().into_iter().find(|it| it["cluster"]["metadata"]["namespace"] == "cluster-minimal");
        let container = |fields: Value| {
            let mut container = json!({"name": "ray-head"});
            json::merge(&mut container, fields);
            json!({"template": {"spec": {"containers": [container]}}})
        };
        for (edit, expected) in [
            (container(json!({"image": "rayproject/ray:2.56.0"})), &["image"][..]),
            (container(json!({"env": [{"name": "RAY_PORT", "value": "1"}]})), &["env"]),
            (container(json!({"args": ["pip install numpy"]})), &["command"]),
            (container(json!({"resources": {"limits": {"cpu": "2"}}})), &["resources"]),
            (container(json!({"resources": {"limits": {"cpu": "1000m", "memory": "2048Mi"}}})), &[]),
            (json!({"rayStartParams": {"num-cpus": "0"}}), &["rayStartParams"]),
            (json!({"rayStartParams": {"num-cpus": "1"}}), &[]),
            (json!({"template": {"metadata": {"labels": {"team": "a"}}}}), &["metadata"]),
            (json!({"template": {"spec": {"nodeSelector": {"pool": "a"}}}}), &["scheduling"]),
            (json!({"template": {"spec": {"tolerations": [{"key": "a"}]}}}), &[]),
        ] {
            let mut recording = minimal.clone().unwrap();
            json::merge(&mut recording["cluster"]["spec"]["headGroupSpec"], edit.clone());
            assert_eq!(lacking(&recording), [expected, &[]], "{edit}");
        }
    }
}
