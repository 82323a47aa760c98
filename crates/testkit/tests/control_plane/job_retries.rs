//! `backoffLimit` and the retry policy.

use std::time::Duration;

use rayward_testkit::*;

const STATE: &str = "/status/jobDeploymentStatus";

crate::cases!(each_attempt_gets_a_new_cluster_and_id:
    k8s_job = "K8sJobMode", http = "HTTPMode", sidecar = "SidecarMode",
);

fn each_attempt_gets_a_new_cluster_and_id(mode: &str) {
    let t = Test::control_plane();
    let states = t.record(Kind::RAY_JOB);
    let job = t.create(job("demo").mode(mode).backoff_limit(2).clean_up_after(0));

    t.driver(1).print("first try").exit(3);
    t.driver(2).print("second try").succeed();

    let done = job.wait_succeeded();
    assert_eq!((done.number("/status/succeeded"), done.number("/status/failed")), (1, 1));
    assert_ne!(t.driver(1).id(), t.driver(2).id());
    assert_ne!(t.driver(1).cluster(), t.driver(2).cluster());
    let seen = states.values(STATE);
    assert!(seen.contains(&"Retrying".into()) && !seen.contains(&"Failed".into()), "{seen:?}");
    t.wait_for_no_ray_pods();
    if let Some(attempts) = job.attempts() {
        assert_eq!(attempts.iter().map(|attempt| attempt.number("/exitCode")).collect::<Vec<_>>(), [3, 0]);
        assert!(
            attempts[0].text("/logTail").contains("first try") && attempts[1].text("/logTail").contains("second try")
        );
        assert_ne!(attempts[0]["outcome"], attempts[1]["outcome"]);
    }
}

#[test]
fn the_job_fails_when_its_retries_are_spent_and_its_history_is_bounded() {
    let t = Test::control_plane();
    t.ray().drivers_exit_at_once(1);
    let job = t.create(job("demo").mode("HTTPMode").backoff_limit(24));

    t.driver(12);
    t.driver(25);

    assert_eq!(job.wait_failed("AppFailed").number("/status/failed"), 25);
    assert_eq!(t.ray().starts(), 25);
    if let Some(attempts) = job.attempts() {
        assert!(attempts.len() < 25);
        assert_eq!(attempts.last().unwrap()["number"], 25);
    }
}

#[test]
fn a_retry_waits_for_the_old_pods() {
    let t = Test::control_plane();
    let pods = t.record(Kind::POD);
    t.node().hold(Pods::Workers, Hold::Termination);
    let job = t.create(job("demo").workers("small", 1).backoff_limit(1));

    t.driver(1).exit(1);

    job.wait_for_state("Retrying");
    t.steadily("the job waits", || job.state() == "Retrying");
    job.wait_for_message(&["worker"]);
    t.node().release();
    t.driver(2);
    assert_eq!(pods.most_at_once(|pod| pod.label("ray.io/cluster")), 1);
}

#[test]
fn a_pod_on_a_dead_node_delays_a_retry_only_for_a_time() {
    let t = Test::control_plane();
    let job = t.create(
        job("demo").workers("small", 1).in_group("/template/spec/terminationGracePeriodSeconds", 1).backoff_limit(1),
    );
    job.wait_running();
    t.node().strike(&job.cluster().wait_for_workers(1)[0], Fault::NodeLost);

    t.driver(1).exit(1);

    t.wait_longer(Duration::from_secs(31), "the retry starts", || (t.ray().starts() == 2).then_some(()));
}

#[test]
fn the_delay_between_attempts_doubles_and_survives_a_restart() {
    let t = Test::control_plane();
    t.ray().drivers_exit_at_once(1);
    let job = t.create(job("demo").mode("HTTPMode").backoff_limit(2).annotate("rayward/retry-delay", "4s"));

    job.wait_for("/status/failed", 2);
    t.operator().restart();

    job.wait_failed("AppFailed");
    let pause_before = |start: usize| t.driver(start).start_time().duration_since(t.driver(start - 1).end_time());
    // Kubernetes keeps times to the second, which may shorten a delay by as much.
    assert!(pause_before(2).as_secs() >= 3, "{:?}", pause_before(2));
    assert!(pause_before(3).as_secs() >= 7, "{:?}", pause_before(3));
}

#[test]
fn the_delay_has_a_ceiling() {
    let t = Test::control_plane();
    t.ray().drivers_exit_at_once(1);
    let manifest = job("demo").mode("HTTPMode").backoff_limit(8).annotate("rayward/retry-delay", "1s");
    let job = t.create(manifest.annotate("rayward/retry-delay-max", "1s"));

    // Doubling without a ceiling would take over four minutes.
    assert_eq!(job.wait_failed("AppFailed").number("/status/failed"), 9);
}

#[test]
fn listed_exit_codes_are_never_retried() {
    let t = Test::control_plane();
    let job = t.create(job("demo").backoff_limit(5).annotate("rayward/no-retry-exit-codes", "2,42"));

    t.driver(1).exit(4);
    t.driver(2).exit(42);

    assert_eq!(job.wait_failed("AppFailed").number("/status/failed"), 2);
    assert_eq!(t.ray().starts(), 2);
}

fn tolerating_disruptions(count: &str) -> Manifest {
    let manifest = job("demo").annotate("rayward/on-head-loss", "Fail").annotate("rayward/disruption-retries", count);
    manifest.in_head("/terminationGracePeriodSeconds", 1)
}

crate::cases!(a_disruption_spends_no_retry_and_never_shows_retrying:
    eviction = Fault::Evicted, preemption = Fault::Preempted, node_loss = Fault::NodeLost,
);

fn a_disruption_spends_no_retry_and_never_shows_retrying(disruption: Fault) {
    let t = Test::control_plane();
    let states = t.record(Kind::RAY_JOB);
    let job = t.create(tolerating_disruptions("3"));
    job.wait_running();

    t.node().strike(&job.cluster().head(), disruption);

    t.wait_longer(Duration::from_secs(31), "the driver restarts", || (t.ray().starts() == 2).then_some(()));
    t.driver(2).succeed();
    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    assert!(!states.values(STATE).contains(&"Retrying".into()));
}

#[test]
fn disruption_retries_run_out() {
    let t = Test::control_plane();
    let job = t.create(tolerating_disruptions("1"));

    for start in 1..=2 {
        t.driver(start);
        job.wait_running();
        t.node().strike(&job.cluster().head(), Fault::Evicted);
    }

    job.wait_failed("AppFailed");
    assert_eq!(t.ray().starts(), 2);
}

#[test]
fn running_out_of_memory_is_no_disruption() {
    let t = Test::control_plane();
    let job = t.create(tolerating_disruptions("3"));
    job.wait_running();

    t.node().strike(&job.cluster().head(), Fault::OomKilled);

    job.wait_failed("AppFailed");
    assert_eq!(t.ray().starts(), 1);
}
