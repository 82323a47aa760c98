//! What is removed when a job ends or is deleted.

use std::time::Duration;

use rayward_testkit::*;

fn rule(policy: &str, job_status: &str, ttl: i32) -> Value {
    json!({"policy": policy, "condition": {"jobStatus": job_status, "ttlSeconds": ttl}})
}

fn with_rules(rules: Value) -> Manifest {
    job("demo").workers("small", 1).set("/spec/deletionStrategy/deletionRules", rules)
}

fn with_legacy(on_success: &str, on_failure: &str) -> Manifest {
    let strategy = json!({"onSuccess": {"policy": on_success}, "onFailure": {"policy": on_failure}});
    job("demo").workers("small", 1).set("/spec/deletionStrategy", strategy)
}

#[test]
fn the_ttl_delays_the_clean_up_across_a_restart() {
    let t = Test::control_plane();
    let job = t.create(job("demo").clean_up_after(6));
    t.driver(1).succeed();
    let end = job.wait_succeeded().time("/status/endTime");

    t.operator().restart();

    job.cluster().wait_gone();
    assert!(jiff::Timestamp::now() >= end + Duration::from_secs(6));
    job.wait_for_event(&["DeletedRayCluster"]);
    assert!(job.is_live());
}

#[test]
fn the_env_knob_deletes_the_job_itself() {
    let t = Setup::control_plane().env("DELETE_RAYJOB_CR_AFTER_JOB_FINISHES", "true").start();
    let job = t.create(job("demo").clean_up_after(0));

    t.driver(1).succeed();

    job.wait_gone();
    t.until("every pod is gone", || t.list(Kind::POD).is_empty());
}

#[derive(Debug, PartialEq)]
enum Left {
    Everything,
    Head,
    Job,
    Nothing,
}

crate::cases!(a_policy_leaves:
    no_setting = (job("demo").workers("small", 1), 0, Left::Everything),
    legacy_none = (with_legacy("DeleteNone", "DeleteSelf"), 0, Left::Everything),
    legacy_workers = (with_legacy("DeleteWorkers", "DeleteNone"), 0, Left::Head),
    legacy_cluster = (with_legacy("DeleteNone", "DeleteCluster"), 1, Left::Job),
    legacy_self = (with_legacy("DeleteSelf", "DeleteNone"), 0, Left::Nothing),
    rule_for_the_other_outcome = (with_rules(json!([rule("DeleteCluster", "FAILED", 0)])), 0, Left::Everything),
    rule_not_yet_due =
        (with_rules(json!([rule("DeleteWorkers", "FAILED", 0), rule("DeleteCluster", "FAILED", 3600)])), 1, Left::Head),
    strongest_rule =
        (with_rules(json!([rule("DeleteWorkers", "SUCCEEDED", 0), rule("DeleteCluster", "SUCCEEDED", 0)])), 0, Left::Job),
);

fn a_policy_leaves((manifest, exit_code, expected): (Manifest, i32, Left)) {
    let t = Test::control_plane();
    let job = t.create(manifest);
    let left = || match (job.try_get().is_some(), t.ray_pods().len()) {
        (true, 2) => Some(Left::Everything),
        (true, 1) => t.ray_pods().iter().all(pod::is_head).then_some(Left::Head),
        (true, 0) => Some(Left::Job),
        (false, 0) => Some(Left::Nothing),
        _ => None,
    };
    let as_expected = || left().as_ref() == Some(&expected);

    t.driver(1).exit(exit_code);

    t.until("the job has ended", || job.try_get().is_none_or(|job| !job.text("/status/endTime").is_empty()));
    t.until(&format!("{expected:?} is left"), as_expected);
    t.steadily(&format!("{expected:?} is left"), as_expected);
}

#[test]
fn rules_run_in_stages() {
    let t = Test::control_plane();
    let stages = [("DeleteWorkers", 0), ("DeleteCluster", 8), ("DeleteSelf", 12)];
    let (pods, jobs) = (t.record(Kind::POD), t.record(Kind::RAY_JOB));
    let job = t.create(with_rules(stages.map(|(policy, ttl)| rule(policy, "SUCCEEDED", ttl)).into()));
    let clusters = t.record(Kind::RAY_CLUSTER);

    t.driver(1).succeed();

    job.wait_gone();
    t.wait_for_no_ray_pods();
    let order = [
        clusters.first(|change| *change.object.at("/spec/workerGroupSpecs/0/suspend") == true),
        pods.first(|change| change.object.is_terminating() && pod::is_worker(&change.object)),
        clusters.first(|change| change.deleted),
        jobs.first(|change| change.deleted),
    ];
    assert!(order.is_sorted_by_key(Change::revision));
}

