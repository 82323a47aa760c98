use serde_json::json;

use super::*;
use crate::keys;

pub fn upgraded(replicas: i32, image: &str) -> Value {
    let mut group = group("a", replicas);
    group["template"] = template(image);
    json!({"workerGroupSpecs": [group]})
}

pub fn rolling(replicas: i32) -> World {
    let mut world = ready(&[group("a", replicas)]);
    world.annotate("rayward/update-strategy", "RollingUpdate");
    world
}

#[test]
fn an_edited_template_is_reported_and_restarts_nothing() {
    let mut world = ready(&[group("a", 2)]);
    assert_eq!(world.edit(upgraded(2, "ray:2")), []);
    assert_eq!(world.status()["workerGroups"][0]["outdated"], 2);
    assert_eq!(world.status()["workerGroups"][0]["outdatedFields"], json!(["image"]));
}

#[test]
fn a_roll_stays_within_its_budget_and_spares_the_head() {
    let mut world = rolling(5);
    world.annotate("rayward/max-unavailable", "2");
    let head = world.pods(Role::Head);
    let mut steps = vec![pods_with(Verb::Delete, &world.edit(upgraded(5, "ray:2"))).len()];
    for _ in 0..3 {
        world.start_pods();
        steps.push(pods_with(Verb::Delete, &world.settle(Kind::RayCluster, NAME)).len());
    }
    assert_eq!(steps, [2, 2, 1, 0]);
    assert_eq!(world.pods(Role::Head), head);
}

#[test]
fn a_roll_stops_at_a_pod_that_will_not_start_and_a_revert_replaces_only_that() {
    let mut world = rolling(3);
    let broken = pods_with(Verb::Create, &world.edit(upgraded(3, "typo")));
    world.wait(3600);
    assert_eq!(world.settle(Kind::RayCluster, NAME), []);
    assert_eq!(pods_with(Verb::Delete, &world.edit(upgraded(3, "ray:1"))), broken);
}

#[test]
fn a_roll_is_refused_under_autoscaler_v1() {
    let mut world = rolling(2);
    world.edit(json!({"enableInTreeAutoscaling": true, "autoscalerOptions": {"version": "v1"}}));
    assert_eq!(pods_with(Verb::Delete, &world.edit(upgraded(2, "ray:2"))), [""; 0]);
    assert_eq!(world.condition("Degraded")["reason"], "RollingUpdateRefused");
}

#[test]
fn recreate_replaces_every_pod_for_a_template_but_none_for_a_size() {
    let mut world = ready(&[group("a", 1)]);
    assert_eq!(world.edit(json!({"upgradeStrategy": {"type": "Recreate"}})), []);
    assert_eq!(pods_with(Verb::Delete, &world.edit(upgraded(2, "ray:1"))), [""; 0]);
    let head = world.pods(Role::Head).remove(0);
    let deleted = pods_with(Verb::Delete, &world.edit(upgraded(2, "ray:2")));
    assert_eq!((deleted.len(), deleted.last()), (3, Some(&head)));
}

/// Strips what only Rayward writes.
pub fn disown(world: &mut World) {
    let foreign = json!({keys::TEMPLATE_HASH: null, keys::KUBERAY_VERSION: "v1.7.0", keys::RECREATE_HASH: "GO"});
    for pod in [world.pods(Role::Head), world.pods(Role::Worker)].concat() {
        world.patch(Kind::Pod, &pod, json!({"metadata": {"annotations": foreign}}));
    }
    world.patch(Kind::Service, "demo-head-svc", json!({"metadata": {"annotations": null}}));
}

pub fn head_service(world: &World) -> &Value {
    world.json(Kind::Service, "demo-head-svc")
}

#[test]
fn a_pod_from_kuberay_counts_as_current_until_the_next_edit() {
    for (strategy, replaced) in [(json!({"type": "Recreate"}), 2), (Value::Null, 1)] {
        let mut world = rolling(1);
        disown(&mut world);
        assert_eq!(pods_with(Verb::Delete, &world.settle(Kind::RayCluster, NAME)), [""; 0]);
        let mut edit = upgraded(1, "ray:2");
        edit["upgradeStrategy"] = strategy;
        assert_eq!(pods_with(Verb::Delete, &world.edit(edit)).len(), replaced);
    }
}

