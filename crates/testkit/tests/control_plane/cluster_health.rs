//! A RayCluster whose pods fail, hang or cannot start.

use std::time::Duration;

use rayward_testkit::*;

#[track_caller]
fn expect_last_termination(t: &Test, cluster: &Resource, pod: &Resource, reason: &str) {
    if t.has_added_fields() {
        let last = cluster.wait_for("/status/lastTermination/reason", reason)["status"]["lastTermination"].take();
        assert_eq!(last["pod"], pod.name());
        assert!(last.time("/time") >= cluster.get().time("/metadata/creationTimestamp"));
    }
}

crate::cases!(an_evicted_head_is_replaced: always = "Always", on_failure = "OnFailure", never = "Never");

fn an_evicted_head_is_replaced(restart_policy: &str) {
    let t = Test::control_plane();
    let pods = t.record(Kind::POD);
    let cluster = t.create(cluster("demo").workers("small", 1).in_head("/restartPolicy", restart_policy));
    cluster.wait_ready();
    let old = cluster.head();

    t.node().strike(&old, Fault::Evicted);

    let new = cluster.head_after(&old);
    cluster.wait_for("/status/head/podName", new.name());
    cluster.wait_ready();
    cluster.wait_for_event(&["DeletedHeadPod", old.name(), "Evicted"]);
    expect_last_termination(&t, &cluster, &old, "Evicted");
    assert_eq!((pods.count(pod::is_head), pods.count(pod::is_worker)), (2, 1));
}

#[test]
fn a_worker_whose_ray_container_died_is_replaced_though_its_sidecar_runs() {
    let t = Test::control_plane();
    let manifest = cluster("demo").workers("small", 1).in_group("/template/spec/restartPolicy", "Never");
    let cluster =
        t.create(manifest.in_group("/template/spec/containers/-", json!({"name": "logs", "image": ray_image()})));
    let old = cluster.wait_for_workers(1).remove(0);

    t.node().strike(&old, Fault::OomKilled);

    old.wait_gone();
    assert_ne!(cluster.wait_for_workers(1)[0].name(), old.name());
    expect_last_termination(&t, &cluster, &old, "OOMKilled");
    if t.has_added_fields() {
        assert_eq!(cluster.field("/status/lastTermination/exitCode"), 137);
    }
}

#[test]
fn a_head_that_restarts_in_place_is_kept() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo"));
    cluster.wait_ready();
    let head = cluster.head();

    t.node().strike(&head, Fault::OomKilled);

    expect_last_termination(&t, &cluster, &head, "OOMKilled");
    t.steadily("the pod lives", || head.is_live());
    cluster.wait_ready();
}

#[test]
fn a_stale_view_never_gets_a_healthy_pod_deleted() {
    let t = Setup::control_plane().env("ENABLE_DETERMINISTIC_HEAD_POD_NAME", "true").start();
    let cluster = t.create(cluster("demo"));
    cluster.wait_ready();
    let head = t.resource(Kind::POD, "demo-head");
    let twin = head.get();

    // The operator wakes to news of an evicted pod whose name a healthy one has taken since.
    t.operator().freeze();
    t.node().strike(&head, Fault::Evicted);
    head.delete_now();
    head.wait_gone();
    let kept =
        ["labels", "annotations", "ownerReferences"].iter().fold(object(Kind::POD, "demo-head"), |pod, field| {
            pod.set(&format!("/metadata/{field}"), twin["metadata"][field].clone())
        });
    let healthy = t.create(kept.set("/spec", twin["spec"].clone())).wait("is ready", pod::is_ready);
    t.operator().thaw();

    cluster.wait_for("/status/head/podIP", healthy.text("/status/podIP"));
    t.steadily("the healthy pod lives", || head.is_live() && head.get().uid() == healthy.uid());
}

#[test]
fn a_terminating_pod_of_a_full_group_is_replaced_once_it_is_gone_under_a_new_name() {
    let t = Test::control_plane();
    let full = cluster("demo").workers("small", 1).in_group("/maxReplicas", 1);
    let cluster = t.create(full.in_group("/template/spec/terminationGracePeriodSeconds", 600));
    cluster.wait_ready();
    let old = cluster.wait_for_workers(1).remove(0);
    t.node().hold(Pods::Workers, Hold::Termination);

    old.delete();

    t.steadily("the terminating pod counts", || cluster.workers().len() == 1);
    t.node().release();
    assert_ne!(cluster.wait_for_workers(1)[0].name(), old.name());
}

