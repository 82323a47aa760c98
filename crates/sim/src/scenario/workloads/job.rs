//! RayJobs.

use rayward_core::{Kind, keys};
use serde_json::{Value, json};

use super::{Act, Dice, Scenario, When, annotate, cluster, create, meddle, patch_for_a_while, suspend_for_a_while};
use crate::actors::submitter::Command;
use crate::api::Deletion;
use crate::json::{self, Json};
use crate::scenario::manifest;
use crate::{CacheFault, Death, Fault, Role};

pub fn add(scenario: &mut Scenario, dice: &mut Dice, name: &'static str, shared_cluster: Option<&str>) {
    let sidecar = if shared_cluster.is_some() { "HTTPMode" } else { "SidecarMode" };
    let mode = dice.pick([
        "K8sJobMode",
        "K8sJobMode",
        "K8sJobMode",
        "HTTPMode",
        "HTTPMode",
        sidecar,
        sidecar,
        "InteractiveMode",
    ]);
    let mut job = manifest::job(name, mode, &entrypoint(dice));
    let spec = &mut job["spec"];
    if let Some(cluster) = shared_cluster {
        json::take(spec, "rayClusterSpec");
        spec["clusterSelector"] = json!({keys::CLUSTER: cluster});
    } else {
        let workers = dice.pick([0, 0, 1]);
        spec["rayClusterSpec"] = cluster::spec(dice, workers);
    }
    choose_clean_up(spec, dice);
    choose_limits(spec, dice);
    choose_submitter(spec, dice, name);
    for (option, value) in OPTIONS {
        if dice.chance(12) {
            annotate(&mut job, option, value);
        }
    }
    if can_suspend(&job) && dice.chance(12) {
        job["spec"]["suspend"] = true.into();
        scenario.act(When::At(dice.number(0..=8000)), Act::Requeue(name));
    }
    if dice.chance(1) {
        job["spec"]["managedBy"] = "kueue.x-k8s.io/multikueue".into();
    }
    if shared_cluster.is_none() && dice.chance(8) {
        plot(scenario, dice, name, &mut job);
    }
    if shared_cluster.is_some() && mode != "InteractiveMode" && dice.chance(8) {
        // `kubectl replace --force`: Ray still has the earlier run under that ID.
        job["spec"]["jobId"] = format!("{name}-id").into();
        scenario.act(dice.moment(), Act::Recreate(Kind::RayJob, job.clone()));
    }
    create(scenario, dice, Kind::RayJob, &job);
    for _ in 0..dice.pick([0, 0, 1, 1, 2]) {
        edit(scenario, dice, name, &job);
    }
}

const OPTIONS: [(&str, &str); 8] = [
    ("on-head-loss", "Fail"),
    ("entrypoint", "Verbatim"),
    ("retry-delay", "4s"),
    ("no-retry-exit-codes", "42"),
    ("disruption-retries", "1"),
    ("log-tail-lines", "0"),
    ("retention", "15s"),
    ("retry-delay-max", "soon"),
];

pub fn entrypoint(dice: &mut Dice) -> String {
    format!("run {} {}", dice.pick([0, 2, 6, 6, 15, 15, 45]), dice.pick(["0", "0", "0", "1", "1 0", "42"]))
}

pub fn choose_clean_up(spec: &mut Value, dice: &mut Dice) {
    let has_cluster = spec.get("rayClusterSpec").is_some();
    let has_fixed_workers = has_cluster && !spec["rayClusterSpec"]["enableInTreeAutoscaling"].is_true();
    let cluster = if has_cluster { "DeleteCluster" } else { "DeleteNone" };
    let weakest = if has_fixed_workers { "DeleteWorkers" } else { "DeleteNone" };
    let policy = |dice: &mut Dice| dice.pick(["DeleteNone", weakest, cluster, "DeleteSelf"]);
    match dice.number(0..=9) {
        0..=4 => {
            spec["shutdownAfterJobFinishes"] = true.into();
            spec["ttlSecondsAfterFinished"] = dice.pick([0, 0, 6]).into();
        }
        5 => {
            spec["deletionStrategy"] =
                json!({"onSuccess": {"policy": policy(dice)}, "onFailure": {"policy": policy(dice)}})
        }
        6..=7 => {
            let later = dice.pick(["DeleteSelf", if has_cluster { cluster } else { "DeleteSelf" }]);
            let (key, failed) = dice.pick([("jobStatus", "FAILED"), ("jobDeploymentStatus", "Failed")]);
            spec["deletionStrategy"] = json!({"deletionRules": [
                {"policy": weakest, "condition": {"jobStatus": "SUCCEEDED"}},
                {"policy": later, "condition": {"jobStatus": "SUCCEEDED", "ttlSeconds": 5}},
                {"policy": policy(dice), "condition": {key: failed, "ttlSeconds": dice.pick([0, 4])}},
            ]});
        }
        _ => {}
    }
}

