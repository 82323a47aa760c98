//! A RayJob from creation to its end, in each submission mode.

use rayward_testkit::*;

crate::cases!(a_job_succeeds: k8s_job = "K8sJobMode", http = "HTTPMode", sidecar = "SidecarMode");

fn a_job_succeeds(mode: &str) {
    let t = Test::control_plane();
    let (jobs, clusters) = (t.record(Kind::RAY_JOB), t.record(Kind::RAY_CLUSTER));
    let job = t.create(job("demo").mode(mode).workers("small", 1).clean_up_after(0));
    let (running, driver) = (job.wait_running(), t.driver(1));
    assert_eq!(running.text("/status/jobId"), driver.id());
    assert_eq!(driver.request()["entrypoint"], "python train.py");
    let dashboard = format!("{}-head-svc.{}.svc.cluster.local:8265", driver.cluster(), t.namespace());
    assert_eq!(running.text("/status/dashboardURL"), dashboard);
    assert_eq!(running["status"]["rayClusterStatus"]["state"], "ready");

    driver.print("accuracy 0.93").succeed();

    let done = job.wait_succeeded();
    t.wait_for_no_ray_pods();
    assert_eq!((done.number("/status/succeeded"), done.number("/status/failed")), (1, 0));
    assert_eq!(done["status"]["message"], "Job finished successfully.");
    assert_eq!(done["status"]["observedGeneration"], 1);
    assert_eq!(done.time("/status/rayJobInfo/endTime").as_second(), driver.end_time().as_second());
    assert!(done.time("/status/startTime") <= done.time("/status/endTime"));
    assert_eq!(jobs.values("/status/jobDeploymentStatus"), ["Initializing", "Running", "Complete"]);
    assert_eq!(clusters.values("/status/state"), ["ready"]);
    assert_eq!((t.ray().starts(), job.warnings()), (1, vec![]));
    if let Some(attempts) = job.attempts() {
        let [attempt] = &attempts[..] else { panic!("one attempt, not {attempts:?}") };
        assert_eq!((&attempt["number"], &attempt["exitCode"]), (&json!(1), &json!(0)));
        assert_eq!((attempt.text("/jobId"), attempt.text("/rayClusterName")), (&*driver.id(), &*driver.cluster()));
        assert!(attempt.time("/startTime") <= attempt.time("/endTime"));
        assert!(attempt.text("/logTail").contains("accuracy 0.93"), "{attempt}");
    }
}

crate::cases!(a_failing_driver_fails_the_job_with_rays_message:
    k8s_job = "K8sJobMode", http = "HTTPMode", sidecar = "SidecarMode",
);

fn a_failing_driver_fails_the_job_with_rays_message(mode: &str) {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode(mode).clean_up_after(3600));

    t.driver(1).print("/bin/sh: 1: pyhton: not found").exit(127);

    let failed = job.wait_failed("AppFailed");
    assert_eq!(failed["status"]["jobStatus"], "FAILED");
    assert!(failed.text("/status/message").contains("pyhton: not found"));
    assert_eq!((failed.number("/status/succeeded"), failed.number("/status/failed")), (0, 1));
    assert!(job.cluster().is_live(), "the TTL delays the clean-up");
    if let Some(attempts) = job.attempts() {
        assert_eq!(attempts[0]["exitCode"], 127);
    }
}

#[test]
fn a_job_that_someone_stops_is_complete_but_not_a_success() {
    let t = Test::control_plane();
    let job = t.create(job("demo"));
    job.wait_running();

    job.cluster().dashboard().post(&format!("/api/jobs/{}/stop", t.driver(1).id()), &Value::Null);

    let done = job.wait_for_state("Complete");
    assert_eq!((done.text("/status/jobStatus"), done.number("/status/succeeded")), ("STOPPED", 0));
}

#[test]
fn children_carry_kuberays_names_labels_and_owner() {
    let t = Test::control_plane();
    let job = t.create(job("demo").label("team", "search").annotate("owner", "ranking").set("/spec/jobId", "run-7"));
    let running = job.wait_running();

    let (cluster, service) = (job.cluster().get(), t.resource(Kind::SERVICE, "demo-head-svc").wait_exists());
    for child in [&cluster, &service, &job.submitter().get()] {
        assert_eq!(child.controller()["uid"], running.uid());
        assert_eq!(child.label("ray.io/originated-from-cr-name"), "demo");
        assert_eq!(child.label("ray.io/originated-from-crd"), "RayJob");
    }
    assert_eq!(cluster.name().strip_prefix("demo-").map(str::len), Some(5));
    assert_eq!((cluster.label("team"), cluster.annotation("owner")), ("search", "ranking"));
    assert_eq!(cluster.label("ray.io/job-submission-mode"), "K8sJobMode");
    assert!(!cluster.annotation("state.rayward/record").contains(running.uid()), "the job's record is its own");
    assert_eq!(service["spec"]["selector"]["ray.io/cluster"], cluster.name());
    assert_eq!(running["metadata"]["finalizers"], json!(["ray.io/rayjob-finalizer"]));
    assert_eq!(t.driver(1).id(), "run-7");
    job.wait_for_event(&["CreatedRayCluster"]);
    job.wait_for_event(&["CreatedRayJobSubmitter"]);
}

#[test]
fn kubectl_wait_sees_complete_and_failed() {
    let t = Test::control_plane();
    for (number, (name, code, reached, other)) in
        [("good", 0, "Complete", "Failed"), ("bad", 1, "Failed", "Complete")].into_iter().enumerate()
    {
        let job = t.create(job(name).mode("HTTPMode"));
        t.driver(number + 1).exit(code);
        let state = format!("--for=jsonpath={{.status.jobDeploymentStatus}}={reached}");
        let goal = if t.has_added_fields() { format!("--for=condition={reached}") } else { state };

        t.kubectl(&["wait", "rayjob", name, &goal, "--timeout=60s"]).ok();

        assert_eq!(job.state(), reached);
        assert_ne!(job.get().condition(other)["status"], "True");
    }
}

