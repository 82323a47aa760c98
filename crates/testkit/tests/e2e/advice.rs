//! Real faults, and what the resource's status and `rayward status` say of them.

use rayward_testkit::*;

use crate::serve::with_application;

/// Waits for a screen with all of the `words`, wherever its lines break, and none of the `wrong` ones.
#[track_caller]
fn screen_says(t: &Test, name: &str, words: &[&str], wrong: &[&str]) {
    let screen = t.wait(&format!("the screen of {name} says {words:?}"), || {
        let screen = run(&rayward_binary(), &["status", "-n", t.namespace(), name], "").ok();
        let text = screen.split_whitespace().filter(|word| *word != "┃").collect::<Vec<_>>().join(" ");
        words.iter().all(|word| text.contains(word)).then_some((screen, text))
    });
    println!("{}", screen.0);
    assert!(!wrong.iter().any(|word| screen.1.contains(word)), "it says one of {wrong:?}");
}

/// Output that reaches a status stays out of events.
#[track_caller]
fn no_event_says(resource: &Resource, words: &str) {
    assert!(!resource.events().iter().any(|event| event.to_string().contains(words)));
}

fn with_volume(job: Manifest, volume: Value) -> Manifest {
    job.in_head("/volumes/-", volume)
        .in_head("/containers/0/volumeMounts/-", json!({"name": "data", "mountPath": "/data"}))
}

#[test]
#[ignore = "slow"]
fn a_container_that_crashes_is_quoted() {
    let t = Test::end_to_end();
    let manifest = cluster("half").in_cluster("/headGroupSpec/rayStartParams/num-cpus", "0.5");
    let half = t.create(manifest.clone());
    let replaced = t.create(manifest.set("/metadata/name", "replaced").in_head("/restartPolicy", "Never"));

    for cluster in [half, replaced] {
        cluster.wait_for_condition("Ready", "False", &["exit code 2", "'0.5' is not a valid integer"]);
        screen_says(&t, cluster.name(), &["A container has crashed", "'0.5' is not a valid integer"], &[]);
        no_event_says(&cluster, "valid integer");
    }
}

#[test]
#[ignore = "slow"]
fn an_image_without_ray_is_named() {
    let t = Test::end_to_end();
    let path = json!({"name": "PATH", "value": "/usr/sbin:/sbin"});
    let job = t.create(job("demo").in_head("/containers/0/env/-", path));

    job.wait_for_problem("Blocked", &["ray: command not found"]);
    screen_says(&t, "demo", &["`ray` is not in this image"], &["entrypoint"]);
}

