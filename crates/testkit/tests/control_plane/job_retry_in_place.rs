//! `rayward/retry-cluster: Same`.

use rayward_testkit::*;

fn retrying(mode: &str) -> Manifest {
    job("demo").mode(mode).workers("small", 1).backoff_limit(1).annotate("rayward/retry-cluster", "Same")
}

crate::cases!(the_retry_keeps_its_pods_and_what_kueue_reads: k8s_job = "K8sJobMode", http = "HTTPMode",);

fn the_retry_keeps_its_pods_and_what_kueue_reads(mode: &str) {
    let t = Test::control_plane();
    let (jobs, pods) = (t.record(Kind::RAY_JOB), t.record(Kind::POD));
    let job = t.create(retrying(mode));
    job.wait_running();

    t.driver(1).exit(3);
    t.driver(2).succeed();

    assert_eq!(job.wait_succeeded().number("/status/failed"), 1);
    assert_eq!((pods.count(pod::is_head), pods.count(pod::is_worker), t.ray().most_running_at_once()), (1, 1, 1));
    let states = ["Initializing", "Running", "Retrying", "Initializing", "Running", "Complete"];
    assert_eq!(jobs.values("/status/jobDeploymentStatus"), states);
    let is_unready = |job: &Value| job["status"]["rayClusterStatus"]["state"] != "ready";
    assert_eq!(jobs.count(|job| job["status"]["failed"] == 1 && is_unready(job)), 0);
    assert!(job.attempts().is_none_or(|attempts| attempts.len() == 2 && attempts[0]["exitCode"] == 3));
}

#[test]
fn in_sidecar_mode_the_retry_gets_a_new_cluster_and_says_why() {
    let t = Test::control_plane();
    let job = t.create(retrying("SidecarMode"));

    t.driver(1).exit(3);
    t.driver(2).succeed();

    job.wait_succeeded();
    assert_ne!(t.driver(1).cluster(), t.driver(2).cluster());
    job.wait_for_warning(&["a new cluster", "SidecarMode"]);
    assert!(job.attempts().is_none_or(|attempts| attempts[1].text("/cause").contains("SidecarMode")));
}
