//! A pod while it is being built.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Group, add_volume, container, ray_container_mut};
use crate::build::proxies::{Location, Proxies};
use crate::{ClusterConfig, Kind, json, keys, names};

/// The init container of a worker that waits for the head.
pub(super) const WAIT_FOR_GCS: &str = "wait-gcs-ready";

/// The labels of a group's pods. A user may override all but those by which pods are found.
pub fn pod_labels(cluster: ClusterConfig, group: Group) -> BTreeMap<String, String> {
    let name = cluster.meta.name.as_str();
    let node_type = if group.is_head() { "head" } else { "worker" };
    let identifier = names::identifier(name, node_type);
    let mut labels = cluster.config.default_pod_labels.clone();
    labels.extend(cluster.labels(&[(keys::IS_RAY_NODE, "yes"), (keys::IDENTIFIER, &identifier)]));
    labels.extend(strings(&group.template["metadata"]["labels"]));
    labels.extend(group.labels.clone());
    let fixed = [(keys::CLUSTER, name), (keys::NODE_TYPE, node_type), (keys::GROUP, group.name)];
    labels.extend(fixed.map(|(key, value)| (key.to_owned(), value.to_owned())));
    if cluster.origin() == Kind::RayService {
        // A head joins the Serve Service later, once its proxy is known to be healthy.
        let has_proxy = Proxies::of(cluster.meta).location == Location::EveryNode;
        labels.insert(keys::SERVE.into(), (has_proxy && !group.is_head()).to_string());
    }
    labels
}

fn pod_annotations(cluster: ClusterConfig, group: Group) -> BTreeMap<String, String> {
    let mut annotations = cluster.config.default_pod_annotations.clone();
    annotations.extend(strings(&group.template["metadata"]["annotations"]));
    annotations.retain(|key, _| !key.starts_with(keys::STATE_PREFIX));
    if cluster.is_annotated(keys::OVERWRITE_COMMAND) {
        annotations.insert(keys::OVERWRITE_COMMAND.into(), "true".into());
    }
    annotations
}

fn strings(map: &Value) -> impl Iterator<Item = (String, String)> {
    map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
}

pub struct PodBuilder<'a> {
    pub group: Group<'a>,
    pub pod: Value,
    /// The options of `ray start`, before defaults.
    pub params: BTreeMap<String, String>,
    /// How many containers the template has. Those after them are ours.
    own_containers: usize,
}

impl<'a> PodBuilder<'a> {
    pub fn new(cluster: ClusterConfig, group: Group<'a>) -> Self {
        let mut metadata =
            json!({"labels": pod_labels(cluster, group), "annotations": pod_annotations(cluster, group)});
        container::copy_fields(&group.template["metadata"], &mut metadata, &["finalizers"]);
        let pod = json!({"metadata": metadata, "spec": group.template["spec"]});
        let own_containers = json::items(&pod, "/spec/containers").len().max(1);
        Self { group, pod, params: group.params.clone(), own_containers }
    }

    pub fn ray(&mut self) -> &mut Value {
        ray_container_mut(&mut self.pod)
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        json::set(&mut self.pod, &["metadata", "annotations", key], value.into());
    }

    pub fn set_param(&mut self, name: &str, value: &str) {
        self.params.insert(name.to_owned(), value.to_owned());
    }

    pub fn init_containers(&mut self) -> &mut Vec<Value> {
        json::array_at(&mut self.pod, &["spec", "initContainers"])
    }

    /// Adds a container that sees Ray's session directory, on whichever volume that is.
    pub fn add_sidecar(&mut self, mut sidecar: Value) {
        let logs = json!({"name": "ray-logs", "mountPath": "/tmp/ray"});
        if container::mount(self.ray(), logs.clone()) {
            add_volume(&mut self.pod, json!({"name": "ray-logs", "emptyDir": {}}));
        }
        container::mount(&mut sidecar, container::mount_at(self.ray(), "/tmp/ray").cloned().unwrap_or(logs));
        json::array_at(&mut self.pod, &["spec", "containers"]).push(sidecar);
    }

    /// Edits each container that talks to Ray: its own, the one that waits for it, and the sidecars added so far.
    pub fn edit_ray_clients(&mut self, edit: impl Fn(&mut Value)) {
        edit(self.ray());
        json::array_at(&mut self.pod, &["spec", "containers"]).iter_mut().skip(self.own_containers).for_each(&edit);
        self.init_containers().iter_mut().filter(|container| container["name"] == WAIT_FOR_GCS).for_each(&edit);
    }

    pub(super) fn finish(mut self, prefix: String) -> Value {
        if self.init_containers().is_empty() {
            json::object_at(&mut self.pod, &["spec"]).remove("initContainers");
        }
        json::set(&mut self.pod, &["metadata", "generateName"], prefix.into());
        self.pod
    }
}
