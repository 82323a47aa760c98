//! Three nodes, of which the first can go bad: Ray then crashes in every worker there.

use std::collections::BTreeMap;

use rayward_core::{Kind, keys};
use serde_json::Value;

use super::{Pod, Process, Role, exit, is_running};
use crate::actors::policy::Access;
use crate::actors::ray;
use crate::api::Uid;
use crate::clock::{Millis, SECOND};
use crate::json::Json;
use crate::world::World;

const NODES: [&str; 3] = [BAD_NODE, "node-2", "node-3"];
pub const BAD_NODE: &str = "node-1";
/// For the kubelet to report a crash, and the operator to store it.
const NOTICED_WITHIN: Millis = 6 * SECOND;

#[derive(Default)]
pub struct Nodes {
    pub bad_until: Millis,
    /// When Ray has ended in a worker, for whatever reason, by node.
    pub exits: BTreeMap<String, Vec<Millis>>,
    /// The crashes on the bad node that left no doubt, and that the operator was there to see. See [`resource_of`].
    pub plain_crashes: BTreeMap<Uid, Vec<Millis>>,
}

impl Pod {
    pub fn node(&self) -> &str {
        self.object.spec()["nodeName"].text()
    }
}

/// The RayJob that a Ray pod was made for, or else its RayCluster.
pub fn resource_of(world: &World, cluster: Uid) -> Uid {
    let owner = world.api.find(cluster).and_then(|it| world.api.find(it.owner?));
    owner.filter(|it| it.kind == Kind::RayJob).map_or(cluster, |job| job.uid)
}

/// The nodes that a pod would rather not run on.
pub fn avoided_by(spec: &Value) -> impl Iterator<Item = &str> {
    let terms = spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"].items().iter();
    let fields = terms.flat_map(|term| term["preference"]["matchFields"].items());
    fields.filter(|it| it["key"] == "metadata.name" && it["operator"] == "NotIn").map(|it| it["values"][0].text())
}

fn workers_on<'a>(world: &'a World, node: &'a str) -> impl Iterator<Item = &'a Pod> {
    world.pods.values().filter(move |pod| pod.role == Role::Worker && pod.is_viable() && pod.node() == node)
}

/// The emptiest node, as the scheduler has it, unless the pod prefers another.
pub fn choose(world: &World, pod: &Pod) -> &'static str {
    let rank = |node: &&str| (avoided_by(pod.object.spec()).any(|it| it == *node), workers_on(world, node).count());
    NODES.into_iter().min_by_key(rank).unwrap_or(BAD_NODE)
}

pub fn go_bad(world: &mut World, until: Millis) {
    world.nodes.bad_until = until;
    for process in workers_on(world, BAD_NODE).filter_map(Pod::main_process).collect::<Vec<_>>() {
        on_start(world, process);
    }
}

pub fn on_start(world: &mut World, process: Process) {
    let pod = &world.pods[&process.pod];
    if world.now < world.nodes.bad_until && pod.role == Role::Worker && pod.node() == BAD_NODE {
        world.within(SECOND..=4 * SECOND, move |world| crash(world, process));
    }
}

pub fn on_exit(world: &mut World, process: Process) {
    if let Some(pod) = world.pods.get(&process.pod).filter(|it| it.role == Role::Worker && it.main == process.container)
    {
        world.nodes.exits.entry(pod.node().to_owned()).or_default().push(world.now);
    }
}

fn crash(world: &mut World, process: Process) {
    if !is_running(world, process) || world.now >= world.nodes.bad_until {
        return;
    }
    let (pod, time) = (&world.pods[&process.pod], world.now);
    let is_ready = |it: &Pod| it.object.status()["conditions"].item_with("type", "Ready")["status"] == "True";
    let is_sibling = |it: &&Pod| it.is_beside(pod) && it.object.label(keys::GROUP) == pod.object.label(keys::GROUP);
    let sibling = world.pods.values().filter(is_sibling).find(|it| it.node() != BAD_NODE && is_ready(it));
    let head =
        ray::head_of(world, pod.object.label(keys::CLUSTER)).filter(|it| is_ready(it) && it.object.uid < process.pod);
    let head = head.and_then(Pod::main_process).filter(|head| head.start == 1);
    let is_alone = workers_on(world, BAD_NODE).count() == 1 && pod.object.deleted.is_none();
    let witnesses = head.zip(sibling.and_then(Pod::main_process)).filter(|_| is_alone);
    if let Some(((head, sibling), cluster)) = witnesses.zip(pod.object.owner) {
        world.after(NOTICED_WITHIN, move |world| {
            if is_running(world, head) && is_running(world, sibling) && was_watched(world, cluster, time) {
                let resource = resource_of(world, cluster);
                world.nodes.plain_crashes.entry(resource).or_default().push(time);
            }
        });
    }
    exit(world, process, 1);
}

fn was_watched(world: &World, cluster: Uid, since: Millis) -> bool {
    let statuses = [Kind::RayCluster, Kind::RayJob].map(|kind| (Access::UpdateStatus, kind));
    world.operator.healthy_from().max(world.admission.refuses_until(&statuses)) < since
        && world.api.find(cluster).is_some_and(|it| it.deleted.is_none())
        // Deaths elsewhere cast doubt on the node.
        && world.faults.deaths == 0
}
