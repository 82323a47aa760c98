//! A RayService: its clusters and their applications.

use rayward_api::{RayServiceStatus, ServeClusterStatus};
use rayward_core::{Cause, Kind};

use super::cluster;
use super::summary::{Health, Node, Scene, Summary};
use crate::snapshot::Item;
use crate::words;

pub fn describe(scene: Scene, service: &Item, summary: &mut Summary) {
    let status: RayServiceStatus = service.status();
    let conditions = &status.conditions;
    let message = |kind| conditions.get(kind).map(|it| it.message.clone()).unwrap_or_default();
    let is_serving = conditions.is_true("Ready") || status.service_status == "Running";
    let endpoints = words::count(status.num_serve_endpoints.unwrap_or(0).max(0), "endpoint");
    let change =
        [("Suspending", "Suspending"), ("RollbackInProgress", "Rolling back"), ("UpgradeInProgress", "Upgrading")];
    match change.into_iter().find(|(kind, _)| conditions.is_true(kind)) {
        _ if conditions.is_true("Suspended") => summary.set(Health::Idle, "Suspended", ""),
        Some((kind, state)) => summary.set(Health::Working, state, message(kind)),
        None if is_serving => summary.set(Health::Healthy, "Serving", endpoints),
        None => summary.set(Health::Working, "Starting", message("Ready")),
    }
    let health = if is_serving { Health::Warning } else { Health::Blocked };
    let sides = [("active", &status.active_service_status), ("pending", &status.pending_service_status)];
    for cluster in scene.snapshot.children(service, Kind::RayCluster) {
        let is_its = |side: &&ServeClusterStatus| side.ray_cluster_name == cluster.name();
        let side = sides.iter().find_map(|(role, side)| Some((*role, side.as_ref().filter(is_its)?)));
        let mut node = cluster::tree(scene, cluster);
        // Without a Gateway, the active one has all of it until the switch.
        let all_or_none = |role| (summary.state == "Upgrading").then_some(if role == "active" { 100 } else { 0 });
        let traffic = side
            .and_then(|(role, side)| side.traffic_routed_percent.or(all_or_none(role)))
            .map(|it| format!(", {it}% of traffic"));
        node.detail = format!("{}{}; {}", side.map_or("retired", |it| it.0), traffic.unwrap_or_default(), node.detail);
        if let Some((role, side)) = side {
            if role == "active" || summary.workers.is_none() {
                summary.workers = Some(cluster::workers(scene, cluster));
            }
            cluster::obstacle(scene, cluster).into_iter().for_each(|cause| summary.add(scene.finding(health, cause)));
            node.children.extend(applications(scene, side, health, summary));
            cluster::add_draining(scene, cluster, summary);
            cluster::add_recent_death(scene, cluster, summary);
        }
        summary.children.push(node);
    }
    if summary.findings.is_empty() {
        scene.flags(service, conditions, &["Blocked", "Degraded"], health, summary);
    }
    scene.flags(service, conditions, &["SpecInvalid", "ServeConfigInvalid"], health, summary);
    let warnings = ["UpgradeAbandoned", "Outdated", "OptionsInvalid", "Paused", "WriteRefused"];
    scene.flags(service, conditions, &warnings, Health::Warning, summary);
    let is_final = |reason: &str| matches!(reason, "InitializingTimeout" | "ValidationFailed" | "ZeroServeEndpoints");
    if let Some(ready) = conditions.get("Ready").filter(|it| is_final(&it.reason) && summary.findings.is_empty())
        && summary.health != Health::Idle
    {
        summary.add(scene.finding(health, scene.with_pod(service, ready.into())));
    }
    if summary.state == "Starting" && summary.findings.iter().any(|it| it.health == Health::Blocked) {
        // The finding says the same, uncut.
        summary.detail.clear();
    }
}

fn applications(scene: Scene, side: &ServeClusterStatus, severity: Health, summary: &mut Summary) -> Vec<Node> {
    let mut nodes = Vec::new();
    for (name, application) in &side.application_statuses {
        let health = match application.status.as_str() {
            "RUNNING" => Health::Healthy,
            "DEPLOY_FAILED" | "UNHEALTHY" => Health::Failed,
            _ => Health::Working,
        };
        let deployments = &application.serve_deployment_statuses;
        if health == Health::Failed {
            let cause = deployments.values().find(|it| it.status != "HEALTHY" && !it.message.is_empty());
            let words = cause.map_or(&application.message, |it| &it.message);
            // A traceback names its cause last.
            let message = format!("application {name}: {}", words.trim_end().lines().last().unwrap_or_default());
            summary.add(scene.finding(severity, Cause::classify(&application.status, message)));
        }
        let (state, detail) = (application.status.clone(), words::count(deployments.len(), "deployment"));
        nodes.push(Node { role: "app".into(), name: name.clone(), state, health, detail, children: Vec::new() });
    }
    nodes
}
