use super::*;

const MODES: [&str; 4] = ["K8sJobMode", "HTTPMode", "SidecarMode", "InteractiveMode"];
const USERS_ID: &str = "mine";

/// Named after its mode.
fn in_mode(mode: &str) -> Manifest {
    job(&mode.to_lowercase()).mode(mode).clean_up_after(0)
}

fn in_each_mode(t: &Test) -> [Resource<'_>; 4] {
    MODES.map(|mode| t.resource(Kind::RAY_JOB, &mode.to_lowercase()))
}

fn submit_by_hand(job: &Resource) {
    job.wait_for_state("Waiting");
    job.cluster().dashboard().post("/api/jobs/", &json!({"entrypoint": "true", "submission_id": USERS_ID}));
    job.set("/spec/jobId", USERS_ID);
}

/// Each driver has run once, and its success ends the job and its cluster.
#[track_caller]
fn expect_success(t: &Test, jobs: &[Resource]) {
    for job in jobs {
        assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
        job.cluster().wait_gone();
        t.driver_of(job);
    }
    assert_eq!(t.ray().starts(), jobs.len());
}

fn left_running(t: &Test) -> [Resource<'_>; 4] {
    let jobs = in_each_mode(t);
    t.left_by_kuberay("jobs-running", || {
        MODES.into_iter().for_each(|mode| _ = t.create(small(in_mode(mode))));
        submit_by_hand(&jobs[3]);
        jobs.iter().for_each(|job| _ = job.wait_running());
    });
    jobs
}

#[test]
fn running_jobs_run_on() {
    let t = stopped();
    let (jobs, witness) = (left_running(&t), Witness::of(&t));
    t.operator().start();

    jobs.iter().for_each(|job| _ = job.wait_for_record());
    t.expect_silence();
    witness.expect_no_harm();
    t.expect_no_child_written();

    jobs.iter().for_each(|job| t.driver_of(job).succeed());
    expect_success(&t, &jobs);
}

#[test]
#[ignore = "slow"]
fn jobs_that_ended_in_the_gap_have_succeeded() {
    let t = stopped();
    let jobs = left_running(&t);
    jobs.iter().for_each(|job| t.driver_of(job).succeed());
    jobs[0].submitter().wait_for("/status/succeeded", 1);
    t.operator().start();

    expect_success(&t, &jobs);
}

#[test]
#[ignore = "slow"]
fn jobs_that_wait_for_their_workers_start_once() {
    let t = stopped();
    let jobs = in_each_mode(&t);
    t.node().hold(Pods::Workers, Hold::Unschedulable);
    t.left_by_kuberay("jobs-initializing", || {
        MODES.into_iter().for_each(|mode| _ = t.create(small(in_mode(mode).workers("a", 1))));
        jobs.iter().for_each(|job| _ = job.wait_for("/status/jobDeploymentStatus", "Initializing"));
        jobs.iter().for_each(|job| _ = job.cluster().wait_for_condition("HeadPodReady", "True", &[]));
        t.driver_of(&jobs[2]);
    });
    let witness = Witness::of(&t);
    t.operator().start();
    t.node().release();

    submit_by_hand(&jobs[3]);
    jobs.iter().for_each(|job| _ = job.wait_running());
    witness.expect_no_harm();
    jobs.iter().for_each(|job| t.driver_of(job).succeed());
    expect_success(&t, &jobs);
}

#[test]
#[ignore = "slow"]
fn jobs_between_two_stages_go_on() {
    let t = stopped();
    let jobs = ["submitting", "waiting", "suspended", "suspending", "retrying"].map(|it| t.resource(Kind::RAY_JOB, it));
    let [submitting, waiting, suspended, suspending, retrying] = &jobs;
    let linger = |job: &Resource, finalizers| job.cluster().merge(json!({"metadata": {"finalizers": finalizers}}));
    t.node().hold(Pods::Submitters, Hold::Unschedulable);
    t.left_by_kuberay("jobs-between-stages", || {
        let create = |manifest: Manifest| t.create(small(manifest.clean_up_after(0)));
        create(job("submitting")).wait_for_state("Running");
        create(job("waiting").mode("InteractiveMode")).wait_for_state("Waiting");
        create(job("suspended").mode("HTTPMode").set("/spec/suspend", true)).wait_for_state("Suspended");
        for name in ["suspending", "retrying"] {
            let job = create(job(name).mode("HTTPMode").backoff_limit(1));
            job.wait_running();
            linger(&job, json!(["example.com/linger"]));
        }
        suspending.set("/spec/suspend", true);
        t.driver_of(retrying).exit(1);
        for job in [suspending, retrying] {
            job.cluster().wait("is being deleted", Json::is_terminating);
        }
    });
    let kept = [submitting, waiting].map(|job| job.cluster().head());
    t.operator().start();
    t.node().release();

    submit_by_hand(waiting);
    linger(suspending, Value::Null);
    linger(retrying, Value::Null);
    for job in [suspended, suspending] {
        job.wait_for_state("Suspended");
        job.set("/spec/suspend", false);
    }
    jobs.iter().for_each(|job| _ = job.wait_running());
    assert!(kept.iter().all(Resource::is_live));
    assert_eq!((t.list(Kind::RAY_CLUSTER).len(), t.ray().starts()), (5, 7));
    for job in &jobs {
        t.driver_of(job).succeed();
        assert_eq!(job.wait_succeeded().number("/status/failed"), i64::from(job.name() == "retrying"));
    }
}

