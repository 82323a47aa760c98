//! The kubelet evicts the head pod.

use rayward_testkit::*;

fn live_nodes(cluster: &Resource) -> usize {
    let reply =
        cluster.dashboard().call("GET", "/api/v0/nodes", &Value::Null).map(|reply| reply.json()).unwrap_or_default();
    reply.items("/data/result/result").iter().filter(|node| node["state"] == "ALIVE").count()
}

fn the_head_is_replaced_and_the_worker_rejoins(restart_policy: &str) {
    let t = Test::end_to_end();
    let (pods, clusters) = (t.record(Kind::POD), t.record(Kind::RAY_CLUSTER));
    // A worker otherwise looks for its old head for a minute before it starts over.
    let impatient = json!({"name": "RAY_gcs_rpc_server_reconnect_timeout_s", "value": "10"});
    let cluster = t.create(
        cluster("demo")
            .workers("small", 1)
            .in_group("/template/spec/containers/0/env/-", impatient)
            .in_head("/restartPolicy", restart_policy)
            .in_head("/volumes/-", json!({"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}))
            .in_head("/containers/0/volumeMounts/-", json!({"name": "scratch", "mountPath": "/scratch"})),
    );
    cluster.wait_ready();
    let old = cluster.head();

    t.kubectl(&["exec", old.name(), "--", "sh", "-c", "head -c 2M /dev/zero >/scratch/full"]).ok();

    cluster.wait_for_event(&["DeletedHeadPod", old.name(), "Evicted"]);
    let new = cluster.head_after(&old);
    t.until("the worker has joined the new head", || live_nodes(&cluster) == 2);
    let status = cluster.wait_ready()["status"].take();
    assert_eq!(status["head"]["podName"], new.name());
    assert_eq!(pods.count(pod::is_head), 2);
    if t.has_added_fields() {
        // The worker's own restart may be the last termination by now.
        let told = |cluster: &Value| cluster["status"]["lastTermination"]["reason"] == "Evicted";
        assert_eq!(
            clusters.first(|change| told(&change.object)).object.text("/status/lastTermination/pod"),
            old.name()
        );
    }
}

#[test]
#[ignore = "slow"]
fn under_restart_policy_always() {
    the_head_is_replaced_and_the_worker_rejoins("Always");
}

#[test]
#[ignore = "slow"]
fn under_restart_policy_on_failure() {
    the_head_is_replaced_and_the_worker_rejoins("OnFailure");
}

#[test]
#[ignore = "slow"]
fn under_restart_policy_never() {
    the_head_is_replaced_and_the_worker_rejoins("Never");
}
