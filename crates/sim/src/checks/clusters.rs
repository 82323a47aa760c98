//! What the promises mean for a RayCluster that shrinks, rolls or keeps losing pods.
//!
//! A choice of pods is judged only if the operator is healthy and has had a moment to see what it rests on. Groups with
//! several hosts are left out, because their replicas go whole.

use rayward_core::{Kind, keys};
use serde_json::Value;

use super::ledger::{ClusterHistory, PodHistory, is_up, wanted_pods};
use super::p8_settles::demand;
use super::{Debts, Ledger, Verdict};
use crate::actors::policy::Access;
use crate::actors::{dashboard, mesh, ray};
use crate::api::{Change, Install, Stored, Uid};
use crate::clock::{Millis, SECOND};
use crate::json::Json;
use crate::world::World;

const SEEN_WITHIN: Millis = 500;
const WITHIN: Millis = 10 * SECOND;
const LEAST_BACK_OFF: Millis = 2 * SECOND;
/// It leaves room for the back-off of a worker that has died before.
const REPLACED_WITHIN: Millis = 30 * SECOND;

/// P6.
pub fn check_write(world: &World, ledger: &Ledger, change: &Change) -> Verdict {
    let pod = &change.object;
    let owner = pod.owner.filter(|_| pod.kind == Kind::Pod);
    let Some((cluster, pods)) = owner.and_then(|it| ledger.clusters.get(&it).zip(ledger.pods.get(&it))) else {
        return Ok(());
    };
    let is_seen = |time: Millis| world.now > time.max(world.operator.healthy_from()) + SEEN_WITHIN;
    let group = cluster.object.spec()["workerGroupSpecs"].item_with("groupName", pod.label(keys::GROUP));
    let verdict = match &change.old {
        _ if cluster.may_lose_all || cluster.is_gone => Ok(()),
        None if pod.label(keys::GROUP) == keys::HEAD_GROUP => check_back_off(world, pods),
        _ if group["numOfHosts"] != 1 => Ok(()),
        None if is_seen(pods.edited_at) => {
            demand(cluster.pods(world, pod.label(keys::GROUP)).count() <= wanted_pods(group), "makes a surplus worker")
        }
        Some(old) if change.is_deletion() && is_seen(pods.upset_at) => match pods.ready_since.get(&old.uid) {
            Some(since) if is_seen(*since) => check_victim(world, cluster, group, pod),
            _ => Ok(()),
        },
        _ => Ok(()),
    };
    verdict.map_err(|what| format!("the operator {what}: {pod}"))
}

/// The operator keeps the count of deaths in memory between a pod and its replacement.
fn is_undisturbed(world: &World) -> bool {
    world.operator.life == 1 && world.operator.healthy_from() < SECOND
}

fn check_back_off(world: &World, pods: &PodHistory) -> Result<(), &'static str> {
    let (deaths, last) = pods.evicted_heads;
    demand(deaths < 2 || world.now >= last + LEAST_BACK_OFF || !is_undisturbed(world), "does not back off")
}

fn check_victim(world: &World, cluster: &ClusterHistory, group: &Value, pod: &Stored) -> Result<(), &'static str> {
    let grace = pod.spec()["terminationGracePeriodSeconds"].count() * SECOND;
    demand(pod.deleted.is_some_and(|end| end + SECOND > world.now + grace), "cuts a grace period short")?;
    if cluster.may_lose.contains(&pod.name) || cluster.object.spec()["enableInTreeAutoscaling"].is_true() {
        return Ok(());
    }
    let left: Vec<Uid> = cluster.pods(world, pod.label(keys::GROUP)).filter(|it| is_up(it)).map(|it| it.uid).collect();
    if cluster.rolls() {
        return demand(left.len() + 1 >= wanted_pods(group), "rolls more workers than may be unavailable");
    }
    demand(left.len() >= wanted_pods(group), "deletes a ready worker in place of one that is not")?;
    let is_busy = |host: Uid, by: Millis| {
        world.ray.drivers.iter().any(|it| it.host == host && it.end.is_none() && it.submitted + by < world.now)
    };
    let head = ray::head_of(world, &cluster.object.name).filter(|head| is_up(&head.object));
    let head = head.map(|head| &world.ray.heads[&head.object.uid]).filter(|head| head.hung_until == 0);
    let can_ask = world.faults.ray.until == 0 && head.is_some_and(|head| dashboard::is_open(world, head.session));
    let is_idle = |pod: &Uid| world.pods[pod].is_serving() && world.ray.drivers.iter().all(|it| it.host != *pod);
    let spares_idle = wanted_pods(group) > 0 && left.iter().all(is_idle);
    demand(!(can_ask && is_busy(pod.uid, SECOND) && spares_idle), "deletes a busy worker in place of an idle one")
}

