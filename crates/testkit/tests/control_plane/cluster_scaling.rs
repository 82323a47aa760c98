//! Scaling and suspending a RayCluster.

use rayward_testkit::*;

const REPLICAS: &str = "/spec/workerGroupSpecs/0/replicas";

#[test]
fn workers_follow_replicas_within_the_bounds() {
    let t = Test::control_plane();
    let pods = t.record(Kind::POD);
    let cluster = t.create(cluster("demo").workers("small", 0).in_group("/minReplicas", 1).in_group("/maxReplicas", 4));

    for (replicas, expected) in [(0, 1), (3, 3), (9, 4), (2, 2)] {
        cluster.set(REPLICAS, replicas);
        cluster.wait_for_workers(expected);
        let settled = cluster.wait_for("/status/readyWorkerReplicas", expected);
        assert_eq!(settled["status"]["desiredWorkerReplicas"], expected);
        assert_eq!(*settled.at(REPLICAS), replicas, "the clamped value is not written back");
    }
    assert_eq!(pods.count(pod::is_worker), 4);
}

#[test]
fn each_worker_takes_the_lowest_free_index() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 3));
    let index = |pod: &Value| pod.label("ray.io/worker-group-replica-index").to_owned();
    cluster.wait_ready();
    let middle = t.resource(Kind::POD, cluster.workers().iter().find(|pod| index(pod) == "1").unwrap().name());

    middle.delete();
    middle.wait_gone();

    let mut indexes: Vec<_> = cluster.wait_for_workers(3).iter().map(|pod| index(&pod.get())).collect();
    indexes.sort();
    assert_eq!(indexes, ["0", "1", "2"]);
}

#[test]
fn pods_exist_before_desired_worker_replicas_rises() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 0));
    cluster.wait_ready();
    let (pods, clusters) = (t.record(Kind::POD), t.record(Kind::RAY_CLUSTER));

    cluster.set(REPLICAS, 5);

    cluster.wait_for("/status/desiredWorkerReplicas", 5);
    let raised = clusters.first(|change| change.object["status"]["desiredWorkerReplicas"] == 5).revision();
    for worker in cluster.wait_for_workers(5) {
        assert!(pods.first(|change| change.object.name() == worker.name()).revision() < raised);
    }
}

#[test]
fn workers_to_delete_removes_those_workers_and_nobody_elses_pod() {
    let t = Test::control_plane();
    let stranger = t.create(object(Kind::POD, "stranger").set("/spec", pod_template()["spec"].take()));
    let cluster = t.create(cluster("demo").workers("small", 3));
    let workers = cluster.wait_for_workers(3);
    let victims = json!([workers[1].name(), "stranger", "long-gone"]);
    let mut group = cluster.field("/spec/workerGroupSpecs/0");
    group["replicas"] = json!(2);
    group["scaleStrategy"] = json!({"workersToDelete": victims});

    cluster.set("/spec/workerGroupSpecs", json!([group]));

    workers[1].wait_gone();
    cluster.wait_for_event(&["DeletedWorkerPod", workers[1].name()]);
    t.steadily("the others live", || workers[0].is_live() && workers[2].is_live() && stranger.is_live());
    assert_eq!(cluster.field("/spec/workerGroupSpecs/0/scaleStrategy/workersToDelete"), victims);
}

#[test]
fn no_pod_is_made_twice_however_often_the_operator_is_killed() {
    let t = Test::control_plane();
    let pods = t.record(Kind::POD);
    let cluster = t.create(cluster("demo").workers("small", 10));

    for seen in [1, 3, 6, 9] {
        t.until("more pods exist", || cluster.pods().len() >= seen);
        t.operator().restart();
    }

    cluster.wait_ready();
    assert_eq!((pods.count(pod::is_head), pods.count(pod::is_worker)), (1, 10));
}

#[test]
fn a_cluster_is_suspended_only_once_its_pods_are_gone() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 1));
    cluster.wait_ready();
    t.node().hold(Pods::Workers, Hold::Termination);

    cluster.set("/spec/suspend", true);

    cluster.wait_for_condition("RayClusterSuspending", "True", &[]);
    t.steadily("it holds its quota", || cluster.field("/status/state") == "ready");
    t.node().release();
    let suspended = cluster.wait_for("/status/state", "suspended");
    assert_eq!(cluster.pods().len(), 0);
    for (kind, truth) in [
        ("RayClusterSuspended", "True"),
        ("RayClusterSuspending", "False"),
        ("RayClusterProvisioned", "False"),
        ("Ready", "False"),
    ] {
        assert_eq!(suspended.condition(kind)["status"], truth, "{kind}");
    }
    assert!(t.resource(Kind::SERVICE, "demo-head-svc").is_live());
}

#[test]
fn a_suspension_runs_to_its_end_even_if_called_off() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").workers("small", 1));
    cluster.wait_ready();
    let old_head = cluster.head();
    t.node().hold(Pods::Workers, Hold::Termination);
    cluster.set("/spec/suspend", true);
    old_head.wait_gone();

    cluster.set("/spec/suspend", false);

    t.steadily("no head starts beside the old worker", || !cluster.pods().iter().any(pod::is_head));
    t.node().release();
    cluster.head_after(&old_head);
    cluster.wait_ready();
}

crate::cases!(a_cluster_resumes_when_suspend_is: set_to_false = json!(false), removed = Value::Null);

fn a_cluster_resumes_when_suspend_is(value: Value) {
    let t = Test::control_plane();
    let pods = t.record(Kind::POD);
    let cluster = t.create(cluster("demo").workers("small", 1).set("/spec/suspend", true));
    cluster.wait_for("/status/state", "suspended");
    assert_eq!(pods.count(|_| true), 0);

    cluster.merge(json!({"spec": {"suspend": value}}));

    assert_eq!(cluster.wait_ready().condition("RayClusterSuspended")["status"], "False");
    assert_eq!(cluster.pods().len(), 2);
}
