//! An unreachable or late dashboard and a failing entrypoint, each with the real fault.

use rayward_testkit::*;

#[test]
#[ignore = "slow"]
fn dropped_packets_show_in_the_status_and_leave_no_mark() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let states = t.record(Kind::RAY_JOB);
    let job = t.create(script.drive(job("demo")));
    job.wait_running();

    let outage = DroppedPackets::to_dashboard(&job.cluster().head());
    let problem = job.wait_for_problem("RayUnreachable", &[]);
    drop(outage);

    job.wait_for_recovery("RayUnreachable", &problem);
    script.exit(0);
    job.wait_succeeded();
    assert_eq!(states.values("/status/jobDeploymentStatus"), ["Initializing", "Running", "Complete"]);
    assert_eq!(script.starts(), 1);
}

#[test]
#[ignore = "slow"]
fn if_ray_never_comes_back_the_job_ends_and_the_ttl_cleans_up() {
    let t = Setup::end_to_end().env("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS", "30").start();
    let job = t.create(job("demo").mode("HTTPMode").entrypoint("sleep 3600").clean_up_after(2));
    job.wait_running();

    let _outage = DroppedPackets::to_dashboard(&job.cluster().head());

    job.wait_failed("JobStatusCheckTimeoutExceeded");
    t.wait_for_no_ray_pods();
}

#[test]
#[ignore = "slow"]
fn a_late_dashboard_fails_no_submitter_pod() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    let pods = t.record(Kind::POD);
    // The pod is ready by the user's own probe while Ray has not even started.
    let late = script
        .mount(cluster("late"))
        .in_head("/containers/0/command", json!(["until [ -e /shared/go ]; do sleep 0.2; done"]))
        .in_head("/containers/0/readinessProbe/exec/command", json!(["true"]));
    t.create(late).head().wait("is ready", pod::is_ready);
    let custom =
        "ray job submit --address http://$RAY_DASHBOARD_ADDRESS --submission-id $RAY_JOB_SUBMISSION_ID -- true";
    let jobs = [job("default").entrypoint("true"), job("custom").submitter_script(custom)]
        .map(|job| t.create(job.on_cluster("late")));
    jobs.iter().for_each(|job| _ = job.wait_for_state("Initializing"));
    t.steadily("both jobs wait", || jobs.iter().all(|job| job.state() == "Initializing"));

    script.write("go", "");

    for job in jobs {
        assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    }
    assert_eq!((pods.count(pod::is_submitter), pods.count(|pod| pod["status"]["phase"] == "Failed")), (2, 0));
}

#[test]
#[ignore = "slow"]
fn a_typo_fails_the_job_long_before_its_ttl_and_then_costs_nothing() {
    let t = Test::end_to_end();
    let job = t.create(job("demo").entrypoint("pyhton train.py").clean_up_after(3600));

    let failed = job.wait_failed("AppFailed");

    assert!(failed.text("/status/message").contains("pyhton"), "{}", failed["status"]);
    job.submitter().wait_for("/status/succeeded", 1);
    t.expect_silence();
    assert!(job.cluster().is_live());
    job.set("/spec/ttlSecondsAfterFinished", 1);
    t.wait_for_no_ray_pods();
}

#[test]
#[ignore = "slow"]
fn a_failing_job_on_a_shared_cluster_runs_once_and_leaves_the_cluster() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    script.exit(1);
    let pods = t.record(Kind::POD);
    let shared = t.create(script.mount(cluster("shared")));
    let job = t.create(job("demo").on_cluster("shared").entrypoint(Script::ENTRYPOINT));

    job.wait_failed("AppFailed");

    let submitter = t.resource(Kind::POD, job.submitter_pods()[0].name());
    submitter.wait_for_output("the driver is ending");
    assert!(!submitter.output().contains("already exists"));
    job.delete();
    job.submitter().wait_gone();
    submitter.wait_gone();
    assert!(shared.is_live() && shared.head().is_live());
    assert_eq!((script.starts(), pods.count(pod::is_submitter), pods.count(pod::is_head)), (1, 1, 1));
}

#[test]
#[ignore = "slow"]
fn a_bad_image_is_named_in_the_message() {
    let t = Test::end_to_end();
    let job = t.create(job("demo").in_head("/containers/0/image", crate::MISSING_IMAGE));

    job.wait_for_problem(
        "Blocked",
        &[job.cluster().head().name(), "ErrImagePull|ImagePullBackOff", crate::MISSING_IMAGE],
    );
}

#[test]
fn a_chained_entrypoint_runs_whole_in_ray_with_rays_variables_and_gives_its_exit_code() {
    let t = Test::end_to_end();
    // With `excludes`, the job goes through Ray's own client.
    let job = t.create(
        job("demo")
            .entrypoint("cd /usr && echo \"in $PWD: $BIN $PASSWORD\" && python -c 'raise SystemExit(3)'")
            .set("/spec/runtimeEnvYAML", "excludes: [data]\nenv_vars:\n  BIN: ${KIT}/bin\n  PASSWORD: pa$word")
            .in_head("/containers/0/env/-", json!({"name": "KIT", "value": "/opt/kit"})),
    );

    let failed = job.wait_failed("AppFailed");

    let message = failed.text("/status/message");
    assert!(message.contains("exit code 3") && message.contains("in /usr: /opt/kit/bin pa$word"), "{message}");
}