#[test]
#[ignore = "slow"]
fn what_ended_jobs_left_behind_waits() {
    let t = stopped();
    let [kept, leaked, edited, unstopped, undeleted] =
        ["kept", "leaked", "edited", "unstopped", "undeleted"].map(|name| t.resource(Kind::RAY_JOB, name));
    t.left_by_kuberay("jobs-ended", || {
        let create = |manifest: Manifest| t.create(small(manifest.mode("HTTPMode")));
        let rules = |policy, status| json!([{"policy": policy, "condition": {"jobStatus": status}}]);
        let too_slow = |name| job(name).set("/spec/activeDeadlineSeconds", 25);
        t.create(small(cluster("shared"))).wait_for("/status/state", "ready");
        create(job("kept").clean_up_after(3600));
        create(too_slow("leaked").set("/spec/deletionStrategy/deletionRules", rules("DeleteCluster", "FAILED")));
        create(too_slow("edited").set("/spec/deletionStrategy/deletionRules", rules("DeleteCluster", "FAILED")));
        create(too_slow("unstopped").on_cluster("shared"));
        let on_shared = job("undeleted").on_cluster("shared");
        create(on_shared.set("/spec/deletionStrategy/deletionRules", rules("DeleteSelf", "SUCCEEDED")));
        for job in [&kept, &undeleted] {
            t.driver_of(job).succeed();
            job.wait_succeeded();
        }
        [&leaked, &edited, &unstopped].into_iter().for_each(|job| _ = job.wait_failed("DeadlineExceeded"));
    });
    let (witness, untouched) = (Witness::of(&t), kept.get());
    t.operator().start();

    leaked.wait_for_message(&["activeDeadlineSeconds", "KubeRay left", leaked.cluster().name()]);
    edited.wait_for_warning(&[LEFT, edited.cluster().name()]);
    unstopped.wait_for_warning(&[LEFT, "without stopping"]);
    undeleted.wait_for_warning(&[LEFT, "clean-up is due"]);
    t.expect_silence();
    witness.expect_no_harm();
    assert!(t.driver_of(&unstopped).is_running() && undeleted.is_live());
    assert_eq!(kept.get(), untouched);

    [&leaked, &unstopped, &undeleted].into_iter().for_each(adopt);
    edited.set("/spec/deletionStrategy/deletionRules/0/condition/ttlSeconds", 1);
    leaked.cluster().wait_gone();
    edited.cluster().wait_gone();
    t.driver_of(&unstopped).wait_stopped();
    undeleted.wait_gone();
    leaked.wait("no longer warns", |job| !job.text("/status/message").contains("KubeRay left"));
    kept.set("/spec/ttlSecondsAfterFinished", 0);
    kept.cluster().wait_gone();
}

#[test]
#[ignore = "slow"]
fn rejected_jobs_wait_but_not_to_be_suspended_or_deleted() {
    let t = stopped();
    let jobs = ["fixed", "invalid", "midway", "preempted", "deleted"].map(|name| t.resource(Kind::RAY_JOB, name));
    let [fixed, invalid, midway, preempted, deleted] = &jobs;
    t.left_by_kuberay("jobs-rejected", || {
        for job in &jobs {
            let manifest = small(super::job(job.name()).mode("HTTPMode").clean_up_after(0));
            if ["fixed", "invalid"].contains(&job.name()) {
                t.create(manifest.backoff_limit(-1));
            } else {
                t.create(manifest).wait_running();
                job.set("/spec/backoffLimit", -1);
            }
            job.wait_for_state("ValidationFailed");
        }
        [fixed, midway, preempted, deleted].into_iter().for_each(|job| job.set("/spec/backoffLimit", 0));
        t.steadily("KubeRay does not look again", || jobs.iter().all(|job| job.state() == "ValidationFailed"));
    });
    let witness = Witness::of(&t);
    t.operator().start();

    [fixed, midway, preempted].into_iter().for_each(|job| _ = job.wait_for_problem("Blocked", &["KubeRay left"]));
    t.expect_silence();
    t.expect_silent_restart(&[]);
    witness.expect_no_harm();
    assert!(jobs.iter().all(|job| job.state() == "ValidationFailed"));

    let [preempted_cluster, deleted_cluster] = [preempted, deleted].map(Resource::cluster);
    preempted.set("/spec/suspend", true);
    deleted.delete();
    preempted.wait_for_state("Suspended");
    [&preempted_cluster, &deleted_cluster].into_iter().for_each(Resource::wait_gone);
    preempted.set("/spec/suspend", false);
    preempted.wait_for_problem("Blocked", &["KubeRay left"]);

    fixed.set("/spec/entrypoint", "python other.py");
    invalid.set("/spec/backoffLimit", 0);
    adopt(midway);
    for job in [fixed, invalid, midway] {
        job.wait_running();
        t.driver_of(job).succeed();
        job.wait_succeeded();
    }
    assert_eq!((preempted.state().as_str(), t.ray().starts()), ("Suspended", 5));
}

#[test]
#[ignore = "slow"]
fn a_cron_job_repeats_no_tick() {
    let t = stopped();
    let cron = t.resource(Kind::RAY_CRON_JOB, "demo");
    t.left_by_kuberay("cron", || {
        t.create(small(cron_job("demo", "@every 10s")));
        cron.wait_for_text("/status/lastScheduleTime");
        cron.set("/spec/schedule", "@every 24h");
        t.resource(Kind::RAY_JOB, t.list(Kind::RAY_JOB)[0].name()).wait_running();
    });
    let (job, witness) = (t.resource(Kind::RAY_JOB, t.list(Kind::RAY_JOB)[0].name()), Witness::of(&t));
    t.operator().start();

    job.wait_for_record();
    t.expect_silence();
    witness.expect_no_harm();
    t.driver_of(&job).succeed();
    expect_success(&t, &[job]);
    assert_eq!(t.list(Kind::RAY_JOB).len(), 1);

    cron.set("/spec/schedule", "@every 2s");
    t.driver(2);
}
