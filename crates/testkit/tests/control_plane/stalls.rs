//! Work that waits inside Ray. A stall takes half a minute to confirm, so most of these are slow.

use std::time::Duration;

use rayward_testkit::*;

const DEMAND: [&str; 3] = ["actor Trainer", "8 GPU", "no group offers any GPU"];
const CONFIRMATION: Duration = Duration::from_secs(60);

/// The test's patience would be too short for the stall alone.
#[track_caller]
fn wait_stalled(t: &Test, resource: &Resource) {
    t.wait_longer(CONFIRMATION, "it is stalled", || {
        resource.get()["status"].to_string().contains(DEMAND[0]).then_some(())
    });
}

fn stall_of(job: &Resource) -> Value {
    job.wait_for_record().at("/attempt/start/stall").clone()
}

#[test]
fn only_the_job_whose_demand_it_is_and_its_shared_cluster_hear_of_a_stall() {
    let t = Test::control_plane();
    t.ray().drivers_connect();
    let cluster = t.create(cluster("shared"));
    let greedy = t.create(job("greedy").mode("HTTPMode").on_cluster("shared"));
    greedy.wait_running();
    t.ray().demand_gpus("shared", 8);
    let modest = t.create(job("modest").mode("HTTPMode").on_cluster("shared"));

    wait_stalled(&t, &greedy);
    let problem = greedy.wait_for_problem("Stalled", &DEMAND);
    cluster.wait_for_condition("Stalled", "True", &DEMAND);
    greedy.wait_for_warning(&["ImpossibleDemand"]);
    assert_eq!((greedy.state(), greedy.field("/status/reason")), ("Running".into(), Value::Null));
    t.steadily("the other job hears nothing", || !modest.get()["status"].to_string().contains("Trainer"));

    t.ray().end_demand();
    greedy.wait_for_recovery("Stalled", &problem);
    cluster.wait_for_no_condition("Stalled");
    assert_eq!(stall_of(&greedy), Value::Null);
}

#[test]
#[ignore = "slow"]
fn the_timeout_counts_from_before_a_restart_and_the_clean_up_runs() {
    let t = Test::control_plane();
    t.ray().drivers_connect();
    let job = t.create(job("demo").mode("HTTPMode").clean_up_after(0).annotate("rayward/stall-timeout", "1h"));
    job.wait_running();
    let cluster = job.cluster();
    t.ray().demand_gpus(cluster.name(), 8);
    wait_stalled(&t, &job);
    job.wait_for_problem("Stalled", &DEMAND);
    let stall = stall_of(&job);
    t.expect_silence();

    t.operator().restart();
    job.merge(json!({"metadata": {"annotations": {"rayward/stall-timeout": "10s"}}}));

    let failed = t.wait_longer(CONFIRMATION, "the job fails", || Some(job.get()).filter(|_| job.state() == "Failed"));
    job.wait_for_message(&[&["rayward/stall-timeout"], &DEMAND[..]].concat());
    assert_eq!((job.field("/status/reason"), stall_of(&job)), ("AppFailed".into(), stall), "{failed}");
    job.wait_for_no_condition("Stalled");
    cluster.wait_gone();
    assert!(!t.driver(1).is_running());
}

#[test]
#[ignore = "slow"]
fn a_service_reports_its_stall_and_so_does_the_metric() {
    let t = Test::control_plane();
    let replica = t.replica(&[]);
    let service = t.create(service("demo"));
    let cluster = service.wait_serving();
    t.ray().demand_gpus(cluster.name(), 8);

    wait_stalled(&t, &service);
    service.wait_for_condition("Stalled", "True", &[cluster.name(), DEMAND[0]]);
    let scrape =
        replica.wait_for_metric("rayward_stalled", &[("kind", "RayService"), ("reason", "ImpossibleDemand")], 1.0);
    assert_eq!(scrape.sum("rayward_stalled", &[]), 1.0);

    t.ray().end_demand();
    service.wait_for_no_condition("Stalled");
}

#[test]
#[ignore = "slow"]
fn a_broken_state_api_loses_this_feature_and_nothing_else() {
    std::thread::scope(|scope| {
        for api in [StateApi::Absent, StateApi::Hangs, StateApi::SendsGarbage, StateApi::Truncates] {
            scope.spawn(move || {
                let t = Test::control_plane();
                t.ray().drivers_connect();
                t.ray().state_api(api);
                let job = t.create(job("demo").mode("HTTPMode").annotate("rayward/stall-timeout", "1s"));
                job.wait_running();
                t.ray().demand_gpus(job.cluster().name(), 8);
                t.until("the operator has looked", || t.ray().looks() > 0);
                let history = t.record(Kind::RAY_JOB);

                t.wait_longer(CONFIRMATION, "it has looked twice more", || (t.ray().looks() > 2).then_some(()));
                t.expect_silence();

                assert_eq!(history.values("/status/message"), ["Job is currently running."], "{api:?}");
                t.driver(1).succeed();
                job.wait_succeeded();
            });
        }
    });
}

#[test]
fn idle_gpus_are_counted_by_cluster() {
    const IDLE: &str = "rayward_gpu_idle_seconds_total";
    let t = Test::control_plane();
    let replica = t.replica(&[]);
    t.ray().idle_gpus(2);
    let job = t.create(
        job("demo").mode("HTTPMode").clean_up_after(0).in_cluster("/headGroupSpec/rayStartParams/num-gpus", "2"),
    );
    let cluster = job.cluster();
    t.until("they are counted", || replica.scrape().sum(IDLE, &[("ray_cluster", cluster.name())]) > 1.0);

    t.driver(1).succeed();
    t.until("the series is gone", || replica.scrape().values(IDLE, &[]).is_empty());
}
