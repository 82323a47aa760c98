use serde_json::json;

use super::*;

fn upgraded(replicas: i32, image: &str) -> Value {
    let mut group = group("a", replicas);
    group["template"] = template(image);
    json!({"workerGroupSpecs": [group]})
}

fn rolling(replicas: i32) -> World {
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

#[test]
fn a_pod_from_kuberay_counts_as_current_until_the_next_edit() {
    let mut world = rolling(1);
    let foreign = json!({crate::keys::TEMPLATE_HASH: null, crate::keys::KUBERAY_VERSION: "v1.7.0", crate::keys::RECREATE_HASH: "GO"});
    for pod in [world.pods(Role::Head), world.pods(Role::Worker)].concat() {
        world.patch(Kind::Pod, &pod, json!({"metadata": {"annotations": foreign}}));
    }
    assert_eq!(pods_with(Verb::Delete, &world.edit(json!({"upgradeStrategy": {"type": "Recreate"}}))), [""; 0]);
    assert_eq!(pods_with(Verb::Delete, &world.edit(upgraded(1, "ray:2"))).len(), 2);
}
