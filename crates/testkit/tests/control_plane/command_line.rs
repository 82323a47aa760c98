//! `status`, `submit`, `logs` and `report`, through the real binary.

use rayward_testkit::*;

use crate::user::{allow_only, rayward, write};

const CONFIG_MAP: Kind = Kind { api_version: "v1", name: "ConfigMap" };

/// Waits for one screen that has all of these words, however it is wrapped.
#[track_caller]
fn status_says(t: &Test, what: &str, words: &[&str]) -> String {
    t.wait(&format!("status says {words:?}"), || {
        let screen = rayward(t, &format!("status {what}")).exits_with(0).stdout();
        let text = screen.replace('┃', "").split_whitespace().collect::<Vec<_>>().join(" ");
        words.iter().all(|word| text.contains(word)).then_some(screen)
    })
}

#[test]
fn status_tells_what_it_can_to_a_user_who_sees_only_jobs() {
    let t = Test::control_plane();
    allow_only(&t, &[("get,list", "rayjobs")]);
    t.node().hold(Pods::Heads, Hold::ImagePull);
    t.create(job("train"));

    for what in ["train --kubeconfig user.kubeconfig", "--kubeconfig user.kubeconfig"] {
        status_says(&t, what, &["The image cannot be pulled", "you may not read rayclusters"]);
    }
}

#[test]
fn status_says_what_blocks_a_job_and_forgets_it_on_recovery() {
    let t = Test::control_plane();
    t.create(cluster("idle")).wait_ready();
    t.node().hold(Pods::Workers, Hold::Unschedulable);
    let job = t.create(job("train").mode("HTTPMode").workers("small", 1));
    let watch = rayward(&t, "status rayjob/train --watch");

    status_says(&t, "train", &["Blocked", "No node has room", "Insufficient cpu", job.cluster().name(), "Timeline"]);
    let table = rayward(&t, "status --exit-status").exits_with(3).stdout();
    let names: Vec<_> = table.lines().skip(1).filter_map(|row| row.split_whitespace().next()).collect();
    assert_eq!(names, ["rayjob/train", "raycluster/idle"]);
    let data: Value = serde_json::from_str(&rayward(&t, "status train -o json").exits_with(0).stdout()).unwrap();
    assert_eq!((data.text("/health"), data.text("/findings/0/reason")), ("Blocked", "Unschedulable"));
    assert!(rayward(&t, "logs train").exits_with(1).stderr().contains("no node has room"));
    assert!(rayward(&t, "status trian").exits_with(1).stderr().contains("did you mean rayjob/train?"));
    watch.wait_for("No node has room");

    t.node().release();
    job.wait_running();
    assert!(!status_says(&t, "train", &["train Running"]).contains("No node has room"));
    rayward(&t, "status --exit-status").exits_with(0);
    t.driver(1).succeed();
    assert!(watch.exits_with(0).stdout().contains("rayjob/train  Succeeded"));
}

#[test]
fn status_describes_services_and_cron_jobs() {
    let t = Test::control_plane();
    t.create(cron_job("nightly", "0 3 1 1 *"));
    t.create(service("api")).wait_serving();

    status_says(&t, "rayservice api", &["Serving", "active", "RUNNING"]);
    status_says(&t, "raycronjob/nightly", &["Scheduled", "0 3 1 1 *"]);
    status_says(&t, "-A", &[&format!("{} rayservice/api", t.namespace())]);
}

#[test]
fn submit_prints_each_line_once_and_exits_with_the_drivers_code() {
    let t = Test::control_plane();
    let (code, job) = (object(CONFIG_MAP, "code"), job("train").token_auth().clean_up_after(0));
    write(&t, "job.json", format!("{}\n{}", code.json(), job.json()));
    let submit = rayward(&t, "submit -f job.json");

    let driver = t.driver(1);
    driver.print("first");
    submit.wait_for("first");
    driver.print("\x1b]0;title\x07last\x1b[2J\x08").exit(7);

    let submit = submit.exits_with(7);
    let log = format!("Running entrypoint for job {}: python train.py\nfirst\n", driver.id());
    assert_eq!(submit.stdout(), log + "\x1b]0;title\x07last\x1b[2J\x08\n");
    assert!(submit.stderr().contains("Failed with exit code 7") && t.resource(CONFIG_MAP, "code").is_live());
    t.wait_for_no_ray_pods();
    assert!(rayward(&t, "logs train").exits_with(0).stdout().contains("first\n"));
    let screen = status_says(&t, "train", &["exit code 7", "last"]);
    assert!(!screen.contains(|it: char| it.is_control() && it != '\n'), "{screen:?}");
    assert!(rayward(&t, "submit -f job.json").exits_with(1).stderr().contains("exists already"));
}

