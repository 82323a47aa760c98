//! The corners of a take-over that KubeRay reaches only with other settings, or by accident.

use super::updates::{disown, head_service, rolling, upgraded};
use super::*;
use crate::keys;

fn hosts(replicas: i32, hosts: i32) -> Value {
    let mut group = group("a", replicas);
    group["numOfHosts"] = hosts.into();
    group
}

/// Two replicas of two hosts, made with indexing off.
fn loose() -> World {
    let mut world = ready(&[hosts(2, 2)]);
    disown(&mut world);
    let labels = json!({keys::REPLICA_NAME: null, keys::REPLICA_INDEX: null, keys::HOST_INDEX: null});
    for pod in world.pods(Role::Worker) {
        world.patch(Kind::Pod, &pod, json!({"metadata": {"labels": labels}}));
    }
    world
}

fn deleted_and_created(actions: &[Action]) -> (Vec<String>, usize) {
    (pods_with(Verb::Delete, actions), pods_with(Verb::Create, actions).len())
}

#[test]
fn an_unlabelled_host_is_replaced_alone() {
    for at in 0..4 {
        let mut world = loose();
        let dead = world.pods(Role::Worker).remove(at);
        world.end_pod(&dead, "Evicted");
        let mut actions = world.settle(Kind::RayCluster, NAME);
        world.wait(60);
        actions.extend(world.settle(Kind::RayCluster, NAME));
        assert_eq!(deleted_and_created(&actions), (vec![dead], 1));
    }
}

#[test]
fn the_autoscaler_removes_exactly_the_unlabelled_hosts_that_it_names() {
    let mut world = loose();
    let named: Vec<String> = world.pods(Role::Worker).into_iter().step_by(2).collect();
    let mut group = hosts(1, 2);
    group["scaleStrategy"] = json!({"workersToDelete": named});
    let actions = world.edit(json!({"workerGroupSpecs": [group]}));
    assert_eq!(deleted_and_created(&actions), (named, 0));
}

#[test]
fn replicas_with_too_many_hosts_wait() {
    let mut world = ready(&[hosts(1, 3)]);
    disown(&mut world);
    assert_eq!(deleted_and_created(&world.edit(json!({"workerGroupSpecs": [hosts(1, 2)]}))), (vec![], 0));
    says(&world.condition("Degraded")["message"], &["numOfHosts", "rayward/adopt"]);
    world.annotate("rayward/adopt", "Now");
    assert_eq!(pods_with(Verb::Delete, &world.settle(Kind::RayCluster, NAME)).len(), 3);
}

#[test]
fn a_second_head_waits() {
    let mut world = ready(&[]);
    disown(&mut world);
    let mut twin = world.json(Kind::Pod, &world.pods(Role::Head)[0]).clone();
    (twin["metadata"]["name"], twin["metadata"]["uid"]) = (json!("twin"), json!("twin"));
    world.put(Kind::Pod, twin);
    assert_eq!(pods_with(Verb::Delete, &world.settle(Kind::RayCluster, NAME)), [""; 0]);
    says(&world.condition("Degraded")["message"], &["second head", "twin"]);
    world.annotate("rayward/adopt", "Now");
    assert_eq!(pods_with(Verb::Delete, &world.settle(Kind::RayCluster, NAME)), ["twin"]);
}

#[test]
fn a_roll_to_an_earlier_edit_waits() {
    let mut world = rolling(1);
    disown(&mut world);
    assert_eq!(pods_with(Verb::Delete, &world.edit(upgraded(1, "ray:2"))), [""; 0]);
    says(&world.condition("Degraded")["message"], &["group a", "image"]);
    world.annotate("rayward/adopt", "Now");
    assert_eq!(pods_with(Verb::Delete, &world.settle(Kind::RayCluster, NAME)).len(), 1);
    assert_eq!(*world.condition("Degraded"), Value::Null);
}

#[test]
fn the_head_service_waits_for_an_edit_of_its_own_part() {
    let mut world = ready(&[group("a", 1)]);
    disown(&mut world);
    world.edit(json!({"headServiceAnnotations": {"team": "ignored"}}));
    assert_eq!(world.edit(upgraded(1, "ray:2")), []);
    says(&world.condition("Degraded")["message"], &["Service demo-head-svc"]);
    world.edit(json!({"headServiceAnnotations": {"team": "wanted"}}));
    assert_eq!(head_service(&world)["metadata"]["annotations"]["team"], "wanted");
}

#[test]
fn the_order_of_a_services_ports_is_no_difference() {
    let mut world = ready(&[]);
    disown(&mut world);
    let mut ports = head_service(&world)["spec"]["ports"].as_array().unwrap().clone();
    ports.reverse();
    world.patch(Kind::Service, "demo-head-svc", json!({"spec": {"ports": ports}}));
    world.settle(Kind::RayCluster, NAME);
    assert_eq!(*world.condition("Degraded"), Value::Null);
    assert_eq!(head_service(&world)["spec"]["ports"], json!(ports));
}

#[test]
fn a_record_that_the_first_release_kept_in_an_annotation_still_holds() {
    let mut world = rolling(1);
    disown(&mut world);
    world.settle(Kind::RayCluster, NAME);
    let record = world.record(Kind::RayCluster, NAME).unwrap();
    world.set_record(Kind::RayCluster, NAME, None);
    world.annotate(keys::RECORD, &record.to_string());
    assert_eq!(pods_with(Verb::Delete, &world.edit(upgraded(1, "ray:2"))).len(), 1);
    assert_eq!(world.record(Kind::RayCluster, NAME), Some(record));
}
