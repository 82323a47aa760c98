//! What people and their tools do.

use rayward_core::Kind;
use rayward_engine::{ApiRequest, Method, Target};
use serde_json::{Value, json};

use super::kuberay::{self, TakeOver};
use super::ray::{self, Sender};
use super::{backup, dashboard, kubelet, tools};
use crate::api::{Author, Change, Deletion, NAMESPACE, Part, Uid};
use crate::clock::{Millis, SECOND};
use crate::coverage::Rare;
use crate::json::{self, Json};
use crate::world::World;

#[derive(Clone, Debug)]
pub enum Act {
    Create(Kind, Value),
    /// A JSON patch if it is a list, and otherwise a merge patch.
    Patch(Kind, &'static str, Value),
    Delete(Kind, &'static str, Deletion),
    /// As Flyte does: clear every finalizer, then delete.
    DeleteAtOnce(Kind, &'static str),
    /// Delete, and create under the same name as soon as that is possible.
    Recreate(Kind, Value),
    /// The same with `--cascade=orphan`, and with what the resource's user has written so far.
    RecreateOverOrphans(Kind, String),
    /// With `kubectl replace`, which drops the operator's annotations and finalizers.
    Replace(Kind, String),
    /// With a Go client, which spells the same spec otherwise.
    Rewrite(Kind, String),
    /// Take a snapshot, lose everything that much later, and restore the snapshot.
    Restore(Millis),
    /// Delete one object of that kind that the operator made.
    DeleteChild(Kind),
    /// Patch every object of that kind that the operator made, as Kueue does to clusters.
    PatchChildren(Kind, Value),
    /// With `ray job stop`.
    StopDriver,
    /// As Kueue does: suspend a RayJob, wait until it is inactive, and admit it again with another template.
    Requeue(&'static str),
    /// Replace KubeRay with Rayward.
    TakeOver(Box<TakeOver>),
}

impl Act {
    pub fn perform(self, world: &mut World) {
        let uid_of = |world: &World, kind, name: &str| world.api.get(kind, name).map(|object| object.uid);
        let find = |world: &World, kind, name: &str| world.api.get(kind, name).cloned();
        match self {
            Act::Create(kind, manifest) => drop(world.api.create(Author::User, kind, manifest)),
            Act::Patch(kind, name, body) => patch(world, kind, name, body),
            Act::Delete(kind, name, how) => {
                uid_of(world, kind, name).and_then(|uid| world.api.delete(Author::User, uid, how));
            }
            Act::DeleteAtOnce(kind, name) => {
                patch(world, kind, name, json!({"metadata": {"finalizers": null}}));
                Act::Delete(kind, name, Deletion::Background).perform(world);
            }
            Act::Recreate(kind, manifest) => {
                let Some(uid) = uid_of(world, kind, manifest["metadata"]["name"].text()) else { return };
                world.api.delete(Author::User, uid, Deletion::Background);
                create_once_gone(world, uid, kind, manifest);
            }
            Act::RecreateOverOrphans(kind, name) => {
                find(world, kind, &name).into_iter().for_each(|it| tools::recreate_over_orphans(world, it));
            }
            Act::Replace(kind, name) => find(world, kind, &name).iter().for_each(|it| tools::replace(world, it)),
            Act::Rewrite(kind, name) => find(world, kind, &name).iter().for_each(|it| tools::rewrite(world, it)),
            Act::Restore(age) => backup::save_and_restore(world, age),
            Act::TakeOver(plan) => kuberay::hand_over(world, *plan),
            Act::DeleteChild(kind) => {
                let children: Vec<Uid> = world.api.all(kind).filter(|it| it.owner.is_some()).map(|it| it.uid).collect();
                world.rng.choice(children).and_then(|uid| world.api.delete(Author::User, uid, Deletion::Background));
            }
            Act::PatchChildren(kind, body) => {
                let children: Vec<_> = world.api.all(kind).filter(|it| it.owner.is_some()).cloned().collect();
                children.iter().for_each(|child| patch(world, kind, &child.name, body.clone()));
            }
            Act::StopDriver => (0..world.ray.drivers.len()).for_each(|at| ray::stop(world, at, Sender::User)),
            Act::Requeue(name) => {
                patch(world, Kind::RayJob, name, json!({"spec": {"suspend": true}}));
                admit_once_inactive(world, name);
            }
        }
    }
}

fn patch(world: &mut World, kind: Kind, name: &str, body: Value) {
    let method = if body.is_array() { Method::JsonPatch } else { Method::MergePatch };
    let target = Target::Object { kind, name: name.to_owned() };
    world.api.serve(Author::User, ApiRequest { method, namespace: NAMESPACE.into(), target, body: Some(body) });
}

fn create_once_gone(world: &mut World, old: Uid, kind: Kind, manifest: Value) {
    if world.api.find(old).is_none() {
        let is_shared = manifest["spec"].get("clusterSelector").is_some();
        if is_shared && world.ray.drivers.iter().any(|driver| manifest["spec"]["jobId"] == *driver.id) {
            world.reach(Rare::JobIdReused);
        }
        world.reach(Rare::NameReused);
        Act::Create(kind, manifest).perform(world);
    } else if !world.faults.stopped {
        world.within(1..=400, move |world| create_once_gone(world, old, kind, manifest));
    }
}

fn admit_once_inactive(world: &mut World, name: &'static str) {
    world.within(1..=2 * SECOND, move |world| {
        let Some(job) = world.api.get(Kind::RayJob, name).filter(|_| !world.faults.stopped) else { return };
        if !matches!(job.status()["jobDeploymentStatus"].text(), "" | "Suspended") {
            return admit_once_inactive(world, name);
        }
        let head = json!({"template": {"spec": {"nodeSelector": {"flavor": world.now.to_string()}}}});
        patch(
            world,
            Kind::RayJob,
            name,
            json!({"spec": {"suspend": false, "rayClusterSpec": {"headGroupSpec": head}}}),
        );
    });
}

/// A schedule that goes on would never let the world settle.
pub fn stop_schedules(world: &mut World) {
    for uid in world.api.all(Kind::RayCronJob).map(|cron| cron.uid).collect::<Vec<_>>() {
        world.api.edit(Author::User, uid, Part::Main, |cron| cron["spec"]["suspend"] = true.into());
    }
}

pub fn on_change(world: &mut World, change: &Change) {
    let job = &change.object;
    if job.kind != Kind::RayJob || change.removed {
        return;
    }
    world.ray.note_job(job);
    let is_waiting = |status: &Value| status["jobDeploymentStatus"] == "Waiting";
    if is_waiting(job.status()) && change.old.as_ref().is_some_and(|old| !is_waiting(old.status())) {
        let (uid, cluster) = (job.uid, job.status()["rayClusterName"].text().to_owned());
        world.within(10..=4 * SECOND, move |world| submit_by_hand(world, uid, cluster));
    }
}

/// As `kubectl ray job submit` does in InteractiveMode: name the job first, and then submit it.
fn submit_by_hand(world: &mut World, uid: Uid, cluster: String) {
    let Some(job) = world.api.find(uid).cloned() else { return };
    let id = job.spec()["jobId"].as_str().map_or_else(|| format!("manual-{uid}"), str::to_owned);
    world.api.edit(Author::User, uid, Part::Main, |job| json::put(&mut job["spec"], "jobId", id.as_str().into()));
    world.within(10..=4 * SECOND, move |world| {
        let Some(head) = ray::head_of(world, &cluster) else { return };
        let (head, token) = (head.object.uid, kubelet::token(world, head, head.main));
        let is_open = |job: &Value| matches!(job["jobDeploymentStatus"].text(), "Waiting" | "Running");
        let is_wanted = world.api.find(uid).is_some_and(|job| job.deleted.is_none() && is_open(job.status()));
        if is_wanted && dashboard::connect(world, head, token.as_deref()).is_ok() {
            ray::submit(world, head, uid, &id, Sender::User);
        }
    });
}
