//! Chooses jobs that race for a pool's copies, while the pool is edited, caches lag and the operator crashes.

use rayward_core::{Kind, keys};
use serde_json::json;

use super::{Dice, Scenario, When, manifest};
use crate::actors::kubelet::{Death, Role};
use crate::actors::user::Act;
use crate::api::Deletion;
use crate::clock::SECOND;
use crate::faults::Fault;

const JOBS: [&str; 3] = ["job", "second", "third"];

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    let (workers, rush) = (dice.number(0..=1), dice.number(4..=30) * SECOND);
    let size = |size: u64| json!({"metadata": {"annotations": {keys::POOL_SIZE: size.to_string()}}});
    let mut pool = manifest::cluster("warm", workers);
    pool["spec"]["suspend"] = true.into();
    json_patch::merge(&mut pool, &size(dice.number(1..=2)));
    scenario.act(When::At(0), Act::Create(Kind::RayCluster, pool));
    for name in &JOBS[..dice.pick([2, 3])] {
        let entrypoint = format!("run {} {} 0", dice.pick([1, 4, 12]), dice.pick([0, 0, 1]));
        let mut job =
            manifest::job(name, dice.pick(["HTTPMode", "HTTPMode", "K8sJobMode", "SidecarMode"]), &entrypoint);
        job["spec"]["rayClusterSpec"] = manifest::cluster_spec(if dice.chance(10) { 2 } else { workers });
        (job["spec"]["shutdownAfterJobFinishes"], job["spec"]["backoffLimit"]) = (true.into(), 1.into());
        job["metadata"]["annotations"] = json!({keys::POOL: "warm", "rayward/retry-delay": dice.pick(["0s", "8s"])});
        scenario.act(When::At(rush + dice.pick([0, 0, 20, 9 * SECOND])), Act::Create(Kind::RayJob, job));
    }
    let during_rush =
        |dice: &mut Dice| if dice.chance(60) { When::At(rush + dice.number(0..=40) - 10) } else { dice.moment() };
    for _ in 0..dice.pick([0, 1, 2]) {
        let act = match dice.number(0..=5) {
            0 => Act::Delete(Kind::RayCluster, "warm", Deletion::Background),
            1 => Act::Patch(Kind::RayCluster, "warm", json!({"spec": {"rayVersion": "2.55.1"}})),
            2 => Act::Patch(Kind::RayJob, "job", json!({"spec": {"suspend": true}})),
            3 => Act::Delete(Kind::RayJob, "job", Deletion::Background),
            _ => Act::Patch(Kind::RayCluster, "warm", size(dice.number(0..=3))),
        };
        scenario.act(during_rush(dice), act);
    }
    for _ in 0..dice.pick([0, 1, 2, 3]) {
        let fault = match dice.number(0..=5) {
            0 | 1 => Fault::Crash(dice.span()),
            2 => Fault::Lag(dice.span()),
            3 | 4 => Fault::BadApi { percent: 40, span: dice.span() },
            _ => Fault::Death(Role::Head, Death::Evicted),
        };
        scenario.fault(during_rush(dice), fault);
    }
}
