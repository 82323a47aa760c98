//! Reading pods.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::json::Json;

pub fn is_head(pod: &Value) -> bool {
    pod.label("ray.io/node-type") == "head"
}

pub fn is_worker(pod: &Value) -> bool {
    pod.label("ray.io/node-type") == "worker"
}

/// Whether this is a pod of a RayJob's submitter Job.
pub fn is_submitter(pod: &Value) -> bool {
    pod.controller()["kind"] == "Job" && pod.label("ray.io/node-type").is_empty()
}

pub fn is_ready(pod: &Value) -> bool {
    pod.condition("Ready")["status"] == "True" && !pod.is_terminating()
}

/// The first container's command and arguments, as one text.
pub fn command_line(pod: &Value) -> String {
    let words = pod.items("/spec/containers/0/command").iter().chain(pod.items("/spec/containers/0/args"));
    words.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

/// A variable of the first container, as declared.
pub fn env<'p>(pod: &'p Value, name: &str) -> &'p Value {
    pod.named("/spec/containers/0/env", name)
}

/// The status in one line, without names, times or free text, such as `Running; Ready; ray: running`.
pub fn outline(pod: &Value) -> String {
    let mut parts = vec![join([pod.text("/status/phase"), pod.text("/status/reason")])];
    if pod.is_terminating() {
        parts.push("terminating".into());
    }
    for kind in ["PodScheduled", "Initialized", "Ready"] {
        let condition = pod.condition(kind);
        match condition.text("/status") {
            "False" => parts.push(join(["not", kind, condition.text("/reason")])),
            "True" if kind == "Ready" => parts.push(kind.into()),
            _ => {}
        }
    }
    if pod.condition("DisruptionTarget")["status"] == "True" {
        parts.push(join(["DisruptionTarget", pod.condition("DisruptionTarget").text("/reason")]));
    }
    for container in pod.items("/status/initContainerStatuses").iter().chain(pod.items("/status/containerStatuses")) {
        let mut text = format!("{}: {}", container.text("/name"), state(&container["state"]));
        if container.at("/lastState/terminated").is_object() {
            text += &format!(" after {}", state(&container["lastState"]));
        }
        parts.push(text);
    }
    parts.join("; ")
}

fn state(state: &Value) -> String {
    if let Some(end) = state.get("terminated") {
        return format!("{} {}", end.text("/reason"), end["exitCode"]);
    }
    state.get("waiting").map_or("running", |waiting| waiting.text("/reason")).to_owned()
}

fn join<const N: usize>(words: [&str; N]) -> String {
    words.join(" ").trim_end().to_owned()
}

/// One decoded value of a Secret, as a pod would get it.
pub fn secret_value(secret: &Value, key: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok()
}