fn choose_limits(spec: &mut Value, dice: &mut Dice) {
    let is_interactive = spec["submissionMode"] == "InteractiveMode";
    if spec.get("rayClusterSpec").is_some() && !is_interactive {
        spec["backoffLimit"] = dice.pick([0, 0, 1, 2]).into();
    }
    if dice.chance(20) {
        spec["activeDeadlineSeconds"] = dice.number(3..=35).into();
    }
    if dice.chance(12) {
        spec["preRunningDeadlineSeconds"] = dice.number(2..=20).into();
    }
    if dice.chance(25) {
        spec["entrypointNumCpus"] = 1.into();
    }
}

fn choose_submitter(spec: &mut Value, dice: &mut Dice, name: &str) {
    let mode = spec["submissionMode"].text().to_owned();
    if mode != "InteractiveMode" && dice.chance(15) {
        spec["jobId"] = format!("{name}-id").into();
    }
    if mode == "SidecarMode" {
        return;
    }
    if dice.chance(35) {
        spec["submitterConfig"] = json!({"backoffLimit": dice.number(0..=1)});
    }
    if mode == "K8sJobMode" && dice.chance(40) {
        let mut containers = vec![json!({"name": "submit", "image": "ray"})];
        if dice.chance(65) {
            containers[0]["command"] = json!([format!("{:?}", dice.pick(Command::ALL))]);
        }
        if dice.chance(35) {
            containers.push(json!({"name": "mesh", "image": "proxy"}));
        }
        spec["submitterPodTemplate"] =
            json!({"spec": {"restartPolicy": "Never", "terminationGracePeriodSeconds": 4, "containers": containers}});
    }
}

/// Sets up a situation that needs several things to agree.
fn plot(scenario: &mut Scenario, dice: &mut Dice, name: &'static str, job: &mut Value) {
    let while_running = When::DriverStart(dice.number(0..=2000));
    match dice.number(0..=2) {
        0 if can_suspend(job) => {
            scenario
                .fault(while_running, Fault::Death(Role::Head, Death::NodeLost))
                .act(while_running, Act::Requeue(name));
        }
        // The operator deletes a job by a name that has been reused.
        0 | 1 => {
            annotate(job, "retention", "15s");
            let after_the_end = When::DriverEnd(8000);
            scenario.fault(after_the_end, Fault::Cache(Kind::RayJob, CacheFault::Stall(20_000)));
            scenario.act(after_the_end, Act::Patch(Kind::RayJob, name, json!({"metadata": {"finalizers": null}})));
            scenario.act(after_the_end, Act::Recreate(Kind::RayJob, job.clone()));
        }
        // The driver outlives its head.
        _ => {
            let spec = &mut job["spec"];
            (spec["entrypointNumCpus"], spec["rayClusterSpec"]) = (1.into(), manifest::cluster_spec(1));
            spec["rayClusterSpec"]["gcsFaultToleranceOptions"] = json!({"redisAddress": "redis:6379"});
            scenario.fault(while_running, Fault::Death(Role::Head, dice.pick([Death::Evicted, Death::OutOfMemory])));
        }
    }
}

fn can_suspend(job: &Value) -> bool {
    job["spec"]["shutdownAfterJobFinishes"].is_true() && job["spec"].get("rayClusterSpec").is_some()
}

fn edit(scenario: &mut Scenario, dice: &mut Dice, name: &'static str, job: &Value) {
    let target = (Kind::RayJob, name);
    let act = match dice.number(0..=16) {
        0..=2 if can_suspend(job) => Act::Requeue(name),
        // Without a cluster of its own that is shut down, this is an invalid edit.
        0..=4 => return suspend_for_a_while(scenario, dice, target),
        5..=6 => {
            let (field, bad) = dice.pick([("runtimeEnvYAML", "- a"), ("submissionMode", "Bogus")]);
            let patches = [bad.into(), job["spec"][field].clone()].map(|value: Value| json!({"spec": {field: value}}));
            return patch_for_a_while(scenario, dice, target, patches);
        }
        7 => Act::Patch(Kind::RayJob, name, json!({"spec": {"metadata": {"edited": "yes"}}})),
        8..=11 => Act::DeleteChild(dice.pick([
            Kind::RayCluster,
            Kind::RayCluster,
            Kind::Job,
            Kind::Job,
            Kind::Service,
            Kind::Secret,
        ])),
        12 => return take_a_name(scenario, dice, name),
        13 => Act::StopDriver,
        _ => return meddle(scenario, dice, target, job),
    };
    scenario.act(dice.moment(), act);
}

/// Somebody else's batch Job has, for a while, the name that the submitter needs.
fn take_a_name(scenario: &mut Scenario, dice: &mut Dice, name: &'static str) {
    let other = manifest::object(Kind::Job, name, json!({"template": manifest::template()}));
    scenario.act(When::At(0), Act::Create(Kind::Job, other));
    scenario.act(When::At(dice.span()), Act::Delete(Kind::Job, name, Deletion::Background));
}
