//! `kubectl replace` drops whatever the manifest lacks, and keeps the status.

use rayward_testkit::*;

#[test]
fn a_job_keeps_its_budget_of_starts() {
    let t = Test::control_plane();
    let manifest = job("demo").mode("HTTPMode").set("/spec/submitterConfig/backoffLimit", 1);
    let job = t.create(manifest.clone());
    for start in 1..=2 {
        t.driver(start);
        job.wait_running();
        job.replace(&manifest);
        t.node().strike(&job.cluster().head(), Fault::Evicted);
    }
    job.wait_failed("AppFailed");
    assert_eq!(t.ray().starts(), 2);
}

#[test]
fn a_job_that_has_timed_out_is_still_cleaned_up() {
    let t = Test::control_plane();
    let manifest = job("demo").mode("HTTPMode").clean_up_after(4).set("/spec/activeDeadlineSeconds", 3);
    let job = t.create(manifest.clone());
    job.wait_failed("DeadlineExceeded");
    t.operator().kill();
    job.replace(&manifest);
    t.operator().start();
    t.wait_for_no_ray_pods();
    assert!(!job.get().text("/status/message").contains("KubeRay"));
}

#[test]
fn a_service_in_mid_upgrade_can_restore_a_large_configuration() {
    let t = Test::control_plane();
    let first_config = serve_config(&"x".repeat(175_000));
    let manifest = service("demo").set("/spec/serveConfigV2", first_config);
    t.kubectl_with_input(&["apply", "-f", "-"], &manifest.json().to_string()).ok();
    let service = t.resource(Kind::RAY_SERVICE, "demo");
    let first = service.wait_serving();
    t.ray().serve_on(first.name(), ServeMood::Runs);
    t.ray().serve(ServeMood::Deploys);

    service.replace(&manifest.in_head("/hostname", "second").set("/spec/serveConfigV2", serve_config("two")));
    service.pending_cluster();
    t.operator().restart();
    first.head().delete();

    let configs = t.wait("the new head has a configuration", || {
        Some(t.ray().serve_configs(first.name())).filter(|it| it.len() == 2)
    });
    assert!(configs[0] == configs[1], "it is another one");
    t.ray().serve(ServeMood::Runs);
    service.wait_upgraded(&first);
}

#[test]
fn a_forced_replacement_does_not_take_the_earlier_result_of_its_id() {
    let t = Test::control_plane();
    t.create(cluster("shared"));
    let manifest = job("demo").on_cluster("shared").set("/spec/jobId", "nightly");
    let job = t.create(manifest.clone());
    t.driver(1).succeed();
    job.wait_succeeded();

    t.kubectl_with_input(&["replace", "--force", "-f", "-"], &manifest.json().to_string()).ok();

    job.wait_failed("SubmissionFailed");
    job.wait_for_message(&["spec.jobId"]);
}
