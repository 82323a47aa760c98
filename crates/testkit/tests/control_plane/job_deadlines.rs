//! Both deadlines end a job in whatever state it is, stop its driver and run its clean-up.

use rayward_testkit::*;

const ACTIVE: &str = "/spec/activeDeadlineSeconds";
const PRE_RUNNING: &str = "/spec/preRunningDeadlineSeconds";

crate::cases!(a_deadline_stops_the_driver_and_is_never_retried:
    own_cluster = job("demo").backoff_limit(2),
    shared_cluster = job("demo").on_cluster("shared"),
    shared_cluster_in_http_mode = job("demo").on_cluster("shared").mode("HTTPMode"),
);

fn a_deadline_stops_the_driver_and_is_never_retried(manifest: Manifest) {
    let t = Test::control_plane();
    t.create(cluster("shared"));
    let job = t.create(manifest);
    job.wait_running();

    job.set(ACTIVE, 1);

    assert_eq!(job.wait_failed("DeadlineExceeded").number("/status/failed"), 1);
    t.driver(1).wait_stopped();
    t.steadily("jobStatus stays as KubeRay leaves it", || job.field("/status/jobStatus") == "RUNNING");
    assert!(job.cluster().is_live());
    assert_eq!(t.ray().starts(), 1);
}

#[test]
fn a_driver_that_could_not_be_stopped_is_stopped_later_even_by_a_new_operator() {
    let t = Test::control_plane();
    t.create(cluster("shared"));
    let job = t.create(job("demo").on_cluster("shared").mode("HTTPMode"));
    job.wait_running();
    t.ray().dashboards(Dashboard::Refuses);
    job.set(ACTIVE, 1);
    job.wait_failed("DeadlineExceeded");

    t.operator().restart();
    t.ray().dashboards(Dashboard::Answers);

    t.driver(1).wait_stopped();
}

#[test]
fn a_submitter_that_starts_after_the_deadline_leaves_no_driver_running() {
    let t = Test::control_plane();
    t.create(cluster("shared"));
    t.node().hold(Pods::Submitters, Hold::ImagePull);
    let job = t.create(job("demo").on_cluster("shared"));
    job.submitter().wait_exists();
    job.set(ACTIVE, 1);
    job.wait_failed("DeadlineExceeded");

    t.node().release();

    t.until("no submitter is left to start one", || {
        job.submitter_pods().iter().all(|pod| ["Succeeded", "Failed"].contains(&pod.text("/status/phase")))
    });
    t.until("no driver runs", || t.ray().starts() == 0 || !t.driver(1).is_running());
}

crate::cases!(a_job_that_cannot_start_ends_on_time_and_leaves_nothing:
    active = (ACTIVE, "DeadlineExceeded"),
    pre_running = (PRE_RUNNING, "PreRunningDeadlineExceeded"),
);

fn a_job_that_cannot_start_ends_on_time_and_leaves_nothing((deadline, reason): (&str, &str)) {
    let t = Test::control_plane();
    t.node().hold(Pods::Heads, Hold::Unschedulable);
    let job = t.create(job("demo").set(deadline, 3).clean_up_after(0));

    let failed = job.wait_failed(reason);

    assert!(failed.time("/status/endTime").as_second() >= failed.time("/status/startTime").as_second() + 3);
    t.wait_for_no_ray_pods();
    assert_eq!((t.list(Kind::JOB).len(), t.list(Kind::RAY_CLUSTER).len()), (0, 0));
}

crate::cases!(a_waiting_job_ends_on_time:
    active = (ACTIVE, "DeadlineExceeded"),
    pre_running = (PRE_RUNNING, "PreRunningDeadlineExceeded"),
);

fn a_waiting_job_ends_on_time((deadline, reason): (&str, &str)) {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode("InteractiveMode"));
    job.wait_for_state("Waiting");

    job.set(deadline, 1);

    job.wait_failed(reason);
}

#[test]
fn the_pre_running_deadline_spares_a_running_job() {
    let t = Test::control_plane();
    let job = t.create(job("demo"));
    job.wait_running();

    job.set(PRE_RUNNING, 1);

    t.steadily("the job runs on", || job.state() == "Running");
}

#[test]
fn a_missed_pre_running_deadline_is_retried() {
    let t = Test::control_plane();
    t.node().hold(Pods::Heads, Hold::Unschedulable);
    let job = t.create(job("demo").set(PRE_RUNNING, 2).backoff_limit(1));

    assert_eq!(job.wait_failed("PreRunningDeadlineExceeded").number("/status/failed"), 2);
}