#[test]
fn observed_generation_follows_an_edit() {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode("HTTPMode"));
    job.wait_running();

    job.set("/spec/activeDeadlineSeconds", 3600);

    job.wait_for("/status/observedGeneration", 2);
}

#[test]
fn a_failing_job_on_a_shared_cluster_runs_once_and_leaves_the_cluster() {
    let t = Test::control_plane();
    let pods = t.record(Kind::POD);
    let shared = t.create(cluster("shared"));
    let job = t.create(job("demo").on_cluster("shared").clean_up_after(0));

    t.driver(1).exit(1);

    job.wait_failed("AppFailed");
    let submitter = t.resource(Kind::POD, job.submitter_pods()[0].name());
    assert!(!submitter.output().contains("already exists"));
    job.delete();
    job.submitter().wait_gone();
    submitter.wait_gone();
    assert!(shared.is_live() && shared.head().is_live());
    assert_eq!((t.ray().starts(), pods.count(pod::is_submitter), pods.count(pod::is_head)), (1, 1, 1));
}

#[test]
fn an_interactive_job_waits_for_its_user() {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode("InteractiveMode").without("/spec/entrypoint").clean_up_after(0));
    assert_eq!(job.wait_for_state("Waiting").text("/status/jobId"), "");

    // `kubectl ray job submit` names the job before Ray has heard of it.
    job.set("/spec/jobId", "mine");
    job.wait_for("/status/jobId", "mine");
    t.steadily("an unknown id is no failure", || job.state() == "Running" && t.ray().starts() == 0);
    job.cluster().dashboard().post("/api/jobs/", &json!({"entrypoint": "work", "submission_id": "mine"}));
    job.wait_running();
    t.driver(1).succeed();

    job.wait_succeeded();
    t.wait_for_no_ray_pods();
    assert_eq!(t.list(Kind::JOB).len(), 0);
}

crate::cases!(a_job_runs_under_token_auth: k8s_job = "K8sJobMode", http = "HTTPMode", sidecar = "SidecarMode");

fn a_job_runs_under_token_auth(mode: &str) {
    let t = Test::control_plane();
    let job = t.create(job("demo").mode(mode).token_auth());
    job.wait_running();
    assert_eq!(job.cluster().dashboard().without_token().get("/api/jobs/").code, 401);

    t.driver(1).succeed();

    job.wait_succeeded();
    let token = pod::secret_value(&t.resource(Kind::SECRET, job.cluster().name()).get(), "auth_token").unwrap();
    let objects = [Kind::RAY_JOB, Kind::RAY_CLUSTER, Kind::JOB, Kind::POD, Kind::EVENT].map(|kind| t.list(kind));
    assert!(!json!([objects, t.operator().log()]).to_string().contains(&token), "the token leaked");
}

#[test]
fn a_quota_on_secrets_is_named_only_where_ray_needs_the_token() {
    let t = Test::control_plane();
    let quota = t.create(object(Kind::QUOTA, "no-secrets").set("/spec/hard/secrets", "0"));
    quota.wait_for("/status/used/secrets", "0");
    let on = |name, image: &str| {
        t.create(job(name).in_head("/containers/0/image", image).in_head("/restartPolicy", "Never"))
    };
    let (old, new) = (on("old", "rayproject/ray:2.55.0"), on("new", "rayproject/ray:2.61.0"));

    old.wait_running();
    new.wait_for_message(&["without a token", "no-secrets"]);
    quota.delete();

    new.wait_running();
    let replies = [old, new].map(|job| job.cluster().dashboard().without_token().get("/api/jobs/").code);
    assert_eq!(replies, [200, 401]);
}

#[test]
fn a_job_runs_on_a_moved_dashboard_in_each_mode() {
    let t = Test::control_plane();
    t.ray().drivers_exit_at_once(0);
    let moved = |(name, mode)| job(name).mode(mode).in_cluster("/headGroupSpec/rayStartParams/dashboard-port", "8300");

    let jobs = [("a", "K8sJobMode"), ("b", "HTTPMode"), ("c", "SidecarMode")].map(|it| t.create(moved(it)));

    for job in jobs {
        assert!(job.wait_succeeded().text("/status/dashboardURL").ends_with(":8300"));
    }
}

#[test]
fn a_users_own_auth_secret_is_used() {
    let t = Test::control_plane();
    t.create(object(Kind::SECRET, "mine").set("/stringData/auth_token", "sesame"));
    t.create(cluster("shared").token_auth().set("/spec/authOptions/secretName", "mine"));
    let job = t.create(job("demo").on_cluster("shared"));

    t.driver(1).succeed();

    job.wait_succeeded();
    assert_eq!(t.list(Kind::SECRET).len(), 1);
}

#[test]
fn the_log_tail_is_capped_and_can_be_turned_off() {
    let t = Test::control_plane();
    let chatty = t.create(job("chatty").mode("HTTPMode").clean_up_after(0));
    t.driver(1).print(&format!("{}\n", "é".repeat(999)).repeat(2000)).print("the last line").succeed();
    let private = t.create(job("private").mode("HTTPMode").annotate("rayward/log-tail-lines", "0"));
    t.driver(2).print("patient 4711").succeed();

    assert!(chatty.wait_succeeded()["status"].to_string().len() < 64 * 1024);
    assert!(!private.wait_succeeded().to_string().contains("patient 4711"));
    if let Some(attempts) = chatty.attempts() {
        assert!(attempts[0].text("/logTail").trim_end().ends_with("the last line"));
    }
}
