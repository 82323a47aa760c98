//! What the metrics say. `monitoring` has a real Prometheus judge their form.

use rayward_testkit::*;

const ENABLED: &str = "--enable-metrics";
const GPU_TIME: &str = "rayward_gpu_seconds_total";
const LOST: &str = "rayward_gpu_lost_seconds_total";
const FAILURES: &str = "rayward_job_failures_total";

fn gpu_job(name: &str) -> Manifest {
    let gpus = "/template/spec/containers/0/resources/limits/nvidia.com~1gpu";
    job(name).mode("HTTPMode").workers("gpus", 1).in_group(gpus, "4")
}

#[test]
fn kuberays_series_follow_their_resources_and_only_the_leader_has_them() {
    let t = Test::control_plane();
    let mut first = t.replica(&[ENABLED]);
    let (job, service) = (t.create(job("job").mode("HTTPMode").backoff_limit(1)), t.create(service("service")));
    t.driver(1).exit(1);
    t.driver(2).succeed();
    let uid = job.wait_succeeded().uid().to_owned();
    service.wait_serving();
    let cluster = job.cluster();
    let expected = [
        ("kuberay_job_info", vec![("name", "job"), ("namespace", t.namespace()), ("uid", &uid)]),
        ("kuberay_job_deployment_status", vec![("deployment_status", "Complete")]),
        ("kuberay_job_execution_duration_seconds", vec![("job_deployment_status", "Complete"), ("retry_count", "1")]),
        ("kuberay_cluster_info", vec![("owner_kind", "RayJob")]),
        ("kuberay_cluster_condition_provisioned", vec![("name", cluster.name()), ("condition", "true")]),
        ("kuberay_cluster_provisioned_duration_seconds", vec![("name", cluster.name())]),
        ("kuberay_service_info", vec![("name", "service")]),
        ("kuberay_service_condition_ready", vec![("condition", "true")]),
        ("kuberay_service_condition_upgrade_in_progress", vec![("condition", "false")]),
    ];
    let has_all = |scrape: Scrape| expected.iter().all(|(name, labels)| scrape.values(name, labels).len() == 1);
    t.until("the leader has every series", || has_all(first.scrape()));
    let scrape = first.wait_for_metric("rayward_jobs_ended_total", &[("outcome", "Succeeded")], 1.0);
    assert_eq!((scrape.sum(FAILURES, &[("cause", "AppFailed")]), scrape.sum(FAILURES, &[])), (1.0, 1.0));
    for (kind, count) in [("RayJob", 1.0), ("RayService", 1.0), ("RayCluster", 3.0)] {
        first.wait_for_metric("rayward_time_to_ready_seconds_count", &[("kind", kind)], count);
    }
    for name in ["controller_runtime_reconcile_total", "workqueue_adds_total", "workqueue_queue_duration_seconds_count"]
    {
        assert!(scrape.sum(name, &[("controller", "rayjob")]) > 0.0, "{name}");
    }
    first.wait_for_metric("controller_runtime_active_workers", &[], 0.0);
    first.wait_for_metric("workqueue_depth", &[], 0.0);
    assert_eq!(first.scrape_as("kube-probe/1.34").0, "ok");

    let second = t.replica(&[ENABLED]);
    second.wait_for_probe("/readyz", 200, "ok");
    assert!(!second.scrape().0.contains(t.namespace()));
    first.signal("TERM");
    first.wait_for_exit();

    t.until("the new leader has every series", || has_all(second.scrape()));
    job.delete();
    t.until("the job's series are gone", || !second.scrape().0.contains("name=\"job"));
    for name in ["rayward_jobs_ended_total", FAILURES, "rayward_time_to_ready_seconds_count"] {
        assert_eq!(second.scrape().sum(name, &[]), 0.0, "{name} counts again");
    }
}

#[test]
fn a_gpu_job_waits_runs_and_loses_its_work() {
    let t = Test::control_plane();
    let replica = t.replica(&[]);
    let gpu_time = |state| replica.scrape().sum(GPU_TIME, &[("namespace", t.namespace()), ("state", state)]);
    t.node().hold(Pods::Workers, Hold::Unschedulable);
    let job = t.create(gpu_job("demo").annotate("rayward/on-head-loss", "Fail"));

    replica.wait_for_metric(
        "rayward_blocked",
        &[("kind", "RayJob"), ("name", "demo"), ("reason", "Unschedulable")],
        1.0,
    );
    let scrape =
        replica.wait_for_metric("rayward_blocked", &[("kind", "RayCluster"), ("reason", "Unschedulable")], 1.0);
    assert!(!scrape.0.contains("kuberay_"), "those need {ENABLED}");
    assert!(gpu_time("waiting") > 0.0 && gpu_time("running") == 0.0);

    t.node().release();
    job.wait_running();
    replica.wait_for_metric("rayward_blocked", &[], 0.0);
    let (waited, ran) = (gpu_time("waiting"), gpu_time("running"));
    t.until("its GPUs have run for a second", || gpu_time("running") > ran + 4.0);
    assert_eq!((gpu_time("waiting"), replica.scrape().sum(LOST, &[])), (waited, 0.0));

    t.node().strike(&job.cluster().head(), Fault::Evicted);

    let scrape = replica.wait_for_metric("rayward_jobs_ended_total", &[("outcome", "Failed")], 1.0);
    assert_eq!((scrape.sum(FAILURES, &[("cause", "Disrupted")]), scrape.sum(FAILURES, &[])), (1.0, 1.0));
    assert_eq!(scrape.sum("rayward_pod_failures_total", &[("cause", "Evicted")]), 1.0);
    // A job's times are whole seconds.
    assert!((4.0..=scrape.sum(GPU_TIME, &[]) + 4.0).contains(&scrape.sum(LOST, &[])), "{}", scrape.0);
}

#[test]
fn a_driver_that_starts_again_counts_once_and_a_deleted_resource_is_not_blocked() {
    let t = Test::control_plane();
    let replica = t.replica(&[]);
    let job = t.create(gpu_job("demo"));
    let paused = t.create(cluster("paused").annotate("rayward/paused", "true"));
    job.wait_running();

    t.node().strike(&job.cluster().head(), Fault::OomKilled);
    t.driver(2).succeed();

    let scrape = replica.wait_for_metric("rayward_jobs_ended_total", &[("outcome", "Succeeded")], 1.0);
    assert_eq!((scrape.sum(FAILURES, &[("cause", "HeadLost")]), scrape.sum(FAILURES, &[])), (1.0, 1.0));
    assert_eq!(scrape.sum("rayward_pod_failures_total", &[("cause", "OOMKilled")]), 1.0);
    assert_eq!(scrape.sum("rayward_time_to_ready_seconds_count", &[("kind", "RayJob")]), 1.0);
    replica.wait_for_metric("rayward_blocked", &[("name", "paused"), ("reason", "Paused")], 1.0);
    paused.delete();
    replica.wait_for_metric("rayward_blocked", &[], 0.0);
}
