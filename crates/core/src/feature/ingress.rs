//! Exposes the dashboard through an Ingress, or a Route on OpenShift.

use rayward_api::IngressPathType;
use serde_json::{Value, json};

use super::{Feature, Outcome};
use crate::pass::{Child, Pass, Upkeep};
use crate::pod::container;
use crate::{Blueprint, Kind, Object, json, keys, names, svc};

const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

pub(super) struct DashboardIngress;

impl Feature for DashboardIngress {
    fn reconcile(&self, pass: &mut Pass, blueprint: Blueprint, _: &[&Object], outcome: &mut Outcome) {
        let kind = if blueprint.config.use_routes { Kind::Route } else { Kind::Ingress };
        if !blueprint.spec.head_group_spec.enable_ingress {
            return pass.prune(kind, kind.name(), |_| false);
        }
        let mut object = if kind == Kind::Route { route(blueprint) } else { ingress(blueprint) };
        let labels = blueprint.labels(&[(keys::IDENTIFIER, &names::identifier(&blueprint.meta.name, "head"))]);
        json::set(&mut object, &["metadata", "labels"], json!(labels));
        outcome.report(&pass.ensure(Child { kind, noun: kind.name(), object, upkeep: Upkeep::Enforce }));
    }
}

fn ingress(blueprint: Blueprint) -> Value {
    let options = blueprint.spec.head_group_spec.ingress_options.clone().unwrap_or_default();
    let path = json!({
        "path": if options.path.is_empty() { "/" } else { &options.path },
        "pathType": options.path_type.unwrap_or(IngressPathType::Prefix),
        "backend": {"service": {"name": blueprint.head_service_name(), "port": {"number": port(blueprint)}}},
    });
    let options = json!(options);
    let mut rule = json!({"http": {"paths": [path]}});
    container::copy_fields(&options, &mut rule, &["host"]);
    let mut spec = json!({"rules": [rule]});
    container::copy_fields(&options, &mut spec, &["tls"]);
    let mut annotations = blueprint.inheritable_annotations();
    if let Some(class) = annotations.remove(CLASS_ANNOTATION) {
        json::set(&mut spec, &["ingressClassName"], class.into());
    }
    let name = names::clip(&format!("{}-head-ingress", blueprint.meta.name));
    json!({"metadata": {"name": name, "annotations": annotations}, "spec": spec})
}

fn route(blueprint: Blueprint) -> Value {
    let name = names::route(&blueprint.meta.name, &blueprint.meta.namespace);
    json!({
        "metadata": {"name": name, "annotations": blueprint.inheritable_annotations()},
        "spec": {
            "to": {"kind": "Service", "name": blueprint.head_service_name(), "weight": 100},
            "port": {"targetPort": blueprint.dashboard_port()},
            "wildcardPolicy": "None",
        },
    })
}

/// An Ingress names the Service's port, which a user's own Service may have renumbered. A Route names the pod's.
fn port(blueprint: Blueprint) -> Value {
    let service = svc::head(blueprint);
    let dashboard = json::items(&service, "/spec/ports").iter().find(|port| port["name"] == "dashboard");
    dashboard.map_or_else(|| blueprint.dashboard_port().into(), |port| port["port"].clone())
}
