//! Chooses a job that ends in every way, with a history store, while the operator crashes and heads die.

use rayward_core::{Kind, keys};
use serde_json::json;

use super::{Dice, Scenario, When, manifest};
use crate::actors::kubelet::{Death, Role};
use crate::actors::user::Act;
use crate::api::Deletion;
use crate::faults::Fault;

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    let entrypoint = format!("run {} {} {}", dice.pick([1, 4, 12]), dice.pick([0, 1, 1]), dice.pick([0, 1]));
    let mut job = manifest::job("job", dice.pick(["HTTPMode", "K8sJobMode", "SidecarMode"]), &entrypoint);
    job["spec"]["rayClusterSpec"] = manifest::cluster_spec(1);
    job["spec"]["shutdownAfterJobFinishes"] = true.into();
    job["spec"]["backoffLimit"] = dice.number(0..=2).into();
    job["metadata"]["annotations"] = json!({"rayward/retry-cluster": dice.pick(["New", "Same"])});
    scenario.config.delete_finished_jobs = dice.chance(30);
    scenario.act(When::At(0), Act::Create(Kind::RayJob, job));
    let patch = |patch| Act::Patch(Kind::RayJob, "job", patch);
    let act = match dice.number(0..=5) {
        0 => Some(Act::Delete(Kind::RayJob, "job", Deletion::Background)),
        1 => Some(patch(json!({"spec": {"suspend": true}}))),
        2 => Some(patch(json!({"metadata": {"annotations": {keys::STOP: "true"}}}))),
        _ => None,
    };
    if let Some(act) = act {
        scenario.act(dice.moment(), act);
    }
    for _ in 0..dice.pick([0, 1, 2, 3]) {
        let death = Fault::Death(Role::Head, dice.pick([Death::Evicted, Death::OutOfMemory]));
        let fault = if dice.chance(70) { Fault::Crash(dice.span()) } else { death };
        scenario.fault(dice.moment(), fault);
    }
}
