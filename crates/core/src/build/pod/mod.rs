//! Builds head and worker pods from users' templates.

mod canonical;
pub mod container;
mod draft;
mod env;
mod fingerprint;
mod own_command;
mod ports;
mod probes;
mod ray_start;
mod resources;
mod template_hash;
#[cfg(test)]
mod tests;
mod wait;

use rayward_api::WorkerGroupSpec;
use serde_json::{Value, json};

pub(crate) use self::canonical::canonical;
pub(crate) use self::draft::{Draft, Group, add_volume};
pub use self::fingerprint::Fingerprint;
pub(crate) use self::fingerprint::TemplateFields;
pub use self::ports::Port;
pub use self::resources::{Resources, is_gpu};
pub use self::template_hash::{TemplateHash, canonical_hash, recreate_hash};
pub use self::wait::skip_head_start;
use crate::build::ClusterConfig;
use crate::{Config, Role, addons, json, keys, names};

pub const SERVE_PORT: u16 = 8000;

/// The head pod, with a `generateName` and no name.
pub fn head(cluster: ClusterConfig) -> Value {
    let mut draft = build(cluster, Group::head(cluster.spec), &cluster.config.head_sidecars);
    draft.annotate(keys::TEMPLATE_HASH, &TemplateHash::of_head(cluster.spec).to_string());
    draft.annotate(keys::RECREATE_HASH, &recreate_hash(cluster.spec));
    draft.annotate(keys::KUBERAY_VERSION, keys::KUBERAY_VERSION_VALUE);
    draft.finish(names::head_pod_prefix(&cluster.meta.name))
}

/// A worker pod, with a `generateName` and no name.
pub fn worker(cluster: ClusterConfig, group: &WorkerGroupSpec) -> Value {
    let mut draft = build(cluster, Group::workers(group), &cluster.config.worker_sidecars);
    draft.annotate(keys::TEMPLATE_HASH, &TemplateHash::of_group(cluster.spec, group).to_string());
    draft.finish(names::worker_pod_prefix(&cluster.meta.name, &group.group_name))
}

fn build<'a>(cluster: ClusterConfig, group: Group<'a>, sidecars: &[Value]) -> Draft<'a> {
    let mut draft = Draft::new(cluster, group);
    if group.role == Role::Worker && cluster.config.inject_init_container {
        wait::add(cluster, &mut draft);
    }
    add_shared_memory(&mut draft);
    add_metrics_port(&mut draft);
    addons::decorate(cluster, &mut draft);
    json::array_at(&mut draft.pod, &["spec", "containers"]).extend_from_slice(sidecars);

    let ray_start = ray_start::command(cluster, &draft);
    let follows_params = ray_start::install(cluster.config, &mut draft, &ray_start);
    env::add(cluster, &mut draft, &ray_start);
    if cluster.config.inject_probes {
        probes::add(cluster, &mut draft, follows_params);
    }
    draft
}

/// Ray's object store lives in `/dev/shm`, which container runtimes limit to 64 MB.
fn add_shared_memory(draft: &mut Draft) {
    if draft.params.contains_key("plasma-directory") {
        return;
    }
    let ray = draft.ray();
    let mut memory = json!({"medium": "Memory"});
    if let Some(size) = ["limits", "requests"].iter().find_map(|list| ray["resources"][list].get("memory")) {
        json::set(&mut memory, &["sizeLimit"], size.clone());
    }
    if container::mount(ray, json!({"name": "shared-mem", "mountPath": "/dev/shm"})) {
        add_volume(&mut draft.pod, json!({"name": "shared-mem", "emptyDir": memory}));
    }
}

fn add_metrics_port(draft: &mut Draft) {
    let number = Port::METRICS.offered_by(draft.group).unwrap_or(Port::METRICS.default);
    if container::port(draft.ray(), "metrics").is_none() {
        json::array_at(draft.ray(), &["ports"]).push(json!({"name": "metrics", "containerPort": number}));
    }
}

/// The command of a container whose one argument is a script.
pub fn shell(config: &Config, flags: &str) -> Value {
    let login = if config.login_shell { "l" } else { "" };
    json!(["/bin/bash", format!("-c{flags}{login}"), "--"])
}

/// In a live pod, the container that was first in its template: Ray, or a submitter. A service mesh may have put its
/// proxy before it, so it is known by a variable that KubeRay and Rayward both give it.
pub fn main_container(pod: &Value) -> &Value {
    let containers = json::items(pod, "/spec/containers");
    let marked = |name| containers.iter().find(|container| container::variable(container, name).is_some());
    marked(ray_start::VARIABLE).or_else(|| marked("RAY_JOB_SUBMISSION_ID")).unwrap_or_else(|| ray_container(pod))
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
