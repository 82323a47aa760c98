use std::ffi::OsString;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rayward_core::Config;
use rayward_core::config::{BatchScheduler, Election};
use rayward_operator::Address;
use rayward_operator::log::Encoder;
use serde_json::json;
use tracing::level_filters::LevelFilter;

use super::resolve::{Resolved, resolve};
use crate::command_line::Command;
use crate::go_syntax;

const HEADER: &str = "apiVersion: config.ray.io/v1alpha1\nkind: Configuration\n";

fn with_env(line: &str, env: &[(&str, &str)]) -> Result<Resolved, String> {
    let Command::Run(flags) = go_syntax::parse(line.split(' ')).map_err(|error| error.to_string())?.command else {
        return Err("another command".into());
    };
    let lookup = |name: &str| env.iter().find(|(key, _)| *key == name).map(|(_, value)| OsString::from(value));
    resolve(*flags, &lookup).map_err(|error| format!("{error:#}"))
}

fn run(flags: &str) -> Result<Resolved, String> {
    with_env(&format!("rayward run {flags}"), &[])
}

fn with_file(yaml: &str, flags: &str) -> Result<Resolved, String> {
    static FILES: AtomicUsize = AtomicUsize::new(0);
    let name = format!("rayward-config-{}-{}.yaml", std::process::id(), FILES.fetch_add(1, Ordering::Relaxed));
    let path = std::env::temp_dir().join(name);
    std::fs::write(&path, yaml).unwrap();
    let resolved = run(&format!("--config {} {flags}", path.display()));
    std::fs::remove_file(path).unwrap();
    resolved
}

#[track_caller]
fn assert_refused(outcome: Result<Resolved, String>, naming: &str) {
    let error = outcome.err().unwrap_or_else(|| panic!("accepted, but expected an error with {naming}"));
    assert!(error.contains(naming), "expected {naming} in: {error}");
}

#[test]
fn the_defaults_are_kuberays_except_for_speed() {
    let Resolved { operator, log, warnings } = run("").unwrap();
    assert_eq!(operator.election, Some(Election { lease: "ray-operator-leader".into(), namespace: None }));
    assert_eq!((operator.qps, operator.burst, operator.concurrency), (500.0, 1000, 32));
    assert_eq!(format!("{} {}", operator.metrics_address, operator.probe_address), ":8080 :8082");
    assert!(operator.namespaces.is_empty() && !operator.use_kubernetes_proxy && warnings.is_empty());
    assert_eq!((log.level, log.stdout_encoder, log.file), (LevelFilter::INFO, Encoder::Json, None));
}

#[test]
fn a_value_is_read_in_each_of_gos_spellings_and_the_last_wins() {
    for flags in ["--qps=-1", "--qps -1", "-qps=-1", "-qps -1", "--qps 5 -qps -1", "--qps=-1 --"] {
        assert_eq!(run(flags).unwrap().operator.qps, -1.0, "{flags}");
    }
    assert_eq!(run("--log-file-path -qps").unwrap().log.file, Some("-qps".into()));
}

#[test]
fn a_switch_is_bare_or_has_an_equals_sign() {
    for (value, on) in [("", true), ("=true", true), ("=1", true), ("=T", true), ("=false", false), ("=0", false)] {
        for dashes in ["-", "--"] {
            let resolved = run(&format!("{dashes}use-kubernetes-proxy{value} --burst 9")).unwrap();
            assert_eq!((resolved.operator.use_kubernetes_proxy, resolved.operator.burst), (on, 9));
        }
    }
    assert_refused(run("--enable-leader-election false"), "unexpected argument 'false'");
}

#[test]
fn run_is_implied_by_the_name_manager_or_by_a_flag() {
    for line in ["/manager", "/manager ", "/manager run", "rayward --burst=1000", "rayward -burst 1000"] {
        assert_eq!(with_env(line, &[]).unwrap().operator.burst, 1000, "{line}");
    }
    assert_refused(with_env("/manager crds", &[]), "another command");
    assert_refused(with_env("rayward", &[]), "Usage: rayward <COMMAND>");
    assert_refused(with_env("rayward rnu", &[]), "unrecognized subcommand 'rnu'");
}

#[test]
fn the_arguments_of_kuberays_chart_are_understood() {
    let line = "/manager --batch-scheduler=yunikorn --watch-namespace b,a,b --log-file-path /logs/op.log \
        --log-stdout-encoder console --log-file-encoder json --use-kubernetes-proxy=false \
        --enable-leader-election=false --enable-metrics=true --reconcile-concurrency=1 --qps=50.5 --burst=70 \
        --feature-gates=RayClusterMTLS=true";
    let Resolved { operator, log, .. } = with_env(line, &[]).unwrap();
    assert_eq!(operator.namespaces, ["a", "b"]);
    assert_eq!((operator.qps, operator.burst, operator.concurrency, operator.election), (50.5, 70, 32, None));
    assert_eq!(operator.config.batch_scheduler, Some(BatchScheduler::YuniKorn));
    assert!(operator.config.gates.ray_cluster_mtls);
    assert_eq!((log.stdout_encoder, log.file), (Encoder::Console, Some("/logs/op.log".into())));
}

