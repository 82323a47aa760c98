//! P9: work gets its notice. A task that fits its pod's grace period is not killed, and none holds the pod for longer.
//! The status names a worker that drains, and its replacement is made meanwhile, but never beyond `maxReplicas`.
//!
//! It assumes that Ray does what the pod's hook asks of it. Pods that KubeRay made have no such hook.

use rayward_core::{Kind, keys};

use super::ledger::{ClusterHistory, is_up, wanted_pods};
use super::{Debts, Ledger, Verdict};
use crate::actors::kubelet::Pod;
use crate::actors::policy::Access;
use crate::api::{Change, Stored};
use crate::clock::{Millis, SECOND};
use crate::json::Json;
use crate::world::World;

/// The end of a grace period, which Ray needs to stop.
const TO_STOP: Millis = 2 * SECOND;
const SEEN_WITHIN: Millis = 500;
const WITHIN: Millis = 10 * SECOND;

pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let pod = &change.object;
    let owner = pod.owner.filter(|_| pod.kind == Kind::Pod && change.old.is_none());
    let Some((cluster, pods)) = owner.and_then(|it| ledger.clusters.get(&it).zip(ledger.pods.get(&it))) else {
        return Ok(());
    };
    let group = cluster.object.spec()["workerGroupSpecs"].item_with("groupName", pod.label(keys::GROUP));
    let is_seen = world.now > pods.edited_at.max(world.operator.healthy_from()) + SEEN_WITHIN;
    // One that is stuck after its grace period no longer counts.
    let members = group_of(world, cluster, pod).filter(|it| it.deleted.is_none_or(|end| end > world.now));
    if is_seen && group["numOfHosts"] == 1 && members.count() as u64 > group["maxReplicas"].count() {
        return Err(format!("the operator makes {pod} beyond its group's maxReplicas"));
    }
    Ok(())
}

fn group_of<'a>(world: &'a World, cluster: &ClusterHistory, pod: &'a Stored) -> impl Iterator<Item = &'a Stored> {
    let pods = world.api.children(cluster.object.uid, Kind::Pod).map(AsRef::as_ref);
    pods.filter(|it: &&Stored| it.label(keys::GROUP) == pod.label(keys::GROUP))
}

/// A killed pod may be gone by the next audit, so this runs on every write to it.
pub fn check_task(world: &World, change: &Change) -> Verdict {
    let pod = world.pods.get(&change.object.uid).filter(|pod| !pod.object.annotation(keys::TEMPLATE_HASH).is_empty());
    let Some((pod, task)) = pod.and_then(|pod| Some((pod, pod.task?))) else { return Ok(()) };
    let grace_end = task.started + pod.object.spec()["terminationGracePeriodSeconds"].count() * SECOND;
    match task.killed {
        Some(_) if task.end + TO_STOP <= grace_end => {
            Err(format!("{} kills a task that fits its grace period", pod.object))
        }
        _ if task.held_until + TO_STOP > grace_end => Err(format!("{} waits beyond its grace period", pod.object)),
        _ => Ok(()),
    }
}

pub fn audit(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    let is_running = |it: &&ClusterHistory| it.is_valid && !it.may_lose_all && !it.is_gone;
    let drains = |pod: &&Pod| pod.is_serving() && pod.task.is_some_and(|task| world.now < task.held_until);
    for cluster in ledger.tended_clusters().filter(is_running) {
        let conditions = &cluster.object.status()["conditions"];
        for pod in world.pods.values().filter(|pod| pod.object.owner == Some(cluster.object.uid)).filter(drains) {
            if !conditions.item_with("type", "Draining")["message"].text().contains(pod.name()) {
                let needs = [(Access::UpdateStatus, Kind::RayCluster)];
                debts.owe_write(&needs, &pod.object, "drains, and its cluster does not say so", 0, WITHIN)?;
            }
            if may_be_replaced(world, cluster, &pod.object) {
                debts.owe_write(
                    &[(Access::Create, Kind::Pod)],
                    &pod.object,
                    "drains, and is not replaced",
                    0,
                    WITHIN,
                )?;
            }
        }
    }
    Ok(())
}

fn may_be_replaced(world: &World, cluster: &ClusterHistory, pod: &Stored) -> bool {
    let (object, name) = (&cluster.object, pod.label(keys::GROUP));
    let group = object.spec()["workerGroupSpecs"].item_with("groupName", name);
    group["numOfHosts"] == 1
        && cluster.pods(world, name).count() < wanted_pods(group)
        && (group_of(world, cluster, pod).count() as u64) < group["maxReplicas"].count()
        && cluster.pods(world, keys::HEAD_GROUP).any(|head| is_up(head))
        && cluster.has_head_service(world)
        && world.api.exhausted_quotas.is_empty()
        && object.status()["conditions"].item_with("type", "Ready")["reason"] != "ReplacementBackOff"
}
