//! Workers that drain, and `rayward/protect-workers`.

use rayward_api::JobStatus;
use serde_json::json;

use super::*;
use crate::keys;
use crate::pass::{Answer, EARLY_REPLACEMENT, Facts, Request};
use crate::ray::{Host, JobInfo, RayCall, RayReply, Running, Worker};

const TASK: Option<Running> = Some(Running { tasks: 1, actors: 0 });
const IDLE: Option<Running> = Some(Running { tasks: 0, actors: 0 });

fn with(replicas: i32, fields: Value) -> Value {
    let mut group = group("a", replicas);
    crate::json::merge(&mut group, fields);
    group
}

impl World {
    fn evict(&mut self, name: &str) -> Vec<String> {
        self.terminate(name, 30);
        self.patch(Kind::Pod, name, json!({"metadata": {"deletionGracePeriodSeconds": 30}}));
        pods_with(Verb::Create, &self.settle(Kind::RayCluster, NAME))
    }

    /// Ray lists these workers, and gives a drain's job this status. Returns the jobs that were submitted.
    fn ray_says(&mut self, workers: &[(&String, Option<Running>)], job: Option<JobStatus>) -> Vec<String> {
        let describe = |(pod, running): &(&String, _)| Worker {
            host: Host::Pod(pod.to_string()),
            node: format!("id-{pod}"),
            running: *running,
        };
        let (mut workers, mut submitted): (Vec<Worker>, Vec<String>) = (workers.iter().map(describe).collect(), vec![]);
        workers.sort();
        for _ in 0..4 {
            self.answer(Kind::RayCluster, NAME, |query| {
                let Request::Ray(request) = &query.request else { return None };
                Some(Answer::Ray(Ok(match (&request.call, job) {
                    (RayCall::Workers, _) => RayReply::Workers(workers.clone()),
                    (RayCall::Job { .. }, Some(status)) => RayReply::Job(JobInfo { status, ..JobInfo::default() }),
                    (RayCall::Job { .. }, None) => RayReply::NoJob { session: "s".into() },
                    (RayCall::Submit { body, .. }, _) => {
                        submitted.push(body.to_string());
                        RayReply::Done
                    }
                    _ => return None,
                })))
            });
            self.settle(Kind::RayCluster, NAME);
        }
        submitted.dedup();
        submitted
    }

    fn is_protected(&self, pod: &str) -> bool {
        self.json(Kind::Pod, pod)["metadata"]["labels"][keys::PROTECTED] == "true"
    }

    /// Moves a pod to the node `leaving`, which gets this spec.
    fn cordon(&mut self, pod: &str, spec: Value) {
        self.patch(Kind::Pod, pod, json!({"spec": {"nodeName": "leaving"}}));
        self.put(Kind::Node, json!({"metadata": {"name": "leaving"}, "spec": spec}));
    }
}

fn protected(group: Value) -> (World, Vec<String>) {
    let mut world = ready(&[group]);
    world.annotate("rayward/protect-workers", "true");
    let workers = world.pods(Role::Worker);
    (world, workers)
}

#[test]
fn a_draining_worker_is_replaced_at_once_and_hands_on_its_index() {
    let mut world = ready(&[group("a", 2)]);
    let old = world.pods(Role::Worker).remove(0);
    let created = world.evict(&old);
    assert_eq!(created.len(), 1);
    assert_eq!(world.json(Kind::Pod, &created[0])["metadata"]["labels"][keys::REPLICA_INDEX], "0");
    world.remove(Kind::Pod, &old);
    assert_eq!(world.settle(Kind::RayCluster, NAME), []);
}

