//! Sequences of events that chance seldom makes, for a RayCluster that stands alone or is shared.

use rayward_core::Kind;
use serde_json::{Value, json};

use super::{Act, Dice, Scenario, When};
use crate::actors::kubelet::{Death, Obstacle, Role};
use crate::clock::SECOND;
use crate::faults::Fault;
use crate::scenario::Step;

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    let is_created = |name: &&str| {
        let mut steps = scenario.script.iter().map(|(_, step)| step);
        steps.any(|it| matches!(it, Step::User(Act::Create(Kind::RayCluster, it)) if it["metadata"]["name"] == *name))
    };
    let Some(name) = ["cluster", "shared"].into_iter().find(is_created) else { return };
    let at = |seconds| When::At(seconds * SECOND);
    let patch = |patch| Act::Patch(Kind::RayCluster, name, patch);
    let option =
        |key: &str, value: &str| patch(json!({"metadata": {"annotations": {format!("rayward/{key}"): value}}}));
    let set = |path: &str, value: Value| {
        patch(json!([{"op": "add", "path": format!("/spec/workerGroupSpecs/0/{path}"), "value": value}]))
    };
    match dice.number(0..=15) {
        0 => {
            scenario.act(at(3), option("update-strategy", "RollingUpdate")).act(at(3), set("replicas", 3.into()));
            scenario.fault(at(12), Fault::Obstacle(Role::Worker, Obstacle::Image, dice.span()));
            scenario.act(at(12), set("template/spec/containers/0/image", "ray:4".into()));
        }
        1 => {
            scenario.fault(at(8), Fault::Obstacle(Role::Worker, Obstacle::Unschedulable, dice.span()));
            scenario.act(at(8), set("replicas", 3.into())).act(at(12), set("replicas", 1.into()));
        }
        2 => {
            scenario
                .act(at(2), set("replicas", 3.into()))
                .act(When::DriverStart(3 * SECOND), set("replicas", 1.into()));
        }
        3 => {
            for second in [5, 10, 15] {
                scenario.fault(at(second), Fault::Death(Role::Head, Death::Evicted));
            }
        }
        4 => {
            let kind = dice.pick([Kind::PodDisruptionBudget, Kind::RoleBinding, Kind::ServiceAccount]);
            scenario.act(at(3), option("protect-head", "true")).act(dice.moment(), Act::DeleteChild(kind));
        }
        5..=6 => {
            // Only a new pod has the longer grace period.
            scenario.act(at(3), set("template/spec/terminationGracePeriodSeconds", 25.into()));
            scenario.act(at(3), set("replicas", dice.number(2..=3).into()));
            for second in [12, 20] {
                scenario.fault(at(second), Fault::Death(Role::Worker, dice.pick([Death::Preempted, Death::Deleted])));
            }
        }
        _ => {}
    }
}
