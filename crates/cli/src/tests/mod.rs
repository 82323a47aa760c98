mod fuzz;
mod input;
mod lint;
mod render;

use rayward_core::json;
use serde_json::{Value, json};

use crate::input::{Document, ReadError, read_from};

const POD: &str = "/spec/rayClusterSpec/headGroupSpec/template/spec";

fn read(text: impl AsRef<[u8]>) -> Vec<Result<Document, ReadError>> {
    read_from("f.yaml", text.as_ref())
}

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../examples/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn yaml(text: &str) -> Value {
    rayward_api::yaml::to_json(text).unwrap()
}

/// A job about which there is nothing to say.
fn job() -> Value {
    let template = json!({"spec": {"containers": [{"name": "ray", "image": "rayproject/ray:2.55.0"}]}});
    let workers = json!({"groupName": "small", "replicas": 1, "template": template});
    let cluster =
        json!({"rayVersion": "2.55.0", "headGroupSpec": {"template": template}, "workerGroupSpecs": [workers]});
    let spec = json!({"entrypoint": "python a.py", "shutdownAfterJobFinishes": true, "rayClusterSpec": cluster});
    json!({"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "demo"}, "spec": spec})
}

/// Merges YAML into the part at a pointer.
fn edited(mut object: Value, pointer: &str, patch: &str) -> Value {
    json::merge(object.pointer_mut(pointer).unwrap(), yaml(patch));
    object
}
