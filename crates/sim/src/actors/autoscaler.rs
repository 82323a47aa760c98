//! Ray's autoscaler. Like the real one it patches with no version guard, and stalls until its victims are gone.

use rayward_core::{Kind, keys};
use rayward_engine::{ApiRequest, Method, Target};
use serde_json::{Value, json};

use super::kubelet::{self, Process};
use super::serve;
use crate::api::{Author, NAMESPACE, Stored};
use crate::clock::SECOND;
use crate::coverage::Rare;
use crate::json::Json;
use crate::world::World;

pub fn start(world: &mut World, process: Process) {
    world.within(SECOND..=5 * SECOND, move |world| {
        if !kubelet::is_running(world, process) {
            return;
        }
        let name = world.pods[&process.pod].object.label(keys::CLUSTER).to_owned();
        let cluster = world.api.get(Kind::RayCluster, &name).cloned();
        let awaits_serve = cluster.as_ref().is_some_and(|cluster| {
            cluster.label(keys::ORIGIN_KIND) == Kind::RayService.name()
                && cluster.spec()["workerGroupSpecs"][0]["replicas"] == 0
        });
        let patch = cluster.and_then(|cluster| decide(world, &cluster));
        if patch.is_some() || awaits_serve || !world.faults.stopped || has_victims(world, &name) {
            start(world, process);
        }
        if let Some(patch) = patch {
            let target = Target::Object { kind: Kind::RayCluster, name };
            let request =
                ApiRequest { method: Method::JsonPatch, namespace: NAMESPACE.into(), target, body: Some(patch) };
            world.within(1..=200, |world| drop(world.api.serve(Author::Autoscaler, request)));
        }
    });
}

fn victims(cluster: &Stored) -> &[Value] {
    cluster.spec()["workerGroupSpecs"][0]["scaleStrategy"]["workersToDelete"].items()
}

fn has_victims(world: &World, cluster: &str) -> bool {
    world.api.get(Kind::RayCluster, cluster).is_some_and(|cluster| !victims(cluster).is_empty())
}

/// It looks after the first group only.
fn decide(world: &mut World, cluster: &Stored) -> Option<Value> {
    let group = cluster.spec()["workerGroupSpecs"].get(0)?;
    let pods = world.api.children(cluster.uid, Kind::Pod).filter(|pod| pod.deleted.is_none());
    let workers = pods.filter(|pod| pod.label(keys::GROUP) == group["groupName"].text());
    let workers: Vec<String> = workers.map(|pod| pod.name.clone()).collect();
    let patch = |replicas: u64, victims: &[String]| {
        Some(json!([
            {"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": replicas},
            {"op": "replace", "path": "/spec/workerGroupSpecs/0/scaleStrategy", "value": {"workersToDelete": victims}},
        ]))
    };
    let replicas = group["replicas"].count();
    // Serve's replicas need a worker.
    let needed = u64::from(serve::application_of(world, cluster.uid).is_some_and(|it| it.deployment.capacity > 0));
    match victims(cluster) {
        [] if replicas < needed => patch(needed, &[]),
        [] if world.faults.stopped || world.chance(50) => None,
        [] if replicas < group["maxReplicas"].count() && world.chance(50) => patch(replicas + 1, &[]),
        [] if replicas > group["minReplicas"].count().max(needed) => {
            let victim = world.rng.choice(workers)?;
            world.reach(Rare::AutoscalerRemovesWorker);
            patch(replicas - 1, &[victim])
        }
        [] => None,
        listed if listed.iter().any(|victim| workers.iter().any(|worker| victim == worker)) => None,
        _ => patch(replicas, &[]),
    }
}
