//! Kubernetes' rules for a Service.

use std::collections::HashSet;

use rayward_api::validate::names::is_dns_label;

use super::rules::{one_of, port_number, refuse_if};
use crate::lint::field::Field;
use crate::lint::findings::Notes;
use crate::lint::labels;

pub fn check(service: &Field, notes: &mut Notes) {
    let (name, spec) = (service.at("metadata.name"), service.at("spec"));
    refuse_if(!is_dns_label(name.text()), &name, "is not a valid name", labels::DNS_LABEL, notes);
    let (type_, address, alias) = (spec.at("type"), spec.at("clusterIP"), spec.at("externalName"));
    one_of(&type_, &["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"], notes);
    let is_internal = matches!(type_.text(), "" | "ClusterIP");
    let is_wrong = !is_internal && address.text() == "None";
    refuse_if(is_wrong, &address, "must not be None with this type", "remove it", notes);
    let lacks_alias = type_.text() == "ExternalName" && !alias.is_set();
    refuse_if(lacks_alias, &alias, "is required with the type ExternalName", "use another type", notes);
    let mut names = HashSet::new();
    for port in spec.at("ports").items() {
        port_number(&port.at("port"), 1, notes);
        one_of(&port.at("protocol"), &["TCP", "UDP", "SCTP"], notes);
        let (name, on_node) = (port.at("name"), port.at("nodePort"));
        refuse_if(name.is_set() && !is_dns_label(name.text()), &name, "is not a valid name", labels::DNS_LABEL, notes);
        refuse_if(!names.insert(name.text()), &name, "is the name of an earlier port", "rename it", notes);
        let is_misplaced = is_internal && on_node.value.as_i64().is_some_and(|number| number != 0);
        refuse_if(is_misplaced, &on_node, "must not be set with the type ClusterIP", "set type: NodePort", notes);
    }
}
