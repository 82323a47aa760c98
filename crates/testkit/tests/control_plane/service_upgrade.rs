//! New-cluster upgrades of a RayService.

use std::time::Duration;

use rayward_testkit::*;

const SELECTED: &str = "/spec/selector/ray.io~1cluster";

#[test]
fn restarts_neither_mix_up_the_configs_nor_reset_the_deletion_delay() {
    let t = Test::control_plane();
    let service = t.create(service("demo").set("/spec/rayClusterDeletionDelaySeconds", 10));
    let first = service.wait_serving();
    let serve = t.resource(Kind::SERVICE, "demo-serve-svc");
    t.ray().serve_on(first.name(), ServeMood::Runs);
    t.ray().serve(ServeMood::Deploys);

    service.merge(upgrade("2", &serve_config("two")));
    let second = service.pending_cluster();
    t.operator().restart();
    service.wait_for_condition("UpgradeInProgress", "True", &["echo is DEPLOYING"]);
    t.operator().restart();
    t.steadily("the old cluster has the traffic", || serve.field(SELECTED) == first.name());

    t.ray().serve(ServeMood::Runs);
    assert_eq!(service.wait_upgraded(&first).name(), second.name());
    assert_eq!(t.resource(Kind::SERVICE, "demo-head-svc").field(SELECTED), second.name());
    t.throughout(Duration::from_secs(3), "the old cluster outlives the switch", || first.is_live());
    t.until("the old cluster goes, though no operator lives as long as the delay", || {
        t.operator().restart();
        std::thread::sleep(Duration::from_secs(3));
        !first.is_live()
    });
    assert_eq!(t.ray().serve_configs(first.name()).len(), 1);
}

#[test]
fn a_revert_removes_the_pending_cluster_and_builds_no_third() {
    let t = Test::control_plane();
    let clusters = t.record(Kind::RAY_CLUSTER);
    let service = t.create(service("demo").set("/spec/rayClusterDeletionDelaySeconds", 3600));
    let first = service.wait_serving();

    service.merge(upgrade("2", &serve_config("two").replace("echo:app", "broken:app")));
    let second = service.pending_cluster();
    service.wait_for_condition("Blocked", "True", &["echo", "DEPLOY_FAILED", "ModuleNotFoundError"]);
    service.merge(upgrade("", &serve_config("one")));

    second.wait_gone();
    assert_eq!(service.wait_serving().name(), first.name());
    service.wait_for_no_condition("Blocked");
    t.expect_silence();
    assert_eq!((clusters.count(|_| true), t.ray().serve_configs(first.name()).len()), (2, 1));
}

#[test]
fn an_upgrade_past_its_deadline_is_abandoned_for_good() {
    let t = Test::control_plane();
    let service = t.create(service("quiet"));
    let first = service.wait_serving();
    t.node().hold(Pods::Heads, Hold::ImagePull);

    service.merge(upgrade("2", &serve_config("two")));
    let second = service.pending_cluster();
    let head = format!("{}-head", second.name());
    service.wait_for_condition("Blocked", "True", &[&head, "ErrImagePull|ImagePullBackOff"]);
    service.merge(json!({"metadata": {"annotations": {"rayward/upgrade-deadline": "1s"}}}));
    service.wait_for_condition("UpgradeAbandoned", "True", &[&head, "ErrImagePull|ImagePullBackOff"]);
    t.until("its pods are gone", || second.pods().is_empty());
    t.expect_silence();
    t.expect_silent_restart(&["quiet"]);
    assert_eq!(service.wait_serving().name(), first.name());
    assert_eq!(t.ray().serve_configs(first.name()).len(), 1);

    t.node().release();
    service.merge(json!({"metadata": {"annotations": {"rayward/upgrade-deadline": "1h"}}}));
    service.wait_upgraded(&first);
    service.wait_for_no_condition("UpgradeAbandoned");
}

#[test]
fn a_dead_active_cluster_does_not_block_promotion() {
    let t = Test::control_plane();
    let service = t.create(service("demo"));
    let first = service.wait_serving();
    t.node().hold(Pods::Named(first.head().name().to_owned()), Hold::NotReady);
    t.ray().dashboard_of(first.name(), Dashboard::Hangs);
    service.wait_for_condition("Ready", "False", &["ZeroServeEndpoints"]);

    service.merge(upgrade("2", &serve_config("two")));

    service.wait_upgraded(&first);
    first.wait_gone();
}

#[test]
fn a_take_over_upgrades_and_deploys_nothing() {
    let t = Test::control_plane();
    let service = t.create(service("demo").workers("small", 1));
    let cluster = service.wait_serving();
    t.expect_silence();
    t.operator().kill();
    let kuberays = json!({
        "ray.io/kuberay-version": "v1.7.0", "state.rayward/tuning": null,
        "ray.io/hash-without-replicas-and-workers-to-delete": "G9I1CPOME0ICIUC936QKSG3423FJU1NI",
    });
    cluster.merge(json!({"metadata": {"annotations": kuberays}}));
    cluster.set("/spec/workerGroupSpecs/0/maxReplicas", 5);
    let mut conditions = service.get().items("/status/conditions").to_vec();
    conditions.retain(|condition| condition["type"] != "state.rayward/record");
    service.merge_status(json!({"conditions": conditions}));
    let before = cluster.get();

    t.operator().start();
    service.wait_for_condition("Outdated", "True", &["rayward/adopt"]);
    t.expect_silence();

    let after = cluster.get();
    assert_eq!(
        (&after["spec"], after.at("/metadata/annotations")),
        (&before["spec"], before.at("/metadata/annotations"))
    );
    assert_eq!((t.list(Kind::RAY_CLUSTER).len(), t.ray().serve_configs(cluster.name()).len()), (1, 1));
    service.merge(json!({"metadata": {"annotations": {"rayward/adopt": "Now"}}}));
    cluster.wait_for("/spec/workerGroupSpecs/0/maxReplicas", 10);
    service.wait_for_no_condition("Outdated");
}