#[test]
fn a_replacement_waits_for_the_bounds_for_kueue_for_a_whole_replica_and_for_a_pod_without_the_hook() {
    let podset = json!({"template": {"metadata": {"labels": {"kueue.x-k8s.io/podset": "a"}}}});
    let no_time = json!({"template": {"spec": {"terminationGracePeriodSeconds": 2}}});
    for fields in [json!({"maxReplicas": 1}), podset, json!({"numOfHosts": 2}), no_time] {
        let mut world = ready(&[with(1, fields.clone())]);
        let workers = world.pods(Role::Worker);
        workers.iter().for_each(|worker| world.terminate(worker, 30));
        assert!(workers.iter().all(|worker| world.evict(worker).is_empty()), "{fields}");
    }
    let mut world = ready(&[group("a", 1)]);
    world.patch(Kind::RayCluster, NAME, json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}}));
    assert_eq!(world.evict(&world.pods(Role::Worker)[0]), [""; 0]);
}

#[test]
fn the_status_names_a_slow_drain_and_what_it_waits_for() {
    let mut world = ready(&[group("a", 1)]);
    world.refusals.push((Verb::Create, Kind::Pod, EARLY_REPLACEMENT.into(), "exceeded quota".into()));
    let old = world.pods(Role::Worker).remove(0);
    world.evict(&old);
    let questions = world.plan(Kind::RayCluster, NAME).questions;
    assert!(world.condition("Draining").is_null() && questions.iter().all(|it| it.topic != "workers"));
    world.wait(4);
    world.ray_says(&[(&old, Some(Running { tasks: 2, actors: 1 }))], None);
    let parts = [&old, "2 tasks and 1 actor", "until 2026-01-01T00:00:30Z", "exceeded quota"];
    says(&world.condition("Draining")["message"], &parts);
    assert!(world.condition("ReplicaFailure").is_null() && world.condition("WriteRefused").is_null());
    world.remove(Kind::Pod, &old);
    assert_eq!(pods_with(Verb::Create, &world.settle(Kind::RayCluster, NAME)).len(), 1);
    assert!(world.condition("Draining").is_null());
}

#[test]
fn only_workers_that_may_hold_work_are_protected_and_only_while_that_is_asked_for() {
    let (mut world, workers) = protected(group("a", 3));
    world.ray_says(&[(&workers[0], TASK), (&workers[1], IDLE), (&workers[2], None)], None);
    assert_eq!(workers.iter().map(|it| world.is_protected(it)).collect::<Vec<_>>(), [true, false, true]);
    assert!(world.object(Kind::PodDisruptionBudget, "demo-workers").is_some());

    world.answers.clear();
    world.wait(9000);
    assert_eq!(world.settle(Kind::RayCluster, NAME), [], "neither a restart nor time alone ends it");

    world.annotate("rayward/protect-workers", "false");
    world.settle(Kind::RayCluster, NAME);
    assert!(world.all(Kind::Pod).iter().all(|it| it.pod().unwrap().protection.is_none()));
    assert!(world.all(Kind::PodDisruptionBudget).is_empty());
}

#[test]
fn a_worker_on_a_cordoned_node_is_drained_replaced_and_deleted_once_it_is_idle() {
    let (mut world, workers) = protected(group("a", 2));
    let busy = [(&workers[0], TASK), (&workers[1], TASK)];
    world.cordon(&workers[0], json!({"unschedulable": true}));
    let jobs = world.ray_says(&busy, None);
    assert!(jobs.len() == 1 && jobs[0].contains(&workers[0]) && !jobs[0].contains(&workers[1]), "{jobs:?}");
    assert_eq!(world.pods(Role::Worker).len(), 2);

    // A drain cannot be undone.
    world.remove(Kind::Node, "leaving");
    world.ray_says(&busy, Some(JobStatus::Succeeded));
    assert_eq!(world.pods(Role::Worker).len(), 3);
    says(&world.condition("Draining")["message"], &[&workers[0], "1 task", "protected until 2026-01-01T01:00:00Z"]);

    world.ray_says(&[(&workers[0], IDLE), (&workers[1], IDLE)], None);
    assert!(world.object(Kind::Pod, &workers[0]).is_none() && world.pods(Role::Worker).len() == 2);
}

