//! The planner, on plain values. The world begins at midnight UTC on 1 January 2026.

mod crashes;
mod policies;
mod ticks;

use rayward_api::{Condition, RayCronJobStatus};
use serde_json::{Value, json};

use crate::pass::{Action, Plan, Verb};
use crate::testing::World;
use crate::time::Timestamp;
use crate::{Kind, json};

const HOUR: i64 = 3600;
/// The jobs for 01:00 and 02:00.
const FIRST: &str = "demo-29453820";
const SECOND: &str = "demo-29453880";

fn template() -> Value {
    let pod = json!({"spec": {"containers": [{"name": "ray", "image": "ray"}], "fieldOfTheFuture": 1}});
    json!({"entrypoint": "python train.py", "rayClusterSpec": {"headGroupSpec": {"template": pod}}})
}

/// A settled cron job named `demo`.
fn world(schedule: &str, annotations: Value) -> World {
    let mut world = World::default();
    let metadata = json!({"name": "demo", "annotations": annotations});
    world.put(
        Kind::RayCronJob,
        json!({"metadata": metadata, "spec": {"schedule": schedule, "jobTemplate": template()}}),
    );
    settle(&mut world);
    world
}

fn hourly() -> World {
    world("@hourly", json!({}))
}

fn plan(world: &World) -> Plan {
    world.plan(Kind::RayCronJob, "demo")
}

fn settle(world: &mut World) -> Vec<Action> {
    world.settle(Kind::RayCronJob, "demo")
}

fn after(world: &mut World, seconds: i64) -> Vec<Action> {
    world.wait(seconds);
    settle(world)
}

fn edit(world: &mut World, patch: Value) {
    world.patch(Kind::RayCronJob, "demo", patch);
}

fn end(world: &mut World, job: &str, state: &str) {
    let outcome = if state == "Complete" { "SUCCEEDED" } else { "FAILED" };
    let status = json!({"jobDeploymentStatus": state, "jobStatus": outcome, "endTime": world.now});
    world.patch(Kind::RayJob, job, json!({"status": status}));
}

fn jobs(world: &World) -> Vec<&str> {
    world.all(Kind::RayJob).into_iter().map(|job| job.meta.name.as_str()).collect()
}

fn status(world: &World) -> RayCronJobStatus {
    world.all(Kind::RayCronJob)[0].field("status").unwrap()
}

fn condition(world: &World, kind: &str) -> Option<Condition> {
    status(world).added.conditions.get(kind).cloned()
}

fn events(world: &World) -> Vec<String> {
    plan(world).warnings.into_iter().map(|event| event.reason).collect()
}

fn today(time: &str) -> Option<Timestamp> {
    Some(format!("2026-01-01T{time}Z").parse().unwrap())
}
