//! Chooses jobs whose work stalls or only seems to, and the faults meanwhile.

use rayward_core::{Kind, keys};
use serde_json::{Value, json};

use super::{Dice, Scenario, When, hazards, manifest};
use crate::actors::kubelet::{Death, Obstacle, Role};
use crate::actors::user::Act;
use crate::actors::work::Plight;
use crate::clock::SECOND;
use crate::faults::Fault;
use crate::json;

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    let mut spec = manifest::cluster_spec(1);
    spec["workerGroupSpecs"][0]["resources"] = json!({"disk": "1"});
    let is_shared = dice.chance(35);
    if is_shared {
        let cluster = manifest::object(Kind::RayCluster, "shared", spec.clone());
        scenario.act(When::At(0), Act::Create(Kind::RayCluster, cluster));
    }
    for name in ["job", "other"].into_iter().take(1 + usize::from(is_shared)) {
        let mut job = job(scenario, dice, name);
        if is_shared {
            json::take(&mut job["spec"], "rayClusterSpec");
            job["spec"]["clusterSelector"] = json!({keys::CLUSTER: "shared"});
        } else {
            job["spec"]["rayClusterSpec"] = spec.clone();
            job["spec"]["shutdownAfterJobFinishes"] = dice.chance(70).into();
        }
        scenario.act(When::At(dice.number(0..=2000)), Act::Create(Kind::RayJob, job));
    }
    for _ in 0..dice.pick([0, 1, 1, 2, 3]) {
        let fault = if dice.chance(40) { Fault::Crash(dice.span()) } else { hazards::fault(dice) };
        scenario.fault(When::At(dice.number(1..=170 * SECOND)), fault);
    }
}

fn job(scenario: &mut Scenario, dice: &mut Dice, name: &str) -> Value {
    let (plight, from) = (dice.pick(Plight::ALL), dice.number(0..=30));
    if plight == Plight::NeedsWorker {
        let when = When::DriverStart(dice.number(0..=20 * SECOND));
        let obstacle = dice.pick([Obstacle::Unschedulable, Obstacle::Image]);
        scenario.fault(when, Fault::Obstacle(Role::Worker, obstacle, dice.pick([20, 140]) * SECOND));
        scenario.fault(when, Fault::Death(Role::Worker, Death::Deleted));
    }
    let entrypoint = format!("run 240 0 {plight:?}:{from}:{}", from + dice.pick([10, 100, 140, 240]));
    let mut job = manifest::job(name, dice.pick(["HTTPMode", "K8sJobMode"]), &entrypoint);
    if dice.chance(40) {
        job["metadata"]["annotations"] = json!({"rayward/stall-timeout": dice.pick(["10s", "70s"])});
    }
    job
}
