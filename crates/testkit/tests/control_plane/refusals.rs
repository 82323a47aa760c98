//! A policy or a dead webhook refuses the operator's writes.

use rayward_testkit::*;

#[test]
fn a_job_that_cannot_be_updated_survives_its_head_and_ends() {
    let t = Test::control_plane();
    let policy = Policy::deny(&t, "UPDATE", "rayjobs");
    let job = t.create(job("demo").clean_up_after(0));
    let problem = job.wait_for_problem("WriteRefused", &["cannot update RayJob demo", Policy::DENIAL]);
    job.wait_running();

    t.node().strike(&job.cluster().head(), Fault::Evicted);
    t.driver(2).succeed();

    job.wait_succeeded();
    t.wait_for_no_ray_pods();
    drop(policy);
    job.wait_for_recovery("WriteRefused", &problem);
    t.expect_silence();
}

#[test]
fn a_job_on_a_shared_cluster_needs_its_finalizer_both_to_start_and_to_go() {
    let t = Test::control_plane();
    t.create(cluster("shared")).wait_ready();
    let webhook = Policy::dead_webhook(&t, "UPDATE", "rayjobs");
    let job = t.create(job("demo").mode("HTTPMode").on_cluster("shared"));
    job.wait_for_problem("WriteRefused", &["failed calling webhook"]);
    t.steadily("no driver starts", || t.ray().starts() == 0);
    drop(webhook);
    job.wait_running();

    let policy = Policy::deny(&t, "UPDATE", "rayjobs");
    job.delete();
    t.driver(1).wait_stopped();
    job.wait_for_problem("WriteRefused", &[Policy::DENIAL]);
    drop(policy);
    job.wait_gone();
}

#[test]
fn a_cluster_that_cannot_be_deleted_shows_in_its_job() {
    let t = Test::control_plane();
    let policy = Policy::deny(&t, "DELETE", "rayclusters");
    let job = t.create(job("demo").mode("HTTPMode").clean_up_after(0));
    t.driver(1).succeed();
    let problem = job.wait_for_problem("WriteRefused", &["cannot delete RayCluster", Policy::DENIAL]);
    drop(policy);
    t.wait_for_no_ray_pods();
    job.wait_for_recovery("WriteRefused", &problem);
}

#[test]
fn a_cluster_that_can_have_no_status_is_named_by_its_job() {
    let t = Test::control_plane();
    let policy = Policy::deny(&t, "UPDATE", "rayclusters/status");
    let job = t.create(job("demo").mode("HTTPMode"));
    job.wait_for_message(&["status of RayCluster", Policy::DENIAL]);
    job.cluster().wait_for_warning(&[Policy::DENIAL]);
    drop(policy);
    job.wait_running();
}

#[test]
fn a_service_that_cannot_be_updated_gives_a_new_head_its_configuration() {
    let t = Test::control_plane();
    let policy = Policy::deny(&t, "UPDATE", "rayservices");
    let service = t.create(service("demo"));
    service.wait_for_condition("WriteRefused", "True", &[Policy::DENIAL]);
    let cluster = service.wait_serving();

    cluster.head().delete();

    t.until("the new head has it", || t.ray().serve_configs(cluster.name()).len() == 2);
    service.wait_serving();
    drop(policy);
    service.wait_for_no_condition("WriteRefused");
}

#[test]
fn users_values_stay_out_of_events_logs_and_annotations() {
    const SECRET: &str = "hunter2";
    let t = Test::control_plane();
    let config = serve_config(SECRET).replace("echo:app", &format!("broken_{SECRET}:app"));
    let service = t.create(service("serve").set("/spec/serveConfigV2", config));
    // The API server quotes the value that it rejects.
    let invalid = t.create(cluster("invalid").in_head("/hostname", format!("{SECRET}!")));
    let job = t.create(job("demo").entrypoint(&format!("login {SECRET}")).set("/spec/metadata/key", SECRET));
    t.driver(1).print(SECRET).exit(1);
    job.wait_failed("AppFailed");
    job.wait_for_warning(&["AppFailed"]);
    service.wait_for_condition("Blocked", "True", &["DEPLOY_FAILED"]);
    invalid.wait_for_condition("WriteRefused", "True", &[SECRET]);
    invalid.wait_for_warning(&["FailedToCreateHeadPod"]);

    let kinds = Kind::RAY_KINDS.into_iter().chain([Kind::POD, Kind::JOB, Kind::SERVICE, Kind::SECRET]);
    let annotations = kinds.flat_map(|kind| t.list(kind)).map(|object| object["metadata"]["annotations"].to_string());
    let events = t.list(Kind::EVENT).into_iter().map(|event| event.to_string());
    let leaks: Vec<_> = annotations.chain(events).chain(t.operator().log()).filter(|it| it.contains(SECRET)).collect();
    assert_eq!(leaks, [""; 0]);
}
