//! Builds head and worker pods from users' templates.

mod draft;
mod env;

mod own_command;
mod ports;
mod probes;
mod ray_start;

#[cfg(test)]
mod tests;
mod wait;

use rayward_api::WorkerGroupSpec;
use serde_json::{Value, json};

pub(crate) use self::draft::{Draft, pod_labels};
pub use self::ports::{Port, SERVE_PORT};
pub use self::wait::skip_head_start;
use crate::build::ClusterConfig;
pub(crate) use crate::model::template::canonical::{canonical, canonical_hash};
pub use crate::model::template::container::{self, shell};
pub(crate) use crate::model::template::group::Group;
pub use crate::model::template::hash::{TemplateHash, recreate_hash};
pub use crate::model::template::pod::{
    add_volume, main_container, named_port, ray_container, ray_container_mut, ray_image,
};
pub use crate::model::template::resources::{Resources, is_gpu};
use crate::{Role, json, keys, names};

/// The add-ons' edits to a pod. They come before its `ray start` command is written.
pub(crate) type Decorate = fn(ClusterConfig, &mut Draft);

/// The head pod, with a `generateName` and no name.
pub(crate) fn head(cluster: ClusterConfig, decorate: Decorate) -> Value {
    let mut draft = build(cluster, Group::head(cluster.spec), &cluster.config.head_sidecars, decorate);
    draft.annotate(keys::TEMPLATE_HASH, &TemplateHash::of_head(cluster.spec).to_string());
    draft.annotate(keys::RECREATE_HASH, &recreate_hash(cluster.spec));
    draft.annotate(keys::KUBERAY_VERSION, keys::KUBERAY_VERSION_VALUE);
    draft.finish(names::head_pod_prefix(&cluster.meta.name))
}

/// A worker pod, with a `generateName` and no name.
pub(crate) fn worker(cluster: ClusterConfig, group: &WorkerGroupSpec, decorate: Decorate) -> Value {
    let mut draft = build(cluster, Group::workers(group), &cluster.config.worker_sidecars, decorate);
    draft.annotate(keys::TEMPLATE_HASH, &TemplateHash::of_group(cluster.spec, group).to_string());
    draft.finish(names::worker_pod_prefix(&cluster.meta.name, &group.group_name))
}

fn build<'a>(cluster: ClusterConfig, group: Group<'a>, sidecars: &[Value], decorate: Decorate) -> Draft<'a> {
    let mut draft = Draft::new(cluster, group);
    if group.role == Role::Worker && cluster.config.inject_init_container {
        wait::add(cluster, &mut draft);
    }
    add_shared_memory(&mut draft);
    add_metrics_port(&mut draft);
    decorate(cluster, &mut draft);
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
