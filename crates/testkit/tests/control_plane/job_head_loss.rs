//! The head goes away under a running driver.

use rayward_testkit::*;

#[derive(Clone, Copy)]
enum Loss {
    Fault(Fault),
    PodDeleted,
    ClusterDeleted,
}

fn lose_head(t: &Test, job: &Resource, loss: Loss) {
    match loss {
        Loss::Fault(fault) => t.node().strike(&job.cluster().head(), fault),
        Loss::PodDeleted => job.cluster().head().delete(),
        Loss::ClusterDeleted => job.cluster().delete(),
    }
}

crate::cases!(the_driver_is_resubmitted_and_the_cause_recorded:
    evicted = ("K8sJobMode", Loss::Fault(Fault::Evicted), "evict"),
    oom_killed = ("K8sJobMode", Loss::Fault(Fault::OomKilled), "OOM"),
    cluster_deleted = ("K8sJobMode", Loss::ClusterDeleted, "deleted"),
    http_oom_killed = ("HTTPMode", Loss::Fault(Fault::OomKilled), "OOM"),
    http_preempted = ("HTTPMode", Loss::Fault(Fault::Preempted), "preempt"),
    http_pod_deleted = ("HTTPMode", Loss::PodDeleted, "deleted"),
);

fn the_driver_is_resubmitted_and_the_cause_recorded((mode, loss, cause): (&str, Loss, &str)) {
    let t = Test::control_plane();
    let states = t.record(Kind::RAY_JOB);
    let job = t.create(job("demo").mode(mode));
    job.wait_running();

    lose_head(&t, &job, loss);

    job.wait_for_warning(&["HeadLost", cause]);
    t.driver(2).succeed();
    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    assert_eq!((t.ray().starts(), t.ray().most_running_at_once()), (2, 1));
    assert!(!states.values("/status/jobDeploymentStatus").contains(&"Retrying".into()));
    if let Some(attempts) = job.attempts() {
        assert_eq!(attempts.iter().map(|attempt| attempt.number("/number")).collect::<Vec<_>>(), [1, 2]);
        assert!(json!(attempts).to_string().to_lowercase().contains(&cause.to_lowercase()), "{attempts:?}");
        assert_ne!(attempts[0]["cause"], attempts[1]["cause"]);
        assert!(attempts[0].time("/endTime") <= attempts[1].time("/endTime"));
    }
}

#[test]
fn a_lost_node_is_named_at_once_and_its_head_replaced_in_time() {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode("HTTPMode").in_head("/terminationGracePeriodSeconds", 1));
    job.wait_running();

    lose_head(&t, &job, Loss::Fault(Fault::NodeLost));

    job.wait_for_warning(&["HeadLost", "node"]);
    t.wait_longer(std::time::Duration::from_secs(31), "the driver restarts", || (t.ray().starts() == 2).then_some(()));
    t.driver(2).succeed();
    job.wait_succeeded();
}

crate::cases!(resubmissions_are_bounded: k8s_job = "K8sJobMode", http = "HTTPMode");

fn resubmissions_are_bounded(mode: &str) {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode(mode).set("/spec/submitterConfig/backoffLimit", 1).clean_up_after(0));

    for start in 1..=2 {
        t.driver(start);
        job.wait_running();
        lose_head(&t, &job, Loss::Fault(Fault::Evicted));
    }

    assert_eq!(job.wait_failed("AppFailed").number("/status/failed"), 1);
    job.wait_for_message(&["evict"]);
    t.wait_for_no_ray_pods();
    assert_eq!(t.ray().starts(), 2);
}

crate::cases!(the_attempt_fails:
    when_asked_to = job("demo").annotate("rayward/on-head-loss", "Fail"),
    when_asked_to_in_http_mode = job("demo").mode("HTTPMode").annotate("rayward/on-head-loss", "Fail"),
    in_sidecar_mode = job("demo").mode("SidecarMode"),
);

fn the_attempt_fails(manifest: Manifest) {
    let t = Test::control_plane();
    let job = t.create(manifest);
    job.wait_running();

    lose_head(&t, &job, Loss::Fault(Fault::OomKilled));

    job.wait_failed("AppFailed");
    job.wait_for_message(&["OOM"]);
    t.steadily("nothing reruns the driver", || t.ray().starts() == 1);
}

#[test]
fn an_interactive_job_fails_with_its_head() {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode("InteractiveMode"));
    job.wait_for_state("Waiting");
    job.cluster().dashboard().post("/api/jobs/", &json!({"entrypoint": "work", "submission_id": "mine"}));
    job.set("/spec/jobId", "mine");
    job.wait_running();

    lose_head(&t, &job, Loss::Fault(Fault::Evicted));

    job.wait_failed("AppFailed");
}

#[test]
fn a_failed_attempt_is_retried_on_a_new_cluster() {
    let t = Test::control_plane();
    let job = t.create(job("demo").annotate("rayward/on-head-loss", "Fail").backoff_limit(1));
    job.wait_running();

    lose_head(&t, &job, Loss::PodDeleted);

    t.driver(2).succeed();
    assert_eq!(job.wait_succeeded().number("/status/failed"), 1);
    assert_ne!(t.driver(1).cluster(), t.driver(2).cluster());
}

#[test]
fn a_submitter_never_submits_to_a_head_it_was_not_made_for() {
    let t = Test::control_plane();
    let job = t.create(job("demo"));
    job.wait_running();
    let first = job.running_submitter(None);

    // With the operator away, nobody has authorised or recorded a second start.
    t.operator().kill();
    t.node().strike(&first, Fault::OomKilled);
    lose_head(&t, &job, Loss::Fault(Fault::OomKilled));
    t.until("the Job controller starts another submitter", || t.node().outputs().len() > 1);
    t.steadily("the new head gets no driver", || t.ray().starts() == 1);
    t.operator().start();

    t.driver(2).succeed();
    job.wait_succeeded();
    job.wait_for_warning(&["HeadLost"]);
    assert_eq!(t.ray().starts(), 2);
}

#[test]
fn a_head_lost_after_the_job_ended_reruns_nothing() {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode("HTTPMode"));
    t.driver(1).succeed();
    job.wait_succeeded();
    let old = job.cluster().head();

    old.delete();

    job.cluster().head_after(&old);
    t.steadily("the result stands", || job.state() == "Complete" && t.ray().starts() == 1);
}
