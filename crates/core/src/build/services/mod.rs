//! Builds a cluster's Services.

mod ports;

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub use self::ports::{keep_ports, serve_ports};
use crate::build::pod::{Group, container, pod_labels};
use crate::build::proxies::Proxies;
use crate::{Cause, ClusterConfig, json, keys};

pub fn head(cluster: ClusterConfig) -> Value {
    let group = &cluster.spec.head_group_spec;
    let selector = head_selector(cluster);
    let mut service = group.head_service.as_ref().map_or_else(|| json!({}), from_template);
    json::set(&mut service, &["metadata", "name"], cluster.head_service_name().into());
    for (field, entries) in [("labels", &selector), ("annotations", &cluster.spec.head_service_annotations)] {
        let entries = entries.iter().map(|(key, value)| (key.clone(), value.as_str().into()));
        json::object_at(&mut service, &["metadata", field]).extend(entries);
    }
    json::object_at(&mut service, &["metadata", "annotations"]).retain(|key, _| !key.starts_with(keys::STATE_PREFIX));
    json::set(&mut service, &["spec", "selector"], json!(selector));
    ports::add_head_ports(Group::head(cluster.spec), json::array_at(&mut service, &["spec", "ports"]));
    if let Some(number) = Proxies::of(cluster.meta).http {
        ports::move_serve_port(json::array_at(&mut service, &["spec", "ports"]), number);
    }
    default_type(&mut service, &group.service_type);
    let is_internal = matches!(group.service_type.as_str(), "" | "ClusterIP");
    if is_internal && group.head_service.is_none() && !cluster.config.head_cluster_ip {
        make_headless(&mut service);
    }
    service
}

/// Gives the hosts of a multi-host replica names for each other.
pub fn headless_workers(cluster: ClusterConfig) -> Option<Value> {
    let name = &cluster.meta.name;
    cluster.spec.worker_group_specs.iter().any(|group| group.num_of_hosts > 1).then(|| {
        let mut service = json!({
            "metadata": {"name": format!("{name}-headless"), "labels": {keys::HEADLESS_SERVICE: name}},
            "spec": {"selector": {keys::CLUSTER: name, keys::NODE_TYPE: "worker"}},
        });
        make_headless(&mut service);
        service
    })
}

/// The Service for Ray Serve that a cluster asks for by annotation.
pub fn serve(cluster: ClusterConfig) -> Option<Result<Value, Cause>> {
    if cluster.meta.annotation(keys::ENABLE_SERVE_SERVICE) != Some("true") {
        return None;
    }
    let (cluster_name, group) = (&cluster.meta.name, &cluster.spec.head_group_spec);
    Some(serve_ports(&group.template).map(|ports| {
        let labels = json!({
            keys::SERVE: format!("{cluster_name}-serve"),
            keys::ORIGIN_NAME: cluster_name,
            keys::ORIGIN_KIND: "RayCluster",
        });
        let mut service = json!({
            "metadata": {"name": format!("{cluster_name}-serve-svc"), "labels": labels},
            "spec": {"selector": {keys::CLUSTER: cluster_name}, "ports": ports},
        });
        default_type(&mut service, &group.service_type);
        service
    }))
}

/// The parts of a user's Service that a child may have.
pub fn from_template(template: &Value) -> Value {
    let mut metadata = json!({});
    container::copy_fields(&template["metadata"], &mut metadata, &["name", "labels", "annotations", "finalizers"]);
    json!({"metadata": metadata, "spec": template["spec"]})
}

/// Taken from the head's own labels, so that it matches whichever of them the user has overridden.
fn head_selector(cluster: ClusterConfig) -> BTreeMap<String, String> {
    let selecting = [keys::CLUSTER, keys::NODE_TYPE, keys::IDENTIFIER, keys::APP_NAME, keys::CREATED_BY];
    let mut labels = pod_labels(cluster, Group::head(cluster.spec));
    labels.retain(|key, _| selecting.contains(&key.as_str()));
    labels
}

fn default_type(service: &mut Value, service_type: &str) {
    if json::text(service, "/spec/type").is_empty() && !service_type.is_empty() {
        json::set(service, &["spec", "type"], service_type.into());
    }
}

