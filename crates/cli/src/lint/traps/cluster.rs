//! Traps in a cluster's spec.

use rayward_api::Quantity;
use rayward_core::build::services;
use rayward_core::{Kind, keys};

use crate::lint::Resource;
use crate::lint::field::Field;
use crate::lint::findings::Notes;

pub fn check(resource: &Resource, cluster: &Field, notes: &mut Notes) {
    let head = cluster.at("headGroupSpec");
    let (autoscales, options) = (cluster.at("enableInTreeAutoscaling").is_true(), cluster.at("autoscalerOptions"));
    if options.is_set() && !autoscales {
        let message = "has no effect without an autoscaler";
        notes.warn("ignored", &options.path, message, "set enableInTreeAutoscaling: true");
    }
    for group in resource.groups() {
        start_params(&group.at("rayStartParams"), notes);
        memory(&group, notes);
        if autoscales {
            cpu_figure(&group, notes);
        }
    }
    cluster.at("workerGroupSpecs").items().iter().for_each(|group| workers(group, notes));
    if resource.kind != Kind::RayCluster {
        dashboard(&head, notes);
    }
    let serves = match resource.kind {
        Kind::RayService => !resource.at("spec.serveService.spec.ports").is_set(),
        _ => resource.at("metadata.annotations").key(keys::ENABLE_SERVE_SERVICE).text() == "true",
    };
    if serves && services::serve_ports(head.at("template").value).is_err() {
        let ports = head.at("template.spec.containers").item(0).at("ports");
        let message = "has no port named serve or serve-*, so no Service is made for Serve";
        notes.warn("no-serve-port", &ports.path, message, "add {name: serve, containerPort: 8000}");
    }
}

fn workers(group: &Field, notes: &mut Notes) {
    let [replicas, min, max] = ["replicas", "minReplicas", "maxReplicas"].map(|name| group.at(name).value.as_i64());
    // An absent count also becomes zero, and then the user expects the bound to apply.
    if let (Some(replicas @ 1..), Some(min), Some(max)) = (replicas, min, max)
        && min <= max
        && !(min..=max).contains(&replicas)
    {
        let message = format!("is {replicas}, but the group's bounds make it {}", replicas.clamp(min, max));
        let advice = "change minReplicas or maxReplicas too";
        notes.warn("replicas-out-of-bounds", &group.at("replicas").path, message, advice);
    }
    let name = group.at("groupName");
    if name.text() == keys::HEAD_GROUP {
        let message = "is what Ray's autoscaler calls the head's group";
        notes.warn("head-group-name", &name.path, message, "rename the group");
    }
}

fn start_params(params: &Field, notes: &mut Notes) {
    for (name, param) in params.entries().into_iter().filter(|(name, _)| name.starts_with('-')) {
        let advice = format!("write {}", name.trim_start_matches('-'));
        notes.warn("start-param", &param.path, "gets two more dashes, and ray start fails on it", advice);
    }
    for param in ["num-cpus", "num-gpus", "memory", "object-store-memory"].map(|name| params.at(name)) {
        // A shell reads the value first, and may replace it.
        let is_literal = !param.text().is_empty() && !param.text().contains(['$', '`', '"', '\'']);
        if is_literal && param.text().trim().replace('_', "").parse::<i64>().is_err() {
            let message = "is not a whole number, and ray start fails on it";
            notes.warn("start-param", &param.path, message, "write one, without a unit");
        }
    }
    let resources = params.at("resources");
    if resources.text().starts_with('{') && resources.text().contains('"') && !resources.text().contains('\\') {
        let message = "is read by a shell, which removes the quotes of its JSON, and ray start fails on it";
        notes.warn("start-param", &resources.path, message, "use the group's resources field, which needs no quoting");
    }
}

fn memory(group: &Field, notes: &mut Notes) {
    for container in group.at("template.spec.containers").items() {
        for amount in ["resources.requests.memory", "resources.limits.memory"].map(|name| container.at(name)) {
            if Quantity::from_json(amount.value).is_ok_and(|bytes| (1..1 << 20).contains(&bytes.ceil_i64())) {
                let message = "is less than a mebibyte: a bare number counts bytes, and m is a thousandth of one";
                notes.warn("tiny-memory", &amount.path, message, "use Mi or Gi");
            }
        }
    }
}

fn cpu_figure(group: &Field, notes: &mut Notes) {
    let resources = group.at("template.spec.containers").item(0).at("resources");
    let figures = [resources.at("limits.cpu"), resources.at("requests.cpu"), group.at("rayStartParams.num-cpus")];
    let is_declared = group.at("resources").entries().iter().any(|(name, _)| name.eq_ignore_ascii_case("cpu"));
    if !is_declared && !figures.iter().any(Field::is_set) {
        let message = "names no amount of CPU, and Ray's autoscaler stops on a group without one";
        notes.warn("autoscaler-needs-cpu", &resources.path, message, "add limits.cpu, or num-cpus in rayStartParams");
    }
}

/// The operator follows a job or a service through the dashboard.
fn dashboard(head: &Field, notes: &mut Notes) {
    let params = head.at("rayStartParams");
    let [included, host] = ["include-dashboard", "dashboard-host"].map(|name| params.at(name));
    let mut warn = |field: &Field, message: &str, advice: &str| {
        notes.warn("dashboard-unreachable", &field.path, format!("{message}, and the operator needs it"), advice);
    };
    if included.text().eq_ignore_ascii_case("false") {
        warn(&included, "switches the dashboard off", "remove it");
    }
    if matches!(host.text(), "localhost" | "127.0.0.1" | "::1") {
        warn(&host, "keeps the dashboard inside its pod", "remove it");
    }
}
