//! The submitter, the operator or the head goes away, or the job has to stop.

use std::time::Duration;

use rayward_testkit::*;

#[test]
#[ignore = "slow"]
fn the_job_outlives_its_submitter_pod_and_its_submitter_job() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let job = t.create(script.drive(job("demo")).set("/spec/submitterConfig/backoffLimit", 0));
    job.wait_running();
    let first = job.running_submitter(None);

    first.delete_now();
    let second = job.running_submitter(Some(&first));
    second.wait_for_output("the driver has started");
    job.submitter().delete();
    let third = job.running_submitter(Some(&second));
    third.wait_for_output("the driver has started");

    script.exit(0);
    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    third.wait_for_output("the driver is ending");
    assert_eq!(script.starts(), 1);
}

#[test]
#[ignore = "slow"]
fn a_submitters_endless_sidecar_does_not_hold_the_job_back() {
    let t = Test::end_to_end();
    let proxy = json!({"name": "proxy", "image": ray_image(), "command": ["sleep", "infinity"]});
    let script = Script::new(&t);
    let job = t.create(script.drive(job("demo")).in_submitter("/containers/-", proxy).clean_up_after(0));
    let submitter = job.running_submitter(None);
    submitter.wait_for_output("the driver has started");

    script.exit(0);

    job.wait_succeeded();
    assert!(submitter.output().contains("the driver is ending"));
    t.wait_for_no_ray_pods();
}

#[test]
#[ignore = "slow"]
fn rays_result_stands_when_the_operator_was_away() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let job = t.create(script.drive(job("demo")).backoff_limit(1).clean_up_after(0));
    job.wait_running();

    t.operator().kill();
    script.exit(0);
    job.submitter().wait_for("/status/succeeded", 1);
    t.throughout(Duration::from_secs(35), "KubeRay's 30 s limit runs out unseen", || job.state() == "Running");
    t.operator().start();

    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    t.wait_for_no_ray_pods();
    assert_eq!(script.starts(), 1);
}

fn a_deleted_head_reruns_the_driver_once_and_says_so(mode: &str) {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let job = t.create(script.drive(job("demo")).mode(mode));
    job.wait_running();
    script.wait_for_start(1);

    job.cluster().head().delete();

    job.wait_for_warning(&["HeadLost"]);
    script.wait_for_start(2);
    script.exit(0);
    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    assert_eq!(script.starts(), 2);
    assert!(job.attempts().is_none_or(|attempts| attempts.len() == 2));
}

#[test]
fn a_deleted_head_reruns_the_driver_once_in_k8s_job_mode() {
    a_deleted_head_reruns_the_driver_once_and_says_so("K8sJobMode");
}

#[test]
#[ignore = "slow"]
fn a_deleted_head_reruns_the_driver_once_in_http_mode() {
    a_deleted_head_reruns_the_driver_once_and_says_so("HTTPMode");
}

#[test]
#[ignore = "slow"]
fn a_deadline_on_a_shared_cluster_stops_the_driver() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let shared = t.create(script.mount(cluster("shared")));
    let job = t.create(job("demo").on_cluster("shared").entrypoint(Script::ENTRYPOINT));
    let id = job.wait_running().text("/status/jobId").to_owned();
    script.wait_for_start(1);

    job.set("/spec/activeDeadlineSeconds", 1);

    job.wait_failed("DeadlineExceeded");
    script.wait_for_stop();
    t.until("Ray says that it stopped", || shared.dashboard().job(&id)["status"] == "STOPPED");
    assert_eq!(job.field("/status/jobStatus"), "RUNNING");
}

#[test]
#[ignore = "slow"]
fn a_suspended_job_has_no_pod_and_runs_again_when_resumed() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let job = t.create(script.drive(job("demo")).clean_up_after(0));
    job.wait_running();
    script.wait_for_start(1);

    job.set("/spec/suspend", true);
    job.wait_for_state("Suspended");
    assert_eq!(t.list(Kind::POD).len(), 0);
    script.exit(0);
    job.set("/spec/suspend", false);

    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    assert_eq!(script.starts(), 2);
}