/// Ray's nodes must find each other before they are ready.
fn make_headless(service: &mut Value) {
    json::set(service, &["spec", "clusterIP"], "None".into());
    json::set(service, &["spec", "publishNotReadyAddresses"], true.into());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::cluster_config::Sample;

    const PORTS: &str = "headGroupSpec.template.spec.containers.0.ports";

    fn ports(service: &Value) -> Vec<String> {
        let describe = |port: &Value| format!("{}:{}", json::text(port, "/name"), port["port"]);
        json::items(service, "/spec/ports").iter().map(describe).collect()
    }

    #[test]
    fn no_port_name_or_number_appears_twice() {
        let custom = json!([{"name": "dashboard", "port": 80}, {"name": "ray", "port": 10001}, {"port": 8000}]);
        let sample = Sample::new().with("headGroupSpec.headService.spec.ports", custom);
        let expected = ["dashboard:80", "ray:10001", "8000-port:8000", "gcs-server:6379", "metrics:8080"];
        assert_eq!(ports(&head(sample.config())), expected);

        let sample = Sample::new().with(PORTS, json!([{"name": "web", "containerPort": 8080}]));
        assert_eq!(ports(&head(sample.config())), ["web:8080"]);
    }

    #[test]
    fn the_service_follows_every_port_that_is_moved() {
        let moved = |params: Value| Sample::new().with("headGroupSpec.rayStartParams", params);
        let dashboard = || moved(json!({"dashboard-port": "8300"}));
        let ray = "headGroupSpec.template.spec.containers.0";
        let all =
            json!({"port": "1", "dashboard-port": "'2'", "ray-client-server-port": "3", "metrics-export-port": "4"});
        assert_eq!(
            ports(&head(moved(all).config())),
            ["client:3", "dashboard:2", "gcs-server:1", "metrics:4", "serve:8000"]
        );

        let serve_on_8080 = json!([{"name": "serve", "containerPort": 8080}]);
        let sample = moved(json!({"metrics-export-port": "9090"})).with(PORTS, serve_on_8080);
        assert_eq!(ports(&head(sample.config())), ["metrics:9090", "serve:8080"]);
        let redis = json!([{"name": "ray"}, {"name": "redis", "ports": [{"containerPort": 6379}]}]);
        let sample = moved(json!({"port": "6380"})).with("headGroupSpec.template.spec.containers", redis);
        assert!(ports(&head(sample.config())).contains(&"gcs-server:6380".into()));

        let proxy = json!([{"name": "ray"}, {"name": "proxy", "ports": [{"containerPort": 8265}]}]);
        let variable = json!([{"name": "PORT", "value": "8300"}]);
        let command = |text: &str| Sample::new().with(&format!("{ray}.args"), json!([text]));
        for (case, sample, expected) in [
            (
                "listed at the usual number",
                dashboard().with(PORTS, json!([{"name": "dashboard", "containerPort": 8265}])),
                8300,
            ),
            ("by a variable", moved(json!({"dashboard-port": "${PORT}"})).with(&format!("{ray}.env"), variable), 8300),
            ("by an own command", command("ulimit -n 9; ray start --head --dashboard-port  8300; sleep 9"), 8300),
            ("by another program", command("ray start --head && tool --dashboard-port=8300"), 8265),
            ("behind a sidecar", dashboard().with("headGroupSpec.template.spec.containers", proxy), 8265),
            ("behind an injected proxy", moved(json!({"dashboard-port": "8300", "dashboard-host": "127.0.0.1"})), 8265),
        ] {
            assert!(ports(&head(sample.config())).contains(&format!("dashboard:{expected}")), "{case}");
            assert_eq!(sample.config().dashboard_port(), expected, "{case}");
        }
    }

    #[test]
    fn the_selector_matches_a_relabelled_head() {
        let labels = json!({keys::CREATED_BY: "helm", keys::CLUSTER: "other"});
        let sample = Sample::new().with("headGroupSpec.template.metadata.labels", labels);
        let selector = &head(sample.config())["spec"]["selector"];
        assert!(json::contains(&sample.head()["metadata"]["labels"], selector));
        assert_eq!([&selector[keys::CREATED_BY], &selector[keys::CLUSTER]], ["helm", "demo"]);
    }

    #[test]
    fn a_serve_service_needs_a_serve_port() {
        let mut sample = Sample::new().with(PORTS, json!([{"name": "server", "containerPort": 1}]));
        assert_eq!(serve(sample.config()), None);
        sample.meta.annotations.insert(keys::ENABLE_SERVE_SERVICE.into(), "true".into());
        assert_eq!(serve(sample.config()).unwrap().unwrap_err().reason, "ServePortMissing");
        let sample = sample.with(PORTS, json!([{"name": "serve-grpc", "containerPort": 9000}]));
        assert_eq!(ports(&serve(sample.config()).unwrap().unwrap()), ["serve-grpc:9000"]);
    }
}