#[test]
fn what_kuberay_left_undone_waits_for_consent_and_scaling_does_not() {
    let mut world = ready(&[group("a", 1), group("removed", 1)]);
    disown(&mut world);
    let ignored = json!({"workerGroupSpecs": [group("a", 1)], "headGroupSpec": {"serviceType": "NodePort"}});
    assert!(world.edit(ignored).iter().all(|action| action.kind == Kind::RayCluster));
    assert_eq!(world.condition("Degraded")["reason"], "LeftByKubeRay");
    let scaled = world.edit(json!({"workerGroupSpecs": [group("a", 2)]}));
    assert_eq!((scaled.len(), pods_with(Verb::Create, &scaled).len()), (1, 1));
    world.annotate("rayward/adopt", "Now");
    assert_eq!(pods_with(Verb::Delete, &world.settle(Kind::RayCluster, NAME)).len(), 1);
    assert_eq!(head_service(&world)["spec"]["type"], "NodePort");
}

#[test]
fn the_head_service_selects_the_running_head_whatever_the_template_says() {
    let mut world = ready(&[]);
    let name = |world: &World| head_service(world)["spec"]["selector"][keys::APP_NAME].clone();
    world.edit(json!({"headGroupSpec": {"template": {"metadata": {"labels": {keys::APP_NAME: "chart"}}}}}));
    assert_eq!(name(&world), "kuberay");
    world.remove(Kind::Pod, &world.pods(Role::Head)[0]);
    world.settle(Kind::RayCluster, NAME);
    assert_eq!(name(&world), "chart");
}

#[test]
fn a_removed_annotation_leaves_the_service_and_other_peoples_stay() {
    let mut world = ready(&[]);
    world.edit(json!({"headServiceAnnotations": {"ours": "1"}}));
    world.patch(Kind::Service, "demo-head-svc", json!({"metadata": {"annotations": {"theirs": "1"}}}));
    world.edit(json!({"headServiceAnnotations": null}));
    let annotations = &head_service(&world)["metadata"]["annotations"];
    assert_eq!((annotations.get("ours"), &annotations["theirs"]), (None, &json!("1")));
}

#[test]
fn a_refused_update_of_the_head_service_holds_up_no_worker() {
    let mut world = ready(&[group("a", 1)]);
    world.refusals.push((Verb::Update, Kind::Service, "demo-head-svc".into(), "denied".into()));
    let actions = world.edit(json!({"headServiceAnnotations": {"a": "1"}, "workerGroupSpecs": [group("a", 2)]}));
    assert_eq!(pods_with(Verb::Create, &actions).len(), 1);
}

#[test]
fn a_fixed_template_ends_the_back_off() {
    let mut world = ready(&[group("a", 1)]);
    for _ in 0..2 {
        world.end_pod(&world.pods(Role::Worker)[0], "Error");
        world.settle(Kind::RayCluster, NAME);
    }
    assert_eq!(world.pods(Role::Worker).len(), 0);
    assert_eq!(pods_with(Verb::Create, &world.edit(upgraded(1, "ray:2"))).len(), 1);
}

#[test]
fn an_invalid_edit_does_not_make_a_short_cluster_ready() {
    let mut world = pending(&[]);
    world.refusals.push((Verb::Create, Kind::Pod, "a worker pod of group a".into(), "quota".into()));
    world.start_pods();
    world.edit(json!({"workerGroupSpecs": [group("a", 1)]}));
    world.edit(json!({"workerGroupSpecs": [group("a", 1), group("a", 1)]}));
    assert!(world.status()["state"].is_null() && !world.condition("ReplicaFailure").is_null(), "{}", world.status());
}

#[test]
fn the_service_follows_a_moved_port_only_when_the_head_does() {
    let mut world = ready(&[]);
    let dashboard = |world: &World| world.status()["endpoints"]["dashboard"].clone();
    world.edit(json!({"headGroupSpec": {"rayStartParams": {"dashboard-port": "8300"}}}));
    assert_eq!(dashboard(&world), "8265");
    world.remove(Kind::Pod, &world.pods(Role::Head)[0]);
    world.settle(Kind::RayCluster, NAME);
    assert_eq!(dashboard(&world), "8300");
}

#[test]
fn what_an_old_ray_lacks_is_reported() {
    let moved = json!({"rayStartParams": {"port": "6380"}});
    for (mut edit, first) in [
        (json!({"enableInTreeAutoscaling": true, "headGroupSpec": moved}), "2.60.0"),
        (json!({"enableInTreeAutoscaling": true, "autoscalerOptions": {"version": "v2"}}), "2.10.0"),
        (json!({"gcsFaultToleranceOptions": {"backend": "rocksdb"}}), "2.57.0"),
    ] {
        let mut world = ready(&[]);
        world.config.gates.gcs_fault_tolerance_embedded_storage = true;
        edit["rayVersion"] = "2.9.3".into();
        world.edit(edit);
        says(&world.condition("Degraded")["message"], &[first, "2.9.3"]);
        world.edit(json!({"rayVersion": first}));
        assert_eq!(world.condition("Degraded"), &Value::Null);
    }
}
