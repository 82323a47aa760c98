//! Which verdicts are right is settled by the control-plane tests. These are about places, advice and warnings.

use rayward_core::Config;

use super::*;
use crate::lint::{Report, lint};

const CLUSTER: &str = "/spec/rayClusterSpec";
const GROUP: &str = "/spec/rayClusterSpec/workerGroupSpecs/0";
const RAY: &str = "/spec/rayClusterSpec/headGroupSpec/template/spec/containers/0";

fn report(text: &str) -> Report {
    lint(read(text), &Config::default())
}

#[track_caller]
fn demand_one(object: &Value, rule: &str, field: &str, words: &str) {
    let findings = report(&object.to_string()).findings;
    let [finding] = &findings[..] else { panic!("expected one finding in {field}: {findings:#?}") };
    let text = format!("{} {}", finding.message, finding.suggestion);
    assert!(finding.rule == rule && finding.field.ends_with(field) && text.contains(words), "{finding:#?}");
}

#[test]
fn the_examples_are_clean() {
    for name in ["raycluster", "raycronjob", "rayjob", "rayjob-http", "rayjob-shared-cluster", "rayservice"] {
        let report = report(&example(name));
        assert!(report.checked > 0 && report.findings.is_empty(), "{report:#?}");
    }
}

#[test]
fn one_run_finds_the_faults_of_every_judge_at_their_lines() {
    let text = "\
apiVersion: v1
kind: ConfigMap
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: demo}
spec:
  headGroupSpec:
    rayStartParams: {num-cpus: 0}
    template: &pod
      spec:
        contaners: [{name: ray, image: x}]
  workerGroupSpecs:
    - groupName: a
      minReplicas: 2
      maxReplicas: 1
      template:
        spec:
          containers:
            - name: Ray
              image: x
";
    let report = report(text);
    let places: Vec<_> = report.findings.iter().map(|it| (it.line.unwrap(), it.column.unwrap(), it.rule)).collect();
    assert_eq!(places, [(9, 22, "api-server"), (12, 9, "api-server"), (15, 7, "operator"), (20, 15, "child")]);
    assert_eq!((report.errors, report.checked, report.skipped), (4, 1, 1));
}

#[test]
fn an_error_comes_once_and_says_what_to_do() {
    for (at, patch, rule, field, words) in [
        ("", "kind: Rayjob", "api-server", "kind", "did you mean RayJob?"),
        ("", "apiVersion: v1", "api-server", "apiVersion", "use ray.io/v1"),
        ("/spec", "{entrypoint: null, entryPoint: a}", "api-server", "entryPoint", "did you mean entrypoint?"),
        ("/spec", "rayVersion: '2.55.0'", "api-server", "spec.rayVersion", "a field of spec.rayClusterSpec;"),
        (RAY, "volumes: []", "api-server", "volumes", "a field of spec.rayClusterSpec.headGroupSpec.template.spec;"),
        ("/spec", "shutdownAfterJobFinishes: 'true'", "api-server", "Finishes", "remove the quotes"),
        ("/spec", "runtimeEnvYAML: {pip: [a]}", "api-server", "runtimeEnvYAML", "put |"),
        (RAY, "env: [{name: A, value: yes}]", "api-server", "env[0].value", "put it in quotes"),
        (RAY, "resources: {limits: {memory: 4GB}}", "api-server", "limits.memory", "no B"),
        ("/spec", "submissionMode: HttpMode", "operator", "submissionMode", "did you mean HTTPMode?"),
        (CLUSTER, "tlsOptions: {enabled: true}", "operator", "tlsOptions", "--feature-gates=RayClusterMTLS=true"),
        (RAY, "image: null", "child", "headGroupSpec.template.spec.containers[0].image", "add image"),
        (RAY, "volumeMounts: [{name: sharedmem, mountPath: /a}]", "child", "[0].name", "did you mean shared-mem?"),
        (GROUP, "{groupName: a_b, replicas: 0}", "child", "workerGroupSpecs[0].groupName", "leads to a Pod"),
    ] {
        demand_one(&edited(job(), at, patch), rule, field, words);
    }
}