#[test]
fn a_worker_stuck_past_its_grace_period_is_replaced() {
    let t = Test::control_plane();
    let cluster =
        t.create(cluster("demo").workers("small", 1).in_group("/template/spec/terminationGracePeriodSeconds", 1));
    let stuck = cluster.wait_for_workers(1).remove(0);

    t.node().strike(&stuck, Fault::NodeLost);

    t.wait_longer(Duration::from_secs(31), "a new worker is ready", || {
        cluster.workers().into_iter().find(pod::is_ready)
    });
    cluster.wait_ready();
}

crate::cases!(ready_names_the_pod_and_the_cause:
    unschedulable = (Hold::Unschedulable, "Insufficient cpu"),
    image = (Hold::ImagePull, "ImagePullBackOff"),
    config = (Hold::MissingConfigMap, "settings"),
    init_container = (Hold::FailingInitContainer, "wait-gcs-ready"),
);

fn ready_names_the_pod_and_the_cause((hold, cause): (Hold, &str)) {
    let t = Test::control_plane();
    t.node().hold(Pods::Workers, hold);
    let cluster = t.create(cluster("demo").workers("small", 1));

    cluster.wait_for_condition("Ready", "False", &[cluster.wait_for_workers(1)[0].name(), cause]);
    cluster.wait_for_condition("RayClusterProvisioned", "False", &["RayClusterPodsProvisioning"]);

    t.node().release();
    assert!(!cluster.wait_ready()["status"].to_string().contains(cause));
}

#[test]
fn state_stays_ready_while_the_conditions_tell_the_truth() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo"));
    cluster.wait_ready();

    t.node().hold(Pods::Heads, Hold::NotReady);

    cluster.wait_for_condition("Ready", "False", &[cluster.head().name()]);
    let unwell = cluster.get();
    assert_eq!(unwell["status"]["state"], "ready");
    assert_eq!(unwell.condition("HeadPodReady")["status"], "False");
    assert_eq!(unwell.condition("RayClusterProvisioned")["status"], "True");
    t.node().release();
    cluster.wait_ready();
}

#[test]
fn replica_failure_quotes_the_api_server_and_clears() {
    let t = Test::control_plane();
    let quota = t.create(object(Kind::QUOTA, "tight").set("/spec/hard/pods", "1"));
    quota.wait_for("/status/hard/pods", "1");
    let cluster = t.create(cluster("demo").workers("small", 1));

    cluster.wait_for_condition("ReplicaFailure", "True", &["FailedCreateWorkerPod", "exceeded quota: tight"]);
    cluster.wait_for_warning(&["FailedToCreateWorkerPod"]);

    quota.delete();
    assert_eq!(*cluster.wait_ready().condition("ReplicaFailure"), Value::Null);
}

#[test]
fn a_provisioned_head_stays_away_when_the_annotation_says_so() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("demo").annotate("ray.io/disable-provisioned-head-restart", "true"));
    cluster.wait_ready();

    cluster.head().delete();

    cluster.wait_for_condition("HeadPodReady", "False", &["HeadPodNotFound"]);
    t.steadily("there is no head", || cluster.pods().is_empty());
}

#[test]
fn a_draining_worker_is_named_and_is_replaced_as_soon_as_the_quota_allows() {
    let t = Test::control_plane();
    let quota = t.create(object(Kind::QUOTA, "tight").set("/spec/hard/pods", "2"));
    quota.wait_for("/status/hard/pods", "2");
    let grace = "/template/spec/terminationGracePeriodSeconds";
    let cluster = t.create(cluster("demo").workers("small", 1).in_group(grace, 600));
    cluster.wait_ready();
    let old = cluster.wait_for_workers(1).remove(0);
    t.node().hold(Pods::Named(old.name().into()), Hold::Termination);

    old.evict().ok();

    cluster.wait_for_condition("Draining", "True", &[old.name(), "exceeded quota: tight"]);
    let status = cluster.get();
    assert!(status.condition("ReplicaFailure").is_null() && status.condition("WriteRefused").is_null());
    quota.delete();
    t.until("the replacement is there beside it", || cluster.workers().len() == 2);
    t.node().release();
    cluster.wait_for_no_condition("Draining");
}
