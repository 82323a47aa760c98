//! The sidecar that uploads a pod's logs and events for Ray's history server.

use serde_json::json;

use super::addon::Addon;
use crate::build::pod::PodBuilder;
use crate::build::pod::container::{copy_fields, default_env, literal, pod_field, set_env};
use crate::{ClusterConfig, keys};

const EVENTS_PORT: &str = "8084";
const EVENT_TYPES: [&str; 10] = [
    "TASK_DEFINITION_EVENT",
    "TASK_LIFECYCLE_EVENT",
    "ACTOR_TASK_DEFINITION_EVENT",
    "TASK_PROFILE_EVENT",
    "DRIVER_JOB_DEFINITION_EVENT",
    "DRIVER_JOB_LIFECYCLE_EVENT",
    "ACTOR_DEFINITION_EVENT",
    "ACTOR_LIFECYCLE_EVENT",
    "NODE_DEFINITION_EVENT",
    "NODE_LIFECYCLE_EVENT",
];

pub(super) struct HistoryCollector;

impl Addon for HistoryCollector {
    fn decorate(&self, cluster: ClusterConfig, builder: &mut PodBuilder) {
        let history = cluster.spec.history_server_options.as_ref();
        let Some(options) = history.and_then(|history| history.collector_options.as_ref()) else { return };
        let mut collector = json!({
            "name": "ray-history-collector",
            "imagePullPolicy": "IfNotPresent",
            "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "256Mi"}},
            "env": [
                pod_field("POD_IP", "status.podIP"),
                literal("RAY_CLUSTER_NAME", &cluster.meta.name),
                literal("RAY_CLUSTER_NAMESPACE", &cluster.meta.namespace),
                literal("RAY_ROLE", if builder.group.is_head() { "Head" } else { "Worker" }),
                literal("EVENTS_PORT", EVENTS_PORT),
                literal("FQ_RAY_IP", &cluster.head_fqdn()),
            ],
        });
        copy_fields(&json!(options), &mut collector, &["image", "imagePullPolicy", "resources"]);
        for (variable, label) in [("OWNER_KIND", keys::ORIGIN_KIND), ("OWNER_NAME", keys::ORIGIN_NAME)] {
            set_env(&mut collector, cluster.meta.label(label).map(|value| literal(variable, value)));
        }
        set_env(&mut collector, options.env.iter().cloned());
        if builder.group.is_head() {
            let dashboard = format!("http://localhost:{}", cluster.local_dashboard_port());
            default_env(&mut collector, [literal("RAY_DASHBOARD_ADDRESS", &dashboard)]);
        }
        builder.add_sidecar(collector);

        let aggregator = |name: &str, value: &str| literal(&format!("RAY_DASHBOARD_AGGREGATOR_AGENT_{name}"), value);
        let types = EVENT_TYPES.join(",");
        let export = [
            literal("RAY_enable_ray_event", "true"),
            literal("RAY_enable_core_worker_ray_event_to_aggregator", "true"),
            aggregator("EVENTS_EXPORT_ADDR", &format!("http://localhost:{EVENTS_PORT}/v1/events")),
            aggregator("EXPOSABLE_EVENT_TYPES", &types),
            aggregator("PUBLISHER_HTTP_ENDPOINT_EXPOSABLE_EVENT_TYPES", &types),
        ];
        default_env(builder.ray(), export);
    }
}
