//! A resource that has nothing left to do costs no request and no log line, before and after a restart.

use rayward_testkit::*;

fn expect_silence(t: &Test) {
    t.expect_silence();
    t.expect_silent_restart(&["quiet"]);
}

#[test]
fn no_resources() {
    expect_silence(&Test::control_plane());
}

#[test]
fn clusters() {
    let t = Test::control_plane();
    t.create(cluster("quiet-ready").workers("small", 2).token_auth()).wait_ready();
    t.create(cluster("quiet-suspended").set("/spec/suspend", true)).wait_for("/status/state", "suspended");
    t.create(cluster("quiet-invalid").in_head("/containers", json!([]))).wait_for_condition("SpecInvalid", "True", &[]);

    expect_silence(&t);
}

#[test]
fn running_and_waiting_jobs() {
    let t = Test::control_plane();
    t.create(job("quiet-submitter").token_auth()).wait_running();
    t.create(job("quiet-http").mode("HTTPMode")).wait_running();
    t.create(job("quiet-sidecar").mode("SidecarMode")).wait_running();
    t.create(job("quiet-interactive").mode("InteractiveMode")).wait_for_state("Waiting");
    t.create(job("quiet-suspended").clean_up_after(0).set("/spec/suspend", true)).wait_for_state("Suspended");
    t.create(job("quiet-invalid").backoff_limit(-1)).wait_for_state("ValidationFailed");

    expect_silence(&t);
    assert_eq!(t.ray().starts(), 3);
}

#[test]
fn finished_jobs() {
    let t = Test::control_plane();
    t.ray().drivers_exit_at_once(127);
    t.create(job("quiet-kept")).wait_failed("AppFailed");
    t.create(job("quiet-until-ttl").clean_up_after(3600)).wait_failed("AppFailed");
    t.ray().drivers_exit_at_once(0);
    let cleaned = t.create(job("quiet-cleaned").clean_up_after(0));
    cleaned.wait_succeeded();
    t.until("its pods are gone", || cleaned.cluster().pods().is_empty());

    expect_silence(&t);
    assert_eq!(t.ray().starts(), 3);
}

#[test]
fn cron_jobs() {
    let t = Test::control_plane();
    t.create(cron_job("quiet-yearly", "@yearly"));
    t.create(cron_job("quiet-suspended", "@every 1s").set("/spec/suspend", true))
        .wait_for_event(&["SuspendedRayCronJob"]);

    t.expect_silence();
    assert_eq!(t.list(Kind::RAY_JOB).len(), 0);
}

#[test]
fn tampering_with_a_clusters_status_causes_no_repair_and_its_job_mirrors_it() {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode("HTTPMode"));
    job.wait_running();
    t.expect_silence();

    job.cluster().merge_status(json!({"availableWorkerReplicas": 7}));

    job.wait_for("/status/rayClusterStatus/availableWorkerReplicas", 7);
    t.steadily("the stored status stands", || job.cluster().field("/status/availableWorkerReplicas") == 7);
}
