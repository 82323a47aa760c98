//! Kubernetes' rules for one container.

use std::collections::HashSet;

use rayward_api::Quantity;
use rayward_api::validate::names::{is_dns_label, is_dns_subdomain, is_label_key};

use super::rules::{one_of, port_number, refuse_if};
use crate::lint::field::Field;
use crate::lint::findings::Notes;
use crate::lint::labels;

const POD_FIELDS: [&str; 9] = [
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];

pub fn check(container: &Field, notes: &mut Notes) {
    if !container.value.is_object() {
        return;
    }
    let (name, image) = (container.at("name"), container.at("image"));
    refuse_if(!is_dns_label(name.text()), &name, "is not a valid name", labels::DNS_LABEL, notes);
    refuse_if(!image.is_set(), &image, "is required", "add image", notes);
    refuse_if(image.text().trim() != image.text(), &image, "has spaces around it", "remove them", notes);
    one_of(&container.at("imagePullPolicy"), &["Always", "IfNotPresent", "Never"], notes);
    ports(&container.at("ports"), notes);
    container.at("env").items().iter().for_each(|it| variable(it, notes));
    resources(&container.at("resources"), notes);
    for path in container.at("volumeMounts").items().iter().map(|mount| mount.at("subPath")) {
        let leaves = path.text().starts_with('/') || path.text().split('/').any(|step| step == "..");
        refuse_if(leaves, &path, "must lie inside the volume", "write it without a leading / or any ..", notes);
    }
    for action in ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"] {
        let action = container.at(action);
        let handlers = ["exec", "httpGet", "tcpSocket", "grpc", "sleep"].iter().filter(|it| action.at(it).is_set());
        let is_unclear = action.is_set() && handlers.count() != 1;
        refuse_if(is_unclear, &action, "needs exactly one action", "give it one, such as exec or httpGet", notes);
    }
}

fn ports(ports: &Field, notes: &mut Notes) {
    let mut names = HashSet::new();
    for port in ports.items() {
        port_number(&port.at("containerPort"), 1, notes);
        port_number(&port.at("hostPort"), 0, notes);
        one_of(&port.at("protocol"), &["TCP", "UDP", "SCTP"], notes);
        let name = port.at("name");
        let text = name.text();
        let is_valid =
            text.len() <= 15 && is_dns_label(text) && !text.contains("--") && text.contains(char::is_lowercase);
        let advice = "use at most 15 lower-case letters, digits and single '-', with at least one letter";
        refuse_if(name.is_set() && !is_valid, &name, "is not a valid name for a port", advice, notes);
        refuse_if(name.is_set() && !names.insert(text), &name, "is the name of an earlier port", "rename it", notes);
    }
}

fn variable(variable: &Field, notes: &mut Notes) {
    let (name, source) = (variable.at("name"), variable.at("valueFrom"));
    let is_valid = name.is_set() && name.text().chars().all(|it| matches!(it, ' '..='~') && it != '=');
    let advice = "use printable ASCII without '=', and put the value in value";
    refuse_if(variable.value.is_object() && !is_valid, &name, "is not a valid name for a variable", advice, notes);
    if !source.is_set() {
        return;
    }
    refuse_if(variable.at("value").is_set(), &source, "must not be set together with value", "remove one", notes);
    let is_wrong = source.entries().len() != 1;
    refuse_if(is_wrong, &source, "needs exactly one source", "give it one, such as secretKeyRef", notes);
    for reference in ["secretKeyRef", "configMapKeyRef"].map(|it| source.at(it)).iter().filter(|it| it.is_set()) {
        let name = reference.at("name");
        refuse_if(!is_dns_subdomain(name.text()), &name, "is missing, or not a valid name", labels::DNS_NAME, notes);
    }
    let path = source.at("fieldRef.fieldPath");
    if !["metadata.labels['", "metadata.annotations['", "spec.host"].iter().any(|it| path.text().starts_with(it)) {
        one_of(&path, &POD_FIELDS, notes);
    }
}

fn resources(resources: &Field, notes: &mut Notes) {
    let amount = |field: &Field| Quantity::from_json(field.value).ok();
    let is_device = |name: &str| name.contains('/') && !name.contains("kubernetes.io/");
    for (name, field) in [resources.at("limits").entries(), resources.at("requests").entries()].concat() {
        let is_standard = matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-");
        let advice = "use cpu, memory, ephemeral-storage, or a device's full name such as nvidia.com/gpu";
        let is_known = is_standard || (name.contains('/') && is_label_key(name));
        refuse_if(!is_known, &field, "is not a resource that a container can ask for", advice, notes);
        let Some(amount) = amount(&field) else { continue };
        refuse_if(amount < Quantity::ZERO, &field, "must not be negative", "use 0 or more", notes);
        let is_split = is_device(name) && Quantity::from(amount.ceil_i64()) != amount;
        refuse_if(is_split, &field, "must be a whole number", "ask for whole devices, and share them in Ray", notes);
    }
    for (name, request) in resources.at("requests").entries() {
        let (Some(asked), limit) = (amount(&request), amount(&resources.at("limits").key(name))) else { continue };
        if is_device(name) || name.starts_with("hugepages-") {
            let advice = "put the same amount under limits";
            refuse_if(limit != Some(asked), &request, "needs a limit that is equal to it", advice, notes);
        } else if let Some(limit) = limit.filter(|limit| asked > *limit) {
            let message = format!("is {asked}, which is more than its limit ({limit})");
            refuse_if(true, &request, &message, "lower the request, or raise the limit", notes);
        }
    }
}
