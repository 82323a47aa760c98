//! Runs a worker's `preStop` hook. What it says to Ray is tested on real Ray.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output, Stdio};
use std::{fs, thread};

use super::*;

fn with_hook(hook: Value) -> Sample {
    Sample::new().with(&format!("{WORKER_RAY}.lifecycle.preStop"), hook)
}

fn run(sample: &Sample, pod: &str) -> Output {
    let worker = sample.worker();
    let mut words =
        json::items(ray_container(&worker), "/lifecycle/preStop/exec/command").iter().flat_map(Value::as_str);
    let env = [("RAY_CLOUD_INSTANCE_ID", pod), ("RAYWARD_POD_IP", "127.0.0.1")];
    Command::new(words.next().unwrap()).args(words).envs(env).output().unwrap()
}

#[test]
fn the_templates_own_hook_runs_word_for_word_even_without_ray() {
    let output = run(
        &with_hook(json!({"exec": {"command": ["sh", "-c", "printf '%s|' \"$@\"; exit 3", "sh", "a b", "$c"]}})),
        "none",
    );
    assert_eq!((output.status.code(), &*output.stdout), (Some(3), &b"a b|$c|"[..]));
    assert!(run(&with_hook(json!({"sleep": {"seconds": 0}})), "none").status.success());
    assert!(run(&Sample::new(), "none").status.success());
}

#[test]
fn an_http_hook_sends_its_request() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = json!([{"name": "web", "containerPort": listener.local_addr().unwrap().port()}]);
    let server = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines: Vec<_> =
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        write!(stream, "HTTP/1.0 500 Whatever\r\n\r\n").unwrap();
        lines
    });
    let hook =
        json!({"httpGet": {"port": "web", "path": "bye", "httpHeaders": [{"name": "X-Why", "value": "it's time"}]}});
    assert!(run(&with_hook(hook).with(&format!("{WORKER_RAY}.ports"), port), "none").status.success());
    let request = server.join().unwrap();
    assert!(request[0].starts_with("GET /bye ") && request.contains(&"X-Why: it's time".into()), "{request:?}");
}

#[test]
fn the_script_runs_under_the_raylets_python_and_before_the_templates_hook() {
    let pod = format!("drain-test-{}", std::process::id());
    let folder = std::env::temp_dir().join(&pod);
    fs::create_dir_all(&folder).unwrap();
    let [raylet, python, notes] = ["raylet", "python", "notes"].map(|name| folder.join(name).display().to_string());
    std::os::unix::fs::symlink("/bin/bash", &raylet).unwrap();
    // Written by another process: a file that one of our threads has open for writing cannot be run.
    let script = format!("#!/bin/sh\necho \"$3\" >{notes}");
    assert!(Command::new("sh").args(["-c", "echo \"$0\" >\"$1\"", &script, &python]).status().unwrap().success());
    fs::set_permissions(&python, fs::Permissions::from_mode(0o755)).unwrap();
    let mut raylet = Command::new(raylet)
        .args(["-c", "echo; read", &format!("--python_worker_command={python} worker.py")])
        .env("RAY_CLOUD_INSTANCE_ID", &pod)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(raylet.stdout.take().unwrap()).lines().next();

    let settings = |sample: Sample| serde_json::from_slice::<Value>(&run(&sample, &pod).stdout).unwrap();
    let plain = settings(with_hook(json!({"exec": {"command": ["cat", notes]}})));
    let stop = settings(with_hook(json!({"exec": {"command": ["sh", "-c", format!("cat {notes} # ray stop")]}})));

    raylet.wait().unwrap();
    fs::remove_dir_all(folder).unwrap();
    assert_eq!(plain, json!({"seconds": 28, "ownHookLast": false, "dashboard": null}));
    assert_eq!(stop, json!({"seconds": 25, "ownHookLast": true, "dashboard": null}));
}

#[test]
fn a_hook_that_ours_cannot_run_stays_as_it_is() {
    let exec = json!({"exec": {"command": ["stop"]}});
    let mut no_bash =
        with_hook(exec.clone()).with(&format!("{WORKER_RAY}.command"), json!(["ray", "start", "--block"]));
    no_bash.config.inject_init_container = false;
    let mut off = with_hook(exec.clone());
    off.options.drain_workers = false;
    let no_time = with_hook(exec).with("workerGroupSpecs.0.template.spec.terminationGracePeriodSeconds", json!(2));
    let malformed =
        [json!({}), json!({"exec": {}}), json!({"httpGet": {"port": "none"}}), json!({"tcpSocket": {"port": 1}})];
    for sample in malformed.into_iter().map(with_hook).chain([no_bash, off, no_time]) {
        let (pod, template) = (sample.worker(), &sample.spec.worker_group_specs[0].template);
        assert_eq!(ray_container(&pod)["lifecycle"], ray_container(template)["lifecycle"]);
        assert!(pod["metadata"]["annotations"][keys::DRAINS].is_null());
    }
    assert!(ray_container(&Sample::new().head())["lifecycle"].is_null());
}

#[test]
fn a_shell_hands_the_drain_jobs_script_and_nodes_to_python_unchanged() {
    let entrypoint = drain_entrypoint(&["it's $HOME".into()], 60);
    let script = format!("python() {{ printf '%s\\0' \"$@\"; }}; {entrypoint}");
    let printed = String::from_utf8(Command::new("bash").args(["-c", &script]).output().unwrap().stdout).unwrap();
    let ["-c", source, settings, ""] = printed.split('\0').collect::<Vec<_>>()[..] else { panic!("{printed}") };
    assert_eq!(source, json::text(ray_container(&Sample::new().worker()), "/lifecycle/preStop/exec/command/4"));
    assert_eq!(settings.parse::<Value>().unwrap(), json!({"nodes": ["it's $HOME"], "seconds": 60}));
}
