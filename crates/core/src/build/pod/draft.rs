//! A pod while it is being built.

use std::collections::BTreeMap;

use rayward_api::{RayClusterSpec, WorkerGroupSpec};
use serde_json::{Value, json};

use super::{container, ray_container_mut, wait};
use crate::build::ClusterConfig;
use crate::build::proxies::{Location, Proxies};
use crate::{Kind, Role, json, keys, names};

/// What the head group and a worker group have in common.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub role: Role,
    pub name: &'a str,
    pub template: &'a Value,
    pub params: &'a BTreeMap<String, String>,
    pub resources: &'a BTreeMap<String, String>,
    pub labels: &'a BTreeMap<String, String>,
}

impl<'a> Group<'a> {
    pub fn head(spec: &'a RayClusterSpec) -> Self {
        let rayward_api::HeadGroupSpec { template, ray_start_params, resources, labels, .. } = &spec.head_group_spec;
        Self { role: Role::Head, name: keys::HEAD_GROUP, template, params: ray_start_params, resources, labels }
    }

    pub fn workers(group: &'a WorkerGroupSpec) -> Self {
        let WorkerGroupSpec { group_name, template, ray_start_params, resources, labels, .. } = group;
        Self { role: Role::Worker, name: group_name, template, params: ray_start_params, resources, labels }
    }

    pub fn is_head(self) -> bool {
        self.role == Role::Head
    }

    /// The labels of its pods. A user may override all but those by which pods are found.
    pub fn pod_labels(self, cluster: ClusterConfig) -> BTreeMap<String, String> {
        let name = cluster.meta.name.as_str();
        let node_type = if self.is_head() { "head" } else { "worker" };
        let identifier = names::identifier(name, node_type);
        let mut labels = cluster.config.default_pod_labels.clone();
        labels.extend(cluster.labels(&[(keys::IS_RAY_NODE, "yes"), (keys::IDENTIFIER, &identifier)]));
        labels.extend(strings(&self.template["metadata"]["labels"]));
        labels.extend(self.labels.clone());
        let fixed = [(keys::CLUSTER, name), (keys::NODE_TYPE, node_type), (keys::GROUP, self.name)];
        labels.extend(fixed.map(|(key, value)| (key.to_owned(), value.to_owned())));
        if cluster.origin() == Kind::RayService {
            // A head joins the Serve Service later, once its proxy is known to be healthy.
            let has_proxy = Proxies::of(cluster.meta).location == Location::EveryNode;
            labels.insert(keys::SERVE.into(), (has_proxy && !self.is_head()).to_string());
        }
        labels
    }

    fn pod_annotations(self, cluster: ClusterConfig) -> BTreeMap<String, String> {
        let mut annotations = cluster.config.default_pod_annotations.clone();
        annotations.extend(strings(&self.template["metadata"]["annotations"]));
        annotations.retain(|key, _| !key.starts_with(keys::STATE_PREFIX));
        if cluster.is_annotated(keys::OVERWRITE_COMMAND) {
            annotations.insert(keys::OVERWRITE_COMMAND.into(), "true".into());
        }
        annotations
    }
}

fn strings(map: &Value) -> impl Iterator<Item = (String, String)> {
    map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
}

pub struct Draft<'a> {
    pub group: Group<'a>,
    pub pod: Value,
    /// The options of `ray start`, before defaults.
    pub params: BTreeMap<String, String>,
    /// How many containers the template has. Those after them are ours.
    own_containers: usize,
}

impl<'a> Draft<'a> {
    pub fn new(cluster: ClusterConfig, group: Group<'a>) -> Self {
        let mut metadata = json!({"labels": group.pod_labels(cluster), "annotations": group.pod_annotations(cluster)});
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
        self.init_containers().iter_mut().filter(|container| container["name"] == wait::NAME).for_each(&edit);
    }

    pub(super) fn finish(mut self, prefix: String) -> Value {
        if self.init_containers().is_empty() {
            json::object_at(&mut self.pod, &["spec"]).remove("initContainers");
        }
        json::set(&mut self.pod, &["metadata", "generateName"], prefix.into());
        self.pod
    }
}

/// Adds a volume to a pod or template, unless it has one of that name.
pub fn add_volume(pod: &mut Value, volume: Value) {
    let volumes = json::array_at(pod, &["spec", "volumes"]);
    if !volumes.iter().any(|other| other["name"] == volume["name"]) {
        volumes.push(volume);
    }
}
