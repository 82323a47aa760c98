//! Reads and edits a pod or a pod template.

use serde_json::{Value, json};

use super::container;
use crate::json;

/// The variable that holds the `ray start` command, for users who run it from a script of their own.
pub const START_COMMAND: &str = "KUBERAY_GEN_RAY_START_CMD";

/// In a live pod, the container that was first in its template: Ray, or a submitter. A service mesh may have put its
/// proxy before it, so it is known by a variable that KubeRay and Rayward both give it.
pub fn main_container(pod: &Value) -> &Value {
    let containers = json::items(pod, "/spec/containers");
    let marked = |name| containers.iter().find(|container| container::variable(container, name).is_some());
    marked(START_COMMAND).or_else(|| marked("RAY_JOB_SUBMISSION_ID")).unwrap_or_else(|| ray_container(pod))
}

/// The first container of a template, or null.
pub fn ray_container(template: &Value) -> &Value {
    &template["spec"]["containers"][0]
}

/// The first container of a pod or template. It is made where there is none.
pub fn ray_container_mut(template: &mut Value) -> &mut Value {
    let containers = json::array_at(template, &["spec", "containers"]);
    if containers.is_empty() {
        containers.push(json!({}));
    }
    &mut containers[0]
}

pub fn ray_image(template: &Value) -> &str {
    json::text(ray_container(template), "/image")
}

/// The number of a named port of the Ray container.
pub fn named_port(template: &Value, name: &str, default: u16) -> u16 {
    container::port(ray_container(template), name).unwrap_or(default)
}

/// Adds a volume to a pod or template, unless it has one of that name.
pub fn add_volume(pod: &mut Value, volume: Value) {
    let volumes = json::array_at(pod, &["spec", "volumes"]);
    if !volumes.iter().any(|other| other["name"] == volume["name"]) {
        volumes.push(volume);
    }
}
