//! Edits to the templates of a running RayCluster.

use std::collections::{BTreeMap, BTreeSet};

use rayward_testkit::*;

const WORKER_IMAGE: &str = "/spec/workerGroupSpecs/0/template/spec/containers/0/image";
const HEAD_IMAGE: &str = "/spec/headGroupSpec/template/spec/containers/0/image";
const NEW_IMAGE: &str = "rayproject/ray:2.56.0";

fn rolling(replicas: u32) -> Manifest {
    cluster("demo").workers("small", replicas).annotate("rayward/update-strategy", "RollingUpdate")
}

fn autoscaled(version: &str, replicas: u32) -> Manifest {
    rolling(replicas).set("/spec/enableInTreeAutoscaling", true).set("/spec/autoscalerOptions/version", version)
}

fn is_new(pod: &Value) -> bool {
    pod.text("/spec/containers/0/image") == NEW_IMAGE
}

#[track_caller]
fn wait_rolled(t: &Test, cluster: &Resource, pods: usize) {
    t.until("every worker is new and ready", || {
        let workers = cluster.workers();
        workers.len() == pods && workers.iter().all(|pod| is_new(pod) && pod::is_ready(pod))
    });
}

/// The lowest number of ready workers since there were `all`.
fn fewest_ready(pods: &History, all: usize) -> usize {
    let mut ready = BTreeSet::new();
    let counts = pods.changes().into_iter().filter(|change| pod::is_worker(&change.object)).map(|change| {
        let name = change.object.name().to_owned();
        if pod::is_ready(&change.object) && !change.deleted {
            ready.insert(name)
        } else {
            ready.remove(&name)
        };
        ready.len()
    });
    counts.skip_while(|count| *count < all).min().expect("all were ready once")
}

#[test]
fn an_edit_is_reported_by_group_and_field_and_restarts_nothing() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 2).workers("other", 1));
    cluster.wait_ready();

    cluster.set(WORKER_IMAGE, NEW_IMAGE);

    let outdated = cluster.wait_for_condition("PodsOutdated", "True", &["2 in group small (image)"]);
    assert!(!outdated.text("/message").contains("other"));
    if t.has_added_fields() {
        let group = cluster.get().named("/status/workerGroups", "small").clone();
        assert_eq!((&group["outdated"], &group["outdatedFields"]), (&json!(2), &json!(["image"])));
    }
    t.steadily("no pod changes", || cluster.pods().iter().all(|pod| pod::is_ready(pod) && !is_new(pod)));
    cluster.set(WORKER_IMAGE, ray_image());
    cluster.wait_for_no_condition("PodsOutdated");
}

#[test]
fn a_roll_keeps_to_its_limit_and_touches_neither_the_head_nor_the_spec() {
    let t = Test::control_plane();
    let cluster = t.create(rolling(5).in_group("/maxReplicas", 5).annotate("rayward/max-unavailable", "2"));
    cluster.wait_ready();
    let pods = t.record(Kind::POD);

    cluster.set(HEAD_IMAGE, NEW_IMAGE);
    cluster.set(WORKER_IMAGE, NEW_IMAGE);

    wait_rolled(&t, &cluster, 5);
    assert_eq!(fewest_ready(&pods, 5), 3);
    assert_eq!(pods.most_at_once(|pod| if pod::is_worker(pod) { pod.name() } else { "" }), 5);
    assert_eq!((pods.count(pod::is_head), pods.count(pod::is_worker)), (1, 10));
    assert_eq!(cluster.field("/metadata/generation"), 3);
    cluster.wait_for_condition("PodsOutdated", "True", &["1 in group headgroup (image)"]);
}

