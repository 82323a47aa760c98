//! The task that a worker runs when its pod is deleted, and the `preStop` hook that waits for it.

use rayward_core::keys;
use serde_json::Value;

use super::kubelet::{Pod, Role};
use super::ray;
use crate::api::Uid;
use crate::clock::{Millis, SECOND};
use crate::coverage::Rare;
use crate::json::Json;
use crate::trace::note;
use crate::world::World;

#[derive(Clone, Copy)]
pub struct Task {
    pub started: Millis,
    pub end: Millis,
    /// Until when the hook holds the pod.
    pub held_until: Millis,
    /// When it was killed, if the end of its pod's grace period did that.
    pub killed: Option<Millis>,
}

/// Returns how long the pod's hook runs.
pub fn begin(world: &mut World, uid: Uid) -> Millis {
    let Some(pod) = world.pods.get(&uid).filter(|pod| pod.role == Role::Worker && pod.is_serving()) else { return 0 };
    // A hook waits for nothing once the head has gone.
    let head = ray::head_of(world, pod.object.label(keys::CLUSTER)).filter(|head| head.object.deleted.is_none());
    let (patience, grace) = (patience(pod), pod.object.spec()["terminationGracePeriodSeconds"].count() * SECOND);
    if head.is_none() || world.chance(40) {
        return 0;
    }
    let (now, length) = (world.now, world.rng.u64(0..=2 * grace));
    let held = length.min(patience);
    world.pods.entry(uid).and_modify(|pod| {
        pod.task = Some(Task { started: now, end: now + length, held_until: now + held, killed: None });
    });
    note!(world, "ray", "{} has a task of {length} ms, and waits for {held}", world.pods[&uid].name());
    if patience > 0 {
        world.reach(if held < length { Rare::DrainRunsOut } else { Rare::DrainFinishes });
    }
    held
}

/// The kubelet stops the pod's containers now.
pub fn end(world: &mut World, uid: Uid) {
    let now = world.now;
    let task = world.pods.get_mut(&uid).filter(|pod| pod.is_serving()).and_then(|pod| pod.task.as_mut());
    if let Some(task) = task.filter(|task| now < task.end) {
        task.killed = Some(now);
    }
}

/// The time that the pod's hook is told to wait for at most.
fn patience(pod: &Pod) -> Millis {
    let command = pod.container(pod.main)["lifecycle"]["preStop"]["exec"]["command"].items();
    let settings = command.iter().filter(|word| word.text().starts_with('{'));
    settings.filter_map(|word| word.text().parse::<Value>().ok()).map(|it| it["seconds"].count() * SECOND).sum()
}
