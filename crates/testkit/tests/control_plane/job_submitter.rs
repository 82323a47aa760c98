//! Whatever happens to the submitter, Ray's answer decides.

use std::time::Duration;

use rayward_testkit::*;

use crate::user::rayward;

/// Submits over HTTP with what its environment says, as KubeRay's light-weight submitter does.
const LIGHT_SUBMITTER: &str = r#"
import json, os, sys, urllib.request
body = {"entrypoint": sys.argv[1], "submission_id": os.environ["RAY_JOB_SUBMISSION_ID"]}
url, headers = f"http://{os.environ['RAY_DASHBOARD_ADDRESS']}/api/jobs/", {"Authorization": "Bearer " + os.environ["RAY_AUTH_TOKEN"]}
urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
"#;

#[test]
fn the_default_submitter_is_kuberays() {
    let t = Test::control_plane();
    let job = t.create(job("demo"));
    let running = job.wait_running();

    let pod = job.running_submitter(None).get();
    let container = pod.named("/spec/containers", "ray-job-submitter");
    assert_eq!(container["image"], ray_image());
    assert_eq!(container["resources"]["requests"], json!({"cpu": "500m", "memory": "200Mi"}));
    assert_eq!(pod::env(&pod, "RAY_JOB_SUBMISSION_ID")["value"], running["status"]["jobId"]);
    assert_eq!(pod::env(&pod, "RAY_DASHBOARD_ADDRESS")["value"], running["status"]["dashboardURL"]);
    assert_eq!(job.submitter().field("/spec/backoffLimit"), 2);
}

#[test]
fn the_submitter_has_succeeded_when_the_application_fails_and_outlives_the_cluster() {
    let t = Test::control_plane();
    let (jobs, submitters) = (t.record(Kind::RAY_JOB), t.record(Kind::JOB));
    let job = t.create(job("demo").clean_up_after(0));
    job.wait_running();
    let submitter = job.running_submitter(None);

    t.driver(1).print("out of cheese").exit(1);

    job.wait_failed("AppFailed");
    let failed = jobs.first(|change| change.object["status"]["jobDeploymentStatus"] == "Failed");
    assert!(submitters.first(|change| change.object["status"]["succeeded"] == 1).revision() < failed.revision());
    assert!(submitter.output().contains("out of cheese"));
    t.wait_for_no_ray_pods();
    assert!(job.submitter().is_live() && submitter.is_live());
}

crate::cases!(nobody_makes_the_head_load_a_whole_log:
    k8s_job = ("K8sJobMode", false), sidecar = ("SidecarMode", false), old_ray = ("K8sJobMode", true),
);

fn nobody_makes_the_head_load_a_whole_log((mode, is_old): (&str, bool)) {
    let t = Test::control_plane();
    if is_old {
        t.ray().marks_log_blocks();
    }
    let job = t.create(job("demo").mode(mode));
    job.wait_running();
    let submitter = if mode == "SidecarMode" { job.cluster().head() } else { job.running_submitter(None) };
    let log = "1 of many lines\n".repeat(10_000) + "100%\n";

    t.driver(1).print(log.trim_end()).succeed();

    job.wait_succeeded();
    submitter.wait_for_output("ended: SUCCEEDED");
    assert!(t.node().output(submitter.name()).contains(&log));
    assert!(job.attempts().is_none_or(|it| it[0].text("/logTail").trim_end().ends_with("\n1 of many lines\n100%")));
    assert!(rayward(&t, "logs demo").exits_with(0).stdout().ends_with(&log));
    assert_eq!(rayward(&t, "logs demo --tail 1").exits_with(0).stdout(), "100%\n");
    rayward(&t, "report rayjob/demo -f out.zip").exits_with(0);
    assert_eq!(t.ray().logs_loaded_whole(), 0);
}

crate::cases!(the_submitter_sends_its_token_only_to_a_ray_that_takes_it:
    wanted = (true, "{}"), wanted_by_rays_client = (true, "pip: [numpy]"),
    refused = (false, "{}"), refused_by_rays_client = (false, "pip: [numpy]"),
);

fn the_submitter_sends_its_token_only_to_a_ray_that_takes_it((is_wanted, env): (bool, &str)) {
    let t = Test::control_plane();
    t.ray().refuses_needless_tokens();
    t.create(object(Kind::SECRET, "mine").set("/stringData/auth_token", "sesame"));
    let file = t.folder().join("token");
    std::fs::write(&file, "sesame\n").unwrap();
    let variable = |name: &str, value: &str| json!({"name": name, "value": value});
    let manifest = job("demo")
        .set("/spec/runtimeEnvYAML", env)
        .in_submitter("/containers/0/env/-", variable("RAY_AUTH_TOKEN", ""))
        .in_submitter("/containers/0/env/-", variable("RAY_AUTH_TOKEN_PATH", file.to_str().unwrap()));
    let job = t.create(match is_wanted {
        true => manifest.token_auth().set("/spec/rayClusterSpec/authOptions/secretName", "mine"),
        false => manifest.in_head("/containers/0/env/-", variable("RAY_AUTH_MODE", "disabled")),
    });

    t.driver(1).print("hello");

    job.running_submitter(None).wait_for_output("hello");
}

#[derive(Clone, Copy)]
enum Loss {
    PodKilled,
    PodDeleted,
    JobDeleted,
}

crate::cases!(the_job_goes_on_and_a_new_submitter_reattaches:
    pod_killed = Loss::PodKilled, pod_deleted = Loss::PodDeleted, job_deleted = Loss::JobDeleted,
);

