//! RayClusters.

use rayward_core::Kind;
use serde_json::{Value, json};

use super::{Act, Dice, Scenario, When, annotate, create, meddle, patch_for_a_while, suspend_for_a_while};
use crate::scenario::manifest;

pub fn add(scenario: &mut Scenario, dice: &mut Dice, name: &'static str) {
    let workers = dice.pick([1, 1, 2]);
    let mut cluster = manifest::object(Kind::RayCluster, name, spec(dice, workers));
    match dice.number(0..=19) {
        0..=2 => cluster["spec"]["upgradeStrategy"] = json!({"type": "Recreate"}),
        3..=6 => annotate(&mut cluster, "update-strategy", "RollingUpdate"),
        7..=8 => {
            let policy = dice.pick(["Suspend", "Delete"]);
            cluster["spec"]["idleTerminationOptions"] = json!({"timeoutSeconds": 20, "policy": policy});
        }
        9 => cluster["spec"]["workerGroupSpecs"] = json!([manifest::group("a", 1), manifest::group("b", 1)]),
        _ => {}
    }
    create(scenario, dice, Kind::RayCluster, &cluster);
    if dice.chance(20) {
        scenario.act(When::At(0), Act::Create(Kind::Pod, manifest::bystander("bystander", name)));
    }
    for _ in 0..dice.pick([0, 0, 1, 1, 2, 3]) {
        edit(scenario, dice, name, &cluster);
    }
}

/// Also for a RayJob's own cluster.
pub fn spec(dice: &mut Dice, workers: u64) -> Value {
    let mut spec = manifest::cluster_spec(workers);
    if dice.chance(40) {
        spec["headGroupSpec"]["template"]["spec"]["restartPolicy"] = "Never".into();
    }
    if workers > 0 {
        let group = &mut spec["workerGroupSpecs"][0];
        group["scaleStrategy"] = json!({});
        if dice.chance(50) {
            group["template"]["spec"]["restartPolicy"] = "Never".into();
        }
        if dice.chance(12) {
            group["numOfHosts"] = 2.into();
        } else if dice.chance(20) {
            spec["enableInTreeAutoscaling"] = true.into();
            spec["autoscalerOptions"] = json!({"version": dice.pick(["v1", "v2"])});
        }
    }
    if dice.chance(12) {
        spec["gcsFaultToleranceOptions"] = json!({"redisAddress": "redis:6379"});
    }
    if dice.chance(12) {
        spec["authOptions"] = json!({"mode": "token"});
    }
    spec
}

fn edit(scenario: &mut Scenario, dice: &mut Dice, name: &'static str, cluster: &Value) {
    let target = (Kind::RayCluster, name);
    let set = |field: &str, value: Value| {
        let path = format!("/spec/workerGroupSpecs/{field}");
        json!([{"op": "add", "path": path, "value": value}])
    };
    let patch = match dice.number(0..=14) {
        0..=2 => set("0/replicas", dice.number(0..=4).into()),
        3..=4 => set("0/template/spec/containers/0/image", format!("ray:{}", dice.number(1..=3)).into()),
        5 => json!([{"op": "remove", "path": "/spec/workerGroupSpecs/0"}]),
        6 => set("0/scaleStrategy", json!({"workersToDelete": ["bystander"]})),
        7 => return patch_for_a_while(scenario, dice, target, [true, false].map(|it| set("0/suspend", it.into()))),
        8 => return patch_for_a_while(scenario, dice, target, [9, 0].map(|it| set("0/minReplicas", it.into()))),
        9..=10 => return suspend_for_a_while(scenario, dice, target),
        11 => {
            let kind = dice.pick([Kind::Service, Kind::Service, Kind::Secret, Kind::Role]);
            scenario.act(dice.moment(), Act::DeleteChild(kind));
            return;
        }
        _ => return meddle(scenario, dice, target, cluster),
    };
    scenario.act(dice.moment(), Act::Patch(Kind::RayCluster, name, patch));
}