#[test]
#[ignore = "slow"]
fn what_keeps_a_pod_from_starting_is_named() {
    let t = Test::end_to_end();
    let claim = json!({"name": "data", "persistentVolumeClaim": {"claimName": "corpus"}});
    let claim = t.create(with_volume(job("claim"), claim));
    let nfs =
        t.create(with_volume(job("nfs"), json!({"name": "data", "nfs": {"server": "nfs.invalid", "path": "/none"}})));
    t.create(with_volume(job("map"), json!({"name": "data", "configMap": {"name": "settings"}})));
    let secret = json!({"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "a"}}});
    t.create(job("secret").in_head("/containers/0/env/-", secret));
    t.create(job("selector").in_head("/nodeSelector/pool", "none"));
    t.create(job("greedy").in_head("/containers/0/resources/requests/cpu", "999"));
    t.create(job("late").in_head("/containers/0/image", crate::MISSING_IMAGE).set("/spec/activeDeadlineSeconds", 20));

    claim.wait_for_problem("Blocked", &["persistentvolumeclaim \"corpus\" not found"]);
    screen_says(&t, "claim", &["A PersistentVolumeClaim is missing", "corpus"], &["No node fits"]);
    nfs.wait_for_problem("Blocked", &["volume \"data\"", "mount failed"]);
    screen_says(
        &t,
        "nfs",
        &["A volume cannot be mounted", "volume \"data\"", "pod setup"],
        &["Create it", "image pull"],
    );
    screen_says(&t, "map", &["Something that the pod refers to is missing", "settings"], &[]);
    screen_says(&t, "secret", &["Something that the pod refers to is missing", "keys"], &[]);
    screen_says(&t, "selector", &["No node fits"], &[]);
    screen_says(&t, "greedy", &["No node has room", "cpu=999"], &[]);
    screen_says(&t, "late", &["Failed", "The image cannot be pulled"], &["Raise activeDeadlineSeconds"]);
}

#[test]
#[ignore = "slow"]
fn what_keeps_a_job_from_a_shared_cluster_is_named() {
    let t = Test::end_to_end();
    let shared = t.create(cluster("shared").set("/spec/suspend", true));
    let on_shared = |name| job(name).on_cluster("shared");
    let local = t.create(on_shared("local").mode("HTTPMode").set("/spec/runtimeEnvYAML", "working_dir: ./src"));

    local.wait_for_problem("Blocked", &["RayCluster shared", "suspended", "spec.suspend to false"]);
    screen_says(&t, "local", &["Blocked", "Its cluster is suspended", "kubectl patch raycluster shared"], &[]);
    shared.set("/spec/suspend", false);

    local.wait_for_state("Failed");
    local.wait_for_message(&["HTTPMode", "local path"]);
    screen_says(&t, "local", &["A local path cannot work", "--working-dir"], &["Read its log"]);

    let once = |job: Manifest| t.create(job.set("/spec/submitterConfig/backoffLimit", 0));
    let direct = once(on_shared("direct").in_submitter("/containers/0/command", json!(["sumbit", "now"])));
    let script = once(on_shared("script").submitter_script("sumbit now"));
    for (job, words) in [(direct, "executable file not found"), (script, "sumbit: command not found")] {
        job.wait_failed("SubmissionFailed");
        job.wait_for_message(&["sumbit now", words]);
        screen_says(
            &t,
            job.name(),
            &["The submitter's command was not found", "sumbit now", words],
            &["runtimeEnvYAML"],
        );
        no_event_says(&job, "sumbit");
    }

    let http = |name, entrypoint| t.create(on_shared(name).mode("HTTPMode").entrypoint(entrypoint));
    http("module", "python -c 'import nunpy'");
    screen_says(&t, "module", &["A Python module is missing", "nunpy"], &[]);
    http("killed", "kill -9 $$");
    screen_says(&t, "killed", &["The driver was killed"], &[]);
    t.create(on_shared("env").mode("HTTPMode").set("/spec/runtimeEnvYAML", "working_dir: file:///none.zip"));
    screen_says(&t, "env", &["The runtime environment could not be set up"], &[]);
    http("file", "python trian.py");
    screen_says(&t, "file", &["The command or its file was not found", "trian.py"], &[]);
    http("bug", "python -c 'raise ValueError(\"Evicted: DeadlineExceeded\")'");
    screen_says(&t, "bug", &["The driver failed", "Read its log"], &[]);
}

#[test]
#[ignore = "slow"]
fn a_worker_that_is_lost_before_the_driver_fails_is_named() {
    let t = Test::end_to_end();
    let script = Script::new(&t);
    script.write(
        "main.py",
        "import ray, time\nprint(ray.get(ray.remote(max_retries=0)(lambda: time.sleep(600)).remote()))",
    );
    let job =
        t.create(script.mount(job("demo").workers("small", 1)).mode("HTTPMode").entrypoint("python /shared/main.py"));
    job.wait_running();
    let worker = job.cluster().wait_for_workers(1).remove(0);
    let is_busy = "grep -qs 'ray::[<]lambda' /proc/[0-9]*/cmdline";
    t.until("the task runs", || t.kubectl(&["exec", worker.name(), "-c", "ray", "--", "sh", "-c", is_busy]).succeeded);

    let eviction = json!({
        "apiVersion": "policy/v1", "kind": "Eviction",
        "metadata": {"name": worker.name()}, "deleteOptions": {"gracePeriodSeconds": 1},
    });
    t.request("POST", &format!("{}/eviction", worker.path()), &eviction).unwrap();

    job.wait_failed("AppFailed");
    let failed = job.wait_for_message(&[worker.name(), "Evicted", "exit code 1"]);
    assert!(failed.text("/status/message").starts_with("ray.exceptions."), "{}", failed["status"]);
    screen_says(&t, "demo", &["Kubernetes took a pod away", worker.name()], &["The driver failed"]);
}

#[test]
#[ignore = "slow"]
fn replicas_that_fit_no_node_are_named() {
    let t = Test::end_to_end();
    let deployment = json!({"name": "Echo", "ray_actor_options": {"num_cpus": 0, "num_gpus": 2}});
    let config = json!({"applications": [{"name": "echo", "import_path": "echo:app", "deployments": [deployment]}]});
    let service = t.create(with_application(&t, service("demo").set("/spec/serveConfigV2", config.to_string())));

    service.wait_for_condition("Blocked", "True", &["deployment Echo", "2 GPU (0 free)"]);
    screen_says(&t, "demo", &["Blocked", "Serve's replicas fit no node", "deployment Echo", "2 GPU"], &[]);
}