#[test]
fn protection_ends_at_its_limit_whoever_has_cordoned_the_node_and_even_if_ray_cannot_be_told() {
    let taint = |key| json!({"taints": [{"key": key, "effect": "NoSchedule"}]});
    for spec in
        [json!({"unschedulable": true}), taint("karpenter.sh/disrupted"), taint("ToBeDeletedByClusterAutoscaler")]
    {
        let (mut world, workers) = protected(group("a", 1));
        world.cordon(&workers[0], spec);
        assert!(world.object(Kind::Node, "leaving").unwrap().is_rays());
        world.ray_says(&[(&workers[0], TASK)], Some(JobStatus::Failed));
        says(&world.condition("Degraded")["message"], &["cannot keep new work off", &workers[0]]);
        for (wait, is_protected) in [(3599, true), (1, false)] {
            world.wait(wait);
            world.settle(Kind::RayCluster, NAME);
            assert_eq!((world.is_protected(&workers[0]), world.pods(Role::Worker)), (is_protected, workers.clone()));
        }
        world.cordon(&workers[0], taint("nvidia.com/gpu"));
        assert!(!world.object(Kind::Node, "leaving").unwrap().is_rays(), "other nodes are not cached");
    }
}

#[test]
fn a_worker_that_never_turns_idle_goes_at_the_limit_and_a_pause_does_not_prolong_its_protection() {
    for is_paused in [false, true] {
        let (mut world, workers) = protected(group("a", 1));
        world.cordon(&workers[0], json!({"unschedulable": true}));
        world.ray_says(&[(&workers[0], TASK)], Some(JobStatus::Succeeded));
        world.annotate("rayward/paused", &is_paused.to_string());
        world.wait(3599);
        world.settle(Kind::RayCluster, NAME);
        assert!(world.is_protected(&workers[0]));
        world.wait(1);
        world.settle(Kind::RayCluster, NAME);
        assert_eq!(world.object(Kind::Pod, &workers[0]).is_some(), is_paused);
        assert!(!is_paused || !world.is_protected(&workers[0]));
    }
}

#[test]
fn without_the_nodes_the_limit_counts_from_the_start_of_the_work() {
    let (mut world, workers) = protected(group("a", 1));
    world.unavailable.push(Kind::Node);
    world.ray_says(&[(&workers[0], TASK)], None);
    says(&world.condition("Degraded")["message"], &["sees no cordon"]);
    assert!(world.is_protected(&workers[0]));
    world.wait(3600);
    world.ray_says(&[(&workers[0], TASK)], None);
    assert!(!world.is_protected(&workers[0]));
}

#[test]
fn a_worker_that_tolerates_a_cordon_is_not_drained() {
    let (mut world, workers) =
        protected(with(1, json!({"template": {"spec": {"tolerations": [{"operator": "Exists"}]}}})));
    world.cordon(&workers[0], json!({"unschedulable": true}));
    assert_eq!(world.ray_says(&[(&workers[0], IDLE)], None), [""; 0]);
    assert_eq!(world.pods(Role::Worker), workers);
}

#[test]
fn the_hosts_of_a_replica_are_protected_and_drained_together() {
    let (mut world, hosts) = protected(with(1, json!({"numOfHosts": 2})));
    world.cordon(&hosts[0], json!({"unschedulable": true}));
    let one_busy = [(&hosts[0], IDLE), (&hosts[1], TASK)];
    let jobs = world.ray_says(&one_busy, None);
    assert!(hosts.iter().all(|host| jobs[0].contains(host)));
    world.ray_says(&one_busy, Some(JobStatus::Succeeded));
    assert!(hosts.iter().all(|host| world.is_protected(host)));
    world.ray_says(&[(&hosts[0], IDLE), (&hosts[1], IDLE)], None);
    assert!(hosts.iter().all(|host| world.object(Kind::Pod, host).is_none()));
}
