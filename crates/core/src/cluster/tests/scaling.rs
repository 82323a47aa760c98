use serde_json::json;

use super::*;
use crate::pass::Answer;
use crate::ray::RayReply;

fn with(mut group: Value, fields: Value) -> Value {
    group.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    group
}

#[test]
fn the_size_is_clamped_and_multiplied_by_hosts() {
    for (fields, pods) in [
        (json!({"replicas": 3}), 3),
        (json!({"replicas": 0, "minReplicas": 2}), 2),
        (json!({"replicas": 9, "maxReplicas": 4}), 4),
        (json!({"replicas": 2, "numOfHosts": 3}), 6),
        (json!({"replicas": 2, "numOfHosts": 0}), 0),
        (json!({"replicas": 2, "suspend": true}), 0),
        (json!({"replicas": 100}), 100),
    ] {
        let world = pending(&[with(group("a", 0), fields.clone())]);
        assert_eq!(world.pods(Role::Worker).len(), pods, "{fields}");
        assert_eq!(world.status()["desiredWorkerReplicas"].as_u64().unwrap_or(0), pods as u64, "{fields}");
    }
}

#[test]
fn shrinking_takes_pending_then_idle_then_the_newest() {
    let mut world = ready(&[group("a", 3)]);
    world.edit(json!({"workerGroupSpecs": [group("a", 4)]}));
    let workers = world.pods(Role::Worker);
    let first = world.edit(json!({"workerGroupSpecs": [group("a", 1)]}));
    assert_eq!(pods_with(Verb::Delete, &first), [workers[3].clone()], "running workers wait for Ray's answer");

    let idle = crate::ray::Host::Pod(workers[0].clone());
    world.answer(Kind::RayCluster, NAME, |_| Some(Answer::Ray(Ok(RayReply::IdleNodes(vec![idle.clone()])))));
    let rest = world.settle(Kind::RayCluster, NAME);
    assert_eq!(pods_with(Verb::Delete, &rest), [workers[0].clone(), workers[2].clone()]);
}

#[test]
fn under_the_autoscaler_only_listed_workers_go() {
    let mut world = ready(&[group("a", 3)]);
    let workers = world.pods(Role::Worker);
    let listed = with(group("a", 1), json!({"scaleStrategy": {"workersToDelete": [workers[0]]}}));
    let actions = world.edit(json!({"enableInTreeAutoscaling": true, "workerGroupSpecs": [listed]}));
    assert_eq!(pods_with(Verb::Delete, &actions), [workers[0].clone()]);
    assert!(world.plan(Kind::RayCluster, NAME).warnings.is_empty(), "a stale name is normal");
}

#[test]
fn workers_to_delete_spares_what_is_not_a_worker_of_this_cluster() {
    let mut world = ready(&[group("a", 1)]);
    let names = json!([world.pods(Role::Head)[0], "database-0"]);
    let actions = world
        .edit(json!({"workerGroupSpecs": [with(group("a", 1), json!({"scaleStrategy": {"workersToDelete": names}}))]}));
    assert_eq!(actions, []);
    assert!(world.plan(Kind::RayCluster, NAME).warnings[0].note.contains("database-0"));
}

#[test]
fn a_removed_group_takes_only_its_own_pods() {
    let mut world = ready(&[group("a", 1), group("headgroup", 2)]);
    let outdated = world.pods(Role::Worker)[1..].to_vec();
    let mut deleted = pods_with(Verb::Delete, &world.edit(json!({"workerGroupSpecs": [group("a", 1)]})));
    deleted.sort_by_key(|name| outdated.iter().position(|it| it == name));
    assert_eq!(deleted, outdated);
}

#[test]
fn a_terminating_worker_is_replaced_once_its_grace_period_is_over() {
    let mut world = ready(&[group("a", 1)]);
    let worker = world.pods(Role::Worker).remove(0);
    world.terminate(&worker, 30);
    assert_eq!(world.settle(Kind::RayCluster, NAME), []);
    world.wait(35);
    let created = pods_with(Verb::Create, &world.settle(Kind::RayCluster, NAME));
    assert!(created.len() == 1 && created[0] != worker, "{created:?}");
}

#[test]
fn a_replica_that_loses_a_host_is_replaced_whole() {
    let mut world = ready(&[with(group("a", 2), json!({"numOfHosts": 2}))]);
    let before = world.pods(Role::Worker);
    world.remove(Kind::Pod, &before[1]);
    let actions = world.settle(Kind::RayCluster, NAME);
    assert_eq!(pods_with(Verb::Delete, &actions), [before[0].clone()]);
    assert_eq!(pods_with(Verb::Create, &actions).len(), 2);
    assert_eq!(world.pods(Role::Worker)[2..], before[2..]);
}

#[test]
fn a_replica_whose_host_was_never_made_is_completed() {
    let mut world = pending(&[with(group("a", 1), json!({"numOfHosts": 2}))]);
    let before = world.pods(Role::Worker);
    world.remove(Kind::Pod, &before[1]);
    world.departed.clear();
    let actions = world.settle(Kind::RayCluster, NAME);
    assert_eq!((pods_with(Verb::Delete, &actions).len(), pods_with(Verb::Create, &actions).len()), (0, 1));
    let replica = |name: &String| world.json(Kind::Pod, name)["metadata"]["labels"][crate::keys::REPLICA_NAME].clone();
    assert_eq!(replica(&world.pods(Role::Worker)[1]), replica(&before[0]));
}

#[test]
fn a_refused_head_is_reported_in_the_servers_words_and_no_worker_takes_its_quota() {
    let mut world = World::default();
    world.refusals.push((Verb::Create, Kind::Pod, "the head pod".into(), "forbidden: exceeded quota".into()));
    world.put(Kind::RayCluster, json!({"metadata": {"name": NAME}, "spec": spec(&[group("a", 2)])}));
    world.settle(Kind::RayCluster, NAME);
    assert_eq!(world.all(Kind::Pod).len(), 0);
    assert_eq!(world.condition("ReplicaFailure")["reason"], "FailedCreateHeadPod");
    says(&world.condition("Ready")["message"], &["forbidden: exceeded quota"]);
    world.refusals.clear();
    world.settle(Kind::RayCluster, NAME);
    assert!(world.condition("ReplicaFailure").is_null());
}

#[test]
fn a_pass_builds_few_pods_from_large_or_many_templates() {
    let mut large = group("large", 100);
    large["template"]["spec"]["containers"][0]["args"] = json!(["a".repeat(900_000)]);
    let many: Vec<_> = (0..500).map(|index| group(&format!("g{index}"), 100)).collect();
    for (groups, expected) in [(vec![group("usual", 100)], 64), (vec![large], 4), (many, 500)] {
        let mut world = super::pending(&[]);
        world.patch(Kind::RayCluster, NAME, json!({"spec": {"workerGroupSpecs": groups}}));
        assert_eq!(pods_with(Verb::Create, &world.plan(Kind::RayCluster, NAME).actions).len(), expected);
    }
}
