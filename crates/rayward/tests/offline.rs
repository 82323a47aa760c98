//! `rayward lint` and `rayward render` as a shell sees them.

use std::io::Write;
use std::process::{Command, Stdio};

use rayward_api::yaml;
use serde_json::{Value, json};

const JOB: &str = include_str!("../../../examples/rayjob.yaml");

fn rayward(arguments: &str, input: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rayward"));
    command.args(arguments.split(' ')).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}

#[test]
fn only_an_error_fails() {
    for (arguments, input, code, words) in [
        ("lint -", JOB.to_owned(), 0, "0 errors and 0 warnings in 1 Ray resource; 1 other object not checked"),
        ("lint -f -", JOB.replace("Finishes: true", "Finishes: false"), 0, "[cluster-left-running]"),
        ("lint -", JOB.replace("entrypoint:", "entrypont:"), 1, ":3: error: RayJob/hello spec.entrypont: is not a"),
        ("lint - -o yaml", JOB.replace("entrypoint:", "entrypont:"), 1, "suggestion: did you mean entrypoint?"),
        ("lint -", String::new(), 1, "<stdin>: error: there is no object in it"),
        ("lint absent.yaml", String::new(), 1, "absent.yaml: error: "),
    ] {
        let (status, out, _) = rayward(arguments, &input);
        assert!(status == code && out.contains(words), "{arguments}: {status} {out}");
    }
}

#[test]
fn the_operators_settings_count() {
    let secured = JOB.replace("    rayVersion:", "    tlsOptions: {enabled: true}\n    rayVersion:");
    assert_eq!(rayward("lint -", &secured).0, 1);
    assert_eq!(rayward("lint - -- --feature-gates=RayClusterMTLS=true", &secured).0, 0);
    assert!(rayward("render - --operator-env CLUSTER_DOMAIN=k8s.test -n ml", JOB).1.contains(".ml.svc.k8s.test"));
}

#[test]
fn rendered_yaml_is_the_same_each_time_and_reads_as_the_json_does() {
    let (_, text, _) = rayward("render -", JOB);
    assert_eq!(rayward("render -", JOB), (0, text.clone(), String::new()));
    let documents = Value::from_iter(text.split("\n---\n").map(|document| yaml::to_json(document).unwrap()));
    assert_eq!(documents, serde_json::from_str::<Value>(&rayward("render - -o json", JOB).1).unwrap()["items"]);
}

#[test]
fn no_control_code_from_a_file_is_printed() {
    let noise = "\x1b[2J\u{9b}\x07\r\u{202e}";
    let mut good = yaml::to_json(JOB.rsplit("\n---\n").next().unwrap()).unwrap();
    good["spec"]["entrypoint"] = format!("echo && {noise}").into();
    good["metadata"]["annotations"] = json!({"note": noise});
    let mut bad = good.clone();
    (bad["metadata"]["name"], bad["spec"][noise]) = (noise.into(), 1.into());
    for (arguments, input) in [("lint -", &bad), ("lint - -o yaml", &bad), ("render -", &bad), ("render -", &good)] {
        let (status, out, err) = rayward(arguments, &input.to_string());
        assert_eq!(status, i32::from(input == &bad), "{err}");
        assert!(!(out + &err).contains(['\x1b', '\u{9b}', '\x07', '\r', '\u{202e}']), "{arguments}");
    }
}
