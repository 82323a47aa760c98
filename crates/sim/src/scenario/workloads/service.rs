//! RayServices. The head's image stands for the whole of `rayClusterConfig`.

use rayward_core::Kind;
use serde_json::{Value, json};

use super::{Act, Dice, Scenario, When, annotate, create, meddle, patch_for_a_while, suspend_for_a_while};
use crate::clock::SECOND;
use crate::faults::Fault;
use crate::operator::CacheFault;
use crate::scenario::manifest;

const NAME: &str = "service";

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    let service = service(dice);
    create(scenario, dice, Kind::RayService, &service);
    if dice.chance(80) {
        upgrade(scenario, dice);
    }
    for number in 0..dice.pick([0, 0, 1, 1, 2, 3]) {
        edit(scenario, dice, &service, number);
    }
    if dice.chance(40) {
        let (span, writes) = (dice.span(), dice.number(1..=30) as usize);
        let kind = dice.pick([Kind::RayService, Kind::RayService, Kind::Service, Kind::EndpointSlice, Kind::HttpRoute]);
        let lag = dice.pick([CacheFault::Stall(span), CacheFault::Miss(span), CacheFault::Replay(writes)]);
        let lag = Fault::Cache(kind, lag);
        let fault = dice.pick([lag.clone(), lag, Fault::FailingServe(span), Fault::StrandedCluster]);
        scenario.fault(dice.moment(), fault);
    }
    if dice.chance(15) {
        let (any, span) = (dice.moment(), dice.span());
        scenario.fault(dice.pick([When::At(0), When::DriverStart(0), any]), Fault::RefusingServe(span));
    }
}

fn service(dice: &mut Dice) -> Value {
    let workers = dice.pick([0, 1]);
    let mut service = manifest::service(NAME, workers);
    let spec = &mut service["spec"];
    spec["rayClusterDeletionDelaySeconds"] = dice.pick([0, 6, 20]).into();
    spec["excludeHeadPodFromServeSvc"] = (workers > 0 && dice.chance(40)).into();
    match dice.number(0..=9) {
        0 => spec["upgradeStrategy"] = json!({"type": "None"}),
        1..=3 => json_patch::merge(spec, &manifest::incremental(dice.pick([50, 100]), dice.pick([1, 4]))),
        4 => spec["rayClusterConfig"]["enableInTreeAutoscaling"] = true.into(),
        _ => {}
    }
    if workers > 0 {
        spec["rayClusterConfig"]["workerGroupSpecs"][0]["maxReplicas"] = 2.into();
    }
    if dice.chance(15) {
        spec["rayClusterConfig"]["gcsFaultToleranceOptions"] = json!({"redisAddress": "redis:6379"});
    }
    if dice.chance(10) {
        spec["rayClusterConfig"]["authOptions"] = json!({"mode": "token"});
    }
    if dice.chance(25) {
        annotate(&mut service, "upgrade-deadline", "20s");
    }
    if dice.chance(15) {
        service["metadata"]["annotations"]["ray.io/initializing-timeout"] = "15s".into();
    }
    if dice.chance(8) {
        let (image, path) = dice.pick([("missing", "one"), ("ray", "broken"), ("ray", "invalid")]);
        json_patch::merge(&mut service, &manifest::version(image, path));
    }
    service
}

fn upgrade(scenario: &mut Scenario, dice: &mut Dice) {
    let image = dice.pick(["ray:2", "ray:2", "ray:2", "ray:2", "ray:2", "missing"]);
    let path = dice.pick(["one", "two", "two", "two", "two", "two", "broken", "invalid"]);
    let patch = |image, path| Act::Patch(Kind::RayService, NAME, manifest::version(image, path));
    scenario.act(When::At(dice.number(6 * SECOND..=20 * SECOND)), patch(image, path));
    if dice.chance(50) {
        let (soon, late) = (dice.number(0..=8 * SECOND), dice.number(0..=25 * SECOND));
        let when = dice.pick([When::DriverStart(soon), When::DriverStart(late), When::DriverEnd(soon / 4)]);
        scenario.act(when, if dice.chance(70) { patch("ray", "one") } else { patch("ray:3", "three") });
    }
    if dice.chance(8) {
        scenario.fault(When::DriverStart(dice.number(0..=4 * SECOND)), Fault::StrandedCluster);
    }
}

fn edit(scenario: &mut Scenario, dice: &mut Dice, service: &Value, number: u64) {
    let target = (Kind::RayService, NAME);
    let config = |path: &str| json!({"spec": {"serveConfigV2": manifest::serve_config(&format!("{path}-{number}"))}});
    let bound = |field: &str, value: u64| json!([{"op": "add", "path": format!("/spec/rayClusterConfig/workerGroupSpecs/0/{field}"), "value": value}]);
    let patch = match dice.number(0..=15) {
        0..=1 => config("edited"),
        2..=4 => {
            let bad = config(dice.pick(["broken", "invalid"]));
            return patch_for_a_while(scenario, dice, target, [bad, config("mended")]);
        }
        5..=7 => {
            let toleration = json!([{"op": "add", "path": "/spec/workerGroupSpecs/0/template/spec/tolerations", "value": [{"key": "kueue"}]}]);
            scenario
                .act(When::At(dice.number(3 * SECOND..=9 * SECOND)), Act::PatchChildren(Kind::RayCluster, toleration));
            dice.pick([bound("minReplicas", 1), bound("maxReplicas", 1), bound("maxReplicas", 3)])
        }
        8 => json!({"spec": {"serveService": {"metadata": {"labels": {"edit": number.to_string()}}}}}),
        9 => json!({"spec": {"serveService": {"metadata": {"name": format!("front-{number}")}}}}),
        10..=11 => return suspend_for_a_while(scenario, dice, target),
        12 => {
            scenario.act(dice.moment(), Act::DeleteChild(dice.pick([Kind::RayCluster, Kind::Service])));
            return;
        }
        _ => return meddle(scenario, dice, target, service),
    };
    scenario.act(dice.moment(), Act::Patch(Kind::RayService, NAME, patch));
}