#[test]
fn the_remaining_flags_take_effect_or_are_accepted() {
    let flags = "--leader-election-id ours --leader-election-namespace ray --kubeconfig /k \
        --metrics-addr=0 --health-probe-bind-address 127.0.0.1:9 --reconcile-concurrency 64 --enable-batch-scheduler \
        --default-option rayward/retention=1h --default-option=rayward/paused=true --zap-log-level=2 \
        --watch-namespace= --forced-cluster-upgrade --zap-devel \
        --zap-encoder json --zap-stacktrace-level=panic --zap-time-encoding epoch";
    let Resolved { operator, log, .. } = run(flags).unwrap();
    assert_eq!(operator.election, Some(Election { lease: "ours".into(), namespace: Some("ray".into()) }));
    assert_eq!(
        (operator.metrics_address, operator.probe_address),
        (Address::Off, Address::Host("127.0.0.1".into(), 9))
    );
    assert_eq!((operator.concurrency, operator.kubeconfig, log.level), (64, Some("/k".into()), LevelFilter::DEBUG));
    assert_eq!(operator.config.batch_scheduler, Some(BatchScheduler::Volcano));
    assert_eq!(json!(operator.config.default_options), json!({"rayward/retention": "1h", "rayward/paused": "true"}));
    let gated = run("--feature-gates KubernetesWAS=true").unwrap();
    assert_eq!(gated.operator.config.batch_scheduler, Some(BatchScheduler::Workload));
}

#[test]
fn a_bad_flag_is_named() {
    for flags in [
        "--qps=fast",
        "--qps=NaN",
        "--qps",
        "--burst=-1",
        "--reconcile-concurrency=1.5",
        "--enable-leader-election=no",
        "--metrics-addr=8080",
        "--watch-namespace=a,../b",
        "--watch-namespace=,",
        "--leader-election-namespace=Ray",
        "--leader-election-id=a/b",
        "--log-stdout-encoder=xml",
        "--zap-log-level=loud",
        "--feature-gates=Teleport=true",
        "--batch-scheduler=slurm",
        "--batch-scheduler=volcano --enable-batch-scheduler",
        "--enable-batch-scheduler --feature-gates=KubernetesWAS=true",
        "--default-option=retention=1h",
        "--default-option=rayward/retention",
        "--default-option=rayward/retention=soon",
        "--default-option=rayward/nonsense=1",
        "--config=/no/such/file",
        "--no-such-flag",
    ] {
        assert_refused(run(flags), flags.split(['=', ' ']).next().unwrap());
    }
}

#[test]
fn each_switch_in_the_environment_sets_its_own_field() {
    type Field = fn(&Config) -> bool;
    let switches: [(&str, bool, Field); 10] = [
        ("ENABLE_INIT_CONTAINER_INJECTION", true, |config| config.inject_init_container),
        ("ENABLE_PROBES_INJECTION", true, |config| config.inject_probes),
        ("ENABLE_GCS_FT_REDIS_CLEANUP", true, |config| config.redis_cleanup),
        ("ENABLE_ZERO_DOWNTIME", true, |config| config.zero_downtime),
        ("ENABLE_RANDOM_POD_DELETE", false, |config| config.delete_surplus_when_autoscaling),
        ("ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE", false, |config| config.head_cluster_ip),
        ("ENABLE_LOGIN_SHELL", false, |config| config.login_shell),
        ("ENABLE_DETERMINISTIC_HEAD_POD_NAME", false, |config| config.deterministic_head_name),
        ("DELETE_RAYJOB_CR_AFTER_JOB_FINISHES", false, |config| config.delete_finished_jobs),
        ("USE_INGRESS_ON_OPENSHIFT", false, |config| !config.use_routes),
    ];
    for (name, default, field) in switches {
        for (value, expected) in [("", default), ("True", true), ("FALSE", false)] {
            assert_eq!(
                field(&with_env("manager", &[(name, value)]).unwrap().operator.config),
                expected,
                "{name}={value}"
            );
        }
        assert_refused(with_env("manager", &[(name, "yes")]), name);
        assert!(super::HELP.contains(name));
    }
}

