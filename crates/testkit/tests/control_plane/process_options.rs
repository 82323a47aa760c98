//! `rayward/paused`, operator-wide defaults and retention.

use std::time::Duration;

use rayward_testkit::*;

const PAUSED: &str = "rayward/paused";

fn pause(resource: &Resource, value: impl Into<Value>) {
    resource.merge(json!({"metadata": {"annotations": {PAUSED: value.into()}}}));
}

#[test]
fn a_resource_of_any_kind_that_is_created_paused_gets_nothing_until_it_is_released() {
    let t = Test::control_plane();
    let manifests =
        [cluster("cluster"), job("job").mode("HTTPMode"), service("service"), cron_job("cron", "@every 2s")];
    let [cluster, job, service, cron] = manifests.map(|manifest| t.create(manifest.annotate(PAUSED, "true")));

    job.wait_for_problem("Paused", &[PAUSED]);
    for resource in [&cluster, &service].into_iter().chain(t.has_added_fields().then_some(&cron)) {
        resource.wait_for_condition("Paused", "True", &[PAUSED]);
    }
    t.steadily("nothing is created", || {
        [Kind::POD, Kind::SERVICE, Kind::RAY_CLUSTER, Kind::RAY_JOB].map(|kind| t.list(kind).len()) == [0, 0, 1, 1]
    });

    [&cluster, &job, &service, &cron].into_iter().for_each(|resource| pause(resource, Value::Null));

    t.until("the schedule runs", || t.list(Kind::RAY_JOB).len() > 1);
    cron.wait_for_no_condition("Paused");
    cron.delete();
    cluster.wait_ready();
    job.wait_running();
    service.wait_serving();
    [&cluster, &job, &service].into_iter().for_each(|resource| resource.wait_for_no_condition("Paused"));
}

#[test]
fn a_pause_holds_back_repairs_clean_up_and_upgrades_but_not_deletion() {
    let t = Test::control_plane();
    let cluster = t.create(cluster("cluster").workers("small", 1));
    let job = t.create(job("job").mode("HTTPMode").clean_up_after(0));
    let service = t.create(service("service"));
    cluster.wait_ready();
    job.wait_running();
    let (jobs_cluster, active) = (job.cluster(), service.wait_serving());
    for resource in [&cluster, &service] {
        pause(resource, "true");
        resource.wait_for_condition("Paused", "True", &[]);
    }
    pause(&job, "true");
    job.wait_for_problem("Paused", &[PAUSED]);

    cluster.wait_for_workers(1)[0].delete_now();
    t.driver(1).succeed();
    service.merge(upgrade("two", &serve_config("two")));

    t.steadily("nothing is done", || {
        cluster.workers().is_empty() && jobs_cluster.is_live() && t.list(Kind::RAY_CLUSTER).len() == 3
    });
    cluster.wait_for_condition("Ready", "False", &[PAUSED]);
    pause(&job, "false");
    job.wait_succeeded();
    jobs_cluster.wait_gone();
    service.delete();
    service.wait_gone();
    active.wait_gone();
}

#[test]
fn a_default_retention_deletes_finished_jobs_unless_they_opt_out() {
    let t = Setup::control_plane().flag("--default-option=rayward/retention=3s").start();
    let http_job = |name| job(name).mode("HTTPMode");
    let kept = t.create(http_job("kept").annotate("rayward/retention", "None"));
    t.driver(1).succeed();
    kept.wait_succeeded();
    let running = t.create(http_job("running"));
    running.wait_running();
    let history = t.record(Kind::RAY_JOB);
    let failed = t.create(http_job("failed"));
    let cluster = failed.cluster();

    t.driver(3).exit(1);

    failed.wait_gone();
    let end =
        history.first(|job| job.object["status"]["jobDeploymentStatus"] == "Failed").object.time("/status/endTime");
    assert!(jiff::Timestamp::now() >= end + Duration::from_secs(3));
    cluster.wait_gone();
    assert!(kept.is_live() && running.is_live());
}
