//! Mutual TLS between Ray's processes, with certificates from cert-manager.

mod pki;

use serde_json::{Value, json};

use super::addon::{Addon, Outcome};
use crate::build::pod::container::literal;
use crate::build::pod::{self, PodBuilder, container};
use crate::{ClusterConfig, Object, Pass};

const VOLUME: &str = "ray-tls";
const DIRECTORY: &str = "/etc/ray/tls";
const WAIT: &str = "wait-for-tls-ip-san";
const WAIT_SCRIPT: &str = include_str!("wait_for_address.sh");

pub(super) struct MutualTls;

impl Addon for MutualTls {
    fn decorate(&self, cluster: ClusterConfig, builder: &mut PodBuilder) {
        if !is_enabled(cluster) {
            return;
        }
        let secret = pki::leaf_secret(cluster, builder.group.role);
        pod::add_volume(&mut builder.pod, json!({"name": VOLUME, "secret": {"secretName": secret}}));
        builder.edit_ray_clients(|client| {
            let files = [("SERVER_CERT", "tls.crt"), ("SERVER_KEY", "tls.key"), ("CA_CERT", "ca.crt")];
            let files = files.map(|(name, file)| literal(&format!("RAY_TLS_{name}"), &format!("{DIRECTORY}/{file}")));
            container::default_env(client, [literal("RAY_USE_TLS", "1")].into_iter().chain(files));
            container::mount(client, mount());
        });
        if builder.init_containers().iter().any(|container| container["name"] == WAIT) {
            return;
        }
        // Ray reads its certificate once, and its nodes check each other's by address.
        let mut wait = json!({
            "name": WAIT,
            "command": ["sh", "-c"],
            "args": [container::compact(WAIT_SCRIPT)],
            "env": [container::pod_field("POD_IP", "status.podIP")],
            "volumeMounts": [mount()],
            "resources": container::fixed_resources("50m", "64Mi"),
        });
        container::copy_fields(builder.ray(), &mut wait, &["image", "imagePullPolicy", "securityContext"]);
        builder.init_containers().insert(0, wait);
    }

    /// Certificates stay when TLS is switched off, because running pods still use them. They go with the cluster.
    fn reconcile(&self, pass: &mut Pass, cluster: ClusterConfig, pods: &[&Object], outcome: &mut Outcome) {
        if is_enabled(cluster) {
            pki::ensure(pass, cluster, pods, outcome);
        }
    }
}

fn is_enabled(cluster: ClusterConfig) -> bool {
    cluster.spec.tls_options.as_ref().is_some_and(|options| options.enabled)
}

fn mount() -> Value {
    json!({"name": VOLUME, "mountPath": DIRECTORY, "readOnly": true})
}