fn the_job_goes_on_and_a_new_submitter_reattaches(loss: Loss) {
    let t = Test::control_plane();
    let job = t.create(job("demo").set("/spec/submitterConfig/backoffLimit", 0));
    job.wait_running();
    let first = job.running_submitter(None);

    match loss {
        Loss::PodKilled => t.node().strike(&first, Fault::OomKilled),
        Loss::PodDeleted => first.delete(),
        Loss::JobDeleted => job.submitter().delete(),
    }

    let second = job.running_submitter(Some(&first));
    t.driver(1).print("still here");
    second.wait_for_output("still here");
    t.driver(1).succeed();
    assert_eq!(job.wait_succeeded().number("/status/failed"), 0);
    assert_eq!(t.ray().starts(), 1);
}

#[test]
fn a_submitter_that_leaves_early_never_fails_a_running_job() {
    let t = Test::control_plane();
    let submitter = json!({"name": "light", "image": "submitter:1", "command": ["python", "-c", LIGHT_SUBMITTER], "args": ["work hard"]});
    let job = t.create(job("demo").without("/spec/entrypoint").in_submitter("/containers/0", submitter));
    job.wait_running();
    assert_eq!(t.driver(1).request()["entrypoint"], "work hard");

    t.throughout(Duration::from_secs(35), "the job outlasts KubeRay's 30 s limit", || job.state() == "Running");

    t.driver(1).succeed();
    job.wait_succeeded();
    assert_eq!(t.ray().starts(), 1);
}

#[test]
fn a_custom_submitter_that_fails_after_submitting_does_not_fail_the_job() {
    let t = Test::control_plane();
    let script = "ray job submit --address http://$RAY_DASHBOARD_ADDRESS --submission-id $RAY_JOB_SUBMISSION_ID \
        --no-wait -- work; exit 9";
    let submitters = t.record(Kind::JOB);
    let job = t.create(job("demo").submitter_script(script).set("/spec/submitterConfig/backoffLimit", 0));
    t.until("the submitter Job has failed", || submitters.count(|job| job.condition("Failed")["status"] == "True") > 0);

    t.steadily("the job runs on", || job.state() == "Running");

    t.driver(1).succeed();
    job.wait_succeeded();
}

#[test]
fn a_custom_submitter_that_fails_before_submitting_fails_each_attempt() {
    let t = Test::control_plane();
    let clusters = t.record(Kind::RAY_CLUSTER);
    let job =
        t.create(job("demo").submitter_script("exit 9").set("/spec/submitterConfig/backoffLimit", 0).backoff_limit(1));

    let failed = job.wait_failed("SubmissionFailed");

    assert_eq!((failed.text("/status/jobStatus"), failed.number("/status/failed")), ("", 2));
    assert_eq!((clusters.count(|_| true), t.ray().starts()), (2, 0));
}

#[test]
fn a_custom_submitter_that_never_submits_does_not_hang_the_job() {
    let t = Test::control_plane();
    let job = t.create(job("demo").submitter_script("true").clean_up_after(0));

    job.wait_for_state("Failed");

    t.wait_for_no_ray_pods();
}

#[test]
fn a_sidecar_that_never_exits_does_not_hold_the_job_back() {
    let t = Test::control_plane();
    let job = t.create(
        job("demo").clean_up_after(0).in_submitter("/containers/-", json!({"name": "proxy", "image": ray_image()})),
    );
    let submitter = job.running_submitter(None);

    t.driver(1).print("the last line").succeed();

    job.wait_succeeded();
    assert!(submitter.output().contains("the last line"));
    t.wait_for_no_ray_pods();
}

#[test]
fn a_killed_sidecar_submitter_does_not_fail_a_running_job() {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode("SidecarMode"));
    job.wait_running();
    let head = job.cluster().head();
    assert_eq!(head.field("/spec/containers/1/name"), "ray-job-submitter");
    assert_eq!(head.field("/spec/restartPolicy"), "Never");

    t.node().strike(&head, Fault::Exit { container: 1, code: 137 });

    t.steadily("the job runs on", || job.state() == "Running");
    t.driver(1).succeed();
    job.wait_succeeded();
    assert_eq!(t.list(Kind::JOB).len(), 0);
}

#[test]
fn a_sidecar_job_that_ends_before_its_workers_are_ready_still_ends() {
    let t = Test::control_plane();
    t.ray().drivers_exit_at_once(0);
    t.node().hold(Pods::Workers, Hold::Unschedulable);
    let job = t.create(job("demo").mode("SidecarMode").workers("small", 1).clean_up_after(0));
    job.cluster().head().wait_for("/status/phase", "Running");

    t.node().release();

    job.wait_succeeded();
    t.wait_for_no_ray_pods();
}

#[test]
fn a_job_without_an_entrypoint_is_valid() {
    let t = Test::control_plane();
    let job = t.create(job("demo").without("/spec/entrypoint"));

    job.submitter().wait_exists();

    assert!(!job.warnings().iter().any(|event| event["reason"] == "InvalidRayJobSpec"));
}

#[test]
fn the_login_shell_knob_reaches_submitter_and_head() {
    let t = Setup::control_plane().env("ENABLE_LOGIN_SHELL", "true").start();
    t.node().hold(Pods::Submitters, Hold::Unschedulable);
    let job = t.create(job("demo"));

    let submitter = job.submitter().wait_exists();

    assert_eq!(*submitter.at("/spec/template/spec/containers/0/command"), json!(["/bin/bash", "-cel", "--"]));
    assert_eq!(job.cluster().head().field("/spec/containers/0/command"), json!(["/bin/bash", "-cl", "--"]));
}
