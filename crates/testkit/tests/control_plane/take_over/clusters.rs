use super::*;

const HEAD_IMAGE: &str = "/spec/headGroupSpec/template/spec/containers/0/image";
const WORKER_IMAGE: &str = "/spec/workerGroupSpecs/0/template/spec/containers/0/image";

crate::cases!(a_cluster_is_left_as_it_is:
    with_an_autoscaler = "golden-autoscaler-v2",
    with_a_token = "golden-token-auth",
    with_custom_services = "golden-services",
    with_several_hosts = "golden-multi-host",
);

fn a_cluster_is_left_as_it_is(recording: &str) {
    let t = stopped();
    t.replay(recording);
    let (cluster, witness) = (t.resource(Kind::RAY_CLUSTER, "demo"), Witness::of(&t));
    t.operator().start();

    cluster.wait_ready();
    t.expect_silence();
    witness.expect_no_harm();
    t.expect_no_child_written();
    assert_eq!(cluster.warnings(), [Value::Null; 0]);
}

#[test]
#[ignore = "slow"]
fn what_kuberay_ignored_waits_but_scaling_and_suspension_do_not() {
    let t = stopped();
    let (removed, edited) = (t.resource(Kind::RAY_CLUSTER, "removed"), t.resource(Kind::RAY_CLUSTER, "edited"));
    t.left_by_kuberay("ignored-edits", || {
        t.create(small(cluster("removed").workers("a", 1).workers("b", 1))).wait_for("/status/state", "ready");
        t.create(small(cluster("edited").workers("a", 1))).wait_for("/status/state", "ready");
        removed.remove("/spec/workerGroupSpecs/1");
        edited.set(WORKER_IMAGE, "ray:new");
        edited.set("/spec/headGroupSpec/serviceType", "NodePort");
        t.steadily("KubeRay ignores the edits", || t.ray_pods().len() == 5);
    });
    let (witness, head_service) = (Witness::of(&t), t.resource(Kind::SERVICE, "edited-head-svc"));
    edited.merge(json!({"metadata": {"annotations": {"rayward/update-strategy": "RollingUpdate"}}}));
    t.operator().start();

    removed.wait_for_condition("Degraded", "True", &[LEFT, "group b"]);
    edited.wait_for_condition("Degraded", "True", &[LEFT, "group a", "image"]);
    t.expect_silence();
    witness.expect_no_harm();
    t.expect_no_child_written();

    let old = edited.wait_for_workers(1).remove(0);
    edited.set("/spec/workerGroupSpecs/0/replicas", 2);
    edited.wait_for_workers(2);
    edited.wait_ready();
    assert!(old.is_live());
    edited.set(WORKER_IMAGE, "ray:newer");
    old.wait_gone();
    edited.wait_for_condition("Degraded", "True", &[LEFT, "Service edited-head-svc"]);
    assert_eq!(head_service.field("/spec/type"), "ClusterIP");
    adopt(&edited);
    head_service.wait_for("/spec/type", "NodePort");
    edited.wait_for_no_condition("Degraded");

    assert_eq!(removed.workers().len(), 2);
    removed.set("/spec/suspend", true);
    t.until("every pod goes", || removed.pods().is_empty());
}

#[test]
fn a_template_edited_in_the_gap_recreates_nothing_until_it_is_adopted() {
    let t = stopped();
    t.left_by_kuberay("recreate", || {
        let manifest = cluster("demo").workers("a", 1).set("/spec/upgradeStrategy/type", "Recreate");
        t.create(small(manifest)).wait_for("/status/state", "ready");
    });
    let (cluster, witness) = (t.resource(Kind::RAY_CLUSTER, "demo"), Witness::of(&t));
    let head = cluster.head();
    cluster.set(HEAD_IMAGE, "ray:new");
    t.operator().start();

    cluster.wait_for_condition("Degraded", "True", &[LEFT, "headgroup", "image"]);
    t.expect_silence();
    t.expect_silent_restart(&[]);
    witness.expect_no_harm();

    adopt(&cluster);
    assert_eq!(cluster.head_after(&head).field("/spec/containers/0/image"), "ray:new");
    cluster.wait_for_no_condition("Degraded");
}
