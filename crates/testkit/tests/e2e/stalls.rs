//! Each kind of stall on real Ray, and work that only looks like one. The drivers are in `stalls.py`.

use std::time::{Duration, Instant};

use rayward_testkit::*;

use crate::serve::with_application;
use crate::user::rayward;

/// Longer than a stall takes to be named.
const OBSERVED: Duration = Duration::from_secs(75);
const PARAMS: &str = "/headGroupSpec/rayStartParams";

struct Scene<'t> {
    t: &'t Test,
    script: Script<'t>,
}

impl<'t> Scene<'t> {
    fn new(t: &'t Test) -> Self {
        let script = Script::new(t);
        script.write("stalls.py", include_str!("stalls.py"));
        Self { t, script }
    }

    /// Gives the head CPUs, the drivers, and Ray's default of task events, which other tests turn off.
    fn equip(&self, manifest: Manifest, cpus: &str) -> Manifest {
        let manifest = self.script.mount(manifest).in_cluster(&format!("{PARAMS}/num-cpus"), cpus);
        manifest.in_head("/containers/0/env/1", json!({"name": "RAY_task_events_report_interval_ms", "value": "1000"}))
    }

    fn job(&self, driver: &str, cpus: &str) -> Manifest {
        self.equip(driven(driver), cpus)
    }

    /// Waits for the stall, and prints how long after Ray first showed demand it was named.
    #[track_caller]
    fn expect_stall(&self, job: &Resource, reason: &str, words: &[&str]) -> String {
        job.wait_running();
        let began = (reason != "ActorRestarting").then(|| self.wait_for_demand(&job.cluster()));
        let message = job.wait_for_problem("Stalled", words);
        println!("{reason} after {:.0?}: {message}", began.map(|began| began.elapsed()));
        assert_eq!((job.get().condition("Stalled").text("/reason"), &*job.state()), (reason, "Running"));
        message
    }

    #[track_caller]
    fn expect_recovery(&self, job: &Resource, message: &str) {
        self.script.write("recover", "");
        job.wait_for_recovery("Stalled", message);
        assert_eq!(job.state(), "Running");
    }

    #[track_caller]
    fn wait_for_demand(&self, cluster: &Resource) -> Instant {
        self.t.until("work waits in Ray", || has_demand(cluster));
        Instant::now()
    }

    /// Demands that work waits in Ray at the start and the end of a long time, in which nothing is called stalled.
    #[track_caller]
    fn expect_no_alarm(&self, cluster: &Resource, watched: &[&Resource]) {
        self.wait_for_demand(cluster);
        self.t.throughout(OBSERVED, "nothing is stalled or has ended", || {
            let statuses = watched.iter().map(|resource| resource.get()["status"].take());
            statuses.into_iter().all(|it| it.get("endTime").is_none() && !it.to_string().contains("\"Stalled\""))
        });
        self.wait_for_demand(cluster);
    }
}

fn driven(driver: &str) -> Manifest {
    job(&driver.replace('_', "-")).mode("HTTPMode").entrypoint(&format!("python /shared/stalls.py {driver}"))
}

fn has_demand(cluster: &Resource) -> bool {
    let status = cluster.dashboard().call("GET", "/api/cluster_status?format=1", &Value::Null);
    status.is_ok_and(|status| status.body.contains("+ pending "))
}

