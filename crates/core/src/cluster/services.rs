//! The cluster's Services.

use serde_json::Value;

use super::{Pods, Report};
use crate::build::pod::TemplateHash;
use crate::build::services;
use crate::{Child, ClusterConfig, Kind, Object, OnChange, Pass, Presence, RayPod, Role, json, keys};

pub(super) fn plan(pass: &mut Pass, cluster: ClusterConfig, pods: &Pods, report: &mut Report) {
    let live = pass.get(Kind::Service, &cluster.head_service_name()).filter(|service| service.meta.deleted.is_none());
    let mut wanted = services::head(cluster);
    let heads = || pods.with_role(Role::Head).filter(RayPod::is_live);
    let differences = |head| pods.takeover.differences(&head, &TemplateHash::of_head(cluster.spec));
    let outdated: Vec<_> = heads().flat_map(differences).collect();
    // What labels an inherited head was made from is not known.
    let has_outdated_labels = outdated.contains(&"metadata") || heads().any(|head| head.is_inherited());
    if let Some(selector) = live.filter(|_| has_outdated_labels).and_then(selector) {
        // The running head keeps the labels that it was made with.
        json::set(&mut wanted, &["spec", "selector"], selector);
    }
    // A running head may listen on other ports than the spec says.
    let has_outdated_start = outdated.iter().any(|part| matches!(*part, "rayStartParams" | "command" | "env"));
    if let Some(live) = live.filter(|_| has_outdated_start) {
        services::keep_ports(&mut wanted, &live.field("spec").unwrap_or_default());
    }
    let head = ensure(pass, wanted);
    // KubeRay takes a Service that the user made in advance, too.
    let usable = live.and_then(selector).filter(|selector| selector[keys::CLUSTER] == *cluster.meta.name);
    if usable.is_none() || matches!(head, Presence::Blocked(_)) {
        report.problems.extend(head.problem());
    }
    // None is ever pruned: after a rename or a change of `numOfHosts`, running pods still use the old one.
    let serve = services::serve(cluster).and_then(|serve| serve.map_err(|cause| report.advice.push(cause)).ok());
    for service in [services::headless_workers(cluster), serve].into_iter().flatten() {
        if let Presence::Blocked(cause) = ensure(pass, service) {
            report.problems.push(cause);
        }
    }
    report.lacks_head_service = usable.is_none();
}

fn ensure<'a>(pass: &mut Pass<'a>, object: Value) -> Presence<'a> {
    pass.ensure(Child::new(Kind::Service, object, OnChange::Update))
}

fn selector(service: &Object) -> Option<Value> {
    service.field::<Value>("spec").ok()?.get_mut("selector").map(Value::take)
}