crate::cases!(a_deadline_counts_as_a_failure_for:
    a_rule_on_job_status = with_rules(json!([rule("DeleteCluster", "FAILED", 0)])),
    a_rule_on_deployment_status =
        with_rules(json!([{"policy": "DeleteCluster", "condition": {"jobDeploymentStatus": "Failed"}}])),
    on_failure = with_legacy("DeleteNone", "DeleteCluster"),
    shutdown_after_job_finishes = job("demo").clean_up_after(0),
);

fn a_deadline_counts_as_a_failure_for(manifest: Manifest) {
    let t = Test::control_plane();
    let job = t.create(manifest);
    job.wait_running();

    job.set("/spec/activeDeadlineSeconds", 1);

    job.wait_failed("DeadlineExceeded");
    t.wait_for_no_ray_pods();
}

#[test]
fn a_failed_submission_counts_as_a_failure_for_a_rule_on_job_status() {
    let t = Test::control_plane();
    let manifest = with_rules(json!([rule("DeleteCluster", "FAILED", 0)])).submitter_script("exit 1");
    let job = t.create(manifest.set("/spec/submitterConfig/backoffLimit", 0));

    job.wait_failed("SubmissionFailed");

    t.wait_for_no_ray_pods();
}

#[test]
fn delete_self_works_on_a_shared_cluster_and_spares_it() {
    let t = Test::control_plane();
    let shared = t.create(cluster("shared"));
    let job = t.create(with_rules(json!([rule("DeleteSelf", "SUCCEEDED", 0)])).on_cluster("shared"));

    t.driver(1).succeed();

    job.wait_gone();
    job.submitter().wait_gone();
    assert!(shared.is_live());
}

crate::cases!(deleting_a_job_stops_its_driver:
    own_cluster = job("demo"),
    shared_cluster = job("demo").on_cluster("shared"),
    shared_cluster_in_http_mode = job("demo").on_cluster("shared").mode("HTTPMode"),
);

fn deleting_a_job_stops_its_driver(manifest: Manifest) {
    let t = Test::control_plane();
    let shared_head = t.create(cluster("shared").token_auth()).head();
    let job = t.create(manifest);
    job.wait_running();

    job.delete();

    job.wait_gone();
    t.driver(1).wait_stopped();
    t.until("only the shared head is left", || t.list(Kind::POD).len() == 1);
    assert!(shared_head.is_live());
}

#[test]
fn releasing_the_last_finalizer_is_not_taken_for_a_failed_write() {
    let t = Test::control_plane();
    let job = t.create(job("demo"));
    job.wait_running();

    job.delete();

    job.wait_gone();
    t.create(cluster("later")).head();
    let log = t.operator().log();
    let refusals: Vec<_> = log.iter().filter(|line| line.contains("cannot update RayJob")).collect();
    assert!(refusals.is_empty(), "{refusals:?}");
}

#[derive(Clone, Copy)]
enum Obstacle {
    SecretGone,
    HeadGone,
    ClusterGone,
    DashboardHangs,
}

crate::cases!(the_finalizer_is_released_despite:
    a_missing_secret = Obstacle::SecretGone,
    a_missing_head = Obstacle::HeadGone,
    a_missing_cluster = Obstacle::ClusterGone,
    a_hung_dashboard = Obstacle::DashboardHangs,
);

fn the_finalizer_is_released_despite(obstacle: Obstacle) {
    let t = Setup::control_plane().env("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS", "20").start();
    let secret = t.create(object(Kind::SECRET, "mine").set("/stringData/auth_token", "sesame"));
    let shared = t.create(cluster("shared").token_auth().set("/spec/authOptions/secretName", "mine"));
    let job = t.create(job("demo").on_cluster("shared").mode("HTTPMode"));
    job.wait_running();

    // The next operator knows nothing that it cannot read.
    t.operator().kill();
    t.node().hold(Pods::Heads, Hold::Unschedulable);
    match obstacle {
        Obstacle::SecretGone => secret.delete(),
        Obstacle::HeadGone => shared.head().delete(),
        Obstacle::ClusterGone => shared.delete(),
        Obstacle::DashboardHangs => t.ray().dashboards(Dashboard::Hangs),
    }
    job.delete();
    t.operator().start();

    job.wait_gone();
}