/// P5: outdated pods and deaths show, and a worker that is stuck terminating holds up nothing.
pub fn audit(world: &World, ledger: &Ledger, debts: &mut Debts) -> Verdict {
    let is_running = |it: &&ClusterHistory| it.is_valid && !it.is_suspended() && it.object.deleted.is_none();
    for cluster in ledger.tended_clusters().filter(is_running) {
        let (object, status) = (&cluster.object, cluster.object.status());
        let has_death = ledger.pods.get(&object.uid).is_some_and(|pods| pods.evicted_heads.0 > 0);
        let keeps_fields = world.api.install == Install::Rayward;
        if has_death && keeps_fields && is_undisturbed(world) && status["lastTermination"]["reason"].is_null() {
            debts.owe(object, "does not show its last termination", 0, WITHIN)?;
        }
        for group in cluster.groups() {
            let name = group["groupName"].text();
            let image = mesh::image(&group["template"]["spec"]);
            // A pod that has ended runs no template. It stays only while its deletion is refused.
            let has_ended = |pod: &Stored| world.pods.get(&pod.uid).is_some_and(|it| it.has_ended());
            let mut running = cluster.pods(world, name).filter(|pod| !has_ended(pod));
            let outdated = running.find(|pod| mesh::image(pod.spec()) != image && ledger.waiting.is_none());
            let message = status["conditions"].item_with("type", "PodsOutdated")["message"].text();
            if let Some(pod) = outdated.filter(|_| !message.contains(&format!("group {name} (image"))) {
                debts.owe_write(
                    &[(Access::UpdateStatus, Kind::RayCluster)],
                    pod,
                    "is outdated, and its cluster does not say so",
                    0,
                    WITHIN,
                )?;
            }
            let mut pods = world.api.children(object.uid, Kind::Pod).filter(|pod| pod.label(keys::GROUP) == name);
            if let Some(stuck) = pods.find(|pod| pod.deleted.is_some_and(|grace_end| grace_end < world.now))
                && cluster.pods(world, name).count() < wanted_pods(group)
                && cluster.pods(world, keys::HEAD_GROUP).any(|head| is_up(head))
                && world.api.exhausted_quotas.is_empty()
            {
                debts.owe_write(
                    &[(Access::Create, Kind::Pod)],
                    stuck,
                    "is stuck terminating, and is not replaced",
                    0,
                    REPLACED_WITHIN,
                )?;
            }
        }
    }
    Ok(())
}

/// P8: the objects beside the pods are there, and the counts are right.
pub fn check_settled(world: &World, cluster: &ClusterHistory) -> Result<(), &'static str> {
    let object = &cluster.object;
    let has = |kind| world.api.children(object.uid, kind).next().is_some();
    let has_rbac = [Kind::ServiceAccount, Kind::Role, Kind::RoleBinding].into_iter().all(has);
    demand(has_rbac || !object.spec()["enableInTreeAutoscaling"].is_true(), "lacks its autoscaler's permissions")?;
    let wants_budget = object.annotation("rayward/protect-head") == "true";
    demand(has(Kind::PodDisruptionBudget) == wants_budget, "has the wrong disruption budget")?;
    let counted: u64 = object.status()["workerGroups"].items().iter().map(|group| group["ready"].count()).sum();
    let ready: usize = cluster.groups().iter().map(|it| cluster.pods(world, it["groupName"].text()).count()).sum();
    demand(world.api.install == Install::KubeRay || counted == ready as u64, "miscounts its ready workers")
}
