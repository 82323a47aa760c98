//! A take-over from KubeRay. Until then the operator stands in for it. At that moment it is stopped, and every object
//! is rewritten as KubeRay would have left it.

use std::collections::BTreeSet;

use rayward_core::{Kind, keys};
use serde_json::{Value, json};

use super::serve;
use super::user::Act;
use crate::api::{Author, Deletion, Install, Part, Stored, Uid};
use crate::clock::{self, Millis};
use crate::coverage::Rare;
use crate::json::{self, Json};
use crate::operator;
use crate::scenario::Step;
use crate::trace::note;
use crate::world::World;

const SERVICES_HASH: &str = "ray.io/hash-without-replicas-and-workers-to-delete";
const OUR_CONDITIONS: [&str; 5] = [keys::RECORD, "Blocked", "Degraded", "Outdated", "WriteRefused"];

#[derive(Clone, Debug)]
pub struct TakeOver {
    pub resource: (Kind, &'static str),
    /// How long no operator runs.
    pub gap: Millis,
    pub undone: Option<Undone>,
    /// Each step comes that long after KubeRay has stopped.
    pub afterwards: Vec<(Millis, Step)>,
}

/// What KubeRay has not done, and the user's patch that lets Rayward do it.
#[derive(Clone, Debug)]
pub struct Undone {
    pub what: Leftover,
    pub release: (Millis, Value),
}

#[derive(Clone, Debug)]
pub enum Leftover {
    /// A patch that KubeRay ignored, or never saw.
    Edit(Value),
    /// It failed a running job for its deadline, and neither stopped the driver nor cleaned up.
    EndedJob,
    /// It rejected a running job, which is valid by now.
    RejectedJob,
}

/// What KubeRay has left. It is empty in a run without a take-over.
#[derive(Default)]
pub struct Inheritance {
    pub objects: BTreeSet<Uid>,
    /// The resource for which something is undone, until its user releases that.
    pub waiting: Option<Uid>,
}

/// Waits for a state that KubeRay could have left.
pub fn hand_over(world: &mut World, plan: TakeOver) {
    let (kind, name) = plan.resource;
    let Some(resource) = world.api.get(kind, name).filter(|it| can_hand_over(world, it, plan.undone.is_some())) else {
        return world.after(200, |world| Step::User(Act::TakeOver(plan.into())).perform(world));
    };
    let resource = resource.uid;
    note!(world, "kuberay", "stops");
    world.reach(match kind {
        Kind::RayCluster => Rare::ClusterTakenOver,
        Kind::RayJob => Rare::JobTakenOver,
        _ => Rare::ServiceTakenOver,
    });
    operator::lose_cluster(world, plan.gap);
    world.inheritance.objects = world.api.everything().map(|object| object.uid).collect();
    world.inheritance.objects.clone().into_iter().for_each(|object| disown(world, object));
    if let Some(Undone { what, release: (delay, patch) }) = plan.undone {
        leave_undone(world, resource, plan.resource, what);
        world.inheritance.waiting = Some(resource);
        world.after(delay, move |world| release(world, (kind, name), patch));
    }
    for (delay, step) in plan.afterwards {
        world.after(delay, |world| step.perform(world));
    }
}

/// The user waits until the operator has recorded the spec. An earlier edit would be one more that KubeRay left.
fn release(world: &mut World, (kind, name): (Kind, &'static str), patch: Value) {
    if world.api.get(kind, name).is_some_and(|resource| !resource.wire().contains(keys::RECORD)) {
        return world.after(200, move |world| release(world, (kind, name), patch));
    }
    note!(world, "script", "the user releases it: {patch}");
    let is_adopted = !patch["metadata"].is_null();
    world.reach(if is_adopted { Rare::LeftoverAdopted } else { Rare::LeftoverEdited });
    world.inheritance.waiting = None;
    Act::Patch(kind, name, patch).perform(world);
}

/// Something can be left undone only for a resource that runs. Any other may be taken over while it starts.
fn can_hand_over(world: &World, resource: &Stored, must_run: bool) -> bool {
    let status = resource.status();
    let runs = match resource.kind {
        Kind::RayCluster => status["state"] == "ready",
        Kind::RayJob => status["jobStatus"] == "RUNNING",
        _ => {
            world.api.children(resource.uid, Kind::RayCluster).any(|it| serve::serves(world, it.uid))
                && !status["activeServiceStatus"]["rayClusterName"].is_null()
        }
    };
    (runs || !must_run)
        && status["observedGeneration"] == resource.metadata()["generation"]
        && status["endTime"].is_null()
        && world.pods.values().all(|pod| !pod.is_gated())
}

fn disown(world: &mut World, uid: Uid) {
    let Some(object) = world.api.find(uid).cloned() else { return };
    if object.name.contains("-serve-config-") {
        return drop(world.api.delete(Author::KubeRay, uid, Deletion::Background));
    }
    world.api.edit(Author::KubeRay, uid, Part::Main, |object| {
        let Some(annotations) = object["metadata"]["annotations"].as_object_mut() else { return };
        annotations.retain(|key, _| !key.starts_with(keys::STATE_PREFIX));
        for (key, theirs) in [(keys::KUBERAY_VERSION, "v1.7.0"), (keys::RECREATE_HASH, "GO"), (SERVICES_HASH, "GO")] {
            annotations.entry(key).and_modify(|ours| *ours = theirs.into());
        }
    });
    if object.kind.is_resource() && !object.status().is_null() {
        // Its CRDs drop the fields that it does not know.
        let install = std::mem::replace(&mut world.api.install, Install::KubeRay);
        world.api.edit(Author::KubeRay, uid, Part::Status, |it| disown_status(object.kind, &mut it["status"]));
        world.api.install = install;
    }
}

fn disown_status(kind: Kind, status: &mut Value) {
    if kind == Kind::RayJob {
        json::take(status, "observedGeneration");
        return disown_status(Kind::RayCluster, &mut status["rayClusterStatus"]);
    }
    let is_ours = |name: &str| OUR_CONDITIONS.contains(&name) || (kind == Kind::RayCluster && name == "Ready");
    if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
        conditions.retain(|condition| !is_ours(condition["type"].text()));
    }
}

fn leave_undone(world: &mut World, resource: Uid, (kind, name): (Kind, &'static str), what: Leftover) {
    let verdict = match what {
        Leftover::Edit(patch) => return Act::Patch(kind, name, patch).perform(world),
        Leftover::EndedJob => {
            json!({"jobDeploymentStatus": "Failed", "reason": "DeadlineExceeded", "failed": 1, "endTime": clock::format(world.now)})
        }
        Leftover::RejectedJob => json!({"jobDeploymentStatus": "ValidationFailed", "reason": "ValidationFailed"}),
    };
    world.api.edit(Author::KubeRay, resource, Part::Status, |job| json_patch::merge(&mut job["status"], &verdict));
}
