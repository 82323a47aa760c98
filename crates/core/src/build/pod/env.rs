//! The environment that Ray, its autoscaler and users' scripts expect.

use super::PodBuilder;
use super::container::{default_env, literal, pod_field, set_env};
use crate::model::template::pod::START_COMMAND;
use crate::{ClusterConfig, Kind, keys};

pub(super) fn add(cluster: ClusterConfig, builder: &mut PodBuilder, ray_start: &str) {
    let (fqdn, port) = (cluster.head_fqdn(), cluster.gcs_port());
    let head_address = [literal("FQ_RAY_IP", &fqdn), literal("RAY_IP", &cluster.head_service_name())];
    for container in builder.init_containers() {
        set_env(container, head_address.clone());
    }

    let is_head = builder.group.is_head();
    let ray = builder.ray();
    default_env(ray, cluster.config.default_container_env.iter().cloned());
    if !is_head {
        set_env(ray, head_address);
    }
    let identity = [
        pod_field("RAY_CLUSTER_NAME", &format!("metadata.labels['{}']", keys::CLUSTER)),
        pod_field("RAY_CLUSTER_NAMESPACE", "metadata.namespace"),
        pod_field("RAY_CLOUD_INSTANCE_ID", "metadata.name"),
        pod_field("RAY_NODE_TYPE_NAME", &format!("metadata.labels['{}']", keys::GROUP)),
        literal(START_COMMAND, ray_start),
    ];
    set_env(ray, identity);
    let host = if is_head { "127.0.0.1" } else { &fqdn };
    let defaults = [
        literal("RAY_PORT", &port),
        literal("RAY_ADDRESS", &format!("{host}:{port}")),
        literal("RAY_USAGE_STATS_KUBERAY_IN_USE", "1"),
        literal("RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE", "1"),
    ];
    default_env(ray, defaults);
    if is_head {
        let tags = format!("kuberay_version={};kuberay_crd={}", keys::KUBERAY_VERSION_VALUE, cluster.origin());
        set_env(ray, [literal("RAY_USAGE_STATS_EXTRA_TAGS", &tags)]);
    }
    if cluster.origin() == Kind::RayService {
        // Short timeouts keep Serve answering while the head is away.
        let timeouts = [
            literal("RAY_timeout_ms_task_wait_for_death_info", "0"),
            literal("RAY_gcs_server_request_timeout_seconds", "5"),
            literal("RAY_SERVE_KV_TIMEOUT_S", "5"),
        ];
        default_env(ray, timeouts);
    }
}
