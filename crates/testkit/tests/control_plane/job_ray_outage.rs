//! Ray or the operator is out of reach for a while.

use std::time::Duration;

use rayward_testkit::*;

crate::cases!(an_outage_shows_and_leaves_no_mark: hang = Dashboard::Hangs, refusal = Dashboard::Refuses);

fn an_outage_shows_and_leaves_no_mark(outage: Dashboard) {
    let t = Test::control_plane();
    let states = t.record(Kind::RAY_JOB);
    let job = t.create(job("demo").mode("HTTPMode"));
    job.wait_running();

    t.ray().dashboards(outage);
    let problem = job.wait_for_problem("RayUnreachable", &[]);
    t.ray().dashboards(Dashboard::Answers);

    let recovered = job.wait_for_recovery("RayUnreachable", &problem);
    assert_eq!(recovered.text("/status/jobStatusCheckFailureStartTime"), "");
    t.driver(1).succeed();
    job.wait_succeeded();
    assert_eq!(states.values("/status/jobDeploymentStatus"), ["Initializing", "Running", "Complete"]);
    assert_eq!(t.ray().starts(), 1);
}

crate::cases!(the_submitter_sits_out_a_dashboard_that_talks_nonsense:
    redirects = Dashboard::Redirects,
    garbage = Dashboard::SendsGarbage,
    endless_bodies = Dashboard::SendsEndlessBodies,
);

fn the_submitter_sits_out_a_dashboard_that_talks_nonsense(nonsense: Dashboard) {
    let t = Test::control_plane();
    let job = t.create(job("demo"));
    let submitter = job.running_submitter(None);
    t.driver(1).print("before");
    submitter.wait_for_output("before");

    t.ray().dashboards(nonsense);
    submitter.wait_for_output("Waiting for Ray");
    job.wait_for_problem("RayUnreachable", &[]);
    t.ray().dashboards(Dashboard::Answers);

    t.driver(1).print("after").succeed();
    submitter.wait_for_output("ended: SUCCEEDED");
    submitter.wait_for_output("after");
    job.wait_succeeded();
    assert_eq!((t.ray().starts(), job.submitter_pods().len(), t.ray().redirects_followed()), (1, 1, 0));
}

#[test]
fn if_ray_never_comes_back_the_job_ends_without_a_retry_and_is_cleaned_up() {
    let t = Setup::control_plane().env("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS", "5").start();
    let job = t.create(job("demo").clean_up_after(1).backoff_limit(1));
    job.wait_running();

    t.ray().dashboards(Dashboard::Hangs);

    job.wait_failed("JobStatusCheckTimeoutExceeded");
    t.wait_for_no_ray_pods();
    assert_eq!(t.ray().starts(), 1);
}

crate::cases!(a_late_dashboard_costs_no_submitter_pod_and_no_retry:
    default_submitter = job("demo"),
    custom_submitter = job("demo").submitter_script(
        "ray job submit --address http://$RAY_DASHBOARD_ADDRESS --submission-id $RAY_JOB_SUBMISSION_ID -- work"
    ),
    http = job("demo").mode("HTTPMode"),
    sidecar = job("demo").mode("SidecarMode"),
);

fn a_late_dashboard_costs_no_submitter_pod_and_no_retry(manifest: Manifest) {
    let t = Test::control_plane();
    let pods = t.record(Kind::POD);
    t.ray().dashboards(Dashboard::Refuses);
    let job = t.create(manifest);
    job.cluster().head().wait("is ready", pod::is_ready);
    // A sidecar waits for the dashboard by itself.
    let waiting = if job.get()["spec"]["submissionMode"] == "SidecarMode" { "Running" } else { "Initializing" };
    job.wait_for_state(waiting);
    t.steadily("the job waits", || job.state() == waiting);
    job.wait_for_message(&["dashboard"]);

    t.ray().dashboards(Dashboard::Answers);

    t.driver(1).succeed();
    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    assert_eq!(pods.count(|pod| pod["status"]["phase"] == "Failed"), 0);
}