#[test]
fn each_trap_gets_its_warning() {
    let head = "/spec/rayClusterSpec/headGroupSpec";
    let worker = "/spec/rayClusterSpec/workerGroupSpecs/0/template/spec/containers/0";
    let only_success = "{shutdownAfterJobFinishes: null, \
        deletionStrategy: {deletionRules: [{policy: DeleteCluster, condition: {jobStatus: SUCCEEDED}}]}}";
    let sidecar_first = "containers: [{name: log, image: fluent-bit}, {name: ray, image: 'rayproject/ray:2.55.0'}]";
    let autoscaled = "{enableInTreeAutoscaling: true, headGroupSpec: {resources: {CPU: '1'}}}";
    for (at, patch, rule, field, words) in [
        ("/spec", "shutdownAfterJobFinishes: null", "cluster-left-running", "Finishes", "keeps running"),
        ("/spec", only_success, "cluster-left-running", "deletionRules", "jobStatus: FAILED"),
        ("/spec", "entrypoint: null", "no-entrypoint", "entrypoint", "nothing to run"),
        ("/spec", "clusterSelector: {ray.io/cluster: a}", "ignored", "rayClusterSpec", "no effect"),
        ("/spec", "runtimeEnvYAML: \"pip: []\\nenv_vars: {A: on}\"", "ray-config", "YAML", "line 2, env_vars.A"),
        ("/spec", "runtimeEnvYAML: 'workingDir: a'", "ray-config", "YAML", "did you mean working_dir?"),
        ("/spec", "{submissionMode: HTTPMode, runtimeEnvYAML: 'working_dir: .'}", "ray-config", "YAML", "local path"),
        ("/spec", "runtimeEnvYAML: '{pip: [a], pip: [b]}'", "lost-key", "YAML", "pip has no effect"),
        ("/metadata", "annotations: {rayward/retry-dealy: 1s}", "option", "dealy]", "mean rayward/retry-delay?"),
        ("/metadata", "annotations: {rayward/retry-delay: '1'}", "option", "delay]", "not a duration"),
        ("/metadata", "labels: {rayward/paused: 'true'}", "option", "paused]", "metadata.annotations"),
        ("", "apiVersion: ray.io/v1alpha1", "deprecated", "apiVersion", "use ray.io/v1"),
        (CLUSTER, "rayVersion: 2.9.0", "ray-version", "rayVersion", "set it to \"2.55.0\""),
        (worker, "image: 'mirror.example/rayproject/ray:2.54.0-gpu'", "ray-version", "image", "cannot join"),
        (POD, sidecar_first, "ray-not-first", "containers[1]", "first container"),
        (GROUP, "{replicas: 5, maxReplicas: 3}", "replicas-out-of-bounds", "replicas", "make it 3"),
        (GROUP, "groupName: headgroup", "head-group-name", "groupName", "rename"),
        (GROUP, "rayStartParams: {num-cpus: '0.5'}", "start-param", "num-cpus", "not a whole number"),
        (GROUP, "rayStartParams: {--num-cpus: '1'}", "start-param", "--num-cpus", "write num-cpus"),
        (GROUP, "rayStartParams: {resources: '{\"a\": 1}'}", "start-param", "resources", "removes the quotes"),
        (RAY, "resources: {limits: {memory: 512m}}", "tiny-memory", "memory", "use Mi"),
        (CLUSTER, autoscaled, "autoscaler-needs-cpu", "[0].template.spec.containers[0].resources", "limits.cpu"),
        (CLUSTER, "autoscalerOptions: {}", "ignored", "autoscalerOptions", "enableInTreeAutoscaling"),
        (head, "rayStartParams: {dashboard-host: localhost}", "dashboard-unreachable", "host", "inside its pod"),
    ] {
        demand_one(&edited(job(), at, patch), rule, field, words);
    }
    let service = read(example("rayservice")).pop().unwrap().unwrap().value;
    let ray = "/spec/rayClusterConfig/headGroupSpec/template/spec/containers/0";
    demand_one(&edited(service.clone(), ray, "ports: [{containerPort: 1}]"), "no-serve-port", "ports", "8000");
    demand_one(&edited(service, "/spec", "serveConfigV2: 'applications: [{}]'"), "ray-config", "V2", "import_path");
}

#[test]
fn what_only_looks_like_a_trap_gets_none() {
    let retained = edited(job(), "/metadata", "annotations: {rayward/retention: 1h, rayward/entrypoint: Verbatim}");
    for object in [
        edited(retained, "/spec", "{shutdownAfterJobFinishes: null, entrypoint: a && b}"),
        edited(job(), "/spec", "{submissionMode: HTTPMode, entrypoint: a && b}"),
        edited(job(), "/spec", "entrypoint: bash -c 'a && b'"),
        edited(job(), CLUSTER, "rayVersion: '2.55'"),
        edited(job(), RAY, "image: 'team/trainer:3.1.0'"),
        edited(job(), RAY, "volumeMounts: [{name: shared-mem, mountPath: /also}]"),
    ] {
        assert_eq!(report(&object.to_string()).findings, []);
    }
}

#[test]
fn a_repeated_key_is_reported_where_it_is_lost() {
    let text = example("raycluster").replacen("\nkind:", "\nkind: RayJob\nkind:", 1);
    let line = text.lines().position(|line| line == "kind: RayJob").unwrap() + 1;
    let found: Vec<_> = report(&text).findings.iter().map(|it| (it.rule, it.line)).collect();
    assert_eq!(found, [("lost-key", Some(line))]);
}