#[test]
fn ctrl_c_detaches_and_logs_follows_across_an_outage_and_a_lost_head() {
    let t = Test::control_plane();
    let submit = rayward(&t, &format!("submit --name train --image {} -- python train.py", ray_image()));
    t.driver(1).print("one");
    submit.wait_for("one");

    let hint = format!("rayward logs -f train -n {}", t.namespace());
    assert!(submit.interrupt().stderr().contains(&hint) && t.driver(1).is_running());
    assert_eq!(rayward(&t, "logs train --tail 1").exits_with(0).stdout(), "one\n");
    let (logs, job) = (rayward(&t, "logs -f train"), t.resource(Kind::RAY_JOB, "train"));
    logs.wait_for("one");
    t.ray().dashboards(Dashboard::Refuses);
    t.driver(1).print("two");
    job.wait_for_problem("RayUnreachable", &[]);
    t.ray().dashboards(Dashboard::Answers);
    logs.wait_for("two");
    t.node().strike(&job.cluster().head(), Fault::Evicted);
    t.driver(2).print("again");
    logs.wait_for("again");
    status_says(&t, "train", &["evicted"]);
    t.driver(2).succeed();

    let logs = logs.exits_with(0);
    let lines: Vec<_> = logs.stdout().lines().filter(|it| !it.starts_with("Running")).map(str::to_owned).collect();
    assert_eq!(lines, ["one", "two", "again"]);
    assert!(logs.stderr().contains("The driver has started again"));
}

#[test]
fn an_upload_that_was_interrupted_goes_on_and_starts_one_driver() {
    let t = Test::control_plane();
    write(&t, "app/train.py", "print(1)");
    t.node().hold(Pods::Heads, Hold::ImagePull);
    let rights = [("get,create,update", "pods/proxy"), ("create,patch", "rayjobs"), ("get", "secrets")];
    allow_only(&t, &[&rights[..], &[("get,list", "rayjobs,rayclusters,pods,jobs,events")]].concat());
    let flags = "--kubeconfig user.kubeconfig --name train --working-dir app -e MODE=fast";
    let line = format!("submit {flags} --image {} -- python train.py $HOME", ray_image());
    let first = rayward(&t, &line);
    first.wait_for("The image cannot be pulled");
    assert!(first.interrupt().stderr().contains("repeat this command with --name train"));

    t.node().release();
    t.ray().dashboards(Dashboard::LosesSubmitReplies);
    let second = rayward(&t, &line);
    let request = t.driver(1).request();
    t.ray().dashboards(Dashboard::Answers);
    t.resource(Kind::RAY_JOB, "train").wait_running();
    t.driver(1).succeed();

    assert!(second.exits_with(0).stderr().contains("rayjob/train resumed"));
    assert_eq!((request.text("/entrypoint"), t.ray().starts()), ("python train.py '$HOME'", 1));
    assert_eq!(request["runtime_env"]["env_vars"], json!({"MODE": "fast"}));
    let package = t.ray().package(request.text("/runtime_env/working_dir")).expect("the package was uploaded");
    assert!(package.starts_with(b"PK") && String::from_utf8_lossy(&package).contains("train.py"));
}

#[test]
fn a_misspelt_field_or_a_dry_run_creates_nothing() {
    let t = Setup::control_plane().stopped().start();
    let (code, job) = (object(CONFIG_MAP, "code"), job("train").set("/spec/backofLimit", 1));
    write(&t, "job.json", format!("{}\n{}", code.json(), job.json()));

    let error = rayward(&t, "submit -f job.json").exits_with(1).stderr();
    assert!(error.contains("job.json:2: spec.backofLimit") && error.contains("backoffLimit"), "{error}");
    let printed =
        rayward(&t, &format!("submit --dry-run=server --image {} --workers 2 -- true", ray_image())).exits_with(0);

    assert!(t.list(Kind::RAY_JOB).is_empty() && t.resource(CONFIG_MAP, "code").try_get().is_none());
    t.kubectl_with_input(&["create", "-f", "-"], &printed.stdout()).ok();
}

#[test]
fn a_report_holds_objects_events_and_logs_and_no_secret() {
    let t = Test::control_plane();
    t.create(object(Kind::SECRET, "db").set("/stringData/login", "hush-from-a-secret"));
    let from_secret = json!({"name": "DB", "valueFrom": {"secretKeyRef": {"name": "db", "key": "login"}}});
    let job = job("train").mode("HTTPMode").set("/spec/runtimeEnvYAML", "env_vars: {PLAIN: hush-from-the-spec}");
    t.create(job.in_head("/containers/0/env/-", from_secret)).wait_running();
    t.driver(1).print("connecting as hush-from-a-secret with hush-from-the-spec");

    rayward(&t, "report rayjob/train -f out.zip").exits_with(0);

    let unzip = "import sys, zipfile\nzip = zipfile.ZipFile(sys.argv[1])\n\
                 for name in zip.namelist(): sys.stdout.buffer.write(name.encode() + b'\\n' + zip.read(name))";
    let all = run("python3", &["-c", unzip, t.folder().join("out.zip").to_str().unwrap()], "").ok();
    for part in ["rayjobs/train.yaml", "objects/pods/", "CreatedRayCluster", "connecting as <redacted> with <redacted>"]
    {
        assert!(all.contains(part), "{part} is missing from {all}");
    }
    assert!(!all.contains("hush"), "{all}");
    assert!(rayward(&t, "report train -f out.zip").exits_with(1).stderr().contains("exists"));
}
