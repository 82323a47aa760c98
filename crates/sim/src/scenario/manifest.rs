//! The smallest manifests that work. Scenarios add to them.

use rayward_core::{Kind, keys};
use serde_json::{Value, json};

pub fn object(kind: Kind, name: &str, spec: Value) -> Value {
    json!({"apiVersion": kind.api().version, "kind": kind.name(), "metadata": {"name": name}, "spec": spec})
}

pub fn template() -> Value {
    json!({"spec": {"terminationGracePeriodSeconds": 8, "containers": [{"name": "ray", "image": "ray"}]}})
}

pub fn group(name: &str, replicas: u64) -> Value {
    json!({"groupName": name, "replicas": replicas, "minReplicas": 0, "maxReplicas": 3, "template": template()})
}

/// A head, and that many workers in the group `a`.
pub fn cluster_spec(workers: u64) -> Value {
    let mut spec = json!({"rayVersion": "2.55.0", "headGroupSpec": {"template": template()}});
    if workers > 0 {
        spec["workerGroupSpecs"] = json!([group("a", workers)]);
    }
    spec
}

pub fn cluster(name: &str, workers: u64) -> Value {
    object(Kind::RayCluster, name, cluster_spec(workers))
}

/// A RayJob with a head of its own. [`Program`](super::Program) explains the entrypoint.
pub fn job(name: &str, mode: &str, entrypoint: &str) -> Value {
    let spec = json!({"submissionMode": mode, "entrypoint": entrypoint, "rayClusterSpec": cluster_spec(0)});
    object(Kind::RayJob, name, spec)
}

/// A RayService with the image `ray` and the application `one`.
pub fn service(name: &str, workers: u64) -> Value {
    let spec = json!({"rayClusterDeletionDelaySeconds": 6, "rayClusterConfig": cluster_spec(workers)});
    let mut service = object(Kind::RayService, name, spec);
    json_patch::merge(&mut service, &version("ray", "one"));
    service
}

pub fn serve_config(path: &str) -> String {
    format!("applications: [{{name: app, import_path: '{path}'}}]")
}

/// A patch of a RayService that sets its head's image and its application.
pub fn version(image: &str, path: &str) -> Value {
    let head = json!({"template": {"spec": {"containers": [{"name": "ray", "image": image}]}}});
    json!({"spec": {"serveConfigV2": serve_config(path), "rayClusterConfig": {"headGroupSpec": head}}})
}

/// A patch of a RayService's spec that has it move half of the traffic at a time.
pub fn incremental(surge: u64, interval: u64) -> Value {
    let steps = json!({"gatewayClassName": "any", "maxSurgePercent": surge, "stepSizePercent": 50, "intervalSeconds": interval});
    json!({
        "upgradeStrategy": {"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": steps},
        "rayClusterConfig": {"enableInTreeAutoscaling": true},
    })
}

/// A pod that looks like one of a cluster's workers, and is nobody's.
pub fn bystander(name: &str, cluster: &str) -> Value {
    let mut pod = object(Kind::Pod, name, template()["spec"].take());
    pod["metadata"]["labels"] = json!({keys::CLUSTER: cluster, keys::NODE_TYPE: "worker", keys::GROUP: "a"});
    pod
}