#[test]
fn a_dashboard_that_never_starts_ends_the_job() {
    let t = Setup::control_plane().env("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS", "5").start();
    t.ray().dashboards(Dashboard::Refuses);
    let job = t.create(job("demo").clean_up_after(0));

    job.wait_for_state("Failed");

    t.wait_for_no_ray_pods();
    assert_eq!(t.list(Kind::JOB).len(), 0);
}

crate::cases!(a_lost_reply_to_a_submission_starts_no_second_driver: k8s_job = "K8sJobMode", http = "HTTPMode");

fn a_lost_reply_to_a_submission_starts_no_second_driver(mode: &str) {
    let t = Test::control_plane();
    t.ray().dashboards(Dashboard::LosesSubmitReplies);
    let job = t.create(job("demo").mode(mode));

    job.wait_running();
    t.driver(1).succeed();

    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    assert_eq!(t.ray().starts(), 1);
}

#[test]
fn hung_dashboards_hold_up_nobody_else() {
    let t = Test::control_plane();
    let victims: Vec<_> = (0..5).map(|number| t.create(job(&format!("hung-{number}")).mode("HTTPMode"))).collect();
    for victim in &victims {
        victim.wait_running();
        t.ray().dashboard_of(victim.cluster().name(), Dashboard::Hangs);
    }

    let job = t.create(job("healthy").mode("HTTPMode"));
    t.driver(6).succeed();

    job.wait_succeeded();
    assert!(victims.iter().all(|victim| victim.state() == "Running"));
}

crate::cases!(rays_result_stands_when_the_operator_was_away: k8s_job = "K8sJobMode", sidecar = "SidecarMode");

fn rays_result_stands_when_the_operator_was_away(mode: &str) {
    let t = Setup::control_plane().env("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS", "20").start();
    let job = t.create(job("demo").mode(mode).backoff_limit(1).clean_up_after(0));
    job.wait_running();

    t.operator().kill();
    t.driver(1).succeed();
    t.throughout(Duration::from_secs(35), "every time limit runs out unseen", || job.state() == "Running");
    t.operator().start();

    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    t.wait_for_no_ray_pods();
    assert_eq!(t.ray().starts(), 1);
}

#[test]
fn an_outage_that_ended_while_the_operator_was_away_is_not_held_against_the_job() {
    let t = Setup::control_plane().env("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS", "15").start();
    let job = t.create(job("demo").mode("HTTPMode"));
    job.wait_running();
    t.ray().dashboards(Dashboard::Refuses);
    let problem = job.wait_for_problem("RayUnreachable", &[]);

    t.operator().kill();
    t.ray().dashboards(Dashboard::Answers);
    t.throughout(Duration::from_secs(16), "the time limit runs out unseen", || job.state() == "Running");
    t.operator().start();

    assert_eq!(job.wait_for_recovery("RayUnreachable", &problem)["status"]["jobDeploymentStatus"], "Running");
}

#[test]
fn every_driver_runs_once_however_often_the_operator_is_killed() {
    let t = Test::control_plane();
    let clusters = t.record(Kind::RAY_CLUSTER);
    t.ray().drivers_exit_at_once(0);
    let modes = ["K8sJobMode", "HTTPMode", "SidecarMode", "K8sJobMode", "HTTPMode"].into_iter().enumerate();
    let jobs: Vec<_> =
        modes.map(|(number, mode)| t.create(job(&format!("job-{number}")).mode(mode).clean_up_after(0))).collect();
    let writes =
        || t.operator().requests().iter().filter(|request| !["get", "list", "watch"].contains(&&*request.verb)).count();

    for _ in 0..12 {
        let before = writes();
        t.until("the operator writes", || writes() > before || jobs.iter().all(|job| job.state() == "Complete"));
        t.operator().restart();
    }

    jobs.iter().for_each(|job| _ = job.wait_succeeded());
    t.wait_for_no_ray_pods();
    assert_eq!((t.ray().starts(), clusters.count(|_| true)), (5, 5));
}
