//! Chooses what a platform's tools do to a scenario: GitOps, backups, admission policies and meshes.

use rayward_core::Kind;
use serde_json::{Value, json};

use super::{Dice, Scenario, Step, When};
use crate::actors::kubelet::{Death, Role};
use crate::actors::policy::{Access, Policy};
use crate::actors::user::Act;
use crate::clock::SECOND;
use crate::faults::Fault;
use crate::json::Json;

type Resource = (Kind, String);

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    let created = scenario.script.iter().filter_map(|(_, step)| match step {
        Step::User(Act::Create(kind, it)) if kind.is_resource() => Some((*kind, it["metadata"]["name"].text().into())),
        _ => None,
    });
    let mut resources: Vec<Resource> = created.collect();
    let resource = resources.swap_remove(dice.number(0..=resources.len() as u64 - 1) as usize);
    if dice.chance(12) {
        add_mesh(scenario, dice);
    }
    match dice.number(0..=19) {
        0..=1 => replace(scenario, dice, resource),
        2 => rewrite(scenario, dice, resource),
        3..=4 => {
            let (when, age) = (late_moment(dice), dice.pick([1, 2 * SECOND, 10 * SECOND]));
            scenario.act(when, Act::Restore(age));
        }
        5..=6 => drop(scenario.act(late_moment(dice), Act::RecreateOverOrphans(resource.0, resource.1))),
        7..=10 => refuse(scenario, dice, resource.0),
        _ => {}
    }
}

/// More often than other moments, it finds a resource up, or a job ended.
fn late_moment(dice: &mut Dice) -> When {
    let (at, delay) = (dice.number(8 * SECOND..=45 * SECOND), dice.number(0..=8 * SECOND));
    let any = dice.moment();
    dice.pick([any, any, When::At(at), When::DriverEnd(delay)])
}

fn add_mesh(scenario: &mut Scenario, dice: &mut Dice) {
    scenario.has_mesh = true;
    for _ in 0..dice.pick([0, 1, 1, 2]) {
        let role = dice.pick([Role::Head, Role::Head, Role::Worker, Role::Submitter]);
        let death = dice.pick([Death::ProxyCrash, Death::ProxyCrash, Death::OutOfMemory]);
        scenario.fault(dice.moment(), Fault::Death(role, death));
    }
}

fn replace(scenario: &mut Scenario, dice: &mut Dice, (kind, name): Resource) {
    scenario.act(dice.moment(), Act::Replace(kind, name.clone()));
    if dice.chance(50) {
        let period = dice.number(2 * SECOND..=9 * SECOND);
        for time in (period..scenario.faults_stop).step_by(period as usize) {
            scenario.act(When::At(time), Act::Replace(kind, name.clone()));
        }
    }
}

fn rewrite(scenario: &mut Scenario, dice: &mut Dice, (kind, name): Resource) {
    for (_, step) in &mut scenario.script {
        if let Step::User(Act::Create(of, manifest) | Act::Recreate(of, manifest)) = step
            && *of == kind
        {
            spell_out_zeros(manifest);
        }
    }
    scenario.act(late_moment(dice), Act::Rewrite(kind, name));
}

/// Gives every pod template what a Go client would write otherwise.
fn spell_out_zeros(value: &mut Value) {
    match value {
        Value::Object(pod) if pod.contains_key("containers") => {
            let memory = json!({"path": "memory", "resourceFieldRef": {"resource": "limits.memory"}});
            let claim = json!({"claimName": "data", "readOnly": false});
            value["volumes"] = json!([
                {"name": "limits", "downwardAPI": {"items": [memory]}},
                {"name": "data", "persistentVolumeClaim": claim},
            ]);
            (value["hostNetwork"], value["serviceAccountName"]) = (false.into(), "".into());
            // A service's edits replace `containers` whole, so the probe is on a sidecar.
            let probe = json!({"initialDelaySeconds": 0, "tcpSocket": {"port": 2020}});
            value["initContainers"] =
                json!([{"name": "logs", "image": "logs", "restartPolicy": "Always", "livenessProbe": probe}]);
        }
        Value::Object(fields) => fields.values_mut().for_each(spell_out_zeros),
        Value::Array(items) => items.iter_mut().for_each(spell_out_zeros),
        _ => {}
    }
}

fn refuse(scenario: &mut Scenario, dice: &mut Dice, resource: Kind) {
    use Access::{Create, Delete, Update, UpdateStatus};
    let own = match resource {
        Kind::RayCluster => dice.pick([Kind::Pod, Kind::Secret, Kind::Role, Kind::PodDisruptionBudget]),
        Kind::RayJob => dice.pick([Kind::Job, Kind::Job, Kind::Secret, Kind::RayJob]),
        Kind::RayService => dice.pick([Kind::Secret, Kind::Service, Kind::HttpRoute, Kind::Gateway]),
        _ => Kind::RayJob,
    };
    let child = dice.pick([own, own, Kind::RayCluster, Kind::RayCluster, Kind::Pod, Kind::Service]);
    let status = dice.pick([resource, resource, Kind::RayCluster]);
    let (on_itself, on_child) = ((Update, resource), [Create, Update, Delete].map(|access| (access, child)));
    let refuses = dice.pick([on_itself, on_itself, (UpdateStatus, status), on_child[0], on_child[1], on_child[2]]);
    let when = if dice.chance(40) { When::At(0) } else { dice.moment() };
    let span = dice.span().max(dice.span());
    scenario.fault(when, Fault::Policy(Policy { refuses, is_dead_webhook: dice.chance(40) }, span));
}