#[test]
fn a_multi_host_group_rolls_one_whole_replica_at_a_time() {
    let t = Test::control_plane();
    let cluster = t.create(rolling(2).in_group("/numOfHosts", 2));
    cluster.wait_ready();
    let pods = t.record(Kind::POD);

    cluster.set(WORKER_IMAGE, NEW_IMAGE);

    wait_rolled(&t, &cluster, 4);
    assert_eq!(fewest_ready(&pods, 4), 2);
    assert_eq!(pods.most_at_once(|pod| pod.label("ray.io/worker-group-replica-name")), 2);
    let mut hosts = BTreeMap::<_, BTreeSet<_>>::new();
    for pod in cluster.workers() {
        let [name, index, host] = ["worker-group-replica-name", "worker-group-replica-index", "replica-host-index"]
            .map(|label| pod.label(&format!("ray.io/{label}")).to_owned());
        hosts.entry(name).or_default().insert(format!("{index}/{host}"));
    }
    let hosts: BTreeSet<_> = hosts.into_values().map(Vec::from_iter).collect();
    assert_eq!(Vec::from_iter(hosts), [["0/0", "0/1"], ["1/0", "1/1"]]);
}

#[test]
fn a_roll_stops_at_a_pod_that_cannot_start_and_a_revert_gets_through() {
    let t = Test::control_plane();
    let cluster = t.create(rolling(3));
    cluster.wait_ready();
    let pods = t.record(Kind::POD);
    t.node().hold(Pods::Workers, Hold::ImagePull);

    cluster.set(WORKER_IMAGE, NEW_IMAGE);

    cluster.wait_for_condition("Ready", "False", &["ImagePullBackOff"]);
    t.steadily("it goes no further", || pods.count(is_new) == 1);
    cluster.set(WORKER_IMAGE, ray_image());
    t.until("the broken pod is gone", || !cluster.workers().iter().any(is_new));
    t.node().release();
    cluster.wait_ready();
    assert_eq!(fewest_ready(&pods, 3), 2);
}

#[test]
fn a_roll_waits_while_the_autoscaler_is_removing_a_worker() {
    let t = Test::control_plane();
    let cluster = t.create(autoscaled("v2", 2).in_group("/template/spec/terminationGracePeriodSeconds", 600));
    cluster.wait_ready();
    let workers = cluster.wait_for_workers(2);
    t.node().hold(Pods::Named(workers[0].name().into()), Hold::Termination);
    let mut group = cluster.field("/spec/workerGroupSpecs/0");
    group["replicas"] = json!(1);
    group["scaleStrategy"] = json!({"workersToDelete": [workers[0].name()]});
    group["template"]["spec"]["containers"][0]["image"] = json!(NEW_IMAGE);

    cluster.set("/spec/workerGroupSpecs", json!([group]));

    workers[0].wait("is terminating", Json::is_terminating);
    t.steadily("the other worker stays", || workers[1].is_live());
    t.node().release();
    wait_rolled(&t, &cluster, 1);
    assert_eq!(cluster.field("/metadata/generation"), 2);
}

#[test]
fn a_roll_is_refused_under_autoscaler_v1() {
    let t = Test::control_plane();
    let cluster = t.create(autoscaled("v1", 1));
    cluster.wait_ready();
    let worker = cluster.wait_for_workers(1).remove(0);

    cluster.set(WORKER_IMAGE, NEW_IMAGE);

    cluster.wait_for_condition("PodsOutdated", "True", &[]);
    cluster.wait_for_condition("Degraded", "True", &["RollingUpdateRefused", "v2"]);
    t.steadily("the worker stays", || worker.is_live());
}

#[test]
fn recreate_replaces_every_pod_for_an_edit_and_none_for_scaling() {
    let t = Test::control_plane();
    let pods = t.record(Kind::POD);
    let cluster = t.create(cluster("demo").workers("small", 1).set("/spec/upgradeStrategy/type", "Recreate"));
    cluster.wait_ready();
    let head = cluster.head();
    cluster.set("/spec/workerGroupSpecs/0/replicas", 2);
    cluster.wait_ready();

    cluster.set(WORKER_IMAGE, NEW_IMAGE);

    cluster.head_after(&head);
    wait_rolled(&t, &cluster, 2);
    assert_eq!((pods.count(pod::is_head), pods.count(pod::is_worker)), (2, 4));
    assert_eq!(pods.most_at_once(|pod| if pod::is_head(pod) { pod.name() } else { "" }), 1);
}
