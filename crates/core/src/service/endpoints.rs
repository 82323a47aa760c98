//! The pods that Kubernetes really sends requests to.

use std::collections::BTreeSet;

use serde_json::Value;

use super::site::Sites;
use super::{Service, front};
use crate::pass::Pass;
use crate::{Kind, json};

/// `numServeEndpoints`.
pub fn count(pass: &mut Pass, service: &Service, sites: &Sites) -> usize {
    if pass.require(Kind::EndpointSlice).is_err() {
        return sites.active.as_ref().map_or(0, |active| active.serving.len());
    }
    let mut pods = of_own_services(pass);
    if service.record.gateway && sites.active.is_some() {
        for site in sites.iter() {
            pods.extend(ready_pods(pass, &front::name_of(site.name(), None)));
        }
    }
    pods.len()
}

/// The UIDs of the ready pods behind the Services that the resource owns.
pub fn of_own_services(pass: &mut Pass) -> BTreeSet<String> {
    let services = pass.owned(Kind::Service).into_iter().filter(|it| it.meta.label(crate::keys::SERVE).is_some());
    services.flat_map(|service| ready_pods(pass, &service.meta.name)).collect()
}

fn ready_pods(pass: &mut Pass, service: &str) -> Vec<String> {
    let slices = pass.children_of(Kind::EndpointSlice, Kind::Service, service);
    let endpoints = slices.into_iter().flat_map(|slice| slice.field::<Vec<Value>>("endpoints").unwrap_or_default());
    let ready = endpoints.filter(|endpoint| endpoint.pointer("/conditions/ready") != Some(&Value::Bool(false)));
    ready.map(|endpoint| json::text(&endpoint, "/targetRef/uid").to_owned()).collect()
}
