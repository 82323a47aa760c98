use serde_json::{Value, json};

use super::*;
use crate::{Engine, Output, Settings, WatchEvent, WatchKey};

const PODS: WatchKey = WatchKey { kind: Kind::Pod, namespace: None };

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// A standby that has listed these pods, and nothing else.
fn standby(pods: Vec<Object>) -> Engine {
    let mut engine = Engine::new(Settings::for_test(Box::new(rayward_core::plan)));
    engine.keep_metrics();
    while let Some(Output::Watch(watch)) = engine.poll(at(0)) {
        assert!(engine.handle_list(&watch, if watch == PODS { pods.clone() } else { Vec::new() }, 1, at(0)));
    }
    engine
}

fn lead(engine: &mut Engine, second: i64) {
    engine.lead();
    engine.poll(at(second));
}

/// With two GPUs.
fn pod(uid: &str, version: u64, status: Value) -> Object {
    let labels = json!({"ray.io/cluster": "demo", "ray.io/node-type": "worker"});
    let metadata = json!({"name": "worker", "namespace": "ml", "uid": uid, "resourceVersion": version.to_string(), "labels": labels});
    let container = json!({"name": "ray", "resources": {"limits": {"nvidia.com/gpu": "2", "cpu": "8"}}});
    let json = json!({"metadata": metadata, "spec": {"containers": [container]}, "status": status});
    Object::decode(Kind::Pod, &json.to_string()).unwrap()
}

fn ready() -> Value {
    json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
}

fn usage(engine: &Engine) -> Option<&Usage> {
    engine.metrics()?.usage().map(|(_, usage)| usage).next()
}

fn gpu_seconds(engine: &Engine, second: i64) -> [f64; 2] {
    let usage = usage(engine).unwrap();
    [&usage.waiting, &usage.running].map(|time| time.seconds(at(second)))
}

fn failures(engine: &Engine) -> Vec<(&'static str, u64)> {
    usage(engine).unwrap().pod_failures.clone().into_iter().filter(|(_, count)| *count > 0).collect()
}

#[test]
fn gpus_are_counted_from_the_start_of_leadership_until_their_pod_ends() {
    let mut engine = standby(vec![pod("a", 1, json!({}))]);
    assert!(usage(&engine).is_none());

    lead(&mut engine, 100);
    engine.handle_event(&PODS, WatchEvent::Changed(pod("a", 2, ready())), at(110));
    assert_eq!(gpu_seconds(&engine, 115), [20.0, 10.0]);

    let evicted = json!({"phase": "Failed", "reason": "Evicted"});
    engine.handle_event(&PODS, WatchEvent::Changed(pod("a", 3, evicted.clone())), at(130));
    engine.handle_event(&PODS, WatchEvent::Deleted(pod("a", 4, evicted)), at(140));
    assert_eq!(gpu_seconds(&engine, 500), [20.0, 40.0]);
    assert_eq!(failures(&engine), [("Evicted", 1)]);
}

#[test]
fn a_namesake_found_by_a_new_list_is_counted_once() {
    let mut engine = standby(vec![pod("a", 1, ready())]);
    lead(&mut engine, 0);
    assert!(engine.handle_list(&PODS, vec![pod("b", 5, ready())], 5, at(10)));
    assert_eq!(gpu_seconds(&engine, 20), [0.0, 40.0]);
}

#[test]
fn each_restart_counts_but_none_from_before_and_strange_reasons_share_a_label() {
    let restarted = |count: u64, reason: &str| {
        let last = json!({"terminated": {"reason": reason, "exitCode": 137}});
        let container = json!({"name": "ray", "restartCount": count, "lastState": last});
        pod("a", count, json!({"phase": "Running", "containerStatuses": [container]}))
    };
    let mut engine = standby(vec![restarted(1, "Error")]);
    engine.handle_event(&PODS, WatchEvent::Changed(restarted(2, "Error")), at(1));
    lead(&mut engine, 2);
    for (count, reason) in [(3, "OOMKilled"), (3, "OOMKilled"), (4, "Unheard")] {
        engine.handle_event(&PODS, WatchEvent::Changed(restarted(count, reason)), at(3));
    }
    assert_eq!(failures(&engine), [("OOMKilled", 1), ("Other", 1)]);
}

#[test]
fn an_emptied_namespace_is_forgotten_after_a_while() {
    let mut engine = standby(vec![pod("a", 1, ready())]);
    lead(&mut engine, 0);
    engine.poll(at(5000));
    engine.handle_event(&PODS, WatchEvent::Deleted(pod("a", 2, ready())), at(5000));
    engine.poll(at(5600));
    assert_eq!(gpu_seconds(&engine, 5600), [0.0, 10000.0]);
    engine.poll(at(6000));
    assert!(usage(&engine).is_none());
}

#[test]
fn a_milestone_counts_once_and_only_with_the_write_that_stores_it() {
    let (mut metrics, key) = (Metrics::new([Kind::RayJob].into_iter()), Key::new(Kind::RayJob, "ml", "demo"));
    let plan = || Plan { milestones: vec![Milestone::Ended { outcome: "Failed" }], ..Plan::default() };
    let ended = |metrics: &Metrics| metrics.usage().map(|(_, usage)| usage.jobs_ended["Failed"]).sum::<u64>();

    metrics.planned(&key, &mut plan(), at(0));
    metrics.stored(&key, false, at(0));
    metrics.write_failed(&key);
    metrics.finished(&key, at(1));
    assert_eq!(ended(&metrics), 0);

    metrics.planned(&key, &mut plan(), at(1));
    metrics.stored(&key, true, at(2));
    metrics.finished(&key, at(2));
    let work = &metrics.work[&Kind::RayJob];
    assert_eq!((ended(&metrics), work.failed, work.finished, work.pass_time.sum()), (1, 1, 1, 2.0));
}

#[test]
fn idle_gpus_count_only_while_ray_tells_of_them_and_go_with_their_cluster() {
    let (mut metrics, key) = (Metrics::default(), Key::new(Kind::RayCluster, "ml", "demo"));
    for (second, idle_gpus) in [(0, None), (10, Some(2.0)), (20, Some(0.5)), (40, None)] {
        metrics.planned(&key, &mut Plan { idle_gpus, ..Plan::default() }, at(second));
    }
    assert_eq!(
        metrics.idle().map(|(_, name, time)| (name, time.seconds(at(99)))).collect::<Vec<_>>(),
        [("demo", 30.0)]
    );
    metrics.forget(&key);
    assert_eq!(metrics.idle().count(), 0);
}