#[test]
fn values_in_the_environment_are_read_and_checked() {
    let (check, grace) =
        ("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS", "RAYJOB_DEPLOYMENT_STATUS_TRANSITION_GRACE_PERIOD_SECONDS");
    let env = [("CLUSTER_DOMAIN", "corp.example"), (check, "7"), (grace, "0")];
    let Resolved { operator, .. } = with_env("manager", &env).unwrap();
    assert_eq!(operator.config.cluster_domain, "corp.example");
    assert_eq!(operator.config.status_check_timeout, Duration::from_secs(7));
    assert_eq!(operator.config.transition_grace, Duration::ZERO);
    for bad in [("CLUSTER_DOMAIN", "a; b"), (check, "0"), (check, "5m"), (grace, "-1")] {
        assert_refused(with_env("manager", &[bad]), bad.0);
    }
}

#[test]
fn a_file_replaces_flags_except_gates_encoders_and_our_own() {
    let yaml = "qps: 7\nwatchNamespace: a,b\nprobeAddr: '0'\nmetricsAddr: ''\nleaderElectionNamespace: ray\n\
        batchScheduler: kai-scheduler\nuseKubernetesProxy: true\nenableMetrics: true\nreconcileConcurrency: 40\n\
        logFile: /log\nlogFileEncoder: console\nlogStdoutEncoder: json\nworkerSidecarContainers:\n\
        headSidecarContainers: [{name: s, novel: 1, resources: {limits: {cpu: 1}}}]\n\
        defaultContainerEnvs: [{name: A, value: b}]\ndefaultPodLabels: {team: ml}\ndefaultPodAnnotations: {a: b}\n";
    let flags =
        "--burst=1 --qps=1 --log-stdout-encoder=console --feature-gates=RayClusterMTLS=true --leader-election-id=x";
    let Resolved { operator, log, warnings } = with_file(&format!("{HEADER}{yaml}"), flags).unwrap();
    assert_eq!((operator.qps, operator.burst, operator.concurrency, operator.namespaces.len()), (7.0, 1000, 40, 2));
    assert_eq!((operator.metrics_address, operator.probe_address), (Address::AllInterfaces(8080), Address::Off));
    assert_eq!(operator.election, Some(Election { lease: "x".into(), namespace: Some("ray".into()) }));
    assert_eq!(
        (log.stdout_encoder, log.file_encoder, log.file),
        (Encoder::Console, Encoder::Console, Some("/log".into()))
    );
    let config = operator.config;
    assert!(operator.use_kubernetes_proxy && config.gates.ray_cluster_mtls && config.worker_sidecars.is_empty());
    assert_eq!((config.batch_scheduler, &config.head_sidecars[0]["novel"]), (Some(BatchScheduler::Kai), &json!(1)));
    assert_eq!(config.default_container_env, [json!({"name": "A", "value": "b"})]);
    assert_eq!(json!([config.default_pod_labels, config.default_pod_annotations]), json!([{"team": "ml"}, {"a": "b"}]));
    assert!(warnings[0].contains("flags are ignored"));
}

#[test]
fn a_fault_in_the_file_names_its_key() {
    for (yaml, naming) in [
        ("qps: fast", "qps: invalid type"),
        ("brust: 1", "unknown field `brust`"),
        ("probeAddr: nowhere", "probeAddr: expected"),
        ("logFileEncoder: xml", "logFileEncoder: expected"),
        ("watchNamespace: A", "watchNamespace: \"A\""),
        ("batchScheduler: slurm", "batchScheduler: expected"),
        ("defaultPodLabels: {n: 1}", "defaultPodLabels."),
        ("defaultContainerEnvs: [{name: A, value: 1}]", "defaultContainerEnvs[0].value"),
        ("workerSidecarContainers: [{image: i}]", "workerSidecarContainers[0].name"),
        ("headSidecarContainers: [text]", "headSidecarContainers[0]"),
        ("qps: [", "line"),
    ] {
        assert_refused(with_file(&format!("{HEADER}{yaml}"), ""), naming);
    }
    assert_refused(with_file("", ""), "apiVersion");
    assert_refused(with_file("kind: Configuration", ""), "apiVersion: expected");
    assert_refused(with_file("apiVersion: config.ray.io/v1alpha1\nkind: Pod", ""), "kind: expected");
}

#[test]
fn webhooks_are_where_kuberay_has_them_unless_moved() {
    let webhook = |line, env| {
        let webhook = with_env(line, env).unwrap().operator.webhook;
        webhook.map(|it| format!("{} {}", it.address, it.certificates.display()))
    };
    let (on, moved) = ([("ENABLE_WEBHOOKS", "true")], "manager --webhook-bind-address=:1 --webhook-cert-dir=/certs");
    assert_eq!(webhook(moved, &[]), None);
    assert_eq!(webhook("manager", &on).unwrap(), ":9443 /tmp/k8s-webhook-server/serving-certs");
    assert_eq!(webhook(moved, &on).unwrap(), ":1 /certs");
}
