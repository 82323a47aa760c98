//! Chooses a scenario's resources, and what their users do to them. Each kind of resource has a file.

pub mod bad_node;
mod cluster;
mod cron;
mod job;
pub mod service;
pub mod upheaval;

use rayward_core::Kind;
use serde_json::{Value, json};

use super::{Dice, Scenario, When};
use crate::actors::user::Act;
use crate::api::Deletion;

pub fn add(scenario: &mut Scenario, dice: &mut Dice) {
    match dice.number(0..=19) {
        0..=11 => job::add(scenario, dice, "job", None),
        12..=14 => {
            cluster::add(scenario, dice, "shared");
            job::add(scenario, dice, "job", Some("shared"));
            if dice.chance(30) {
                job::add(scenario, dice, "other", Some("shared"));
            }
        }
        15..=18 => cluster::add(scenario, dice, "cluster"),
        _ => cron::add(scenario, dice, "cron"),
    }
}

fn annotate(manifest: &mut Value, option: &str, value: &str) {
    manifest["metadata"]["annotations"][format!("rayward/{option}")] = value.into();
}

fn create(scenario: &mut Scenario, dice: &mut Dice, kind: Kind, manifest: &Value) {
    scenario.act(When::At(dice.number(0..=2000)), Act::Create(kind, manifest.clone()));
}

/// Applies a patch, and usually another later that undoes it.
fn patch_for_a_while(
    scenario: &mut Scenario,
    dice: &mut Dice,
    (kind, name): (Kind, &'static str),
    patches: [Value; 2],
) {
    let ((start, end), [patch, undo]) = (dice.period(), patches);
    scenario.act(start, Act::Patch(kind, name, patch));
    if dice.chance(75) {
        scenario.act(end, Act::Patch(kind, name, undo));
    }
}

fn suspend_for_a_while(scenario: &mut Scenario, dice: &mut Dice, target: (Kind, &'static str)) {
    let resume = dice.pick([json!(false), Value::Null]);
    patch_for_a_while(scenario, dice, target, [json!(true), resume].map(|value| json!({"spec": {"suspend": value}})));
}

/// What users do to a resource of any kind.
fn meddle(scenario: &mut Scenario, dice: &mut Dice, (kind, name): (Kind, &'static str), manifest: &Value) {
    let act = match dice.number(0..=8) {
        0..=1 => Act::Delete(kind, name, Deletion::Background),
        2 => Act::Delete(kind, name, Deletion::Foreground),
        3 => Act::DeleteAtOnce(kind, name),
        4..=6 => Act::Recreate(kind, manifest.clone()),
        7 => Act::Patch(kind, name, json!({"metadata": {"labels": {"team": "ml"}}})),
        _ => {
            let paused = |value: Value| json!({"metadata": {"annotations": {"rayward/paused": value}}});
            return patch_for_a_while(scenario, dice, (kind, name), [paused("true".into()), paused(Value::Null)]);
        }
    };
    scenario.act(dice.moment(), act);
}
