//! The binary, as far as it goes without a cluster.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

fn rayward(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rayward"));
    command.args(arguments).env_clear().env("KUBECONFIG", "/no/such/kubeconfig");
    command
}

fn outcome(mut command: Command) -> (Option<i32>, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
fn the_version_is_printed() {
    for arguments in [&["--version"][..], &["run", "-version"]] {
        assert_eq!(outcome(rayward(arguments)), (Some(0), format!("rayward {}\n", env!("CARGO_PKG_VERSION"))));
    }
}

#[test]
fn crds_are_printed_and_a_closed_pipe_is_no_error() {
    assert_eq!(outcome(rayward(&["crds"])), (Some(0), rayward_api::yaml::to_stream(&rayward_api::crd::all())));
    let mut piped = rayward(&["crds"]);
    piped.stdout(std::io::pipe().unwrap().1);
    assert_eq!(outcome(piped), (Some(0), String::new()));
}

#[test]
fn help_sets_apart_the_flags_that_do_nothing() {
    let (code, help) = outcome(rayward(&["run", "-help"]));
    let (used, unused) = help.split_once("with no effect:").unwrap();
    assert_eq!(code, Some(0));
    assert!(used.contains("--qps") && used.contains("RayClusterMTLS=false"), "{help}");
    assert!(unused.contains("--forced-cluster-upgrade") && !unused.contains("--qps"), "{help}");
}

#[test]
fn a_missing_kubeconfig_is_logged_and_fatal() {
    let (code, log) = outcome(rayward(&["run"]));
    let entry: Value = serde_json::from_str(&log).unwrap();
    assert_eq!((code, &entry["level"]), (Some(1), &json!("error")));
    assert!(entry["msg"].as_str().unwrap().contains("/no/such/kubeconfig"), "{log}");
}

#[test]
fn a_malformed_kubeconfig_is_not_quoted() {
    let path = format!("{}/malformed-kubeconfig", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, "users:\n- name: a\n  user:\n    token: hunter2\n   }oops\n").unwrap();
    let (code, log) = outcome(rayward(&["run", "--kubeconfig", &path]));
    assert!(code == Some(1) && log.contains("--kubeconfig") && !log.contains("hunter2"), "{log}");
}

#[test]
fn an_api_server_that_is_down_is_waited_for_until_sigterm() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = json!({
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {
            "server": format!("http://{}", server.local_addr().unwrap()), "insecure-skip-tls-verify": true,
        }}],
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
    });
    let path = format!("{}/loopback-kubeconfig", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, kubeconfig.to_string()).unwrap();
    let flags = ["-kubeconfig", &path, "-metrics-addr=0", "-health-probe-bind-address=0"];
    let mut operator = rayward(&flags).stdout(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(operator.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = log.next().unwrap();
    assert!(first.contains("starting"), "{first}");

    for _ in 0..2 {
        let (mut connection, mut request) = (server.accept().unwrap().0, [0; 1024]);
        let length = connection.read(&mut request).unwrap();
        assert!(String::from_utf8_lossy(&request[..length]).contains("user-agent: rayward/"));
        connection.write_all(b"HTTP/1.1 503 Down\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
    }
    assert!(Command::new("sh").arg("-c").arg(format!("kill {}", operator.id())).status().unwrap().success());
    assert_eq!(operator.wait().unwrap().code(), Some(0));
    assert_eq!(log.filter(|line| line.contains("HTTP 503")).count(), 1);
}

#[cfg(unix)]
#[test]
fn as_a_kubectl_plugin_it_never_starts_the_operator_unasked() {
    let mut plugin = rayward(&["--kubeconfig", "/no/such/kubeconfig"]);
    std::os::unix::process::CommandExt::arg0(&mut plugin, "/bin/kubectl-rayward");
    let (code, text) = outcome(plugin);
    assert!(code == Some(2) && text.contains("Usage: kubectl rayward"), "{text}");
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let (code, script) = outcome(rayward(&["completions", shell]));
        assert!(code == Some(0) && script.contains("status") && script.contains("working-dir"), "{shell}");
    }
}

#[test]
fn a_dry_run_needs_no_cluster_and_takes_the_namespace_from_before_the_command() {
    let (code, text) = outcome(rayward(&["-n", "ml", "submit", "--dry-run", "-o", "json", "--cluster=a", "--", "ls"]));
    let job: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(
        (code, &job["metadata"]["namespace"], &job["spec"]["entrypoint"]),
        (Some(0), &json!("ml"), &json!("ls"))
    );
}

#[test]
fn a_dry_run_warns_of_a_misspelt_field() {
    let mut command = rayward(&["submit", "--dry-run", "-f", "-"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let spec = json!({"entrypoint": "ls", "clusterSelector": {"ray.io/cluster": "a"}, "backofLimit": 1});
    let job = json!({"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "a"}, "spec": spec});
    child.stdin.take().unwrap().write_all(job.to_string().as_bytes()).unwrap();
    let warning = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(warning.starts_with("warning: <stdin>:1: spec.backofLimit"), "{warning}");
}
