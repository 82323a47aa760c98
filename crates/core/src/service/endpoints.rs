//! The pods that Kubernetes really sends requests to.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::{Clusters, Service, services};
use crate::{Kind, Object, Pass, json};

const LOOK_AGAIN: Duration = Duration::from_secs(2);

/// `numServeEndpoints`.
pub fn count(pass: &mut Pass, service: &Service, clusters: &Clusters) -> usize {
    if pass.require(Kind::EndpointSlice).is_err() {
        return clusters.active.as_ref().map_or(0, |active| active.serving.len());
    }
    let mut pods = of_own_services(pass);
    if service.record.gateway && clusters.active.is_some() {
        pods.extend(clusters.iter().flat_map(|cluster| of_backend(pass, cluster.name())));
    }
    pods.len()
}

/// Whether a request that the route sends to a cluster would find no pod.
pub fn is_dead_end(pass: &mut Pass, cluster: &str) -> bool {
    pass.require(Kind::EndpointSlice).is_ok() && of_backend(pass, cluster).is_empty()
}

fn of_backend(pass: &mut Pass, cluster: &str) -> Vec<String> {
    let slices = pass.children_of(Kind::EndpointSlice, Kind::Service, &services::name_of(cluster, None));
    slices.into_iter().flat_map(listed).collect()
}

/// The UIDs of the ready pods behind the Services that the resource owns.
pub fn of_own_services(pass: &mut Pass) -> BTreeSet<String> {
    own_slices(pass).into_iter().flat_map(listed).collect()
}

/// Whether those may still lead to a cluster. They are read afresh, because a deletion must not rest on a stalled watch.
pub fn may_lead_to(pass: &mut Pass, cluster: &str) -> bool {
    let pods = pass.children_of(Kind::Pod, Kind::RayCluster, cluster);
    let may_lead = |slice: Option<&Object>| {
        slice.into_iter().flat_map(listed).any(|uid| pods.iter().any(|pod| pod.meta.uid == uid))
    };
    own_slices(pass).into_iter().fold(false, |any, slice| {
        let name = slice.meta.name.as_str();
        pass.may_hold(&format!("endpoints {name} {cluster}"), (Kind::EndpointSlice, name), Some(LOOK_AGAIN), may_lead)
            || any
    })
}

fn own_slices<'a>(pass: &mut Pass<'a>) -> Vec<&'a Object> {
    let services = services::serving(pass);
    services.flat_map(|service| pass.children_of(Kind::EndpointSlice, Kind::Service, &service.meta.name)).collect()
}

fn listed(slice: &Object) -> Vec<String> {
    let endpoints = slice.field::<Vec<Value>>("endpoints").unwrap_or_default().into_iter();
    let ready = endpoints.filter(|endpoint| endpoint.pointer("/conditions/ready") != Some(&Value::Bool(false)));
    ready.map(|endpoint| json::text(&endpoint, "/targetRef/uid").to_owned()).collect()
}
