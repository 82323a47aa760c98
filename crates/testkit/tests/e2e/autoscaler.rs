//! Ray's own autoscaler, under the Role that the operator gives it.

use rayward_testkit::*;

use crate::workload;

fn autoscaled(version: &str) -> Manifest {
    cluster("demo")
        .workers("small", 0)
        .in_group("/maxReplicas", 2)
        .in_group("/template/spec/restartPolicy", "Never")
        .set("/spec/enableInTreeAutoscaling", true)
        .set("/spec/autoscalerOptions", json!({"version": version, "idleTimeoutSeconds": 10}))
}

#[track_caller]
fn expect_scale_down(t: &Test, cluster: &Resource) {
    cluster.wait_for("/spec/workerGroupSpecs/0/replicas", 0);
    cluster.wait_for_workers(0);
    cluster.wait_ready();
    let head = cluster.head();
    let log = t.kubectl(&["logs", head.name(), "--container=autoscaler"]).ok();
    assert!(!log.contains("Forbidden"), "{log}");
}

#[test]
#[ignore = "slow"]
fn v1_scales_up_for_pending_work_and_down_when_idle() {
    let t = Test::end_to_end();
    let cluster = t.create(autoscaled("v1"));
    cluster.wait_ready();

    assert_eq!(workload::run(&t, &cluster, &["count", "a"]), "1");
    cluster.wait_for_workers(1);

    workload::run(&t, &cluster, &["kill", "a"]);
    expect_scale_down(&t, &cluster);
}

#[test]
#[ignore = "slow"]
fn v2_scales_up_lets_workers_roll_and_scales_down() {
    let t = Test::end_to_end();
    let pods = t.record(Kind::POD);
    let cluster = t.create(autoscaled("v2").annotate("rayward/update-strategy", "RollingUpdate"));
    cluster.wait_ready();
    assert_eq!(workload::run(&t, &cluster, &["count", "a", "b"]), "1 1");
    cluster.wait_for_workers(2);

    cluster.set("/spec/workerGroupSpecs/0/template/spec/containers/0/env/-", json!({"name": "EDITION", "value": "2"}));

    t.until("both workers are new and ready", || {
        let workers = cluster.workers();
        assert!(workers.iter().any(|worker| !worker.is_terminating()), "both went at once");
        workers.iter().filter(|worker| pod::is_ready(worker) && pod::env(worker, "EDITION").is_object()).count() == 2
    });
    assert_eq!(workload::run(&t, &cluster, &["count", "a", "b"]), "1 1", "the actors restart on the new workers");
    assert_eq!(pods.most_at_once(|pod| if pod::is_worker(pod) { pod.name() } else { "" }), 2);

    workload::run(&t, &cluster, &["kill", "a", "b"]);
    expect_scale_down(&t, &cluster);
    assert_eq!((pods.count(pod::is_head), pods.count(pod::is_worker)), (1, 4));
}

/// The operator leaves alone a cluster whose job runs, and this job is no driver. So it is Ray that acts.
#[test]
#[ignore = "slow"]
fn ray_suspends_and_deletes_a_cluster_that_has_no_driver() {
    let minor: u32 = ray_version().split('.').nth(1).and_then(|minor| minor.parse().ok()).expect("it is a version");
    if minor < 61 {
        return println!("Ray {} has no idle termination", ray_version());
    }
    let t = Test::end_to_end();
    let cluster = t.create(autoscaled("v2").token_auth().without("/spec/workerGroupSpecs"));
    let idle_under = |policy: &str| {
        cluster.wait_ready();
        let dashboard = cluster.dashboard();
        dashboard.post("/api/jobs/", &json!({"submission_id": "sleep", "entrypoint": "sleep 3600"}));
        t.until("the job runs", || dashboard.job("sleep")["status"] == "RUNNING");
        cluster.set("/spec/idleTerminationOptions", json!({"timeoutSeconds": 2, "policy": policy}));
    };

    idle_under("Suspend");
    assert_eq!(cluster.wait_for("/status/state", "suspended")["spec"]["idleSuspend"], true);
    assert_eq!(cluster.pods().len(), 0);

    cluster.merge(json!({"spec": {"idleSuspend": null, "idleTerminationOptions": null}}));
    idle_under("Delete");
    cluster.wait_gone();
    t.wait_for_no_ray_pods();
    let by_operator = t.list(Kind::EVENT).into_iter().find(|event| event.text("/reason").contains("IdleRayCluster"));
    assert_eq!(by_operator, None);
}
