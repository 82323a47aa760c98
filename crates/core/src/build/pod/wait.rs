//! The init container that holds a worker back until the head's GCS answers.

use serde_json::{Value, json};

use super::builder::WAIT_FOR_GCS;
use super::{PodBuilder, container, shell};
use crate::{ClusterConfig, json};

const SCRIPT: &str = include_str!("wait_for_gcs.sh");
const HEAD_START: &str = "RAYWARD_HEAD_START_SECONDS";

pub(super) fn add(cluster: ClusterConfig, builder: &mut PodBuilder) {
    if builder.init_containers().iter().any(|container| container["name"] == WAIT_FOR_GCS) {
        return;
    }
    // The port is a `rayStartParams` value, and so shell text. The host is not.
    let host = cluster.head_fqdn().replace('\'', r"'\''");
    let script =
        format!("host='{host}'\nabsolute_host='{host}.'\nport={}\n{}", cluster.gcs_port(), container::compact(SCRIPT));
    let mut wait = json!({
        "name": WAIT_FOR_GCS,
        "command": shell(cluster.config, ""),
        "args": [script],
        "resources": container::fixed_resources("200m", "256Mi"),
    });
    let inherited = ["image", "imagePullPolicy", "securityContext", "env", "volumeMounts"];
    container::copy_fields(builder.ray(), &mut wait, &inherited);
    // Ray itself takes longer than this to start its GCS.
    container::default_env(&mut wait, [container::literal(HEAD_START, "2")]);
    builder.init_containers().push(wait);
}

/// Lets a worker look for the head at once. For a worker that is made when the head already has an address.
pub fn skip_head_start(worker: &mut Value) {
    let containers = worker.pointer_mut("/spec/initContainers").and_then(Value::as_array_mut);
    for wait in containers.into_iter().flatten().filter(|container| container["name"] == WAIT_FOR_GCS) {
        json::array_at(wait, &["env"]).retain(|variable| variable["name"] != HEAD_START);
    }
}
