//! Exposes the dashboard through an Ingress, or a Route on OpenShift.

use rayward_api::IngressPathType;
use serde_json::{Value, json};

use super::addon::{Addon, Outcome};
use crate::build::pod::container;
use crate::build::services;
use crate::{Child, ClusterConfig, Kind, Object, OnChange, Pass, json, keys, names};

const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

pub(super) struct DashboardIngress;

impl Addon for DashboardIngress {
    fn reconcile(&self, pass: &mut Pass, cluster: ClusterConfig, _: &[&Object], outcome: &mut Outcome) {
        let kind = if cluster.config.use_routes { Kind::Route } else { Kind::Ingress };
        if !cluster.spec.head_group_spec.enable_ingress {
            return pass.prune(kind, kind.name(), |_| false);
        }
        let mut object = if kind == Kind::Route { route(cluster) } else { ingress(cluster) };
        let labels = cluster.labels(&[(keys::IDENTIFIER, &names::identifier(&cluster.meta.name, "head"))]);
        json::set(&mut object, &["metadata", "labels"], json!(labels));
        outcome.report(&pass.ensure(Child::new(kind, object, OnChange::Enforce)));
    }
}

fn ingress(cluster: ClusterConfig) -> Value {
    let options = cluster.spec.head_group_spec.ingress_options.clone().unwrap_or_default();
    let path = json!({
        "path": if options.path.is_empty() { "/" } else { &options.path },
        "pathType": options.path_type.unwrap_or(IngressPathType::Prefix),
        "backend": {"service": {"name": cluster.head_service_name(), "port": {"number": port(cluster)}}},
    });
    let options = json!(options);
    let mut rule = json!({"http": {"paths": [path]}});
    container::copy_fields(&options, &mut rule, &["host"]);
    let mut spec = json!({"rules": [rule]});
    container::copy_fields(&options, &mut spec, &["tls"]);
    let mut annotations = cluster.inheritable_annotations();
    if let Some(class) = annotations.remove(CLASS_ANNOTATION) {
        json::set(&mut spec, &["ingressClassName"], class.into());
    }
    let name = names::clip(&format!("{}-head-ingress", cluster.meta.name));
    json!({"metadata": {"name": name, "annotations": annotations}, "spec": spec})
}

fn route(cluster: ClusterConfig) -> Value {
    let name = names::route(&cluster.meta.name, &cluster.meta.namespace);
    json!({
        "metadata": {"name": name, "annotations": cluster.inheritable_annotations()},
        "spec": {
            "to": {"kind": "Service", "name": cluster.head_service_name(), "weight": 100},
            "port": {"targetPort": cluster.dashboard_port()},
            "wildcardPolicy": "None",
        },
    })
}

/// An Ingress names the Service's port, which a user's own Service may have renumbered. A Route names the pod's.
fn port(cluster: ClusterConfig) -> Value {
    let service = services::head(cluster);
    let dashboard = json::items(&service, "/spec/ports").iter().find(|port| port["name"] == "dashboard");
    dashboard.map_or_else(|| cluster.dashboard_port().into(), |port| port["port"].clone())
}