/// With a group of up to two workers, which alone have the resource `disk`.
fn autoscaled(job: Manifest) -> Manifest {
    job.workers("small", 0)
        .in_group("/maxReplicas", 2)
        .in_group("/rayStartParams/resources", r#"'{"disk": 1}'"#)
        .in_cluster("/enableInTreeAutoscaling", true)
        .in_cluster("/autoscalerOptions/version", "v2")
}

/// Adds what Data, Tune and Train need, which `./dev test --all e2e` installs.
fn with_libraries(job: Manifest) -> Manifest {
    let folder = format!("{}/libraries-{}", std::env::var("RAYWARD_LAB_HOME").expect("./dev sets it"), ray_version());
    job.in_head("/volumes/-", json!({"name": "libraries", "hostPath": {"path": folder, "type": "Directory"}}))
        .in_head(
            "/containers/0/volumeMounts/-",
            json!({"name": "libraries", "mountPath": "/libraries", "readOnly": true}),
        )
        .in_head("/containers/0/env/-", json!({"name": "PYTHONPATH", "value": "/libraries"}))
}

#[test]
fn a_task_that_no_node_can_hold_stalls_its_job_and_its_cluster_and_no_other_job() {
    let t = Test::end_to_end();
    let scene = Scene::new(&t);
    let cluster = t.create(scene.equip(cluster("shared"), "1").in_cluster(&format!("{PARAMS}/num-gpus"), "2"));
    let [greedy, other] = ["impossible", "sleeps"].map(|driver| t.create(driven(driver).on_cluster("shared")));

    let words = ["task nap", "4 GPU", "the most is 2 GPU, in group headgroup"];
    scene.expect_stall(&greedy, "ImpossibleDemand", &words);
    cluster.wait_for_condition("Stalled", "True", &words);
    let screen = rayward(&t, "status impossible");
    ["Stalled for", words[0]].iter().for_each(|words| screen.wait_for(words));
    assert!(!other.wait_running()["status"].to_string().contains("GPU, "), "{}", other.get());
}

#[test]
#[ignore = "slow"]
fn a_placement_group_beyond_max_replicas_stalls_until_the_timeout_ends_the_job() {
    let t = Test::end_to_end();
    let scene = Scene::new(&t);
    let job =
        t.create(autoscaled(scene.job("too_large", "1")).annotate("rayward/stall-timeout", "20s").clean_up_after(0));
    let words = ["placement group ring", "4 x {1 CPU} (STRICT_SPREAD)", "group small has maxReplicas: 2"];
    scene.expect_stall(&job, "PlacementGroupTooLarge", &words);

    t.operator().restart();

    job.wait_failed("AppFailed");
    job.wait_for_message(&[&["rayward/stall-timeout"], &words[..]].concat());
    t.wait_for_no_ray_pods();
}

#[test]
#[ignore = "slow"]
fn an_actor_that_waits_for_an_idle_one_stalls_until_that_is_killed() {
    let t = Test::end_to_end();
    let scene = Scene::new(&t);
    let job = t.create(scene.job("held", "1"));
    let message = scene.expect_stall(&job, "ResourcesHeld", &["actor Waiter", "actors Holder (1 CPU)"]);
    scene.expect_recovery(&job, &message);
}

#[test]
#[ignore = "slow"]
fn a_worker_whose_image_cannot_be_pulled_stalls_the_task_that_needs_it() {
    let t = Test::end_to_end();
    let scene = Scene::new(&t);
    let image = "/template/spec/containers/0/image";
    let job = t.create(autoscaled(scene.job("needs_worker", "0")).in_group(image, crate::MISSING_IMAGE));
    let words = ["task nap", "1 disk", "worker pod", "ErrImagePull|ImagePullBackOff"];
    let message = scene.expect_stall(&job, "WorkersMissing", &words);

    let cluster = job.cluster();
    cluster.set(&format!("/spec/workerGroupSpecs/0{image}"), ray_image());
    cluster.wait_for_workers(1)[0].delete_now();
    job.wait_for_recovery("Stalled", &message);
}

#[test]
#[ignore = "slow"]
fn an_actor_that_names_no_resources_stalls_where_no_node_has_a_cpu() {
    let t = Test::end_to_end();
    let scene = Scene::new(&t);
    let job = t.create(scene.job("plain_actor", "0"));
    scene.expect_stall(&job, "ImpossibleDemand", &["actor Holder", "no group offers any CPU"]);
}

#[test]
#[ignore = "slow"]
fn an_actor_that_keeps_dying_stalls_until_it_lives() {
    let t = Test::end_to_end();
    let scene = Scene::new(&t);
    let job = t.create(scene.job("fragile", "1"));
    let message = scene.expect_stall(&job, "ActorRestarting", &["actor Fragile", "SYSTEM_ERROR", "unexpectedly exits"]);
    scene.expect_recovery(&job, &message);
}

#[test]
#[ignore = "slow"]
fn an_entrypoint_that_no_node_can_hold_is_a_stall() {
    let t = Test::end_to_end();
    let job = t.create(driven("sleeps").set("/spec/entrypointNumGpus", 1));
    job.wait_for_problem("Stalled", &["the entrypoint asks for 1 GPU", "no group offers any GPU"]);
}

#[test]
#[ignore = "slow"]
fn a_slow_runtime_environment_is_shown_as_that() {
    let t = Test::end_to_end();
    let scene = Scene::new(&t);
    let job = t.create(scene.job("slow_environment", "1"));
    let shown = job.wait_for_message(&["installing a runtime environment (pip)"]);
    t.throughout(OBSERVED / 2, "that is all", || job.get()["status"] == shown["status"]);
    assert_eq!(shown.condition("Stalled"), &Value::Null);
    rayward(&t, "status slow-environment").wait_for("installing a runtime environment");
}

fn replicas(options: Value) -> String {
    let mut config: Value = serve_config("one").parse().unwrap();
    let deployment = config["applications"][0]["deployments"][0].as_object_mut().unwrap();
    deployment.extend(options.as_object().unwrap().clone());
    config.to_string()
}

#[test]
#[ignore = "slow"]
fn replicas_that_cannot_be_placed_stall_a_service() {
    let t = Test::end_to_end();
    let config = |count| replicas(json!({"num_replicas": count, "ray_actor_options": {"num_cpus": 1}}));
    let manifest = service("demo").in_cluster(&format!("{PARAMS}/num-cpus"), "1").set("/spec/serveConfigV2", config(2));
    let service = t.create(with_application(&t, manifest));
    let stalled = service.wait_for_condition("Stalled", "True", &["ResourcesHeld", "ServeReplica:echo:Echo", "1 CPU"]);
    println!("{}", stalled["message"]);

    service.set("/spec/serveConfigV2", config(1));
    service.wait_for_no_condition("Stalled");
}

#[test]
#[ignore = "slow"]
fn no_alarm_for_serve_under_more_load_than_fits() {
    let t = Test::end_to_end();
    let scaling = json!({
        "min_replicas": 1, "max_replicas": 3, "target_ongoing_requests": 0.01, "upscale_delay_s": 1,
        "metrics_interval_s": 1, "look_back_period_s": 10,
    });
    let options = json!({
        "autoscaling_config": scaling, "ray_actor_options": {"num_cpus": 1}, "user_config": {"word": "one", "seconds": "1"},
    });
    let manifest = service("demo").in_cluster(&format!("{PARAMS}/num-cpus"), "1");
    let service = t.create(with_application(&t, manifest.set("/spec/serveConfigV2", replicas(options))));
    let cluster = service.wait_serving();
    let load = Load::through(&t, "demo-serve-svc");
    Scene::new(&t).expect_no_alarm(&cluster, &[&service]);
    load.expect_only("one");
}

#[test]
#[ignore = "slow"]
fn no_alarm_for_a_queue_a_long_task_a_spare_actor_or_a_sleeping_driver() {
    let t = Test::end_to_end();
    let scene = Scene::new(&t);
    let resources = r#"'{"queue": 1, "long_task": 1, "spare_actor": 1}'"#;
    let cluster = t.create(scene.equip(cluster("shared"), "1").in_cluster(&format!("{PARAMS}/resources"), resources));
    let jobs = ["queue", "long_task", "spare_actor", "sleeps"].map(|it| t.create(driven(it).on_cluster("shared")));
    jobs.iter().for_each(|job| drop(job.wait_running()));
    t.until("three kinds of work wait", || {
        cluster.dashboard().get("/api/cluster_status?format=1").body.matches("+ pending ").count() == 3
    });
    scene.expect_no_alarm(&cluster, &jobs.iter().chain([&cluster]).collect::<Vec<_>>());
    t.expect_silence();
}

#[test]
#[ignore = "slow"]
fn no_alarm_while_the_autoscalers_worker_is_on_its_way() {
    let t = Test::end_to_end();
    let scene = Scene::new(&t);
    let slow = json!({"name": "slow", "image": ray_image(), "command": ["sleep", "3600"]});
    let job = t.create(autoscaled(scene.job("needs_worker", "0")).in_group("/template/spec/initContainers/-", slow));
    job.wait_running();
    job.cluster().wait_for_workers(1);
    scene.expect_no_alarm(&job.cluster(), &[&job]);
}

fn no_alarm_for_a_library(driver: &str, cpus: &str) {
    let t = Test::end_to_end();
    let scene = Scene::new(&t);
    let job = t.create(with_libraries(scene.job(driver, cpus)));
    job.wait_running();
    scene.expect_no_alarm(&job.cluster(), &[&job]);
}

#[test]
#[ignore = "slow"]
fn no_alarm_for_data_with_a_pool_larger_than_fits() {
    no_alarm_for_a_library("data", "2");
}

#[test]
#[ignore = "slow"]
fn no_alarm_for_tune_with_more_trials_than_fit() {
    no_alarm_for_a_library("tune", "1");
}

#[test]
#[ignore = "slow"]
fn no_alarm_for_train_ahead_of_a_task() {
    no_alarm_for_a_library("train_with_queue", "1");
}

#[test]
#[ignore = "slow"]
fn train_stalls_for_a_worker_that_cannot_be_scheduled_though_its_controller_runs() {
    let t = Test::end_to_end();
    let scene = Scene::new(&t);
    let job = autoscaled(with_libraries(scene.job("train_needs_worker", "0")));
    let job = t.create(job.in_group("/template/spec/nodeSelector", json!({"pool": "none"})));
    scene.expect_stall(&job, "WorkersMissing", &["placement group", "1 disk", "worker pod", "Unschedulable"]);

    // Train gives up its placement group each minute, and asks again.
    let since = job.get().condition("Stalled")["lastTransitionTime"].clone();
    t.throughout(OBSERVED, "it is the same stall", || job.get().condition("Stalled")["lastTransitionTime"] == since);
}
