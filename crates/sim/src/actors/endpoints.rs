//! The EndpointSlice controller, for the Services that lead to Serve. Requests follow its slices.

use rayward_core::{Kind, keys};
use serde_json::{Value, json};

use super::kubelet::Pod;
use crate::api::{Author, Change, Part, Stored, Uid};
use crate::clock::SECOND;
use crate::json::Json;
use crate::scenario::manifest;
use crate::world::World;

pub fn on_change(world: &mut World, change: &Change) {
    let object = &change.object;
    if !matches!(object.kind, Kind::Pod | Kind::Service) || object.label(keys::SERVE).is_empty() {
        return;
    }
    let cluster = if object.kind == Kind::Pod { object.label(keys::CLUSTER) } else { selected(object) };
    let services = world.api.all(Kind::Service).filter(|it| is_for_serve(it) && selected(it) == cluster);
    for service in services.map(|service| service.uid).collect::<Vec<_>>() {
        let longest = if world.chance(15) { 8 * SECOND } else { 300 };
        world.within(5..=longest, move |world| sync(world, service));
    }
}

pub fn is_for_serve(service: &Stored) -> bool {
    !service.label(keys::SERVE).is_empty()
}

/// The name of the cluster that a Service selects.
pub fn selected(service: &Stored) -> &str {
    service.spec()["selector"][keys::CLUSTER].text()
}

/// The pods that a Service which selects this cluster leads to, once its slice is current.
pub fn ready_pods(world: &World, cluster: Uid) -> impl Iterator<Item = &Pod> {
    let owner = |pod: &Pod| pod.object.owner.or_else(|| Some(world.lineage.heir(&world.api, &pod.object)?.uid));
    let own = world.pods.values().filter(move |pod| owner(pod) == Some(cluster) && pod.object.deleted.is_none());
    own.filter(|pod| {
        let ready = pod.object.status()["conditions"].item_with("type", "Ready");
        pod.object.label(keys::SERVE) == "true" && ready["status"] == "True"
    })
}

/// The pods that a Service leads to now.
pub fn listed(world: &World, service: Uid) -> impl Iterator<Item = Uid> {
    let endpoints = world.api.children(service, Kind::EndpointSlice).flat_map(|slice| slice.json["endpoints"].items());
    endpoints.filter_map(|endpoint| Uid::parse(endpoint["targetRef"]["uid"].text()))
}

fn sync(world: &mut World, service: Uid) {
    let Some(service) = world.api.find(service).filter(|service| service.deleted.is_none()).cloned() else { return };
    let cluster = world.api.get(Kind::RayCluster, selected(&service));
    let pods = cluster.into_iter().flat_map(|cluster| ready_pods(world, cluster.uid));
    let endpoints: Value = pods
        .map(|pod| {
            let target = json!({"kind": "Pod", "name": pod.name(), "uid": pod.object.uid.to_string()});
            json!({"conditions": {"ready": true}, "targetRef": target})
        })
        .collect();
    let slice = world.api.children(service.uid, Kind::EndpointSlice).next().map(|slice| slice.uid);
    if let Some(slice) = slice {
        world.api.edit(Author::Network, slice, Part::Main, |slice| slice["endpoints"] = endpoints);
        return;
    }
    let mut slice = manifest::object(Kind::EndpointSlice, &format!("{}-{}", service.name, service.uid), Value::Null);
    crate::json::take(&mut slice, "spec");
    slice["endpoints"] = endpoints;
    slice["metadata"]["labels"] =
        json!({keys::SERVE: service.label(keys::SERVE), "kubernetes.io/service-name": service.name});
    slice["metadata"]["ownerReferences"] = json!([
        {"apiVersion": "v1", "kind": "Service", "name": service.name, "uid": service.uid.to_string(), "controller": true},
    ]);
    drop(world.api.create(Author::Network, Kind::EndpointSlice, slice));
}
