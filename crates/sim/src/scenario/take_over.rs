//! Chooses a take-over: one resource, what KubeRay has left undone, and what happens afterwards.

use rayward_core::Kind;
use serde_json::{Value, json};

use super::{Dice, Scenario, Step, When, hazards, manifest};
use crate::actors::kuberay::{Leftover, TakeOver, Undone};
use crate::actors::user::Act;
use crate::clock::SECOND;
use crate::faults::Fault;

const NAME: &str = "inherited";

struct Workload {
    manifest: Value,
    /// With an edit of the same part of the spec, if there can be one.
    left: Option<(Leftover, Option<Value>)>,
    /// An edit of another part, which releases nothing.
    other_edit: Value,
}

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    let kind = dice.pick([Kind::RayCluster, Kind::RayJob, Kind::RayService]);
    let Workload { manifest, left, other_edit } = match kind {
        Kind::RayCluster => cluster(dice),
        Kind::RayJob => job(dice),
        _ => service(dice),
    };
    scenario.act(When::At(0), Act::Create(kind, manifest));
    let mut start = dice.number(0..=15 * SECOND);
    if kind == Kind::RayService && left.is_none() && dice.chance(60) {
        // KubeRay begins an upgrade.
        scenario.act(When::At(15 * SECOND), Act::Patch(kind, NAME, manifest::version("ray:2", "two")));
        start += 15 * SECOND + 1;
    }
    let gap = dice.span().min(12 * SECOND);
    let undone = left.map(|(what, edit)| {
        let adopt = json!({"metadata": {"annotations": {"rayward/adopt": "Now"}}});
        let patch = edit.filter(|_| dice.chance(50)).unwrap_or(adopt);
        Undone { what, release: (dice.number(gap + 15 * SECOND..=45 * SECOND), patch) }
    });
    let mut afterwards = vec![(dice.number(1..=gap + 10 * SECOND), Step::User(Act::Patch(kind, NAME, other_edit)))];
    for _ in 0..dice.pick([0, 1, 2, 3]) {
        let (fault, longest) = (hazards::fault(dice), dice.pick([300, 3 * SECOND, 30 * SECOND]));
        // A pod's death may remove what was left undone.
        if undone.is_none() || !matches!(fault, Fault::Death(..)) {
            afterwards.push((gap + dice.number(0..=longest), Step::Fault(fault)));
        }
    }

    scenario.act(When::At(start), Act::TakeOver(TakeOver { resource: (kind, NAME), gap, undone, afterwards }.into()));
}

fn set(path: &str, value: impl Into<Value>) -> Value {
    json!([{"op": "add", "path": format!("/spec/{path}"), "value": value.into()}])
}

fn cluster(dice: &mut Dice) -> Workload {
    let mut manifest = manifest::cluster(NAME, 0);
    manifest["spec"]["workerGroupSpecs"] = json!([manifest::group("a", 1), manifest::group("b", 1)]);
    match dice.number(0..=2) {
        0 => manifest["spec"]["upgradeStrategy"] = json!({"type": "Recreate"}),
        1 => manifest["metadata"]["annotations"] = json!({"rayward/update-strategy": "RollingUpdate"}),
        _ => {}
    }
    let image = |image| set("workerGroupSpecs/0/template/spec/containers/0/image", image);
    let team = |team| set("headServiceAnnotations", json!({"team": team}));
    let left = dice.pick([
        None,
        Some((Leftover::Edit(image("ray:2")), Some(image("ray:3")))),
        Some((Leftover::Edit(team("one")), Some(team("two")))),
        Some((Leftover::Edit(json!([{"op": "remove", "path": "/spec/workerGroupSpecs/1"}])), None)),
    ]);
    Workload { manifest, left, other_edit: set("workerGroupSpecs/0/replicas", 2) }
}

fn job(dice: &mut Dice) -> Workload {
    let left = dice.pick([
        None,
        None,
        Some((Leftover::EndedJob, Some(set("deletionStrategy/deletionRules/0/condition/ttlSeconds", 1)))),
        Some((Leftover::RejectedJob, Some(set("metadata", json!({"edited": "yes"}))))),
    ]);
    let seconds = if left.is_some() { dice.pick([15, 90]) } else { dice.pick([6, 15, 45]) };
    let mut manifest =
        manifest::job(NAME, dice.pick(["K8sJobMode", "HTTPMode", "SidecarMode"]), &format!("run {seconds} 0"));
    manifest["spec"]["rayClusterSpec"] = manifest::cluster_spec(1);
    let rule = |status| json!({"policy": "DeleteCluster", "condition": {"jobStatus": status}});
    manifest["spec"]["deletionStrategy"] = json!({"deletionRules": [rule("FAILED"), rule("SUCCEEDED")]});
    Workload { manifest, left, other_edit: set("rayClusterSpec/workerGroupSpecs/0/maxReplicas", 2) }
}

fn service(dice: &mut Dice) -> Workload {
    let mut manifest = manifest::service(NAME, 1);
    if dice.chance(30) {
        json_patch::merge(&mut manifest["spec"], &manifest::incremental(50, 1));
    }
    let upgrade = (Leftover::Edit(manifest::version("ray:2", "two")), Some(manifest::version("ray:3", "three")));
    Workload {
        manifest,
        left: dice.pick([None, Some(upgrade)]),
        other_edit: json!({"metadata": {"labels": {"team": "ml"}}}),
    }
}
