//! The flood of clusters, with the operator in the pod that the chart's default values give it.

use anyhow::{Context, Result, ensure};
use rayward_testkit::{CHART, Kind, Ray, json, operator_image};

use super::{clusters, is_ready};
use crate::results::Figure;
use crate::trial::{Node, Trial, now};

pub fn run(trial: &mut Trial) -> Result<()> {
    let (namespaces, (repository, tag)) = ([trial.namespace("many")?], operator_image());
    // The trial has installed the CRDs.
    let values =
        json!({"image": {"repository": repository, "tag": tag, "pullPolicy": "Never"}, "crds": {"enabled": false}});
    let helm =
        rayward_testkit::run("helm", &["install", "rayward", CHART, "--values=-", "--wait"], &values.to_string());
    ensure!(helm.succeeded, "{}", helm.stderr);
    let _node = Node::start(trial, &Ray::default())?;
    let ready = trial.sightings(Kind::RAY_CLUSTER, &namespaces[0], is_ready)?;
    // The real scheduler must leave the pods to the stand-in.
    let manifest = |name: &str| {
        clusters::manifest(name).in_head("/schedulerName", "none").in_group("/template/spec/schedulerName", "none")
    };
    trial.apply([(&*namespaces[0], manifest("first"))])?;
    ready.of(trial, "first").context("the operator does not work")?;
    let began = now();
    let count = trial.apply_many(&namespaces, trial.sizes.clusters, manifest)?.len();
    let ended = ready.of_all(trial, "ready clusters", count + 1)?;
    trial.outcome.note(Figure::InstalledTime, ended - began);
    Ok(())
}
