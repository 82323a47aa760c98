//! Runs each batch Job's pod to completion, and replaces it after a failure.

use std::collections::{BTreeMap, BTreeSet};

use rayward_core::Kind;
use serde_json::{Value, json};

use crate::api::{Author, Change, Deletion, Part, Stored, Uid};
use crate::clock::{self, Millis, SECOND};
use crate::coverage::Rare;
use crate::json::Json;
use crate::world::World;

const FIRST_BACKOFF: Millis = 10 * SECOND;

#[derive(Default)]
pub struct JobController(BTreeMap<Uid, Tally>);

#[derive(Default)]
struct Tally {
    active: Option<Uid>,
    failed: BTreeSet<Uid>,
    succeeded: bool,
    next_pod_at: Millis,
}

pub fn on_change(world: &mut World, change: &Change) {
    let object = &change.object;
    let job = match (object.kind, object.owner) {
        (Kind::Job, _) if change.old.is_none() => {
            world.job_controller.0.insert(object.uid, Tally::default());
            if let Some(seconds) = object.spec()["activeDeadlineSeconds"].as_u64() {
                let uid = object.uid;
                world.after(seconds * SECOND, move |world| reconcile(world, uid));
            }
            object.uid
        }
        (Kind::Pod, Some(job)) => {
            let tally = world.job_controller.0.get_mut(&job).filter(|tally| tally.active == Some(object.uid));
            let Some(tally) = tally else { return };
            match object.status()["phase"].text() {
                "Succeeded" => tally.succeeded = true,
                // A pod counts as failed as soon as it is terminating.
                phase if phase == "Failed" || object.deleted.is_some() => {
                    tally.next_pod_at = world.now + (FIRST_BACKOFF << tally.failed.len().min(4));
                    tally.failed.insert(object.uid);
                }
                _ => return,
            }
            tally.active = None;
            job
        }
        _ => return,
    };
    world.within(5..=1200, move |world| reconcile(world, job));
}

fn reconcile(world: &mut World, uid: Uid) {
    let Some(job) = world.api.find(uid).filter(|job| job.deleted.is_none() && job.status()["conditions"].is_null())
    else {
        return;
    };
    let (job, now) = (job.clone(), world.now);
    let Some(tally) = world.job_controller.0.get(&uid) else { return };
    let (failed, active, next_pod_at) = (tally.failed.len() as u64, tally.active, tally.next_pod_at);
    let created = clock::parse(job.metadata()["creationTimestamp"].text()).unwrap_or(0);
    let deadline = job.spec()["activeDeadlineSeconds"].as_u64().map(|seconds| created + seconds * SECOND);
    if tally.succeeded {
        finish(world, uid, "Complete", "Reached expected number of succeeded pods");
    } else if failed > job.spec()["backoffLimit"].count() {
        world.reach(Rare::SubmitterJobFailed);
        finish(world, uid, "Failed", "Job has reached the specified backoff limit");
    } else if deadline.is_some_and(|deadline| deadline <= now) {
        active.and_then(|pod| world.api.delete(Author::JobController, pod, Deletion::Background));
        finish(world, uid, "Failed", "Job was active longer than specified deadline");
    } else if active.is_none() && next_pod_at > now {
        world.after(next_pod_at - now, move |world| reconcile(world, uid));
    } else if active.is_none() {
        launch(world, &job);
    }
}

fn launch(world: &mut World, job: &Stored) {
    let uid = job.uid;
    let mut pod: Value = job.spec()["template"].clone();
    pod["metadata"]["name"] =
        format!("{}-{}", job.name, rayward_core::hash::suffix(world.api.version() as u64, "pod")).into();
    let owner = json!({"kind": "Job", "name": job.name, "uid": uid.to_string(), "controller": true});
    pod["metadata"]["ownerReferences"] = json!([owner]);
    match world.api.create(Author::JobController, Kind::Pod, pod) {
        Ok(pod) => {
            world.job_controller.0.entry(uid).or_default().active = Some(pod.uid);
        }
        Err(refusal) => {
            world.api.warnings.insert(uid, ("FailedCreate", format!("Error creating: {}", refusal.message)));
            world.after(3 * SECOND, move |world| reconcile(world, uid));
        }
    }
}

fn finish(world: &mut World, uid: Uid, outcome: &str, message: &str) {
    let condition =
        json!({"type": outcome, "status": "True", "message": message, "lastTransitionTime": clock::format(world.now)});
    world.api.edit(Author::JobController, uid, Part::Status, |job| job["status"] = json!({"conditions": [condition]}));
    if let Some(seconds) = world.api.find(uid).and_then(|job| job.spec()["ttlSecondsAfterFinished"].as_u64()) {
        world.after(seconds * SECOND, move |world| {
            drop(world.api.delete(Author::JobController, uid, Deletion::Foreground))
        });
    }
}
