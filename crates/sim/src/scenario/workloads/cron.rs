//! RayCronJobs.

use rayward_core::Kind;
use serde_json::json;

use super::{Act, Dice, Scenario, annotate, create, job, meddle, patch_for_a_while, suspend_for_a_while};
use crate::scenario::manifest;

pub fn add(scenario: &mut Scenario, dice: &mut Dice, name: &'static str) {
    let mut template =
        manifest::job(name, dice.pick(["HTTPMode", "K8sJobMode"]), &job::entrypoint(dice))["spec"].take();
    job::choose_clean_up(&mut template, dice);
    let schedule = dice.pick(["@every 13s", "@every 20s", "* * * * *"]);
    let mut cron = manifest::object(Kind::RayCronJob, name, json!({"schedule": schedule, "jobTemplate": template}));
    annotate(&mut cron, "concurrency-policy", dice.pick(["Allow", "Forbid", "Replace"]));
    for (option, value) in
        [("starting-deadline", "8s"), ("successful-jobs-history-limit", "0"), ("failed-jobs-history-limit", "1")]
    {
        if dice.chance(25) {
            annotate(&mut cron, option, value);
        }
    }
    create(scenario, dice, Kind::RayCronJob, &cron);
    let target = (Kind::RayCronJob, name);
    match dice.number(0..=6) {
        0..=1 => suspend_for_a_while(scenario, dice, target),
        2 => patch_for_a_while(scenario, dice, target, ["often", schedule].map(|it| json!({"spec": {"schedule": it}}))),
        3 => meddle(scenario, dice, target, &cron),
        4 => drop(scenario.act(dice.moment(), Act::DeleteChild(Kind::RayJob))),
        _ => {}
    }
}
